"""Turns each column into small whole numbers, once, for all the trees that will be grown on it."""

from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from imbtk.runtime.kernels import (
    LANES,
    LARGEST,
    aligned_zeros,
    as_float32,
    compiled,
    copy,
    filled,
    load,
    store,
    where,
)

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
    edges = np.full((X.shape[1], max_bins), LARGEST, dtype=np.float32)
    scratch = np.empty((2, 2 * _SAMPLE_PER_CLASS))
    used = max(_place_edges(a, b, *scratch, own) for a, b, own in zip(first, second, edges, strict=True))
    edges = edges[:, :used].T.copy()
    codes = np.empty(X.shape, dtype=np.uint8)
    parts = [slice(start, start + _ROWS_PER_TASK) for start in range(0, len(X), _ROWS_PER_TASK)]
    missing = Parallel(n_jobs if len(parts) > 1 else 1, require="sharedmem")(
        delayed(_encode)(X[part], edges, codes[part]) for part in parts
    )
    return Bins(codes, edges, any(missing))


def _sorted_sample(X: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """Each column's values in some of the rows, without the missing ones."""
    spread = np.linspace(0, len(rows) - 1, min(len(rows), _SAMPLE_PER_CLASS)).astype(int)
    ordered = np.sort(np.clip(as_float32(X[rows[spread]].T), -LARGEST, LARGEST), axis=1)
    return [values[:n] for values, n in zip(ordered, (~np.isnan(ordered)).sum(axis=1), strict=True)]


@compiled
def _place_edges(
    first: np.ndarray, second: np.ndarray, values: np.ndarray, weights: np.ndarray, edges: np.ndarray
) -> int:
    """Merge the two classes' sorted values and cut them into bins of equal weight. Gives the bin count."""
    n_first, n_second = len(first), len(second)
    distinct = i = j = 0
    while i < n_first or j < n_second:
        if j == n_second or (i < n_first and first[i] <= second[j]):
            value, weight = first[i], 1 / n_first
            i += 1
        else:
            value, weight = second[j], 1 / n_second
            j += 1
        if distinct == 0 or value != values[distinct - 1]:
            values[distinct], weights[distinct] = value, 0
            distinct += 1
        weights[distinct - 1] += weight

    placed, in_bin, remaining = 0, 0.0, 0.0
    for k in range(distinct):
        remaining += weights[k]
    for k in range(distinct - 1):
        bins_left = len(edges) - placed
        in_bin += weights[k]
        full = in_bin + weights[k + 1] / 2 >= remaining / bins_left
        if bins_left > 1 and (full or distinct - k <= bins_left):
            middle = np.float32((values[k] + values[k + 1]) / 2)
            edges[placed] = middle if middle < values[k + 1] else values[k]
            placed, remaining, in_bin = placed + 1, remaining - in_bin, 0.0
    return placed + 1


def _encode(X: np.ndarray, edges: np.ndarray, codes: np.ndarray) -> bool:
    """Whether a value is missing."""
    padded = np.pad(edges, ((0, 0), (0, -X.shape[1] % LANES)))
    by_block = aligned_zeros((padded.shape[1] // LANES, len(edges), LANES), np.float32)
    by_block[:] = padded.reshape(len(edges), -1, LANES).swapaxes(0, 1)
    line = np.zeros(padded.shape[1], np.float32)
    _count_edges(as_float32(X), by_block, line, np.empty(len(line), np.uint8), codes)
    return bool(codes.max() == len(edges))


@compiled
def _count_edges(
    X: np.ndarray, edges: np.ndarray, line: np.ndarray, counts: np.ndarray, codes: np.ndarray
) -> None:
    # Comparing many columns at once with every edge beats a binary search for each value.
    n_bins = edges.shape[1]
    for i in range(len(X)):
        copy(line, (0,), X, (i,), X.shape[1])
        for block in range(len(edges)):
            values, passed = load(line, (block * LANES,), LANES), filled(0, np.uint8, LANES)
            for b in range(n_bins - 1):
                passed = where(values > load(edges, (block, b), LANES), passed + 1, passed)
            store(counts, (block * LANES,), where(values == values, passed, n_bins))
        copy(codes, (i,), counts, (0,), X.shape[1])
