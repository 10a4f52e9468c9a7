"""Decision trees of any library in one form. Few rows go through NumPy, so that they wait for no compiler."""

import sys
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from imbtk.data.io import row_blocks
from imbtk.runtime.nodes._base import Node

_LARGEST = np.finfo(np.float32).max
#: Up to this many rows times nodes, NumPy is done sooner than the kernel is loaded.
_MOST_FOR_NUMPY = 5_000_000
_CELLS_AT_ONCE = 2**22
_SPLITS = {
    "sizes": int,
    "column": np.int32,
    "threshold": np.float32,
    "missing_left": bool,
    "left": np.int32,
    "right": np.int32,
}


class Trees(Node, name="trees"):
    """The sum of the leaves that a row reaches. The trees' nodes lie end to end, each parent before its children."""

    #: The number of nodes in each tree.
    sizes: np.ndarray
    #: Negative in a leaf.
    column: np.ndarray
    #: The largest value that goes left. Rows are compared as float32.
    threshold: np.ndarray
    missing_left: np.ndarray
    #: How many places after a node its children lie.
    left: np.ndarray
    right: np.ndarray
    #: (nodes,) or (nodes, outputs). They are added in order and in this precision, as their library adds them.
    value: np.ndarray
    #: The fraction of a node's training rows that went left; None where each value is the mean of its children's.
    left_fraction: np.ndarray | None = None
    #: Whether reasons take those fractions as they are, like the library's own SHAP values, and count no rows anew.
    keeps_fractions: bool = False
    #: Whether a cell that a sparse matrix does not hold is missing, and not 0.
    absent_is_missing: bool = False

    def __post_init__(self) -> None:
        with np.errstate(over="ignore"):
            nearest = np.asarray(self.threshold, np.float32)
            self.threshold = np.where(nearest > self.threshold, np.nextafter(nearest, -np.inf), nearest)
        for name, dtype in _SPLITS.items():
            setattr(self, name, np.ascontiguousarray(getattr(self, name), dtype))
        ends = np.repeat(np.cumsum(self.sizes), self.sizes) - np.arange(len(self.column))
        # The kernels check no index.
        if any(((child < 1) | (child >= ends))[self.column >= 0].any() for child in (self.left, self.right)):
            raise ValueError("a node's children must come after it, in the same tree")
        parents = np.bincount(np.concatenate(self.children())[np.tile(self.column >= 0, 2)], minlength=1)
        lengths = {len(each) for each in (ends, self.threshold, self.missing_left, self.value)}
        if parents.max() > 1 or len(lengths) > 1 or not self.sizes.all():
            raise ValueError("the nodes do not form trees")
        self._n_columns = self.column.max(initial=-1).item() + 1

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @classmethod
    def constant(cls, value: Any) -> "Trees":
        """A tree of one leaf."""
        zero = np.zeros(1)
        return cls(zero + 1, zero - 1, zero, zero, zero, zero, np.array([value]))

    @classmethod
    def joined(cls, parts: Sequence["Trees"], weights: Sequence[float] | None = None) -> "Trees":
        """Their weighted sum."""
        factors = [1.0] * len(parts) if weights is None else weights
        counted = any(part.left_fraction is not None for part in parts)
        return parts[0].replaced(
            **{name: np.concatenate([getattr(part, name) for part in parts]) for name in _SPLITS},
            value=np.concatenate([factor * part.value for factor, part in zip(factors, parts, strict=True)]),
            left_fraction=np.concatenate([part.left_fractions() for part in parts]) if counted else None,
        )

    @property
    def roots(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes

    def children(self) -> tuple[np.ndarray, np.ndarray]:
        """The position of each node's left and right child. A leaf has its own."""
        own, is_split = np.arange(len(self.column)), self.column >= 0
        return own + self.left * is_split, own + self.right * is_split

    def left_fractions(self) -> np.ndarray:
        if self.left_fraction is not None:
            return self.left_fraction
        left, right = (self.value[child] for child in self.children())
        return np.divide(self.value - right, left - right, out=np.full(len(left), 0.5), where=left != right)

    @cached_property
    def compact(self) -> tuple[np.ndarray, "Trees"]:
        """The columns that are split on, and the trees for a matrix of those alone."""
        used = np.unique(self.column[self.column >= 0])
        return used, self.replaced(column=np.where(self.column < 0, -1, np.searchsorted(used, self.column)))

    def used_columns(self, X: Any) -> np.ndarray:
        """The dense matrix for the `compact` trees."""
        if not sparse.issparse(X := X[:, self.compact[0]]):
            return X
        out, cells = np.full(X.shape, np.nan if self.absent_is_missing else 0, np.float32), X.tocoo()
        out[cells.row, cells.col] = cells.data
        return out

    def __call__(self, X: Any) -> np.ndarray:
        _check_width(X, self._n_columns)
        if sparse.issparse(X):
            used, trees = self.compact
            blocks = row_blocks(X.shape[0], max(len(used), 1), _CELLS_AT_ONCE)
            return np.concatenate([trees(self.used_columns(X[rows])) for rows in blocks])
        if not X.shape[1] or (len(X) * len(self.column) <= _MOST_FOR_NUMPY and "numba" not in sys.modules):
            with np.errstate(over="ignore"):
                X = np.clip(
                    np.asarray(X if X.shape[1] else np.zeros((len(X), 1)), np.float32), -_LARGEST, _LARGEST
                )
            return self._forest.sums(X)[:, 0]
        from imbtk.runtime.kernels import leaf_sums

        value = np.ascontiguousarray(np.atleast_2d(self.value.T))
        total = leaf_sums(X, tuple(getattr(self, name) for name in _SPLITS), value)
        return total.T if self.value.ndim > 1 else total[0]

    @cached_property
    def _forest(self) -> "Forest":
        return Forest([self])


class Forest:
    """Several `Trees` nodes, laid out so that a row moves down all their trees at once."""

    def __init__(self, parts: Sequence[Trees]) -> None:
        trees = Trees.joined([part.replaced(left_fraction=None) for part in parts])
        leaf, self._n_columns = trees.column < 0, trees._n_columns
        # Many nodes ask the same question, so each is asked once. A leaf's is never answered with yes.
        questions = np.zeros((len(leaf), 2), np.int32)
        questions[:, 0] = np.where(leaf, 1, 2 * trees.column + trees.missing_left)
        questions[:, 1] = np.where(leaf, np.float32(np.inf), trees.threshold).view(np.int32)
        distinct, asked = np.unique(questions.view(np.int64).ravel(), return_inverse=True)
        coded, threshold = distinct.view(np.int32).reshape(-1, 2).T
        self._column, self._missing_right = coded.astype(np.intp) // 2, coded % 2 == 0
        self._threshold = threshold.copy().view(np.float32)
        # Node i has the entries 2i and 2i + 1, so that adding the answer picks a child. A last node pads the parts.
        self._child = 2 * np.append(np.column_stack(trees.children()), [len(leaf)] * 2)
        self._asked = np.append(asked, asked[leaf.argmax()]).repeat(2)
        self._value = np.concatenate([trees.value, np.zeros_like(trees.value[:1])]).repeat(2, axis=0)
        counts = np.array([len(part.sizes) for part in parts])
        self._roots = np.full((len(parts), counts.max()), 2 * len(leaf))
        self._roots[np.arange(counts.max()) < counts[:, None]] = level = 2 * trees.roots
        self._depth = 0
        while len(level := level[~leaf[level // 2]]):
            self._depth, level = self._depth + 1, self._child[np.append(level, level + 1)]
        # For the kernel, a node's question and its children lie side by side.
        questions = np.vstack([questions, questions[leaf.argmax()]])
        self._nodes = np.hstack([questions, self._child.reshape(-1, 2) // 2], dtype=np.int32)
        self._first = (self._roots // 2).astype(np.int32)

    def sums(self, X: np.ndarray) -> np.ndarray:
        """Each part's sum, for one row or a matrix of finite float32 values and NaN."""
        _check_width(X, self._n_columns)
        if X.ndim == self._value.ndim == 1 and len(X) and "numba" in sys.modules:
            import imbtk.runtime.kernels as kernels

            total = np.zeros(len(self._first), self._value.dtype)
            kernels.add_row_leaves(X, self._nodes, self._value, self._first.copy(), self._depth, total)
            return total
        values = X.take(self._column, -1)
        right = ((values > self._threshold) | (np.isnan(values) & self._missing_right)).astype(np.intp)
        at, offsets = (
            self._roots,
            None if X.ndim == 1 else np.arange(len(X))[:, None, None] * len(self._column),
        )
        for _ in range(max(self._depth, 1)):
            asked = self._asked.take(at)
            at = self._child.take(at + right.take(asked if offsets is None else asked + offsets))
        # Added in order, as the kernel does, so that both give the same bits.
        return np.add.accumulate(self._value.take(at, 0), X.ndim).take(-1, X.ndim)


def _check_width(X: Any, n_columns: int) -> None:
    if X.shape[-1] < n_columns:
        raise ValueError(f"a tree splits on column {n_columns} of {X.shape[-1]}")
