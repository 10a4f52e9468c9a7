"""Ranks the recipes of a comparison on one table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from imbtk.comparison._rank_tests import differences, wins_ties_losses
from imbtk.metrics import Evaluation, Objective, bootstrap_fold_means, interval, mean_metrics
from imbtk.runtime.storage import NOT_IN_JSON, OPTIONAL
from imbtk.training.recipe import Recipe
from imbtk.training.selection import Nested
from imbtk.training.validation import Fold

BASELINE = "control"


@dataclass
class LeaderboardRow:
    """One line of the leaderboard. One that failed has only a name and an error."""

    name: str
    run_id: str | None = None
    error: str | None = None
    rank: int | None = None
    #: The mean of `fold_values` or, across tables, of the tables' values. The `metrics` are such means too.
    value: float | None = None
    interval: list[float] | None = None
    #: Whether the interval of its difference from the winner includes zero. Across tables, whether Holm's test finds none.
    within_noise: bool | None = None
    misses_floor: bool = False
    metrics: dict[str, float] = field(default_factory=dict)
    fold_values: list[float] = field(default_factory=list)
    #: The mean time of one model on one outer fold, without tuning.
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    #: Across tables. The counts are against every other recipe, on every table.
    mean_rank: float | None = field(default=None, metadata=OPTIONAL)
    wins: int | None = field(default=None, metadata=OPTIONAL)
    ties: int | None = field(default=None, metadata=OPTIONAL)
    losses: int | None = field(default=None, metadata=OPTIONAL)
    recipe: Recipe | None = field(default=None, repr=False, metadata=NOT_IN_JSON)
    nested: Nested | None = field(default=None, repr=False, metadata=NOT_IN_JSON)


@dataclass
class Pair:
    """Two recipes, of which the first ranks higher, over the folds of one table or over several tables."""

    first: str
    second: str
    #: The first's value minus the second's.
    difference: float | None
    wins: int
    ties: int
    losses: int
    within_noise: bool = True
    #: On one table.
    interval: list[float] | None = field(default=None, metadata=OPTIONAL)
    #: Across tables: Wilcoxon's T, and its p-value before and after Holm's correction.
    statistic: float | None = field(default=None, metadata=OPTIONAL)
    p_value: float | None = field(default=None, metadata=OPTIONAL)
    p_holm: float | None = field(default=None, metadata=OPTIONAL)


def ranked(
    entries: Sequence[LeaderboardRow], objective: Objective, folds: Sequence[Fold]
) -> tuple[list[LeaderboardRow], list[Pair]]:
    """Rank the recipes and compare every pair. One that clearly misses a minimum recall or precision comes last."""
    done = [entry for entry in entries if entry.nested]
    scores = [entry.nested for entry in entries if entry.nested]
    tested = [fold.test for fold in folds]
    values = np.array([[part.value(objective) for part in nested.parts] for nested in scores])
    means = values.mean(axis=1).tolist()
    samples = bootstrap_fold_means(objective, [nested.parts for nested in scores], tested)
    for i, (entry, nested) in enumerate(zip(done, scores, strict=True)):
        entry.value, entry.interval, entry.fold_values = means[i], interval(samples[:, i]), values[i].tolist()
        entry.metrics = mean_metrics(nested.parts)
        entry.fit_seconds, entry.predict_seconds = nested.fit_seconds, nested.predict_seconds
        entry.misses_floor = bool(objective.minimum) and _misses_minimum(nested, objective, tested)
    order = sorted(range(len(done)), key=lambda i: (done[i].misses_floor, -means[i]))
    pairs = []
    for i, j in combinations(order, 2):
        low, high = interval(samples[:, i] - samples[:, j])
        counts = wins_ties_losses(differences(values[i], values[j]))
        first, second = done[i].name, done[j].name
        pairs.append(Pair(first, second, means[i] - means[j], *counts, low <= 0 <= high, [low, high]))
    for rank, i in enumerate(order, 1):
        # The best one's pairs come first.
        done[i].rank, done[i].within_noise = rank, rank == 1 or pairs[rank - 2].within_noise
    return [done[i] for i in order] + [entry for entry in entries if entry.nested is None], pairs


def _misses_minimum(nested: Nested, objective: Objective, tested: Sequence[np.ndarray]) -> bool:
    """Whether a recipe clearly misses its minimum recall or precision, judged on all rows as each was first scored."""
    once = np.sort(np.unique(np.concatenate(tested), return_index=True)[1])
    return Evaluation.of("nested_cv", nested.scored.take(once)).intervals[objective.kind][1] < objective.level
