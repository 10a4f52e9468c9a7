"""Grows one tree from class histograms, in compiled code.

Weights are rounded to whole numbers first. Sums are then exact, so that subtracting one child's
histogram from its parent's gives just the other child's, and equal splits tie on every machine.
"""

from typing import NamedTuple

import numpy as np

from imbtk.learners._binning import Bins
from imbtk.learners._compile import compiled

WEIGHT_UNITS = 2**30
#: Nodes are numbered in 16 bits when rows are routed.
MAX_DEPTH = 14


class Growth(NamedTuple):
    max_depth: int
    #: In rows of average weight.
    min_leaf_weight: float
    #: How many columns each tree may use.
    n_columns: int


class Nodes(NamedTuple):
    """Trees as arrays of the shape (trees, nodes). A parent comes before its children."""

    column: np.ndarray  # -1 in a leaf
    cut: np.ndarray  # the last bin that goes left
    missing_left: np.ndarray
    left: np.ndarray  # the right child follows the left one
    share: np.ndarray  # the positive class's share of the node's weight
    count: np.ndarray  # (trees,): the nodes in use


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
    stack = np.empty((growth.max_depth + 1, 6), np.int64)

    positive, negative = units[:n_positive].sum(), units[n_positive:].sum()
    nodes.column[tree, 0], nodes.share[tree, 0] = -1, positive / (positive + negative)
    _count(bins.codes, rows, n_positive, units, order, columns, histograms[0])
    _put(stack[0], 0, 0, n_rows, 0, negative, positive)
    n_nodes, top, counted = 1, 0, n_rows
    while top >= 0:
        node, start, end, depth, negative, positive = stack[top]
        histogram = histograms[top]
        j, cut, missing_left, left_negative, left_positive = _best_split(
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
    nodes.count[tree] = n_nodes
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
    for i in members:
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
def _purity(
    left_negative: float, left_positive: float, negative: float, positive: float, least: float
) -> float:
    """Σ positive² / weight over both children, which rises as their Gini impurity falls; 0 if one is small."""
    left, right_positive = left_negative + left_positive, positive - left_positive
    right = negative + positive - left
    purity = (left_positive * left_positive * right + right_positive * right_positive * left) / (left * right)
    return purity if (left >= least) & (right >= least) else 0.0


@compiled
def _best_split(
    histogram: np.ndarray, negative: int, positive: int, least: float, has_missing: bool, scratch: np.ndarray
) -> tuple[int, int, bool, int, int]:
    """The best column (-1 for none), its cut, where missing values go, and the left child's two weights."""
    if negative == 0 or positive == 0 or negative + positive < 2 * least:
        return -1, 0, False, 0, 0
    n_bins, width = histogram.shape[1] - 1, histogram.shape[2]
    negatives, positives, best = scratch[0], scratch[1], scratch[2]
    top, column, missing_left = positive * float(positive) / (negative + positive) * (1 + 1e-9), -1, False
    for with_missing in range(1 + has_missing):
        for j in range(width):
            negatives[j] = histogram[0, n_bins, j] * with_missing
            positives[j] = histogram[1, n_bins, j] * with_missing
            best[j] = 0.0
        for b in range(n_bins):
            more_negative, more_positive = histogram[0, b], histogram[1, b]
            for j in range(width):
                negatives[j] += more_negative[j]
                positives[j] += more_positive[j]
                purity = _purity(negatives[j], positives[j], float(negative), float(positive), least)
                best[j] = purity if purity > best[j] else best[j]
        for j in range(width):
            if best[j] > top:
                top, column, missing_left = best[j], j, with_missing == 1
    if column < 0:
        return -1, 0, False, 0, 0

    counts = histogram[:, :, column]
    left_negative, left_positive, cut = counts[0, n_bins] * missing_left, counts[1, n_bins] * missing_left, 0
    for cut in range(n_bins):
        left_negative += counts[0, cut]
        left_positive += counts[1, cut]
        if (
            _purity(float(left_negative), float(left_positive), float(negative), float(positive), least)
            >= top
        ):
            break
    # Any cut through the empty bins that follow is as good; the middle one leaves the widest margin.
    last = cut
    while last + 1 < n_bins and counts[0, last + 1] + counts[1, last + 1] == 0:
        last += 1
    cut = last if last + 1 == n_bins else (cut + last) // 2
    if counts[0, n_bins] + counts[1, n_bins] == 0:
        missing_left = 2 * (left_negative + left_positive) > negative + positive
    return column, cut, missing_left, left_negative, left_positive


@compiled
def draw_columns(n_columns: int, n_drawn: int, rng: np.random.Generator) -> np.ndarray:
    """Some of the columns, in random order."""
    columns = np.arange(n_columns).astype(np.uint32)
    for i in range(n_drawn):
        j = i + int(rng.random() * (n_columns - i))
        columns[i], columns[j] = columns[j], columns[i]
    return columns[:n_drawn]
