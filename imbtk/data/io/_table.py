"""A table as the user gave it, before any value is interpreted."""

import copy
import difflib
import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from imbtk.core.errors import InputError, Note, warn
from imbtk.data.cells import Cells, caseless, is_numeric, listing, spelling, tidy

_INDEX_NAME = re.compile(r"unnamed: 0(\.\d+)?|__index_level_\d+__")
# Blocks of this many cells stay in the processor's cache.
BLOCK_CELLS = 2**17


def is_index_name(name: str) -> bool:
    return _INDEX_NAME.fullmatch(name.casefold()) is not None


def row_blocks(n_rows: int, n_columns: int, cells: int = BLOCK_CELLS) -> Iterator[slice]:
    step = max(1, cells // max(1, n_columns))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def _distinct_names(given: Sequence[Any]) -> tuple[list[str], dict[str, list[str]]]:
    """The names made distinct as pandas makes them, and for each repeated name, all its copies."""
    wanted = [("" if name is None else spelling(name)) or f"Unnamed: {i}" for i, name in enumerate(given)]
    taken = set(wanted)
    copies: dict[str, list[str]] = {}
    names = []
    for name in wanted:
        earlier = copies.setdefault(name, [])
        number = len(earlier)
        while number and f"{name}.{number}" in taken:
            number += 1
        names.append(f"{name}.{number}" if number else name)
        earlier.append(names[-1])
        taken.add(names[-1])
    return names, {name: found for found in copies.values() if len(found) > 1 for name in found}


class Table:
    """Named columns of raw values. `read_table` makes one.

    The leading columns may be one dense or sparse `matrix`, which is never taken apart. `frame` holds the others.
    A matrix of `open_width` counts as having zeros past its last column. `records` are the dicts that `frame` was made from.
    `places` gives each row's number in its source, or its line if `has_lines`. `separator` is set for delimited text.
    """

    def __init__(
        self,
        name: str,
        frame: pd.DataFrame,
        *,
        matrix: Any = None,
        header: Sequence[Any] | None = None,
        notes: Sequence[Note] = (),
        places: np.ndarray | None = None,
        has_lines: bool = False,
        separator: str | None = None,
        n_unnamed: int = 0,
        image_shape: tuple[int, ...] | None = None,
        open_width: bool = False,
        records: Sequence[Mapping[Any, Any]] = (),
    ) -> None:
        self.name, self.notes, self.has_lines = name, list(notes), has_lines
        self.separator, self.image_shape = separator, image_shape
        self._frame, self._matrix, self._open_width, self._places = frame, matrix, open_width, places
        self._selection: np.ndarray | None = None
        self.n_matrix_columns: int = 0 if matrix is None else matrix.shape[1]
        #: The number of leading columns whose names are made up, and which are therefore taken by position.
        self.n_unnamed = n_unnamed or self.n_matrix_columns
        #: The number of rows in the source, of which this table may hold only some.
        self.n_source_rows = len(frame)
        #: The Arrow types that pandas could not keep, by position.
        self.stored_types: Mapping[int, pa.DataType] = {}
        #: The columns that pandas would put in the index, or give another name, if it read the same source.
        self.not_in_frame: set[str] = set()
        #: The values of columns that the table lacks, such as `region` for the files in the folder `region=eu`.
        self.implied: Mapping[str, Any] = {}
        # In the frame, a key that a record lacks looks like a missing value, so its rows are listed here.
        partial = [(row, record) for row, record in enumerate(records) if len(record) < frame.shape[1]]
        self._lacking: dict[int, np.ndarray] = {
            position: rows
            for position, key in enumerate(frame.columns if partial else ())
            if len(rows := np.fromiter((row for row, record in partial if key not in record), np.int32))
        }
        given = frame.columns.tolist() if header is None else list(header)
        self._names, self.repeated = _distinct_names(given)
        #: Whether `tidy` changes a name, as it does `area m²`.
        self.respelled = any(tidy(own) != was for own, was in zip(self._names, given, strict=True) if was)
        if self.repeated:
            text = f"Some columns have the same name, so they are called {listing(self.repeated)}."
            self.notes.append(Note("duplicate-column-names", text))

    def __len__(self) -> int:
        return len(self._frame if self._selection is None else self._selection)

    def __repr__(self) -> str:
        return f"<Table {self.name!r}: {len(self):,} rows, {self.n_columns:,} columns>"

    @property
    def n_columns(self) -> int:
        return self.n_matrix_columns + len(self._names)

    @property
    def n_bytes(self) -> int:
        """The memory of the columns outside the matrix, before any `take`."""
        return int(self._frame.memory_usage(index=False, deep=True).sum())

    @property
    def sparse(self) -> bool:
        return sparse.issparse(self._matrix)

    @cached_property
    def columns(self) -> list[str]:
        return [f"x{i}" for i in range(self.n_matrix_columns)] + self._names

    @cached_property
    def dtypes(self) -> list[Any]:
        return [getattr(self._matrix, "dtype", None)] * self.n_matrix_columns + self._frame.dtypes.tolist()

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.columns)}

    @cached_property
    def _folded(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for i, name in enumerate(self.columns):
            found.setdefault(caseless(name), []).append(i)
        return found

    def tidied(self) -> "Table":
        """The table with its names normalised, as the models and digests of imbtk 0.1 and 0.2 have them."""
        if not self.respelled:
            return self
        return self._renamed(_distinct_names([*map(tidy, self._names)])[0])

    def _renamed(self, names: list[str]) -> "Table":
        """A shallow copy with other names, and with nothing cached."""
        table = copy.copy(self)
        for cached in ("columns", "dtypes", "_exact", "_folded", "digest"):
            vars(table).pop(cached, None)
        table._names = names
        return table

    def find(self, name: Any) -> int | None:
        """The position of a column, or None if no name, or more than one, matches."""
        exact = self._exact.get(name, self._exact.get(tidy(str(name))))
        if exact is not None:
            return exact
        matches = self._folded.get(caseless(str(name)), [])
        return matches[0] if len(matches) == 1 else None

    def position(self, name: Any, option: str | None = None) -> int:
        position = self.find(name)
        if position is None:
            asked = f", given with `{option}=`" if option else ""
            hint = self.suggestion(name) or f" Its columns are {listing(self.columns, 25)}."
            raise InputError(f"{self.name} has no column {name!r}{asked}.{hint}")
        return position

    def names(self, given: Iterable[Any], option: str | None = None) -> list[str]:
        """The columns that an option names. Commas separate names, unless a column has them in its name."""
        found = []
        for entry in given:
            parts = [entry] if self.find(entry) is not None else str(entry).split(",")
            while parts:
                joined = (",".join(map(str, parts[:n])) for n in range(len(parts), 1, -1))
                name = next((name for name in joined if self.find(name) is not None), parts[0])
                found.append(self.columns[self.position(name, option)])
                parts = parts[str(name).count(",") + 1 :]
        return list(dict.fromkeys(found))

    def suggestion(self, name: Any) -> str:
        close = difflib.get_close_matches(caseless(str(name)), list(self._folded)[:5000], n=1, cutoff=0.7)
        if not close:
            return ""
        return f" Did you mean {' or '.join(repr(self.columns[i]) for i in self._folded[close[0]])}?"

    def column(self, name: str) -> pd.Series:
        """The values as the user wrote them. Letter case and surrounding spaces in the name are ignored."""
        position = self.position(name)
        return self.values(position).rename(self.columns[position]).reset_index(drop=True)

    def as_stored(self, name: str) -> pd.Series:
        """A column to be written out again. Decimals, dates and bytes get back the Arrow type that they came with."""
        column, stored = self.column(name), self.stored_types.get(self.position(name))
        if stored is None:
            return column
        array = pa.array(column, None if column.dtype.kind == "M" else stored, from_pandas=True).cast(stored)
        return pd.Series(pd.arrays.ArrowExtensionArray(array), name=column.name)

    def values(self, position: int, rows: slice = slice(None)) -> pd.Series:
        chosen = self._chosen(rows)
        if position >= self.n_matrix_columns:
            column = self._frame.iloc[:, position - self.n_matrix_columns]
            return column if self._selection is None and rows == slice(None) else column.iloc[chosen]
        if self.sparse:
            return pd.Series(self._matrix[:, [position]].toarray().ravel()[chosen])
        return pd.Series(self._matrix[chosen, position], copy=False)

    def matrix(self) -> Any:
        """The leading matrix, which is not copied unless rows were taken."""
        return self._matrix if self._selection is None else self._matrix[self._selection]

    def first_without(self, position: int) -> int | None:
        """The first row that came from a record without this column's key."""
        if (rows := self._lacking.get(position)) is not None and self._selection is not None:
            rows = np.flatnonzero(np.isin(self._selection, rows))
        return int(rows[0]) if rows is not None and len(rows) else None

    def with_implied(self, names: Iterable[str]) -> "Table":
        """Add those of these columns whose values are `implied`. An empty list of records implies every column."""
        if not self.implied and (len(self) or self.n_columns):
            return self
        implied = {caseless(name): value for name, value in self.implied.items()}
        absent = [name for name in names if self.find(name) is None]
        added = {n: implied.get(caseless(n)) for n in absent if caseless(n) in implied or not self.n_columns}
        return self.with_columns(added) if added else self

    def with_columns(self, columns: Mapping[str, Any]) -> "Table":
        """Add columns. One with an existing name replaces that column."""
        added = pd.DataFrame(columns, pd.RangeIndex(len(self)), copy=False)
        frame = self._frame if self._selection is None else self._frame.iloc[self._selection]
        frame = frame.reset_index(drop=True).set_axis(self._names, axis=1)
        taken = added.columns.intersection(frame.columns)
        frame[taken] = added[taken]
        frame = pd.concat([frame, added.drop(columns=taken)], axis=1)
        wider = self._renamed(frame.columns.tolist())
        wider._frame = frame
        if (chosen := self._selection) is not None:
            wider._lacking = {at: np.flatnonzero(np.isin(chosen, rows)) for at, rows in self._lacking.items()}
            wider._matrix = None if self._matrix is None else self.matrix()
            wider._places, wider._selection = self.places(), None
        return wider

    def with_width(self, width: int) -> "Table":
        """Fit a LIBSVM file's matrix to a model with `width` sparse columns. Any other table stays as it is."""
        if not self._open_width or width in (0, self.n_matrix_columns):
            return self
        matrix = self._matrix.copy()
        matrix.resize(matrix.shape[0], width)
        if n_left_out := self._matrix.nnz - matrix.nnz:
            text = f"Left out {n_left_out:,} values of {self.name} whose index is over training's highest, {width - 1}."
            warn(Note("unknown-sparse-index", text))
        table = self._renamed(self._names)
        table._matrix, table.n_matrix_columns, table.n_unnamed = matrix, width, width
        return table

    def numeric_blocks(self, positions: list[int]) -> Iterator[tuple[slice, np.ndarray]]:
        """Numeric columns as float64, some rows at a time, so that no second full copy is made."""
        if self._matrix is None:
            frame = self._frame.take(positions, axis=1)
            # Each slice of a frame costs time for every column, so blocks are long.
            for rows in row_blocks(len(self), len(positions), max(2**20, 2048 * len(positions))):
                yield rows, frame.iloc[self._chosen(rows)].to_numpy(np.float64, na_value=np.nan)
            return
        for rows in row_blocks(len(self), self.n_matrix_columns):
            block = self._matrix[self._chosen(rows)]
            yield rows, (block.toarray() if self.sparse else block)[:, positions].astype(np.float64)

    def _chosen(self, rows: slice) -> Any:
        return rows if self._selection is None else self._selection[rows]

    def take(self, indices: Any) -> "Table":
        """The chosen rows, by position or mask. The values are shared, not copied."""
        taken = copy.copy(self)
        taken.__dict__.pop("digest", None)
        taken.notes = list(self.notes)
        current = np.arange(len(self)) if self._selection is None else self._selection
        taken._selection = current[indices]
        return taken

    def line(self, row: int) -> int | None:
        return int(self.places()[row]) if self.has_lines else None

    def places(self) -> np.ndarray:
        """Where the user finds each row: its line if the file has lines, or else its number, counting from 1."""
        places = np.arange(1, len(self._frame) + 1) if self._places is None else self._places
        return places[self._chosen(slice(None))]

    def place(self, row: int) -> str:
        return f"{'line' if self.has_lines else 'row'} {self.places()[row]}"

    @cached_property
    def digest(self) -> str:
        """A hash of the names and raw values, as 16 hexadecimal digits."""
        digest = hashlib.sha256(repr((len(self), self.n_columns, self.tidied()._names)).encode())
        if self.sparse:
            matrix = self.matrix()
            for part in (matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data):
                digest.update(np.ascontiguousarray(part).data)
        elif self._matrix is not None:
            for rows in row_blocks(len(self), self.n_matrix_columns):
                digest.update(self._matrix[self._chosen(rows)].tobytes())
        for position in range(self.n_matrix_columns, self.n_columns):
            column = self.values(position)
            if isinstance(column.dtype, np.dtype) and (is_numeric(column.dtype) or column.dtype.kind == "M"):
                digest.update(column.to_numpy().tobytes())
            else:
                cells = Cells.of(column)
                digest.update(cells.codes.astype(np.int64).tobytes())
                digest.update("\0".join(map(str, cells.values)).encode("utf-8", "surrogatepass"))
        return digest.hexdigest()[:16]
