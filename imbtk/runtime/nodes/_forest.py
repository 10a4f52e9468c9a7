"""Lays trees out for scoring, and chooses the quickest of three ways that give the same digits."""

import sys
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

#: Up to this many rows times nodes, NumPy is done before Numba would have loaded the kernels. A small tree costs it
#: as much as one of `_FEWEST_NODES`.
_MOST_FOR_NUMPY, _FEWEST_NODES = 30_000_000, 100
#: Rough costs in processor cycles: of a question, a split and a tree for a block of rows, and of one step for one row.
_QUESTION, _SPLIT, _TREE, _STEP = 60, 8, 1000, 5


class Forest:
    """Scores several `Trees` nodes in one walk. Their values must have the same type and the same outputs."""

    def __init__(self, parts: Sequence[Any]) -> None:
        sizes, column, threshold, missing_left, value = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("sizes", "column", "threshold", "missing_left", "value")
        )
        self._is_split, self._n_columns = column >= 0, max(part.n_columns for part in parts)
        self._value, self._has_outputs = np.ascontiguousarray(np.atleast_2d(value.T)), value.ndim > 1
        #: Whether each part gives one number for a row, in double precision.
        self.gives_floats = value.ndim == 1 and value.dtype == np.float64
        self._roots = (np.cumsum(sizes) - sizes).astype(np.uint32)
        self._n_trees = np.array([len(part.sizes) for part in parts])
        self._part = np.arange(len(parts), dtype=np.uint32).repeat(self._n_trees)
        self._numpy_cost = max(len(column), _FEWEST_NODES * len(sizes))
        # Each node's question, and then its children. A leaf is its own child.
        self._nodes = np.empty((len(column), 4), np.int32)
        self._nodes[:, 0] = np.where(self._is_split, 2 * column + missing_left, 1)
        # An infinite value counts as the largest finite one, so it does not exceed that threshold.
        finite = self._is_split & (threshold < np.finfo(np.float32).max)
        self._nodes[:, 1] = np.where(finite, threshold, np.float32(np.inf)).view(np.int32)
        for place, side in ((2, "left"), (3, "right")):
            offset = np.concatenate([getattr(part, side) for part in parts])
            self._nodes[:, place] = np.arange(len(column)) + offset * self._is_split
        #: The splits at each depth.
        self._levels, level = [], self._roots
        while len(level := level[self._is_split[level]]):
            self._levels.append(level)
            level = self._nodes[level, 2:].ravel()

    def __call__(self, X: Any) -> np.ndarray:
        """Each part's sum of leaves, with the shape (parts, rows) or (parts, rows, outputs)."""
        check_width(X, self._n_columns)
        if type(X) is not np.ndarray or X.dtype != np.float32 or not X.shape[1]:
            with np.errstate(over="ignore"):
                X = np.asarray(X if X.shape[1] else np.zeros((len(X), 1)), np.float32)
        if "numba" in sys.modules or len(X) * self._numpy_cost > _MOST_FOR_NUMPY:
            total = self._compiled_sums(np.ascontiguousarray(X))
        else:
            total = self._numpy_sums(X)
        return total.swapaxes(1, 2) if self._has_outputs else total[:, 0]

    def _compiled_sums(self, X: np.ndarray) -> np.ndarray:
        import imbtk.runtime.kernels as kernels

        total = np.zeros((len(self._n_trees), len(self._value), len(X)), self._value.dtype)
        depth = len(self._levels)
        if len(X) > 32 and self._block_cost < _STEP * depth * len(self._roots) * min(len(X), kernels.BLOCK):
            kernels.add_leaves_by_blocks(X, self._block_tables, total)
        else:
            (X := X.view()).flags.writeable = False  # A writable array would need machine code of its own.
            at = np.empty_like(self._roots)
            kernels.add_leaves_by_rows(X, self._nodes, self._roots, depth, self._part, self._value, at, total)
        return total

    @cached_property
    def _block_cost(self) -> float:
        """Blocks do not pay for very large trees. They also number a tree's leaves with 16 bits."""
        questions, _, n_splits, splits, *_ = self._block_tables
        cost = _QUESTION * len(questions) + _SPLIT * len(splits) + _TREE * len(n_splits)
        return cost if n_splits.max(initial=0) < 2**16 else np.inf

    @cached_property
    def _block_tables(self) -> tuple[np.ndarray, ...]:
        """The arguments of the kernel for blocks, from `column` to `value`."""
        at = np.sort(np.concatenate([np.empty(0, np.intp), *self._levels]))
        coded, threshold, _, right = self._nodes[at].T
        n_splits = np.diff(np.searchsorted(at, self._roots), append=len(at))
        tree = np.arange(len(n_splits)).repeat(n_splits)
        # A right child gets a new group of rows, and a left child keeps its parent's.
        group = np.zeros(len(self._nodes), np.int64)
        group[right] = 1 + np.arange(len(at)) - (np.cumsum(n_splits) - n_splits)[tree]
        for level in self._levels:
            group[self._nodes[level, 2]] = group[level]
        # A group begins at a root or a right child, and ends in the leftmost leaf below it.
        leaf = np.insert(right, np.cumsum(n_splits) - n_splits, self._roots)
        for _ in self._levels:
            leaf = self._nodes[leaf, 2]
        # Many splits ask the same question, so each is asked once. The threshold NaN asks whether a value is missing.
        used = np.flatnonzero(np.bincount(column := coded >> 1))
        bits = np.append(threshold, np.full(len(used), np.nan, np.float32).view(np.int32)).view(np.uint32)
        questions, asked = np.unique(np.append(column, used) << 32 | bits, return_inverse=True)
        missing = np.where(coded & 1, len(questions), asked[len(at) + np.searchsorted(used, column)])
        splits = np.column_stack([group[at], asked[: len(at)], missing]).astype(np.uint32)
        columns, thresholds = (
            (questions >> 32).astype(np.uint32),
            questions.astype(np.uint32).view(np.float32),
        )
        return columns, thresholds, n_splits, splits, self._part, self._value.take(leaf, 1)

    def _numpy_sums(self, X: np.ndarray) -> np.ndarray:
        column, threshold, missing_right, asked, child, value, at = self._numpy_tables
        values = X.take(column, 1)
        right = ((values > threshold) | (np.isnan(values) & missing_right)).astype(np.intp)
        offsets = np.arange(len(X))[:, None, None] * len(column)
        for _ in range(max(len(self._levels), 1)):
            at = child.take(at + right.take(asked.take(at) + offsets))
        # They are added in order, as in the kernels.
        return np.add.accumulate(value.take(at, 1), 3)[..., -1].transpose(2, 0, 1)

    @cached_property
    def _numpy_tables(self) -> tuple[np.ndarray, ...]:
        """Node i has the entries 2i and 2i + 1, so that adding an answer picks a child. A last node pads the parts."""
        questions, asked = np.unique(self._nodes.view(np.int64)[:, 0], return_inverse=True)
        coded, threshold = questions.view(np.int32).reshape(-1, 2).T
        child = 2 * np.append(self._nodes[:, 2:], [len(self._nodes)] * 2)
        roots = np.full((len(self._n_trees), self._n_trees.max()), child[-1])
        roots[np.arange(roots.shape[1]) < self._n_trees[:, None]] = 2 * self._roots
        value = np.pad(self._value, ((0, 0), (0, 1))).repeat(2, axis=1)
        question = coded.astype(np.intp) >> 1, threshold.copy().view(np.float32), coded & 1 == 0
        return *question, np.append(asked, 0).repeat(2), child, value, roots


def check_width(X: Any, n_columns: int) -> None:
    if X.shape[-1] < n_columns:
        raise ValueError(f"a tree splits on column {n_columns} of {X.shape[-1]}")
