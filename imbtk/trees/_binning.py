"""Turns each column into small whole numbers, once, for all the trees that will be grown on it."""

from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from imbtk.trees._compile import compiled

#: The largest value that a column can hold. Infinity stands for a missing value when rows are routed.
LARGEST = np.finfo(np.float32).max
_SAMPLE_PER_CLASS = 10_000
_ROWS_PER_TASK = 50_000


class Bins(NamedTuple):
    #: (rows, columns): how many of its column's edges each value exceeds; len(edges) for a missing value.
    codes: np.ndarray
    #: (bins, columns): each bin's upper end. A column with fewer bins repeats LARGEST.
    edges: np.ndarray
    has_missing: bool


def bin_columns(X: np.ndarray, positive: np.ndarray, max_bins: int, n_jobs: int | None = None) -> Bins:
    """Bin at quantiles in which both classes weigh the same, so that a rare class in a tail is resolved."""
    first, second = (_sorted_sample(X, np.flatnonzero(rows)) for rows in (~positive, positive))
    edges = np.full((max_bins, X.shape[1]), LARGEST, dtype=np.float32)
    used = max(_place_edges(first[j], second[j], edges[:, j]) for j in range(X.shape[1]))
    edges = edges[:used]
    codes = np.empty(X.shape, dtype=np.uint8)
    parts = [slice(start, start + _ROWS_PER_TASK) for start in range(0, len(X), _ROWS_PER_TASK)]
    missing = Parallel(n_jobs if len(parts) > 1 else 1, require="sharedmem")(
        delayed(lambda part: _encode(as_float32(X[part]), edges, codes[part]))(part) for part in parts
    )
    return Bins(codes, edges, any(missing))


def as_float32(X: np.ndarray) -> np.ndarray:
    """X as the compiled code takes it; an array already in that form is not copied."""
    with np.errstate(over="ignore"):
        X = np.ascontiguousarray(X, dtype=np.float32).view()
    X.flags.writeable = False  # read-only and writable arrays would each be compiled for
    return X


def _sorted_sample(X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    spread = np.linspace(0, len(rows) - 1, min(len(rows), _SAMPLE_PER_CLASS)).astype(int)
    return np.sort(np.clip(as_float32(X[rows[spread]].T), -LARGEST, LARGEST), axis=1)


@compiled
def _place_edges(first: np.ndarray, second: np.ndarray, edges: np.ndarray) -> int:
    """Merge the two classes' sorted values and cut them into bins of equal weight. Gives the bin count."""
    n_first, n_second = len(first) - np.isnan(first).sum(), len(second) - np.isnan(second).sum()
    values = np.empty(n_first + n_second)
    weights = np.zeros(n_first + n_second)
    distinct = i = j = 0
    while i < n_first or j < n_second:
        if j == n_second or (i < n_first and first[i] <= second[j]):
            value, weight = first[i], 1 / n_first
            i += 1
        else:
            value, weight = second[j], 1 / n_second
            j += 1
        if distinct == 0 or value != values[distinct - 1]:
            values[distinct] = value
            distinct += 1
        weights[distinct - 1] += weight

    placed, in_bin, remaining = 0, 0.0, weights.sum()
    for k in range(distinct - 1):
        bins_left = len(edges) - placed
        in_bin += weights[k]
        full = in_bin + weights[k + 1] / 2 >= remaining / bins_left
        if bins_left > 1 and (full or distinct - k <= bins_left):
            middle = np.float32((values[k] + values[k + 1]) / 2)
            edges[placed] = middle if middle < values[k + 1] else values[k]
            placed, remaining, in_bin = placed + 1, remaining - in_bin, 0.0
    return placed + 1


@compiled
def _encode(X: np.ndarray, edges: np.ndarray, codes: np.ndarray) -> bool:
    # Counting over all columns at once vectorises, and beats a binary search for each value.
    counts = np.empty(X.shape[1], dtype=np.int32)
    missing = False
    for i in range(X.shape[0]):
        row = X[i]
        counts[:] = 0
        for b in range(len(edges) - 1):
            edge = edges[b]
            for j in range(len(row)):
                counts[j] += np.int32(row[j] > edge[j])
        for j in range(len(row)):
            absent = np.isnan(row[j])
            codes[i, j] = len(edges) if absent else counts[j]
            missing |= absent
    return missing
