"""Fits a small model to a sample, to tell whether one way of splitting the rows scores clearly worse than another."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imbtk.data.schema import Rows
from imbtk.metrics import Scored

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 15_000, 1_000, 600_000
_N_RESAMPLES = 40
#: The rows of each class that are needed on each side of a cut in time.
MIN_PER_CLASS = 15
#: A metric is clearly worse if it drops by this much, and by this many standard errors.
_LEAST_DROP, _LEAST_Z = 0.05, 2.5
_METRICS = ("ROC AUC", "average precision")
_LIGHTGBM = {"objective": "binary", "num_leaves": 31, "learning_rate": 0.15, "min_data_in_leaf": 5}
_LIGHTGBM |= {
    "lambda_l2": 1,
    "min_data_per_group": 5,
    "num_threads": 1,
    "force_col_wise": True,
    "verbose": -1,
}

#: Which rows one quick model scored, and their scores.
Part = tuple[np.ndarray, Scored]


@dataclass(frozen=True)
class Drop:
    """A metric on a lenient split and on a strict one, and whether it is clearly worse on the strict one."""

    metric: str
    lenient: float
    strict: float
    clear: bool

    def in_words(self, strict: str, lenient: str = "on a random split") -> str:
        values = f"{self.lenient:.3f} {lenient}, and {self.strict:.3f} {strict}"
        return f"A quick model's {self.metric} is {values}."


def sample_size(rows: Rows) -> int:
    return int(np.clip(_MOST_CELLS // rows.X.row_cells, _FEWEST_ROWS, _MOST_ROWS))


def fit_and_score(
    sample: Rows, train: np.ndarray, tests: Sequence[np.ndarray], without: str | None = None
) -> list[Part] | None:
    """Fit on `train` and score each of the `tests`, ignoring the column `without`. None if a side lacks a class."""
    import lightgbm  # slow to import, and most tables have no suspect

    if not all(0 < sample.y[side].sum() < side.sum() for side in (train, *tests)):
        return None
    X = sample.X.matrix(np.float64)
    X = np.where([feature.source == without for feature in sample.X.features], 0, X)
    codes = [j for j, feature in enumerate(sample.X.features) if feature.n_categories]
    booster = lightgbm.train(
        _LIGHTGBM, lightgbm.Dataset(X[train], sample.y[train], categorical_feature=codes), 40
    )
    parts = []
    for test in tests:
        score = np.asarray(booster.predict(X[test], num_threads=1))
        weight = None if sample.weight is None else sample.weight[test]
        parts.append((test, Scored(sample.y[test], score, score, score > 0.5, weight)))
    return parts


def compared(sample: Rows, lenient: list[Part], strict: list[Part], least_loss: float = 0.25) -> Drop:
    """Return the first metric that is clearly worse, or else ROC AUC. Standard errors come from resampling whole groups.

    Average precision must also lose the fraction `least_loss` of its value.
    """
    groups = np.arange(len(sample)) if sample.groups is None else sample.groups
    unit = np.unique(groups, return_inverse=True)[1]

    def values(counts: np.ndarray) -> np.ndarray:
        sides = [[part.ranking_metrics(counts[rows]) for rows, part in side] for side in (lenient, strict)]
        return np.transpose([np.mean(side, axis=0) for side in sides])

    rng = np.random.default_rng(0)
    resampled = np.array([values(rng.exponential(size=unit.max() + 1)[unit]) for _ in range(_N_RESAMPLES)])
    errors = (resampled[:, :, 0] - resampled[:, :, 1]).std(axis=0)
    drops = []
    for name, (high, low), error in zip(_METRICS, values(np.ones(len(unit))).tolist(), errors, strict=True):
        least = max(_LEAST_DROP, _LEAST_Z * error, least_loss * high if name == "average precision" else 0)
        drops.append(Drop(name, high, low, bool(high - low >= least)))
    return next((drop for drop in drops if drop.clear), drops[0])
