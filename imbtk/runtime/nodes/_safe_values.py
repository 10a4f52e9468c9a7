"""Chooses what replaces a missing value in a column that had none in training, so that it does not raise the risk.

No learner has seen such a value, and each would send it somewhere: to zero, to one side of every split, or to the
median, where the positives may be.
"""

from typing import Any

import numpy as np

_MOST_ROWS = 4000
_STEPS = 40
#: How many quantiles to either side count as near. A deep tree uses only the nearest rows, and a smooth model many.
_REACHES = (1, 2, 4)


def safe_values(X: Any, y: np.ndarray, categories: list[int]) -> np.ndarray:
    """One value for each column of X, dense or CSR; NaN for a column that has missing values."""
    values = np.full(X.shape[1], np.nan, np.float32)
    if y.all() or not y.any():
        return values
    positives, negatives = (rows[:: len(rows) // _MOST_ROWS + 1] for rows in map(np.flatnonzero, (y, y == 0)))
    if isinstance(X, np.ndarray):
        columns = np.flatnonzero(~np.isnan(X.min(axis=0)))
        classes = [X[rows][:, columns] for rows in (positives, negatives)]
    else:
        filled = np.bincount(X.indices, minlength=X.shape[1]) > X.shape[0] / 10
        complete = np.ones(X.shape[1], bool)
        complete[X.indices[np.isnan(X.data)]] = False
        values[complete] = 0  # as in nine rows of ten
        columns = np.flatnonzero(filled & complete)
        classes = [X[rows][:, columns].toarray() for rows in (positives, negatives)]
    positive, negative = (np.sort(np.ascontiguousarray(rows.T), axis=1) for rows in classes)
    if len(columns):
        values[columns] = _safe_numbers(positive, negative)
    for i in np.flatnonzero(np.isin(columns, categories)):
        values[columns[i]] = _safe_level(positive[i], negative[i])
    return values


def _safe_numbers(positive: np.ndarray, negative: np.ndarray) -> np.ndarray:
    """Choose the most central quantile of the negatives around which positives are scarce. Each row is a sorted column."""
    grid = negative[:, np.linspace(0, negative.shape[1] - 1, _STEPS + 1).round().astype(np.intp)]

    def fractions_below(values: np.ndarray, side: Any) -> np.ndarray:
        counts = [np.searchsorted(*pair, side) for pair in zip(values, grid, strict=True)]
        return np.array(counts) / values.shape[1]

    fractions = [[fractions_below(own, side) for side in ("left", "right")] for own in (positive, negative)]
    steps, ratio = np.arange(_STEPS + 1), np.zeros(grid.shape)
    for reach in _REACHES:
        low, high = np.maximum(steps - reach, 0), np.minimum(steps + reach, _STEPS)
        of_positives, of_negatives = (upto[:, high] - below[:, low] for below, upto in fractions)
        ratio = np.maximum(ratio, of_positives / of_negatives)
    # A linear model sees only the side of the mean on which the positives lie.
    centre = negative.mean(axis=1, keepdims=True, dtype=np.float64)
    uphill = (grid - centre) * (positive.mean(axis=1, keepdims=True, dtype=np.float64) - centre) > 0
    cost = np.maximum(ratio, 0.25) + 0.5 * uphill + 0.1 * np.abs(steps / _STEPS - 0.5)
    cost[:, [0, -1]] += 0.5  # positives may lie just beyond the last negative
    return grid[np.arange(len(grid)), cost.argmin(axis=1)]


def _safe_level(positive: np.ndarray, negative: np.ndarray) -> float:
    """Choose the level whose fraction of the negatives most exceeds its fraction of the positives."""
    levels, counts = np.unique(negative, return_counts=True)
    n_positive = np.searchsorted(positive, levels, "right") - np.searchsorted(positive, levels, "left")
    return float(levels[np.argmax(counts / len(negative) - n_positive / len(positive))])
