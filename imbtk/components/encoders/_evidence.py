"""Whether a derived column tells more than its parents: a cheap screen, and a trial with trees."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from scipy.special import entr, xlogy

from imbtk.components.encoders._crossfit import Part

_N_BINS = 16
#: The best of some hundred columns of noise gains less than this.
NOISE = 12.0
_LEAST_FRACTION = 0.004
#: Of the label's entropy. Trees that leave less than this have all but solved the task.
_LEFT_FRACTION = 0.1


def binned(values: np.ndarray) -> np.ndarray:
    """Each value's quantile bin, with one more for the gaps."""
    ordered = np.sort(values[~np.isnan(values)])
    edges = ordered[len(ordered) * np.arange(1, _N_BINS) // _N_BINS] if len(ordered) else ordered
    return np.where(np.isnan(values), _N_BINS, np.searchsorted(edges, values))


def gain(values: np.ndarray, y: np.ndarray) -> float:
    """The log-likelihood that the label gains from a column's bins, less what chance would give."""
    counts = np.bincount(2 * binned(values) + y, minlength=2 * _N_BINS + 2).reshape(-1, 2)
    sizes, classes = counts.sum(axis=1), counts.sum(axis=0)
    found = xlogy(counts, counts).sum() - xlogy(sizes, sizes).sum() - xlogy(classes, classes / len(y)).sum()
    return max(0.0, float(found - (np.count_nonzero(sizes) - 1) / 2))


def surplus(derived: float, first: float, second: float, correlation: float = 0.0) -> float:
    """A derived column's gain beyond what its parents give side by side, and beyond chance."""
    return derived - 1.1 * (max(first, second) + (1 - correlation**2) * min(first, second)) - NOISE


def own_effects(values: np.ndarray, y: np.ndarray, parts: Sequence[Part]) -> float:
    """The z-score of "a value's other rows tell of the label what the values near it do not", as with a code."""
    bins, level = binned(values), np.unique(values, return_inverse=True)[1]
    residual = y - (np.bincount(bins, y) / np.maximum(np.bincount(bins), 1))[bins]
    told = np.zeros(len(y))
    for taught, encoded in parts:
        sums, sizes = (
            np.bincount(level[taught], weights, level.max() + 1) for weights in (residual[taught], None)
        )
        told[encoded] = (sums / (sizes + 5))[level[encoded]]
    # Each pair of rows counts twice, once from either side.
    return float((told * residual).sum() / np.sqrt(2 * np.square(told * residual).sum() + 1e-12))


class Trees:
    """Small boosted trees on the columns so far, which judge more columns out of fold."""

    def __init__(self, columns: list[np.ndarray], y: np.ndarray, parts: Iterable[Part]) -> None:
        self._columns, self._y = columns, y
        self._parts = [(taught, judged) for taught, judged in parts if 0 < y[taught].sum() < taught.sum()]

    @cached_property
    def _losses(self) -> np.ndarray:
        return self._loss(self._columns)

    @property
    def finished(self) -> bool:
        """Whether there is nothing to judge by, or next to nothing left to explain."""
        rate = self._y.mean()
        return not self._parts or self._losses.mean() < _LEFT_FRACTION * (entr(rate) + entr(1 - rate))

    def adopt(self, more: list[np.ndarray]) -> bool:
        """Add the columns if they lower the log loss clearly, and by enough to matter."""
        if not more:
            return False
        before = self._losses
        after = self._loss(self._columns + more)
        saved = before - after
        helps = saved.mean() > max(saved.std() / np.sqrt(len(saved)), _LEAST_FRACTION * before.mean())
        self._columns, self._losses = self._columns + more * bool(helps), after if helps else before
        return bool(helps)

    def _loss(self, columns: list[np.ndarray]) -> np.ndarray:
        import lightgbm  # a stored model does not need it

        X, losses = np.column_stack(columns), []
        for taught, judged in self._parts:
            booster = lightgbm.train(_SMALL_TREES, lightgbm.Dataset(X[taught], self._y[taught]), 24)
            z = np.asarray(booster.predict(X[judged], raw_score=True, num_threads=1))
            losses.append(np.logaddexp(0, z) - self._y[judged] * z)
        return np.concatenate(losses)


_SMALL_TREES = {"objective": "binary", "num_leaves": 12, "learning_rate": 0.25, "max_bin": 63, "lambda_l2": 5}
_SMALL_TREES |= {"min_data_in_leaf": 10, "num_threads": 1, "force_col_wise": True, "verbose": -1}
