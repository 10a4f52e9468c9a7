"""Sends rows down fitted trees, in compiled code.

A block of rows moves through one node at a time. That does more comparisons than following each row's
path, but they vectorise, and for the small trees of boosting it is several times faster.
"""

import numpy as np

from imbtk.core.compiler import LARGEST, as_float32, compiled
from imbtk.runtime.kernels._lanes import aligned_zeros, filled, load, store, where

#: The rows that move together.
TILE = 128
#: In a tree with more nodes, each row follows its own path.
_MOST_NODES = 1023


def leaf_sums(X: np.ndarray, splits: tuple[np.ndarray, ...], value: np.ndarray) -> np.ndarray:
    """(outputs, rows), for a `value` of (outputs, nodes). `splits` holds the other arrays of a `Trees` node."""
    # Without the padding, a row's values would all compete for the same few places in the cache.
    tile, total = (
        aligned_zeros((X.shape[1], TILE + 16), np.float32),
        np.zeros((len(value), len(X)), value.dtype),
    )
    _add_leaves(as_float32(X), *splits, value, tile, np.empty(TILE, np.int16), total)
    return total


@compiled
def _add_leaves(
    X: np.ndarray,
    sizes: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    missing_left: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    value: np.ndarray,
    tile: np.ndarray,
    leaves: np.ndarray,
    total: np.ndarray,
) -> None:
    for first in range(0, len(X), TILE):
        n, end = TILE if first + TILE < len(X) else len(X) - first, 0
        for i in range(n):
            for j in range(X.shape[1]):
                x = X[first + i, j]
                tile[j, i] = LARGEST if x > LARGEST else x
        for size in sizes:
            root, end = end, end + size
            if size > _MOST_NODES:
                for i in range(n):
                    node = root
                    while column[node] >= 0:
                        x = tile[column[node], i]
                        node += (
                            left[node]
                            if x <= threshold[node] or (missing_left[node] and x != x)
                            else right[node]
                        )
                    for k in range(len(value)):
                        total[k, first + i] += value[k, node]
                continue
            at = filled(0, np.int16, TILE)
            for node in range(root, end):
                if column[node] >= 0:
                    values, here = load(tile, (column[node],), TILE), at == node - root
                    low, high = node - root + left[node], node - root + right[node]
                    if missing_left[node]:
                        at = where(here & (values > threshold[node]), high, where(here, low, at))
                    else:
                        at = where(here & (values <= threshold[node]), low, where(here, high, at))
            store(leaves, (0,), at)
            for k in range(len(value)):
                for i in range(n):
                    total[k, np.uint64(first + i)] += value[k, np.uint64(root + leaves[i])]


@compiled
def add_row_leaves(
    x: np.ndarray, nodes: np.ndarray, value: np.ndarray, at: np.ndarray, depth: int, total: np.ndarray
) -> None:
    """One row moves down all trees of a `Forest` together, so that their waits for memory overlap."""
    threshold = nodes.view(np.float32)
    for part in range(len(at)):
        for _ in range(depth):
            for tree in range(at.shape[1]):
                node = np.uint32(at[part, tree])
                own = x[np.uint32(nodes[node, 0] >> 1)]
                goes_right = (own > threshold[node, 1]) | ((own != own) & (nodes[node, 0] & 1 == 0))
                at[part, tree] = nodes[node, 2 + goes_right]
        for tree in range(at.shape[1]):
            total[part] += value[2 * at[part, tree]]
