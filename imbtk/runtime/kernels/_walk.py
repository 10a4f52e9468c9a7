"""Sends rows down fitted trees, in compiled code. `Forest` in `runtime/nodes` makes the tables that are used here.

Many rows go in blocks. A set of a block's rows is held as one bit for each row, so that a few instructions send all of
them through a split. That visits every node, but is several times quicker than following each row's own path.
Both kernels add the leaves in the order of the trees, so they give the same digits.
"""

import numpy as np

from imbtk.core.compiler import as_float32, compiled, inner
from imbtk.runtime.kernels._lanes import aligned_zeros, filled, load, store, where

#: A set of rows is `WORDS` words of `BITS` bits. Row i is bit i // `WORDS` of word i % `WORDS`.
WORDS, BITS = 32, 16
BLOCK = WORDS * BITS


def add_leaves_by_blocks(X: np.ndarray, tables: tuple[np.ndarray, ...], total: np.ndarray) -> None:
    """Add each row's leaves to `total`, which has the shape (parts, outputs, rows)."""
    column, _, n_splits, *_ = tables
    answers = aligned_zeros((len(column) + 1, WORDS), np.uint16)
    groups = aligned_zeros((n_splits.max() + 2, WORDS), np.uint16)
    line, leaves = aligned_zeros((BLOCK,), np.float32), aligned_zeros((BLOCK,), np.uint16)
    _add_blocks(as_float32(X), *tables, line, answers, groups, leaves, total)


@compiled
def _add_blocks(
    X: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    n_splits: np.ndarray,
    splits: np.ndarray,
    part: np.ndarray,
    value: np.ndarray,
    line: np.ndarray,
    answers: np.ndarray,
    groups: np.ndarray,
    leaves: np.ndarray,
    total: np.ndarray,
) -> None:
    for first in range(0, len(X), BLOCK):
        n, end = BLOCK if first + BLOCK < len(X) else len(X) - first, 0
        for question in range(len(column)):
            if question == 0 or column[question] != column[question - 1]:
                for i in range(n):
                    line[i] = X[np.uint64(first + i), column[question]]
            store(answers, (question,), _rows_above(line, threshold[question]))
        for tree in range(len(n_splits)):
            start, end = end, end + n_splits[tree]
            # All rows begin in group 0. The kth split moves those that go right from its own group to group k.
            store(groups, (0,), filled(2**BITS - 1, np.uint16, WORDS))
            for k in range(start, end):
                group, above, missing = (
                    splits[np.uint64(k), 0],
                    splits[np.uint64(k), 1],
                    splits[np.uint64(k), 2],
                )
                here = load(groups, (group,), WORDS)
                right = here & (load(answers, (above,), WORDS) + load(answers, (missing,), WORDS))
                store(groups, (group,), here - right)
                store(groups, (k - start + 1,), right)
            number_groups(groups, end - start + 1, leaves)
            for output in range(len(value)):
                sums, values = total[part[tree], output, first:], value[output, start + tree :]
                for i in range(n):
                    sums[i] += values[leaves[i]]


@inner
def _rows_above(line: np.ndarray, threshold: float) -> object:
    """The set of rows whose value exceeds the threshold or, if the threshold is NaN, whose value is missing."""
    rows = filled(0, np.uint16, WORDS)
    for bit in range(BITS):
        values = load(line, (bit * WORDS,), WORDS)
        if threshold == threshold:
            rows = rows + where(values > threshold, filled(1 << bit, np.uint16, WORDS), 0)
        else:
            rows = rows + where(values == values, 0, filled(1 << bit, np.uint16, WORDS))
    return rows


@inner
def number_groups(groups: np.ndarray, n_groups: int, numbers: np.ndarray) -> None:
    """Write the number of each row's group. The odd groups hold the rows whose last binary digit is 1, and so on."""
    none, digit = filled(0, np.uint16, WORDS), 1
    for bit in range(BITS):
        store(numbers, (bit * WORDS,), none)
    while n_groups > 1:
        store(groups, (n_groups,), none)
        n_groups, odd = (n_groups + 1) // 2, none
        for k in range(n_groups):
            second = load(groups, (2 * k + 1,), WORDS)
            store(groups, (k,), load(groups, (2 * k,), WORDS) + second)
            odd = odd + second
        for bit in range(BITS):
            more = where(odd & (1 << bit) == 0, 0, none + digit)
            store(numbers, (bit * WORDS,), load(numbers, (bit * WORDS,), WORDS) + more)
        digit *= 2


@compiled
def add_leaves_by_rows(
    X: np.ndarray,
    nodes: np.ndarray,
    roots: np.ndarray,
    depth: int,
    part: np.ndarray,
    value: np.ndarray,
    at: np.ndarray,
    total: np.ndarray,
) -> None:
    """Each row moves down all trees together, so that their waits for memory overlap."""
    threshold = nodes.view(np.float32)
    for i in range(len(X)):
        for tree in range(len(roots)):
            at[tree] = roots[tree]
        for _ in range(depth):
            for tree in range(len(at)):
                node = at[tree]
                own = X[i, np.uint32(nodes[node, 0] >> 1)]
                goes_right = (own > threshold[node, 1]) | ((own != own) & (nodes[node, 0] & 1 == 0))
                at[tree] = nodes[node, 2 + goes_right]
        for output in range(len(value)):
            for tree in range(len(at)):
                total[part[tree], output, i] += value[output, at[tree]]
