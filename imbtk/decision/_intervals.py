"""Figures on unseen rows, with bootstrap intervals."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from imbtk.decision._metrics import Confusion, Ranking, metrics_at

#: With fewer positives than this, recall has a 95% interval wider than about ±0.15.
FEW_POSITIVES = 30
CONFIDENCE = 0.95
_RESAMPLES = 1000
#: Above this many rows the number of resamples falls, to no fewer than 200.
_MANY_ROWS = 5000


@dataclass(frozen=True)
class Evaluation:
    """How a model did on rows that it had not seen."""

    #: "holdout", "test_data" or "nested_cv".
    kind: str
    n_rows: int
    n_positive: int
    metrics: dict[str, float]
    intervals: dict[str, list[float]]
    #: Rows, not weights: tp, fp, fn, tn.
    confusion: dict[str, int]

    def summary(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("kind", "n_rows", "n_positive", "intervals", "confusion")
        }


def bootstrap(
    y: np.ndarray, groups: np.ndarray | None, n_resamples: int, seed: int = 0
) -> Iterator[np.ndarray]:
    """How often each row occurs in each resample.

    Whole groups are drawn where there are groups. Units with and without positives are drawn apart, so
    that no resample lacks a class.
    """
    rng = np.random.default_rng(seed)
    unit = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
    has_positive = np.bincount(unit, y == 1) > 0
    strata = [units for units in (np.flatnonzero(has_positive), np.flatnonzero(~has_positive)) if len(units)]
    for _ in range(n_resamples):
        drawn = np.concatenate([units[rng.integers(len(units), size=len(units))] for units in strata])
        yield np.bincount(drawn, minlength=len(has_positive))[unit]


def evaluate_scores(
    kind: str,
    y: np.ndarray,
    scores: np.ndarray,
    probability: np.ndarray,
    threshold: float,
    weight: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> Evaluation:
    """All metrics, each with its 95% percentile interval."""
    counts = Confusion.of(y, scores > threshold)
    return Evaluation(
        kind,
        len(y),
        int((y == 1).sum()),
        metrics_at(y, scores, probability, threshold, weight),
        _intervals(y, scores, probability, threshold, np.ones(len(y)) if weight is None else weight, groups),
        {name: int(count) for name, count in counts._asdict().items()},
    )


def _intervals(
    y: np.ndarray,
    scores: np.ndarray,
    probability: np.ndarray,
    threshold: float,
    weight: np.ndarray,
    groups: np.ndarray | None,
) -> dict[str, list[float]]:
    # Only scores of positives, and the threshold, separate anything: the negatives in between are merged.
    marks = np.unique(np.append(scores[y == 1], threshold))
    level = 2 * len(marks) - np.searchsorted(marks, scores, "left") - np.searchsorted(marks, scores, "right")
    levels = -np.arange(2.0 * len(marks) + 1)
    cut = levels[2 * (len(marks) - np.searchsorted(marks, threshold)) - 1]
    cell, squared_error = 2 * level + (y == 1), (probability - y) ** 2

    samples = []
    for counts in bootstrap(y, groups, int(np.clip(_RESAMPLES * _MANY_ROWS // len(y), 200, _RESAMPLES))):
        drawn = weight * counts
        sums = np.bincount(cell, drawn, minlength=2 * len(levels))
        brier = (drawn * squared_error).sum() / (drawn.sum() or np.nan)
        samples.append(Ranking(levels, sums[1::2], sums[::2]).metrics(cut) | {"brier": brier})
    with warnings.catch_warnings(
        action="ignore", category=RuntimeWarning
    ):  # a metric that needs an absent class
        tails = (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2
        return {name: np.nanquantile([s[name] for s in samples], tails).tolist() for name in samples[0]}
