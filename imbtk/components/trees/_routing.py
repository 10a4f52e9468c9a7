"""Sends the binned training rows down a tree that has just been grown, a block at a time."""

from typing import NamedTuple

import numpy as np

from imbtk.components.trees._growth import Nodes
from imbtk.components.trees._tallies import AHEAD
from imbtk.runtime.kernels import (
    TILE,
    aligned_zeros,
    compiled,
    filled,
    inner,
    load,
    prefetch,
    store,
    where,
)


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


class Tiles(NamedTuple):
    """Binned rows as `leaf_values_of_tiles` takes them, and what it works in."""

    codes: np.ndarray  # (tile, column, row)
    #: For each split: its column, the first code that goes right, how many do, its node's mark and its right child's.
    splits: np.ndarray
    marks: np.ndarray
    shares: np.ndarray
    leaves: np.ndarray


def tiles_of(codes: np.ndarray, rows: np.ndarray, nodes: Nodes) -> Tiles:
    tiles, most = (
        aligned_zeros((-(-len(rows) // TILE), codes.shape[1], TILE), np.uint8),
        nodes.column.shape[1],
    )
    _fill_tiles(codes, rows, tiles)
    marks, leaves = np.zeros(most, np.uint16), np.empty(TILE, np.uint16)
    return Tiles(tiles, np.empty((most // 2, 5), np.uint32), marks, np.empty(most), leaves)


@compiled
def _fill_tiles(codes: np.ndarray, rows: np.ndarray, tiles: np.ndarray) -> None:
    for i in range(len(rows)):
        if i + AHEAD < len(rows):  # the rows lie far apart
            prefetch(codes, (rows[i + AHEAD], 0))
            prefetch(codes, (rows[i + AHEAD], codes.shape[1] - 1))
        row = rows[i]
        for j in range(codes.shape[1]):
            tiles[i // TILE, j, i % TILE] = codes[row, j]


@inner
def leaf_values_of_tiles(tiles: Tiles, n_bins: int, nodes: Nodes, tree: int, out: np.ndarray) -> None:
    """One tree's p(x) for each row. A left child keeps its parent's mark, so a split only marks the rows going right."""
    codes, splits, marks, shares, leaves = tiles
    column, cut, missing_left, left, share, size = nodes
    n_splits = 0
    for node in range(size[tree]):
        shares[marks[node]] = share[tree, node]
        if column[tree, node] >= 0:
            child, last = left[tree, node], np.int64(cut[tree, node])
            marks[child], marks[child + 1] = marks[node], child + 1
            split = splits[n_splits]
            split[0], split[1], split[2] = (
                column[tree, node],
                last + 1,
                n_bins - missing_left[tree, node] - last,
            )
            split[3], split[4] = marks[node], child + 1
            n_splits += 1
    width = codes.shape[1]
    step = width * TILE // (n_splits + 1) + 1
    for tile in range(len(codes)):
        at = filled(0, np.uint16, TILE)
        for k in range(n_splits):
            # A large tree needs nearly all of the next tile, and memory is quickest when read in order.
            ahead = k * step if n_splits > width else splits[k, 0] * TILE
            prefetch(codes, (tile + 1, 0, ahead))
            prefetch(codes, (tile + 1, 0, ahead + 64))
            right = load(codes, (tile, splits[k, 0]), TILE) - splits[k, 1] < splits[k, 2]
            at = where(right & (at == splits[k, 3]), splits[k, 4], at)
        store(leaves, (0,), at)
        first = tile * TILE
        for i in range(TILE if first + TILE < len(out) else len(out) - first):
            out[np.uint64(first + i)] = shares[leaves[i]]
