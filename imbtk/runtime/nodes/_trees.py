"""Decision trees of any library in one form."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from imbtk.data.io import row_blocks
from imbtk.runtime.nodes._base import Node
from imbtk.runtime.nodes._forest import Forest, check_width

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
        self.n_columns = self.column.max(initial=-1).item() + 1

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
        """Join the parts into one node that gives their weighted sum."""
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
        if not sparse.issparse(X):
            return self._forest(X)[0]
        check_width(X, self.n_columns)
        used, trees = self.compact
        blocks = row_blocks(X.shape[0], max(len(used), 1), _CELLS_AT_ONCE)
        return np.concatenate([trees(self.used_columns(X[rows])) for rows in blocks])

    @cached_property
    def _forest(self) -> Forest:
        return Forest([self])
