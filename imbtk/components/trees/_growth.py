"""Grows one tree from class histograms, in compiled code.

Weights are rounded to whole numbers first. Sums are then exact, so that subtracting one child's
histogram from its parent's gives just the other child's, and equal splits tie on every machine.
A node that tries random cuts needs no histogram, so one is counted only when a node tries all cuts.
"""

from typing import Any, NamedTuple

import numpy as np

from imbtk.components.base import check_directions, check_number
from imbtk.components.trees._binning import Bins
from imbtk.components.trees._splits import best_split
from imbtk.components.trees._tallies import (
    AHEAD,
    COUNTED,
    DEPTH,
    END,
    NUMBER,
    START,
    WEIGHT,
    WEIGHT_BITS,
    count,
    count_halves,
    find_ranges,
    partition,
    subtract,
)
from imbtk.runtime.kernels import LANES, aligned_zeros, compiled, copy, inner, load, prefetch, store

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
    #: For each column 1 if the leaves' values may only rise with it, -1 if they may only fall, or 0. Empty if all are 0.
    directions: np.ndarray


class Nodes(NamedTuple):
    """Trees as arrays of the shape (trees, nodes). A parent comes before its children."""

    column: np.ndarray  # -1 in a leaf
    cut: np.ndarray  # the last bin that goes left
    missing_left: np.ndarray
    left: np.ndarray  # the right child follows the left one
    share: np.ndarray  # the positive class's share of the node's weight
    size: np.ndarray  # (trees,): the nodes in use


class Scratch(NamedTuple):
    """What growing a tree works in. A column's place is its number among the lanes of `codes`."""

    codes: np.ndarray
    #: The rows whose codes those are.
    taken: np.ndarray
    #: The tree's columns in random order, and their places.
    columns: np.ndarray
    places: np.ndarray
    members: np.ndarray
    spare: np.ndarray
    #: The open nodes, and their histograms.
    stack: np.ndarray
    histograms: np.ndarray
    ranges: np.ndarray
    cuts: np.ndarray
    halves: np.ndarray
    best: np.ndarray
    #: For each node, the lowest and the highest value that its leaves may have, and its left child's part of its weight.
    limits: np.ndarray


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
    directions = check_directions(tree.monotonic_cst, n_columns)
    return Growth(
        int(depth),
        float(tree.min_leaf_weight),
        n_used,
        float(cuts),
        directions[: n_columns * directions.any()],
    )


def empty_nodes(n_trees: int, growth: Growth, n_rows: int) -> Nodes:
    shape = n_trees, 2 * min(2**growth.max_depth, n_rows) - 1
    fields = (np.zeros(shape, dtype) for dtype in (np.int32, np.uint8, np.bool_, np.int16, np.float64))
    return Nodes._make([*fields, np.zeros(n_trees, np.int32)])


def scratch_for(bins: Bins, growth: Growth, n_rows: int) -> Scratch:
    n_blocks, n_open = -(-growth.n_columns // LANES), growth.max_depth + 1
    return Scratch(
        aligned_zeros((n_blocks, n_rows, LANES), np.uint8),
        np.full(n_rows, -1),
        np.empty(bins.codes.shape[1], np.uint32),
        np.empty(growth.n_columns, np.uint32),
        np.zeros(n_rows + AHEAD, np.int64),
        np.empty(n_rows, np.int64),
        np.empty((n_open, COUNTED + 1), np.int64),
        aligned_zeros((n_open, n_blocks, 2, len(bins.edges) + 1, LANES), np.int32),
        np.empty((2, n_blocks * LANES), np.uint8),
        np.zeros(n_blocks * LANES, np.uint8),
        np.empty((n_blocks, 2, 3, LANES), np.int32),
        np.zeros((3, n_blocks * LANES)),
        np.empty((2 * min(2**growth.max_depth, n_rows) if len(growth.directions) else 0, 3)),
    )


@inner
def grow(
    bins: Bins,
    rows: np.ndarray,
    n_positive: int,
    weights: np.ndarray,
    growth: Growth,
    scratch: Scratch,
    nodes: Nodes,
    tree: int,
    rng: np.random.Generator,
) -> None:
    """Fill `nodes[tree]` by the Gini criterion. The first `n_positive` of `rows` are positive.

    `scratch` serves one `bins`.
    """
    codes, taken, columns, places, members, spare, stack, histograms, ranges, cuts, halves, best, limits = (
        scratch
    )
    column, cut_of, missing_left_of, left_of, share, size = nodes
    n_rows, n_bins, has_missing = len(rows), len(bins.edges), bins.has_missing
    _take(bins.codes, rows, rng, columns, places, codes, taken)
    constrained = len(growth.directions) > 0
    for j in range(len(places) * constrained):
        best[2, places[j]] = growth.directions[columns[j]]
    negative, positive = _weigh(weights, n_positive, members)
    least = growth.min_leaf_weight * WEIGHT_UNITS / n_rows * (1 - 1e-4)
    least = least if least > 1 else 1.0

    column[tree, 0], share[tree, 0] = -1, positive / (positive + negative)
    root = stack[0]
    root[START], root[END], root[WEIGHT] = n_positive, n_rows, negative
    root[START + 1], root[END + 1], root[WEIGHT + 1] = 0, n_positive, positive
    root[NUMBER] = root[DEPTH] = root[COUNTED] = 0
    n_nodes, top = 1, 0
    while top >= 0:
        here, histogram = stack[top], histograms[top]
        negative, positive, node, j = here[WEIGHT], here[WEIGHT + 1], here[NUMBER], -1
        cut, missing_left, left_negative, left_positive = 0, False, 0, 0
        if negative > 0 and positive > 0 and negative + positive >= 2 * least:
            at_random = growth.random_cuts > 0 and rng.random() < growth.random_cuts
            if at_random:
                find_ranges(codes, members, here, histogram, ranges)
                _draw_cuts(ranges, places, rng, cuts)
                count_halves(codes, members, here, histogram, cuts, halves)
            while True:
                if not at_random and not here[COUNTED]:
                    count(codes, members, here, histogram)
                    here[COUNTED] = True
                counts = halves if at_random else histogram
                j, cut, missing_left, left_negative, left_positive = best_split(
                    counts, places, negative, positive, least, has_missing, constrained, best
                )
                if j >= 0 or not at_random:
                    break
                at_random = False  # no random cut helps, so all are tried
            if at_random:
                cut = cuts[places[j]] if cut == 0 else n_bins - 1
        if j < 0:
            top -= 1
            continue
        left, n_nodes = n_nodes, n_nodes + 2
        right_negative, right_positive = negative - left_negative, positive - left_positive
        column[tree, node], cut_of[tree, node] = columns[j], cut
        missing_left_of[tree, node], left_of[tree, node] = missing_left, left
        column[tree, left], share[tree, left] = -1, left_positive / (left_negative + left_positive)
        column[tree, left + 1], share[tree, left + 1] = -1, right_positive / (right_negative + right_positive)
        pure = left_negative * left_positive == right_negative * right_positive == 0
        if pure or here[DEPTH] + 1 == growth.max_depth:
            top -= 1
            continue

        # The child with fewer rows goes on top, and the other takes its parent's place.
        above, n_left, n_all = stack[top + 1], 0, 0
        for label in range(2):
            start, end = here[START + label], here[END + label]
            above[START + label] = partition(
                codes, places[j], cut, n_bins - missing_left, members, start, end, spare
            )
            n_left, n_all = n_left + above[START + label] - start, n_all + end - start
        first, second = (here, above) if 2 * n_left > n_all else (above, here)
        for label in range(2):
            start, middle, end = here[START + label], above[START + label], here[END + label]
            first[START + label], first[END + label], second[START + label], second[END + label] = (
                start,
                middle,
                middle,
                end,
            )
        first[WEIGHT], first[WEIGHT + 1], first[NUMBER] = left_negative, left_positive, left
        second[WEIGHT], second[WEIGHT + 1], second[NUMBER] = right_negative, right_positive, left + 1
        above[DEPTH] = here[DEPTH] = here[DEPTH] + 1
        # With few rows, it is quicker to go through those than through the bins.
        above[COUNTED] = here[COUNTED] = here[COUNTED] and n_all > 4 * n_bins
        if here[COUNTED]:
            count(codes, members, above, histograms[top + 1])
            subtract(histogram, histograms[top + 1])
        top += 1
    size[tree] = n_nodes
    if constrained:
        _keep_directions(column[tree], left_of[tree], share[tree], n_nodes, growth.directions, limits)


#: The same, for Python to call.
grow_tree = compiled(grow)


@inner
def _keep_directions(
    column: np.ndarray,
    left_of: np.ndarray,
    share: np.ndarray,
    n_nodes: int,
    directions: np.ndarray,
    limits: np.ndarray,
) -> None:
    """Clip the leaves, so that below a split on a column with a direction, the two sides' values cannot cross.

    Each split already goes the right way on average, but later splits on other columns could undo that.
    """
    limits[0, 0], limits[0, 1] = 0.0, 1.0
    for node in range(n_nodes):
        low, high, left = limits[node, 0], limits[node, 1], left_of[node]
        if column[node] < 0:
            share[node] = min(max(share[node], low), high)
            continue
        a, b, direction = share[left], share[left + 1], directions[column[node]]
        middle = (min(max(a, low), high) + min(max(b, low), high)) / 2
        limits[node, 2] = (share[node] - b) / (a - b) if a != b else 0.5
        limits[left, 0] = middle if direction < 0 else low
        limits[left, 1] = middle if direction > 0 else high
        limits[left + 1, 0] = middle if direction > 0 else low
        limits[left + 1, 1] = middle if direction < 0 else high
    for node in range(n_nodes - 1, -1, -1):  # reasons need each node's value to be the mean of its children's
        if column[node] >= 0:
            a, b = share[left_of[node]], share[left_of[node] + 1]
            share[node] = b + limits[node, 2] * (a - b)


@inner
def _take(
    table: np.ndarray,
    rows: np.ndarray,
    rng: np.random.Generator,
    columns: np.ndarray,
    places: np.ndarray,
    codes: np.ndarray,
    taken: np.ndarray,
) -> None:
    """Draw the columns, and copy the rows' codes. If all columns are used, each keeps its place, which is quicker."""
    width = len(columns)
    for j in range(width):
        columns[j] = j
    for j in range(len(places)):
        other = j + np.int64(rng.random() * (width - j))
        columns[j], columns[other] = columns[other], columns[j]
        places[j] = columns[j] if len(places) == width else j
    whole = width // LANES
    for i in range(len(rows)):
        if i + AHEAD < len(rows) and rows[i + AHEAD] != taken[i + AHEAD]:  # the rows lie far apart
            prefetch(table, (rows[i + AHEAD], 0))
            prefetch(table, (rows[i + AHEAD], width - 1))
        row = rows[i]
        if len(places) < width:
            for j in range(len(places)):
                codes[j // LANES, i, j % LANES] = table[row, columns[j]]
        elif row != taken[i]:  # boosting takes the same minority rows for every tree
            for block in range(whole):
                store(codes, (block, i), load(table, (row, block * LANES), LANES))
            copy(codes, (whole, i), table, (row, whole * LANES), width % LANES)
            taken[i] = row


@inner
def _weigh(weights: np.ndarray, n_positive: int, members: np.ndarray) -> tuple[int, int]:
    """Make each row a member, and give the weights of the negative and the positive ones."""
    total = 0.0
    for i in range(len(weights)):
        total += weights[i]
    scale, negative, positive = WEIGHT_UNITS / total, 0, 0
    for i in range(len(weights)):
        units = np.int64(weights[i] * scale + 0.5)
        units += units == 0
        members[i] = i << WEIGHT_BITS | units
        negative += units * (i >= n_positive)
        positive += units * (i < n_positive)
    return negative, positive


@inner
def _draw_cuts(ranges: np.ndarray, places: np.ndarray, rng: np.random.Generator, cuts: np.ndarray) -> None:
    for j in range(len(places)):
        place = places[j]
        lowest, highest = np.int64(ranges[0, place]), np.int64(ranges[1, place])
        cuts[place] = lowest + np.int64(rng.random() * (highest - lowest) * (highest > lowest))
