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

    Numbers are floats minus their column's `offset`, dense or CSR, and dates are days since 1970. Both use NaN for a
    missing value. Categories are positions in `Column.categories`, with -1 for a missing value and -2 for a new category.
    Text is an array of str, which is empty if missing. The numbers that a stage has added are of the kind "made".
    """

    kind: str
    values: Any
    #: Empty for a sparse matrix, whose columns are too many to describe.
    columns: Sequence[Column]
    #: The position of each column among the inputs.
    places: Sequence[int]
    #: The chosen rows of `values`. Folds share one array until they read their rows.
    rows: np.ndarray | None = None
    #: For each of `values`, its text if it is a new category. None if no category is new.
    new: np.ndarray | None = None

    def read(self, part: slice = slice(None)) -> Any:
        if self.rows is not None:
            return self.values[self.rows[part]]
        return self.values if part == slice(None) else self.values[part]

    def take(self, rows: Any) -> "Block":
        if self.rows is None and isinstance(rows, slice):
            return replace(self, values=self.values[rows], new=None if self.new is None else self.new[rows])
        return replace(self, rows=(np.arange(self.values.shape[0]) if self.rows is None else self.rows)[rows])

    def column(self, j: int) -> np.ndarray:
        return self.values[slice(None) if self.rows is None else self.rows, j]

    def only(self, chosen: np.ndarray) -> "Block":
        """The columns that a mask selects."""
        if chosen.all():
            return self
        at = np.flatnonzero(chosen)
        cells: Any = (slice(None), at) if self.rows is None else np.ix_(self.rows, at)
        columns, places = [*compress(self.columns, chosen)], [*compress(self.places, chosen)]
        new = None if self.new is None else self.new[cells]
        return Block(self.kind, self.values[cells], columns, places, new=new)

    def written(self) -> np.ndarray:
        """The categories as text, including new ones, with None for a missing value."""
        codes = self.read()
        known = np.column_stack([column.written[codes[:, j]] for j, column in enumerate(self.columns)])
        if self.new is None:
            return known
        return np.where(codes == -2, self.new if self.rows is None else self.new[self.rows], known)

    def has_missing(self) -> list[bool]:
        """Whether each column of `values` has a missing value."""
        found = np.zeros(len(self.places), bool)
        for rows in row_blocks(*self.values.shape):
            part = self.values[rows]
            found |= (part == -1 if self.kind == "category" else np.isnan(part)).any(axis=0)
        return found.tolist()

    def numbers(self, part: slice) -> np.ndarray:
        """Some rows as plain numbers, with one column for each feature."""
        if self.kind == "text":
            return np.empty((len(self.read(part)), 0))
        if sparse.issparse(values := self.read(part)):
            return values.toarray()
        if self.kind == "date":
            parts = [(j, p, c.offset * (p == "days")) for j, c in enumerate(self.columns) for p in c.parts]
            return np.column_stack([date_part(values[:, j], part) - offset for j, part, offset in parts])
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

    def added(self, made: Any) -> "Columns":
        """Append columns of numbers, which may be sparse. An infinite value becomes a missing one."""
        with np.errstate(over="ignore"):
            if sparse.issparse(made):
                made = sparse.csr_matrix(made, dtype=np.float32, copy=True)
                made.data[np.isinf(made.data)] = np.nan
            else:
                made = np.where(np.isinf(made := np.asarray(made, np.float32)), np.nan, made)
        return Columns((*self.blocks, Block("made", made, [_MADE] * made.shape[1], [2**31] * made.shape[1])))

    @property
    def sparse(self) -> bool:
        """Whether the user's table is a sparse matrix."""
        return self.blocks[0].kind == "number" and sparse.issparse(self.blocks[0].values)

    def made_sparse(self) -> np.ndarray:
        """The columns of `matrix()` that an encoder gave as a sparse matrix."""
        if not any(own := [block.kind == "made" and sparse.issparse(block.values) for block in self.blocks]):
            return np.empty(0, np.intp)
        widths = [sum(len(column.features) for column in block.columns) for block in self.blocks]
        return self._targets[np.repeat(own, widths)]

    def apart(self) -> tuple["Columns", Any]:
        """Split off the `made_sparse` columns. It gives the other columns, and those as one CSR matrix."""
        made = [block.read() for block in self.blocks if sparse.issparse(block.values)]
        others = Columns(tuple(block for block in self.blocks if not sparse.issparse(block.values)))
        return others.added(np.empty((len(self), 0))), sparse.hstack(made, format="csr")

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of `matrix()`."""
        return len(self), self.blocks[0].values.shape[1] if self.sparse else len(self._targets)

    @property
    def row_cells(self) -> int:
        """How many values a row holds, on average."""
        values = self.blocks[0].values
        return max(1, values.nnz // values.shape[0] if self.sparse else self.shape[1])

    @cached_property
    def features(self) -> list[Feature]:
        """The columns of `matrix()`. A sparse matrix has none."""
        if self.sparse:
            return []
        listed = [feature for block in self.blocks for column in block.columns for feature in column.features]
        return [listed[i] for i in np.argsort(self._targets)]

    @cached_property
    def _targets(self) -> np.ndarray:
        """Where each block's features go in the matrix, which keeps the user's order."""
        places = [b.places[j] for b in self.blocks for j, c in enumerate(b.columns) for _ in c.features]
        return np.argsort(np.argsort(places, kind="stable"))

    def matrix(self, dtype: Any = np.float32) -> Any:
        """The rows as plain numbers, with categories as codes and dates as parts. It may be the user's own array."""
        first = self.blocks[0]
        if self.sparse or (len(self.blocks) == 1 and first.kind == "number" and first.values.dtype == dtype):
            return first.read().astype(dtype, copy=False)
        out = np.empty(self.shape, dtype)
        order = np.argsort(self._targets) if (np.diff(self._targets) < 0).any() else slice(None)
        for rows in row_blocks(*out.shape):
            out[rows] = np.hstack([block.numbers(rows) for block in self.blocks], dtype=dtype)[:, order]
        return out

    def has_missing(self) -> dict[int, bool]:
        """Whether each input has a missing value, by its place. A sparse matrix lists only those that have one."""
        if self.sparse:
            matrix = self.blocks[0].values
            return dict.fromkeys(np.unique(matrix.indices[np.isnan(matrix.data)]).tolist(), True)
        blocks = (block for block in self.blocks if block.kind in ("number", "date", "category"))
        return {at: found for b in blocks for at, found in zip(b.places, b.has_missing(), strict=True)}

    def places_with_missing(self) -> list[int]:
        return sorted(place for place, found in self.has_missing().items() if found)

    def records(self) -> list[list[Any]]:
        """Each row's numbers, days, codes and texts in the user's order. Any missing value but text is NaN."""
        out = np.empty((len(self), sum(len(block.places) for block in self.blocks)), object)
        for block in self.blocks:
            values = block.read()
            is_missing = (values == -1) & (block.kind == "category")
            out[:, block.places] = np.where(is_missing, np.nan, values)
        return out.tolist()

    def swapped(self, swaps: Sequence[tuple[int, "Columns"]]) -> "Columns":
        """Stack one copy of these rows for each swap. In it, the column at that place comes from the swap's rows."""
        blocks = []
        for i, block in enumerate(self.blocks):
            pairs = [(other.blocks[i], np.equal(block.places, at)) for at, other in swaps]
            copies = [_mixed(block.read(), other.read(), taken) for other, taken in pairs]
            values, new = sparse.vstack(copies) if self.sparse else np.vstack(copies), None
            if any(each.new is not None for each in (block, *(other for other, _ in pairs))):
                new = np.vstack([_mixed(block.written(), other.written(), taken) for other, taken in pairs])
            blocks.append(replace(block, values=values, rows=None, new=new))
        return Columns(tuple(blocks))


def _mixed(own: Any, other: Any, taken: np.ndarray) -> Any:
    if not sparse.issparse(own):
        return np.where(taken, other, own)
    own, other = own.copy(), other.copy()
    own.data[taken[own.indices]], other.data[~taken[other.indices]] = 0, 0
    return own + other
