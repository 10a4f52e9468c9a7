"""Sends rows down trees, in compiled code.

A block of rows moves through one node at a time. That does more comparisons than following each row's
path, but they vectorise, and for the small trees of boosting it is several times faster.
"""

from collections.abc import Mapping

import numpy as np

from imbtk.trees._binning import LARGEST, as_float32
from imbtk.trees._compile import compiled
from imbtk.trees._growth import Nodes

_BLOCK = 512


def export_trees(nodes: Nodes, n_trees: int, edges: np.ndarray) -> dict[str, np.ndarray]:
    """Trees in their stored form: nodes end to end, with thresholds in the columns' own units."""
    used = np.arange(nodes.column.shape[1]) < nodes.size[:n_trees, None]
    column, cut, missing_left, left, share = (values[:n_trees][used] for values in nodes[:5])
    leaf = column < 0
    return {
        "start": np.concatenate([[0], np.cumsum(nodes.size[:n_trees], dtype=np.int64)]),
        "column": column,
        "threshold": np.where(leaf, np.float32(0), edges[cut, column]),
        "missing_left": missing_left & ~leaf,
        "left": np.where(leaf, np.int16(0), left),
        "share": share,
    }


def compiled_shares(trees: Mapping[str, np.ndarray], weights: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Σ weight · p(x) over the trees, for each row."""
    fields = (trees[name] for name in ("start", "column", "threshold", "missing_left", "left", "share"))
    return _weighted_shares(as_float32(X), weights, *fields)


@compiled
def _step(at: np.ndarray, values: np.ndarray, node: int, left: int, threshold: float, ceiling: float) -> None:
    """Move the rows that are at `node` to its children. Values above `ceiling` are missing, and go left."""
    here, first, second = np.int16(node), np.int16(left), np.int16(left + 1)
    for i in range(len(at)):
        child = second if (values[i] > threshold) & (values[i] <= ceiling) else first
        at[i] = child if at[i] == here else at[i]


@compiled
def _weighted_shares(
    X: np.ndarray,
    weights: np.ndarray,
    start: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    missing_left: np.ndarray,
    left: np.ndarray,
    share: np.ndarray,
) -> np.ndarray:
    total = np.zeros(len(X))
    # Without the padding, a row's values would all compete for the same few places in the cache.
    block = np.empty((X.shape[1], min(_BLOCK, len(X)) + 16), np.float32)
    infinity = np.float32(np.inf)
    for first in range(0, len(X), _BLOCK):
        sums = total[first : first + _BLOCK]
        for i in range(len(sums)):
            for j in range(X.shape[1]):
                value = X[first + i, j]
                block[j, i] = infinity if np.isnan(value) else min(value, LARGEST)
        at = np.empty(len(sums), np.int16)
        for tree in range(len(weights)):
            at[:] = 0
            for node in range(start[tree], start[tree + 1]):
                if column[node] >= 0:
                    ceiling = LARGEST if missing_left[node] else infinity
                    _step(at, block[column[node]], node - start[tree], left[node], threshold[node], ceiling)
            shares, weight = share[start[tree] :], weights[tree]
            for i in range(len(sums)):
                sums[i] += weight * shares[np.uint16(at[i])]
    return total


@compiled
def shares_of_codes(by_column: np.ndarray, n_bins: int, nodes: Nodes, tree: int, out: np.ndarray) -> None:
    """One tree's p(x) for binned rows, given as (columns, rows)."""
    shares, buffer = nodes.share[tree], np.empty(8 * _BLOCK, np.int16)
    for first in range(0, len(out), len(buffer)):
        part = out[first : first + len(buffer)]
        at = buffer[: len(part)]
        at[:] = 0
        for node in range(nodes.size[tree]):
            if nodes.column[tree, node] >= 0:
                codes = by_column[nodes.column[tree, node]][first:]
                ceiling = np.uint8(n_bins - nodes.missing_left[tree, node])
                _step(at, codes, node, nodes.left[tree, node], nodes.cut[tree, node], ceiling)
        for i in range(len(part)):
            part[i] = shares[np.uint16(at[i])]


@compiled
def codes_by_column(codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`codes[rows].T`, contiguous, without the copy in between."""
    out = np.empty((codes.shape[1], len(rows)), np.uint8)
    for first in range(0, len(rows), 64):
        block = rows[first : first + 64]
        for j in range(codes.shape[1]):
            target = out[j][first:]
            for i in range(len(block)):
                target[i] = codes[np.uint64(block[i]), j]
    return out
