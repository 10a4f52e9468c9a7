"""Sends the binned training rows down a tree that has just been grown, a block at a time."""

from typing import NamedTuple

import numpy as np

from imbtk.components.trees._binning import Bins
from imbtk.components.trees._growth import Nodes
from imbtk.components.trees._tallies import AHEAD
from imbtk.runtime.kernels import (
    BITS,
    BLOCK,
    WORDS,
    aligned_zeros,
    compiled,
    filled,
    inner,
    load,
    number_groups,
    prefetch,
    store,
    where,
)

_ALL = 2**BITS - 1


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
    """Binned rows as `leaf_values_of_tiles` takes them, and its working memory."""

    #: (block, column, plane, word): the rows whose code has each binary digit, and last those with a missing value.
    planes: np.ndarray
    #: For each split: its column and its node's group. Then a mask for each plane.
    splits: np.ndarray
    masks: np.ndarray
    group_of: np.ndarray
    groups: np.ndarray
    values: np.ndarray
    leaves: np.ndarray


def tiles_of(bins: Bins, rows: np.ndarray, nodes: Nodes) -> Tiles:
    n_columns, n_planes, most = bins.codes.shape[1], len(bins.edges).bit_length() + 1, nodes.column.shape[1]
    planes = aligned_zeros((-(-len(rows) // BLOCK), n_columns, n_planes, WORDS), np.uint16)
    _fill_planes(bins.codes, rows, len(bins.edges), aligned_zeros((n_columns, BLOCK), np.uint16), planes)
    splits, masks = np.empty((most // 2, 2), np.uint32), np.empty((most // 2, n_planes), np.uint16)
    groups, leaves = aligned_zeros((most // 2 + 2, WORDS), np.uint16), aligned_zeros((BLOCK,), np.uint16)
    return Tiles(planes, splits, masks, np.zeros(most, np.uint32), groups, np.empty(most // 2 + 1), leaves)


@compiled
def _fill_planes(
    codes: np.ndarray, rows: np.ndarray, missing: int, lines: np.ndarray, planes: np.ndarray
) -> None:
    for block in range(len(planes)):
        first = block * BLOCK
        for i in range(first, first + BLOCK if first + BLOCK < len(rows) else len(rows)):
            if i + AHEAD < len(rows):  # the rows lie far apart
                prefetch(codes, (rows[i + AHEAD], 0))
                prefetch(codes, (rows[i + AHEAD], codes.shape[1] - 1))
            row = rows[i]
            for j in range(codes.shape[1]):
                lines[j, np.uint64(i - first)] = codes[row, j]
        for j in range(len(lines)):
            for plane in range(planes.shape[2]):
                # The last plane tests the whole code, and the others one digit.
                mask, wanted = (_ALL, missing) if plane + 1 == planes.shape[2] else (1 << plane, 1 << plane)
                found = filled(0, np.uint16, WORDS)
                for bit in range(BITS):
                    has = load(lines, (j, bit * WORDS), WORDS) & mask == wanted
                    found = found | where(has, filled(1 << bit, np.uint16, WORDS), 0)
                store(planes, (block, j, plane), found)


@inner
def leaf_values_of_tiles(tiles: Tiles, nodes: Nodes, tree: int, out: np.ndarray) -> None:
    """One tree's p(x) for each row. As in scoring, the kth split moves the rows that go right to group k."""
    planes, splits, masks, group_of, groups, values, leaves = tiles
    column, cut, missing_left, left, share, size = nodes
    n_splits, n_digits = 0, planes.shape[2] - 1
    for node in range(size[tree]):
        values[group_of[node]] = share[tree, node]
        if column[tree, node] >= 0:
            child = left[tree, node]
            group_of[child], group_of[child + 1] = group_of[node], n_splits + 1
            splits[n_splits, 0], splits[n_splits, 1] = column[tree, node], group_of[node]
            for digit in range(n_digits):
                masks[n_splits, digit] = 0 if cut[tree, node] >> digit & 1 else _ALL
            masks[n_splits, n_digits] = _ALL if missing_left[tree, node] else 0
            n_splits += 1
    for block in range(len(planes)):
        store(groups, (0,), filled(_ALL, np.uint16, WORDS))
        for k in range(n_splits):
            j, above = splits[k, 0], filled(0, np.uint16, WORDS)
            # From the last digit to the first: a digit that differs from the cut's decides which is larger.
            for digit in range(n_digits):
                prefetch(planes, (block + 1, j, digit))
                has = load(planes, (block, j, digit), WORDS)
                above = (above & has) | ((above | has) & masks[k, digit])
            here = load(groups, (splits[k, 1],), WORDS)
            right = here & (above - (load(planes, (block, j, n_digits), WORDS) & masks[k, n_digits]))
            store(groups, (splits[k, 1],), here - right)
            store(groups, (k + 1,), right)
        number_groups(groups, n_splits + 1, leaves)
        first = block * BLOCK
        for i in range(BLOCK if first + BLOCK < len(out) else len(out) - first):
            out[np.uint64(first + i)] = values[leaves[i]]
