"""Thresholds at which recall or precision is above a minimum, with a stated confidence (see docs/methods.md)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from imbtk.core.errors import Note
from imbtk.metrics._objectives import Objective
from imbtk.metrics._scored import Scored

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Guarantee:
    """A lower bound on a model's recall or precision on new rows, from rows that it did not learn from."""

    metric: str
    level: float
    confidence: float
    #: The one-sided lower confidence bound at the model's threshold, and whether that reaches the level.
    bound: float
    met: bool
    n_rows: int
    n_positive: int

    def sentence(self) -> Note:
        rows = f"{self.n_rows:,} rows ({self.n_positive:,} positive) that set the threshold and were not used in training"
        claim = (
            f"With {self.confidence * 100:g}% confidence, {self.metric} on new rows like these is at least"
        )
        if self.met:
            return Note("minimum-guaranteed", f"{claim} {self.level:g}. That rests on {rows}.")
        return Note(
            "minimum-not-guaranteed",
            f"The minimum {self.metric}>={self.level:g} is not guaranteed. {claim} {_down(self.bound)}, going by "
            f"{rows}. Lower the minimum, or give more rows.",
        )


def refutation(guarantee: dict[str, Any] | None, evaluation: Any) -> list[Note]:
    """A warning if a guarantee was given, and the whole interval of its metric on unseen rows is below the minimum."""
    if not guarantee or not guarantee["met"]:
        return []
    metric, level = guarantee["metric"], guarantee["level"]
    low, high = evaluation.intervals[metric]
    text = (
        f"The minimum {metric}>={level:g} does not hold. It held on the rows that set the threshold, but {metric} on "
        f"these unseen rows is {evaluation.metrics[metric]:.3f} ({low:.3f} to {high:.3f}). The two sets of rows "
        "differ, as when the data drifts over time. Retrain on newer rows, and check it again as labels arrive."
    )
    return [Note("minimum-refuted", text)] if high < level else []


def successes_needed(objective: Objective) -> int:
    """The fewest successes that can certify a minimum: n in a row happen by chance with probability level^n."""
    assert objective.confidence is not None
    return math.ceil(math.log(1 - objective.confidence) / math.log(objective.level) - _ROUNDING)


def effective_count(weight: np.ndarray | None, units: np.ndarray) -> float:
    """Kish's (Σw)² / Σw² over the units' weights w, as if the rows of a unit always fared alike."""
    totals = np.bincount(np.unique(units, return_inverse=True)[1], weight).astype(float)
    return float(totals.sum() ** 2 / ((totals @ totals) or 1)) + _ROUNDING


def guaranteed_threshold(objective: Objective, certifying: Scored, pilot: Scored) -> tuple[float, Guarantee]:
    """The threshold for the model that scored the rows `certifying`, whose `groups` are the independent units.

    Thresholds are tested in a fixed order, from the safest on, until one fails, so all the tests together
    risk no more than one. For precision, the `pilot`, out-of-fold scores of other rows, says where to begin.
    """
    assert objective.confidence is not None
    cuts, flagged_fraction, bounds = _lower_bounds(objective.kind, certifying, objective.confidence)
    if objective.kind == "recall":
        order = np.arange(len(cuts))[::-1]
    else:
        # The few highest scores prove nothing even if all are right, so the tests cannot begin at the top.
        _, shares, hoped = _lower_bounds(
            "precision", pilot, objective.confidence, len(certifying.y) / len(pilot.y)
        )
        order = np.arange(max(1, np.searchsorted(flagged_fraction, shares[np.argmax(hoped)])), len(cuts))
    n_passed = int(np.argmin(np.append(bounds[order] >= objective.level - _ROUNDING, False)))
    chosen = order[max(n_passed - 1, 0)]
    counts = len(certifying.y), int((certifying.y == 1).sum())
    return float(cuts[chosen]), Guarantee(
        objective.kind, objective.level, objective.confidence, float(bounds[chosen]), n_passed > 0, *counts
    )


def plain_minimum_note(objective: Objective, out_of_fold: Scored | None = None) -> Note:
    """What a minimum without a confidence does and does not promise."""
    note = f"{objective.text} is only just met on the rows that set the threshold, so new rows miss it about half the time."
    if out_of_fold is not None:
        counted = out_of_fold.take(out_of_fold.y == 1 if objective.kind == "recall" else out_of_fold.flagged)
        weight, hit = counted.weights(), counted.flagged & (counted.y == 1)
        fraction = (weight * hit).sum() / (weight.sum() or 1)
        bound = _lower_bound(fraction, effective_count(weight, counted.units()), 0.95)
        note += (
            f" With 95% confidence, those rows support a {objective.kind} of about {_down(bound)} or more."
        )
    if objective.level < 1:
        note += f" To guarantee the minimum, use `objective='{objective.text}@95%'`."
    return Note("minimum-without-confidence", note)


def _lower_bounds(
    metric: str, scored: Scored, confidence: float, size: float = 1.0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every threshold from the highest down, the fraction of rows that it flags, and the metric's lower bound.

    The bound is that of a sample `size` times as large.
    """
    ranking, weight, units = scored.ranking(), scored.weights(), scored.units()
    cuts, c = ranking.cuts(), ranking.confusions()
    order = np.argsort(-scored.score, kind="stable")
    n_flagged = np.searchsorted(-scored.score[order], -cuts)
    if metric == "recall":
        total, positive = c.tp + c.fn, scored.y == 1
        n = np.full(len(cuts), effective_count(weight[positive], units[positive]))
    else:
        # A row of weight w that brings its unit to W adds W² − (W − w)² to the sum of squares.
        w = weight[order]
        reached = pd.Series(w).groupby(units[order]).cumsum().to_numpy()
        squares = np.append(0, np.cumsum(w * (2 * reached - w)))[n_flagged]
        total = c.tp + c.fp
        n = total**2 / np.where(squares > 0, squares, 1)
    fraction = c.tp / np.where(total > 0, total, 1)
    return cuts, n_flagged / len(order), _lower_bound(fraction, size * n, confidence)


def _lower_bound(fraction: np.ndarray | float, n: np.ndarray | float, confidence: float) -> np.ndarray:
    """Clopper and Pearson's, for a fraction of n trials; n need not be whole."""
    hits = np.minimum(fraction, 1) * n
    return np.where(hits > 0, betaincinv(np.where(hits > 0, hits, 1), n - hits + 1, 1 - confidence), 0.0)


def _down(bound: np.ndarray | float) -> str:
    return f"{math.floor(1000 * float(bound)) / 1000:g}"
