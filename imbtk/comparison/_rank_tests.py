"""Significance tests across tables, after Demšar (2006). In `scores`, a row is a table and a column a recipe."""

import math
from collections.abc import Sequence
from itertools import count

import numpy as np
from scipy import stats

ALPHA = 0.05
#: Values that agree to this many decimals are tied, whatever the order in which they were summed.
_DECIMALS = 10


def table_ranks(scores: np.ndarray) -> np.ndarray:
    """Rank the recipes on each table, with 1 for the best. Ties share the mean of their ranks."""
    return stats.rankdata(-scores.round(_DECIMALS), axis=1)


def differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Subtract, with 0 for a tie, even between two recipes that both failed."""
    tied = first.round(_DECIMALS) == second.round(_DECIMALS)
    return np.subtract(first, second, out=np.zeros(len(first)), where=~tied).round(_DECIMALS)


def wins_ties_losses(margins: np.ndarray) -> tuple[int, int, int]:
    return int((margins > 0).sum()), int((margins == 0).sum()), int((margins < 0).sum())


def friedman(scores: np.ndarray) -> tuple[float, float]:
    """χ², corrected for ties, and its p-value. It needs three recipes."""
    ranks = table_ranks(scores)
    if np.ptp(ranks) == 0:
        return 0.0, 1.0
    result = stats.friedmanchisquare(*ranks.T)
    return float(result.statistic), float(result.pvalue)


def wilcoxon(margins: np.ndarray) -> tuple[float, float]:
    """T and its two-sided p-value. The ranks of ties are split evenly between the two sides."""
    # The test sees only the order of the sizes, and ranks keep an infinite margin usable.
    result = stats.wilcoxon(np.sign(margins) * stats.rankdata(np.abs(margins)), zero_method="zsplit")
    return float(result.statistic), float(result.pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    """The adjusted p-values, in the order given."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)].tolist()


def critical_difference(n_recipes: int, n_tables: int) -> float:
    """Nemenyi's CD: the least difference between two mean ranks that is significant."""
    q = stats.studentized_range.ppf(1 - ALPHA, n_recipes, np.inf) / math.sqrt(2)
    return float(q * math.sqrt(n_recipes * (n_recipes + 1) / (6 * n_tables)))


def tables_needed(n_pairs: int) -> int:
    """The fewest tables on which winning every time is significant after Holm's correction."""
    return next(n for n in count(1) if n_pairs * 2 ** (1 - n) < ALPHA)
