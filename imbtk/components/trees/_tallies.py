"""Adds up the weights of a node's rows, in compiled code.

Codes have the shape (block, row, lane), with `LANES` columns in a block. A member is a row's number and its weight in
one word. A node is a record with the fields below. A histogram has the shape (block, class, bin, lane), and its last
bin holds the missing values. Unsigned indices spare a check for negative ones.
"""

import numpy as np

from imbtk.runtime.kernels import LANES, add, copy, filled, inner, load, prefetch, store, where

WEIGHT_BITS = 31
#: Rows are asked for this many steps before they are needed, so the members end in as many spare places.
AHEAD = 16
_MASK = 2**WEIGHT_BITS - 1
#: For each of the two classes, where a node's members start and end, and their weight. Then its number, its depth, and
#: whether it has its histogram.
START, END, WEIGHT, NUMBER, DEPTH, COUNTED = 0, 2, 4, 6, 7, 8


@inner
def count(codes: np.ndarray, members: np.ndarray, node: np.ndarray, histogram: np.ndarray) -> None:
    for block in range(len(codes)):
        for label in range(2):
            for b in range(histogram.shape[2]):
                store(histogram, (block, label, b), filled(0, np.int32, LANES))
            for k in range(node[START + label], node[END + label]):
                member = members[np.uint64(k)]
                row, weight = np.uint64(member >> WEIGHT_BITS), member & _MASK
                prefetch(codes, (block, members[np.uint64(k + AHEAD)] >> WEIGHT_BITS))
                for lane in range(LANES):
                    add(histogram, (block, label, 0, codes[block, row, lane] * LANES + lane), weight)


@inner
def subtract(whole: np.ndarray, part: np.ndarray) -> None:
    for at in range(0, whole.size, LANES):
        index = 0, 0, 0, at
        store(whole, index, load(whole, index, LANES) - load(part, index, LANES))


@inner
def find_ranges(
    codes: np.ndarray, members: np.ndarray, node: np.ndarray, histogram: np.ndarray, ranges: np.ndarray
) -> None:
    """Each column's lowest and highest bin in use, from the histogram if the node has it, and else from the rows."""
    n_bins = histogram.shape[2] - 1
    for block in range(len(codes)):
        lowest, highest = filled(n_bins - 1, np.uint8, LANES), filled(0, np.uint8, LANES)
        if node[COUNTED]:
            for b in range(n_bins):
                used = load(histogram, (block, 0, b), LANES) + load(histogram, (block, 1, b), LANES) > 0
                lowest, highest = where(used & (lowest > b), b, lowest), where(used, b, highest)
        else:
            for label in range(2):
                for k in range(node[START + label], node[END + label]):
                    row = load(codes, (block, members[np.uint64(k)] >> WEIGHT_BITS), LANES)
                    lowest = where(row < lowest, row, lowest)
                    row = where(row == n_bins, 0, row)
                    highest = where(row > highest, row, highest)
        store(ranges, (0, block * LANES), lowest)
        store(ranges, (1, block * LANES), highest)


@inner
def count_halves(
    codes: np.ndarray,
    members: np.ndarray,
    node: np.ndarray,
    histogram: np.ndarray,
    cuts: np.ndarray,
    halves: np.ndarray,
) -> None:
    """A histogram of two bins, on either side of each column's cut. From the rows, it costs far less than `count`."""
    n_bins = histogram.shape[2] - 1
    for block in range(len(codes)):
        cut = load(cuts, (block * LANES,), LANES)
        for label in range(2):
            below = missing = filled(0, np.int32, LANES)
            if node[COUNTED]:
                missing = load(histogram, (block, label, n_bins), LANES)
                for b in range(n_bins):
                    below = where(cut >= b, below + load(histogram, (block, label, b), LANES), below)
            else:
                for k in range(node[START + label], node[END + label]):
                    member = members[np.uint64(k)]
                    row, weight = load(codes, (block, member >> WEIGHT_BITS), LANES), member & _MASK
                    below = where(row <= cut, below + weight, below)
                    missing = where(row == n_bins, missing + weight, missing)
            store(halves, (block, label, 0), below)
            store(halves, (block, label, 1), filled(node[WEIGHT + label], np.int32, LANES) - below - missing)
            store(halves, (block, label, 2), missing)


@inner
def partition(
    codes: np.ndarray,
    place: int,
    cut: int,
    ceiling: int,
    members: np.ndarray,
    start: int,
    end: int,
    spare: np.ndarray,
) -> int:
    """Move the members that go left to the front, and give where the others begin. Codes above `ceiling` go left."""
    block, lane = np.uint64(place // LANES), np.uint64(place % LANES)
    middle, n_right = start, 0
    for k in range(start, end):
        member = members[np.uint64(k)]
        code = codes[block, np.uint64(member >> WEIGHT_BITS), lane]
        right = (code > cut) & (code <= ceiling)
        members[np.uint64(middle)] = spare[np.uint64(n_right)] = member
        middle += 1 - right
        n_right += right
    copy(members, (middle,), spare, (0,), n_right)
    return middle
