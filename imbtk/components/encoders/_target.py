"""Codes as what their other rows say of the label, and as how common they are."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from imbtk.components.base import check_number
from imbtk.components.encoders._base import Encoder
from imbtk.components.encoders._crossfit import crossfit_parts, positive_rows
from imbtk.runtime.nodes import Feature, Lookup, look_up

#: With more values than this, one column for each is too thin to learn from.
FEW_VALUES = 16


@dataclass(eq=False, repr=False)
class TargetRateEncoder(Encoder):
    """Encode each categorical column as two numbers: the logarithms of a value's lift and of its frequency.

    The lift is a value's rate of positives divided by the overall rate. A value's rate is shrunk towards the overall
    rate by a beta prior, whose strength is estimated from the column. An unseen value has a lift of 1, and missing
    values form a category of their own. `fit_transform` encodes each row from other rows only.

    Parameters
    ----------
    shrinkage : float
        Multiplies the prior's estimated strength.
    n_parts : int
        The number of folds in which `fit_transform` encodes rows from the other rows.
    random_state : int, optional
        The seed with which those folds are drawn.

    Examples
    --------
    >>> from imbtk.encoders import TargetRateEncoder
    >>> shops, fraud = [["a"]] * 10 + [["b"]] * 10, [1] * 5 + [0] * 15
    >>> lift = TargetRateEncoder().fit(shops, fraud).transform([["a"], ["b"], ["new"]])[:, 0]
    >>> bool(lift[0] > lift[2] == 0 > lift[1])
    True
    """

    shrinkage: float = 1.0
    n_parts: int = 10
    random_state: Any = None
    made = "with many values had each value replaced by its rate of positives and its frequency"

    def takes(self, X: Any) -> np.ndarray:
        """Tell a recipe to leave columns with few values to one-hot encoding."""
        return np.array([len(pd.unique(column)) > FEW_VALUES for column in np.asarray(X).T])

    def fit(self, X: Any, y: Any) -> Self:
        """Learn each value's lift and frequency from all rows."""
        self._fit(X, y)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, groups: Any = None, time: Any = None, known: Any = None
    ) -> np.ndarray:
        """Fit, and encode each row without its own label.

        With `groups`, a row is encoded from other groups, and with `time` from earlier rows. `known` gives the time
        at which each label became known, and later labels are then not used.
        """
        y, columns = self._fit(X, y)
        masks = crossfit_parts(y, groups, time, self.n_parts, self.random_state, known)
        parts = [(np.flatnonzero(~taught), np.flatnonzero(encoded)) for taught, encoded in masks]
        out = np.empty((len(y), 2 * len(columns)), np.float32)
        for j, (level, strength) in enumerate(columns):
            counts = _counts(level, y, level.max() + 1)
            for withheld, encoded in parts:
                taught = counts - _counts(level[withheld], y[withheld], len(counts))
                out[encoded, 2 * j : 2 * j + 2] = _figures(taught, strength, y)[level[encoded]]
        return out

    def to_nodes(self, inputs: list[Feature]) -> list[Feature]:
        features = list[Feature]()
        for column, levels, figures in zip(inputs, self.levels_, self.figures_, strict=True):
            if (
                categories := getattr(column, "categories", None)
            ) is not None:  # it learned values, not codes
                figures = figures[[0, *look_up(levels, keys_of(np.array(categories, object))), -1]]
                levels = np.append(-np.inf, np.arange(len(categories)))
            features.append(Lookup(column, levels, figures))
            features[-1].gives_log_odds = True
        return features

    def _values(self, column: Any) -> np.ndarray:
        return keys_of(column)

    def _outputs(self, names: list[str]) -> list[str]:
        return [f"{name} ({what})" for name in names for what in ("lift", "frequency")]

    def _fit(self, X: Any, y: Any) -> tuple[np.ndarray, list[tuple[np.ndarray, float]]]:
        check_number("shrinkage", self.shrinkage, 1e-9)
        check_number("n_parts", self.n_parts, 2, whole=True)
        columns, fitted = self._columns(X, fitting=True), []
        y = positive_rows(y, len(columns[0]))
        self.levels_, self.figures_ = [], []
        for column in columns:
            level, levels = pd.factorize(keys_of(column), sort=True)
            strength = self.shrinkage * prior_strength(level, y)
            figures = _figures(_counts(level, y, len(levels) + 1), strength, y)
            if levels[0] > -np.inf:  # a gap that training never saw is no sign of a rare value
                levels, figures = np.append(-np.inf, levels), np.vstack([[0, figures[:, 1].max()], figures])
            self.levels_.append(levels)
            self.figures_.append(figures.astype(np.float32))
            fitted.append((level, strength))
        return y, fitted


def prior_strength(level: np.ndarray, y: np.ndarray) -> float:
    """m of a beta prior, in rows. Two rows of one value have labels that correlate by 1 / (m + 1)."""
    rate, n = y.mean(), np.bincount(level)
    residual = y - rate
    # Each value's pairs count as its rows do, or the largest value would decide alone.
    together = (np.bincount(level, residual) ** 2 - np.bincount(level, residual**2)) / np.maximum(n, 1)
    correlation = together.sum() / max(np.maximum(n - 1, 0).sum(), 1) / (rate * (1 - rate))
    return 1 / np.clip(correlation, min(rate, 1 - rate) / 10, 0.5) - 1


def _counts(level: np.ndarray, y: np.ndarray, n_levels: int) -> np.ndarray:
    """(levels, classes)."""
    return np.bincount(2 * level + y, minlength=2 * n_levels).reshape(-1, 2)


def _figures(counts: np.ndarray, strength: float, y: np.ndarray) -> np.ndarray:
    """Each level's log lift, and the log of the count that it would have among all rows, whose labels are y."""
    n, positives = counts.sum(axis=1), counts[:, 1]
    rate = positives.sum() / n.sum() if counts.sum(axis=0).all() else y.mean()
    lift = np.log1p(positives / (strength * rate)) - np.log1p(n / strength)
    return np.column_stack([lift, np.log1p(n * (len(y) / max(n.sum(), 1)))]).astype(np.float32)


def keys_of(column: Any) -> np.ndarray:
    """A float for each value: a number as it is, anything else as its hash, and a gap as −∞."""
    if np.asarray(column[:0]).dtype.kind in "biuf":
        return np.fmax(np.asarray(column, np.float64), -np.inf)
    values = pd.Series(column, dtype=object)
    return np.where(
        values.isna(), -np.inf, pd.util.hash_array(values.map(str).to_numpy(object)) >> np.uint64(11)
    )
