"""Grows one tree from class histograms, in compiled code.

Weights are rounded to whole numbers first. Sums are then exact, so that subtracting one child's
histogram from its parent's gives just the other child's, and equal splits tie on every machine.
"""

from typing import Any, NamedTuple

import numpy as np

from imbtk.components import check_number
from imbtk.trees._binning import Bins
from imbtk.trees._compile import compiled, prefetch
from imbtk.trees._splits import best_split, merge_at_random_cuts

WEIGHT_UNITS = 2**30
#: Nodes are numbered in 16 bits when rows are routed.
MAX_DEPTH = 14


class Growth(NamedTuple):
    max_depth: int
    #: In rows of average weight.
    min_leaf_weight: float
    #: How many columns each tree may use.
    n_columns: int
    #: The chance that a node tries only one random cut in each column.
    random_cuts: float


class Nodes(NamedTuple):
    """Trees as arrays of the shape (trees, nodes). A parent comes before its children."""

    column: np.ndarray  # -1 in a leaf
    cut: np.ndarray  # the last bin that goes left
    missing_left: np.ndarray
    left: np.ndarray  # the right child follows the left one
    share: np.ndarray  # the positive class's share of the node's weight
    size: np.ndarray  # (trees,): the nodes in use


def growth_of(tree: Any, n_columns: int, default_depth: int, default_cuts: float) -> Growth:
    """A tree's parameters, checked, as the compiled code takes them."""
    depth = default_depth if tree.max_depth is None else tree.max_depth
    check_number("max_depth", depth, 1, MAX_DEPTH, whole=True)
    check_number("min_leaf_weight", tree.min_leaf_weight, 0)
    check_number("max_features", tree.max_features, 0, 1)
    check_number("max_bins", tree.max_bins, 2, 255, whole=True)
    cuts = default_cuts if tree.random_cuts is None else tree.random_cuts
    check_number("random_cuts", cuts, 0, 1)
    n_used = max(1, int(np.ceil(tree.max_features * n_columns)))
    return Growth(int(depth), float(tree.min_leaf_weight), n_used, float(cuts))


def empty_nodes(n_trees: int, growth: Growth, n_rows: int) -> Nodes:
    shape = n_trees, 2 * min(2**growth.max_depth, n_rows) - 1
    fields = (np.zeros(shape, dtype) for dtype in (np.int32, np.uint8, np.bool_, np.int16, np.float64))
    return Nodes._make([*fields, np.zeros(n_trees, np.int32)])


@compiled
def grow_tree(
    bins: Bins,
    rows: np.ndarray,
    n_positive: int,
    weights: np.ndarray,
    columns: np.ndarray,
    growth: Growth,
    nodes: Nodes,
    tree: int,
    rng: np.random.Generator,
) -> int:
    """Fill `nodes[tree]` by the Gini criterion. The first `n_positive` of `rows` are positive.

    Of equal splits, the one on the first of `columns` wins. Gives the number of histogram updates.
    """
    n_rows, n_slots = len(rows), len(bins.edges) + 1
    scale = WEIGHT_UNITS / weights.sum()
    units = np.empty(n_rows, np.int32)
    for i in range(n_rows):
        units[i] = max(1, int(weights[i] * scale + 0.5))
    min_leaf = max(1.0, growth.min_leaf_weight * WEIGHT_UNITS / n_rows * (1 - 1e-4))
    order, spare = np.arange(n_rows), np.empty(n_rows, np.int64)
    # One histogram for each open node: (class, bin, column), so that scans run along the columns.
    histograms = np.empty((growth.max_depth + 1, 2, n_slots, len(columns)), np.int32)
    scratch = np.empty((3, len(columns)))
    cuts, merged = np.empty(len(columns), np.int32), np.empty((2, 3, len(columns)), np.int32)
    stack = np.empty((growth.max_depth + 1, 6), np.int64)

    positive, negative = units[:n_positive].sum(), units[n_positive:].sum()
    nodes.column[tree, 0], nodes.share[tree, 0] = -1, positive / (positive + negative)
    _count(bins.codes, rows, n_positive, units, order, columns, histograms[0])
    _put(stack[0], 0, 0, n_rows, 0, negative, positive)
    n_nodes, top, counted = 1, 0, n_rows
    while top >= 0:
        node, start, end, depth, negative, positive = stack[top]
        histogram = histograms[top]
        if min(negative, positive) == 0 or negative + positive < 2 * min_leaf:
            top -= 1
            continue
        j, cut, missing_left, left_negative, left_positive = -1, 0, False, 0, 0
        if growth.random_cuts > 0 and rng.random() < growth.random_cuts:
            merge_at_random_cuts(histogram, rng, cuts, merged)
            j, cut, missing_left, left_negative, left_positive = best_split(
                merged, negative, positive, min_leaf, bins.has_missing, scratch
            )
            cut = cuts[j] if cut == 0 else n_slots - 2
        if j < 0:
            j, cut, missing_left, left_negative, left_positive = best_split(
                histogram, negative, positive, min_leaf, bins.has_missing, scratch
            )
        if j < 0:
            top -= 1
            continue
        left, n_nodes = n_nodes, n_nodes + 2
        nodes.column[tree, node], nodes.cut[tree, node] = columns[j], cut
        nodes.missing_left[tree, node], nodes.left[tree, node] = missing_left, left
        sums = (left_negative, left_positive), (negative - left_negative, positive - left_positive)
        for side in range(2):
            nodes.column[tree, left + side] = -1
            nodes.share[tree, left + side] = sums[side][1] / (sums[side][0] + sums[side][1])
        can_split = min(sums[0]) > 0, min(sums[1]) > 0
        if depth + 1 == growth.max_depth or not (can_split[0] or can_split[1]):
            top -= 1
            continue

        ceiling = n_slots - 2 if missing_left else n_slots - 1
        middle = start + _partition(bins.codes[:, columns[j]], rows, cut, ceiling, order[start:end], spare)
        spans = (start, middle), (middle, end)
        small = 0 if middle - start <= end - middle else 1
        counting = order[spans[small][0] : spans[small][1]]
        _count(bins.codes, rows, n_positive, units, counting, columns, histograms[top + 1])
        _subtract(histogram.reshape(-1), histograms[top + 1].reshape(-1))
        counted += len(counting)
        for at, side in ((top, 1 - small), (top + 1, small)):
            span, weight = spans[side], sums[side]
            _put(stack[at], left + side, span[0], span[1], depth + 1, weight[0], weight[1])
        top += 1
    nodes.size[tree] = n_nodes
    return counted * len(columns)


@compiled
def _put(
    entry: np.ndarray, node: int, start: int, end: int, depth: int, negative: int, positive: int
) -> None:
    entry[0], entry[1], entry[2], entry[3], entry[4], entry[5] = node, start, end, depth, negative, positive


@compiled
def _count(
    codes: np.ndarray,
    rows: np.ndarray,
    n_positive: int,
    units: np.ndarray,
    members: np.ndarray,
    columns: np.ndarray,
    histogram: np.ndarray,
) -> None:
    # Unsigned indices spare the check for negative ones in the innermost loop.
    flat, width = histogram.reshape(-1), np.uint64(len(columns))
    flat[:] = 0
    for k, i in enumerate(members):
        # The drawn rows lie far apart, and waiting for each would take longer than counting it.
        ahead = codes.ctypes.data + np.uint64(rows[members[min(k + 8, len(members) - 1)]] * codes.shape[1])
        prefetch(ahead)
        prefetch(ahead + np.uint64(codes.shape[1] - 1))
        row, weight = codes[rows[i]], units[i]
        base = np.uint64(len(flat) // 2 if i < n_positive else 0)
        for j in range(len(columns)):
            flat[base + np.uint64(row[columns[j]]) * width + np.uint64(j)] += weight


@compiled
def _subtract(whole: np.ndarray, part: np.ndarray) -> None:
    for i in range(len(whole)):
        whole[i] -= part[i]


@compiled
def _partition(
    codes: np.ndarray, rows: np.ndarray, cut: int, ceiling: int, members: np.ndarray, spare: np.ndarray
) -> int:
    """Move the members that go left to the front, keeping their order, and count them."""
    n_left = n_right = 0
    for k in range(len(members)):
        i = members[k]
        code = codes[rows[i]]
        right = (code > cut) & (code <= ceiling)
        members[n_left] = spare[n_right] = i
        n_left += 1 - right
        n_right += right
    for k in range(n_right):
        members[n_left + k] = spare[k]
    return n_left


@compiled
def draw_columns(n_columns: int, n_drawn: int, rng: np.random.Generator) -> np.ndarray:
    """Some of the columns, in random order."""
    columns = np.arange(n_columns).astype(np.uint32)
    for i in range(n_drawn):
        j = i + int(rng.random() * (n_columns - i))
        columns[i], columns[j] = columns[j], columns[i]
    return columns[:n_drawn]
