"""The input columns, each in its own type, as they reach a recipe's stages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from scipy import sparse

from imbtk.data.cells import date_part
from imbtk.data.io import row_blocks
from imbtk.data.schema._columns import Column, Feature

_MADE = Column("", "number")


@dataclass(frozen=True, eq=False)
class Block:
    """The columns of one kind, side by side.

    Numbers are floats less their column's `offset`, dense or CSR, and dates are days since 1970; both have
    NaN for a gap. Categories are positions in `Column.categories`, with -1 for a gap and -2 for a new one.
    Text is an array of str, empty for a gap. The numbers that a stage has made are of the kind "made".
    """

    kind: str
    values: Any
    #: Empty for a sparse matrix, whose columns are too many to describe.
    columns: Sequence[Column]
    #: Where each column stands among the user's.
    places: Sequence[int]
    #: The chosen rows of `values`. Folds share the table until they read it.
    rows: np.ndarray | None = None

    def read(self, part: slice = slice(None)) -> Any:
        if self.rows is not None:
            return self.values[self.rows[part]]
        return self.values if part == slice(None) else self.values[part]

    def take(self, rows: Any) -> "Block":
        if self.rows is None and isinstance(rows, slice):
            return replace(self, values=self.values[rows])
        return replace(self, rows=(np.arange(self.values.shape[0]) if self.rows is None else self.rows)[rows])

    def column(self, j: int) -> np.ndarray:
        return self.values[slice(None) if self.rows is None else self.rows, j]

    def only(self, chosen: np.ndarray) -> "Block":
        """Some of the columns, by a mask."""
        if chosen.all():
            return self
        at = np.flatnonzero(chosen)
        values = self.values[:, at] if self.rows is None else self.values[np.ix_(self.rows, at)]
        return Block(self.kind, values, [*compress(self.columns, chosen)], [*compress(self.places, chosen)])

    def gaps(self) -> list[bool]:
        """Whether each column of `values` has a missing one."""
        found = np.zeros(len(self.places), bool)
        for rows in row_blocks(*self.values.shape):
            part = self.values[rows]
            found |= (part == -1 if self.kind == "category" else np.isnan(part)).any(axis=0)
        return found.tolist()

    def numbers(self, part: slice) -> np.ndarray:
        """One column of numbers for each of the columns' features."""
        if self.kind == "text":
            return np.empty((len(self.read(part)), 0))
        values = self.read(part)
        if self.kind == "date":
            return np.column_stack(
                [
                    date_part(values[:, j], name) - (c.offset if name == "days" else 0)
                    for j, c in enumerate(self.columns)
                    for name in c.parts
                ]
            )
        return np.where(values < 0, np.nan, values) if self.kind == "category" else values


@dataclass(frozen=True, eq=False)
class Columns:
    """Some rows of the input columns. Indexing chooses rows."""

    blocks: tuple[Block, ...]

    def __len__(self) -> int:
        first = self.blocks[0]
        return first.values.shape[0] if first.rows is None else len(first.rows)

    def __getitem__(self, rows: Any) -> "Columns":
        return Columns(tuple(block.take(rows) for block in self.blocks))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.matrix(dtype or np.float32)

    def block(self, kind: str) -> Block | None:
        return next((block for block in self.blocks if block.kind == kind), None)

    def added(self, made: np.ndarray) -> "Columns":
        """With more numbers after all others. An infinite one is a gap."""
        with np.errstate(over="ignore"):
            made = np.asarray(made, np.float32)
        block = Block(
            "made", np.where(np.isinf(made), np.nan, made), [_MADE] * made.shape[1], [2**31] * made.shape[1]
        )
        return Columns((*self.blocks, block))

    @property
    def sparse(self) -> bool:
        return sparse.issparse(self.blocks[0].values)

    @property
    def shape(self) -> tuple[int, int]:
        """That of `matrix()`."""
        return len(self), self.blocks[0].values.shape[1] if self.sparse else len(self._targets)

    @property
    def row_cells(self) -> int:
        """How many values a row holds, on average."""
        values = self.blocks[0].values
        return max(1, values.nnz // values.shape[0] if self.sparse else self.shape[1])

    @cached_property
    def features(self) -> list[Feature]:
        """The columns of `matrix()`; none for a sparse one."""
        if self.sparse:
            return []
        listed = [feature for block in self.blocks for column in block.columns for feature in column.features]
        return [listed[i] for i in np.argsort(self._targets)]

    @cached_property
    def _targets(self) -> np.ndarray:
        """Where each block's features go in the matrix, which keeps the user's order."""
        places = [np.repeat(block.places, [len(c.features) for c in block.columns]) for block in self.blocks]
        return np.argsort(np.argsort(np.concatenate(places), kind="stable"))

    def matrix(self, dtype: Any = np.float32) -> Any:
        """As plain numbers: categories as their codes, and dates as their parts. It may be the user's own array."""
        first = self.blocks[0]
        if self.sparse or (len(self.blocks) == 1 and first.kind == "number" and first.values.dtype == dtype):
            return first.read().astype(dtype, copy=False)
        out = np.empty(self.shape, dtype)
        for rows in row_blocks(*out.shape):
            parts = [block.numbers(rows) for block in self.blocks]
            out[rows, slice(None) if len(parts) == 1 else self._targets] = np.hstack(parts)
        return out

    def gaps(self) -> dict[int, bool]:
        """Whether each input has a missing value, by its place. Of a sparse matrix, only those that have one."""
        if self.sparse:
            matrix = self.blocks[0].values
            return dict.fromkeys(np.unique(matrix.indices[np.isnan(matrix.data)]).tolist(), True)
        blocks = (block for block in self.blocks if block.kind in ("number", "date", "category"))
        return {
            at: has_missing
            for block in blocks
            for at, has_missing in zip(block.places, block.gaps(), strict=True)
        }

    def records(self) -> list[list[float]]:
        """Each row's numbers, days and codes in the user's order, with NaN for any gap."""
        out = np.empty((len(self), sum(len(block.places) for block in self.blocks)))
        for block in self.blocks:
            values = block.read()
            out[:, block.places] = (
                np.where(values == -1, np.nan, values) if block.kind == "category" else values
            )
        return out.tolist()

    def swapped(self, swaps: Sequence[tuple[int, "Columns"]]) -> "Columns":
        """A copy of these rows for each swap, in which the column at that place comes from the other rows."""
        blocks = []
        for i, block in enumerate(self.blocks):
            copies = [
                _mixed(block.read(), other.blocks[i].read(), np.equal(block.places, at))
                for at, other in swaps
            ]
            blocks.append(
                replace(block, values=sparse.vstack(copies) if self.sparse else np.vstack(copies), rows=None)
            )
        return Columns(tuple(blocks))


def _mixed(own: Any, other: Any, taken: np.ndarray) -> Any:
    if not sparse.issparse(own):
        return np.where(taken, other, own)
    own, other = own.copy(), other.copy()
    own.data[taken[own.indices]], other.data[~taken[other.indices]] = 0, 0
    return own + other
