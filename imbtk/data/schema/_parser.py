"""Reads a table's columns, with compiled code where that gives what reading cell by cell would."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from imbtk.core.errors import InputError
from imbtk.data.cells import (
    Cells,
    is_numeric,
    may_hold,
    parse_iso,
    parse_plain,
    typed_days,
    word_hashes,
)
from imbtk.data.io import ReadOptions, Table
from imbtk.data.schema._cell_parser import MULTIPLIERS, CellParser, Unreadable, may_have_thousands
from imbtk.data.schema._columns import DURATION, Column
from imbtk.data.schema._digits import residuals

SAMPLE_ROWS = 500
_MANY_ROWS = 200


class Parser(CellParser):
    """Reads the columns of one table."""

    def __init__(self, table: Table, options: ReadOptions, usual_mark: str | None = None) -> None:
        super().__init__(options, usual_mark)
        self.table = table
        self._cells: dict[int, Cells] = {}
        self._samples: dict[int, pd.Series] = {}
        self._words: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def refuse(self, position: int, row: int, problem: str, remedy: str = "") -> InputError:
        table = self.table
        value = table.values(position, slice(row, row + 1)).tolist()[0]
        line = table.line(row)
        skip = f" If that line is not data, pass `skip_lines=[{line}]`." if line else ""
        return InputError(
            f"In {table.name}, {table.place(row)}, column {table.columns[position]!r}: "
            f"{repr(value)[:80]} {problem}.{skip} {remedy}".rstrip()
        )

    def cells(self, position: int) -> Cells:
        """The column's distinct values. They are kept if they are few, since several steps ask for them."""
        if (cells := self._cells.get(position)) is None:
            cells = Cells.of(self.table.values(position))
            if len(cells.values) < 2**15 - 1:
                self._cells[position] = Cells(cells.codes.astype(np.int16), cells.values)
        return cells

    def is_long_text(self, position: int) -> bool:
        return isinstance(self.table.dtypes[position], pd.StringDtype) and len(self.table) > _MANY_ROWS

    def sample(self, position: int) -> pd.Series:
        """Some hundreds of evenly spaced cells."""
        if position not in self._samples:
            self._samples[position] = self.table.values(
                position, slice(None, None, max(1, len(self.table) // SAMPLE_ROWS))
            )
        return self._samples[position]

    def has_many_values(self, position: int) -> bool:
        """Whether it is long text that is quicker to read row by row than value by value."""
        return (
            self.is_long_text(position)
            and (sample := self.sample(position)).nunique() > 0.98 * sample.count()
        )

    def may_hold(self, position: int, characters: str) -> bool:
        return not self.is_long_text(position) or may_hold(
            pa.array(self.table.values(position).array), characters
        )

    def words(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        """`word_hashes` of a text column. They tell ids from categories, and are then part of the rows' identity."""
        if position not in self._words:
            self._words[position] = word_hashes(self.table.values(position))
        return self._words[position]

    def numbers(self, position: int, column: Column, *, strict: bool = True, remedy: str = "") -> np.ndarray:
        """The column as float64, with NaN for a gap and, unless `strict`, for what cannot be read."""
        values, mark = self.table.values(position), self.mark(column)
        if values.dtype.kind == "m":
            return values.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
        if column.unit != DURATION and column.unit not in MULTIPLIERS:
            if is_numeric(values.dtype):
                return values.to_numpy(np.float64, na_value=np.nan)
            if self.is_long_text(position) and (plain := parse_plain(values, mark or ".")) is not None:
                doubted = may_have_thousands(column) or self._follows_commas(column)
                if (
                    mark
                    or not doubted
                    or not self.may_hold(position, ".")
                    or not values.str.contains(r"\.\d{3}", na=False).any()
                ):
                    return plain
        return self._read(position, lambda value: self.number(value, column), strict, remedy)

    def residuals(self, position: int, column: Column, numbers: np.ndarray) -> np.ndarray | None:
        """The Python integers that `numbers`, as float64, lack of the cells' values; None if they lack nothing."""
        if self.table.dtypes[position].kind in "fbm":
            return None
        return residuals(self.table.values(position), numbers, self.mark(column) or ".")

    def days(
        self, position: int, column: Column, *, strict: bool = True, remedy: str = "", local: bool = False
    ) -> np.ndarray:
        """The column as `date` reads it, with NaN for a gap and, unless `strict`, for what cannot be read."""
        values, read = self.table.values(position), partial(self.date, column=column, local=local)
        days = typed_days(values) if values.dtype.kind == "M" else None
        if self.has_many_values(position) and not self.date_format(column):
            days = parse_iso(values)
        if days is None:
            return self._read(position, read, strict, remedy)
        has_zone = values.dtype.kind == "M" and values.dt.tz is not None
        moves = ((local and column.zones) or column.zoned is False) if has_zone else column.zones
        if not (moves or self.options.time_zone):
            return days
        # Zones change only on a quarter of an hour, so one cell of each tells how far the others move.
        quarters = np.floor(days * 96 + 1e-9) + 0.5 * (days % 1 != 0)
        if values.dtype.kind != "M":
            quarters += 0.25 * values.str.endswith("Z", na=False).to_numpy(bool)
        _, first, quarter = np.unique(quarters, return_index=True, return_inverse=True)
        moved = (
            Parser(self.table.take(first), self.options)._read(position, read, strict, remedy) - days[first]
        )
        return (np.rint(days * 86_400e6) + 1e6 * np.rint(moved * 86_400)[quarter]) / 1e6 / 86_400

    def _read(self, position: int, read: Callable[[Any], float], strict: bool, remedy: str) -> np.ndarray:
        cells = self.cells(position)
        parsed = np.full(len(cells.values), np.nan)
        for index, value in enumerate(cells.values):
            try:
                parsed[index] = read(value)
            except Unreadable as problem:
                if strict:
                    raise self.refuse(position, cells.first_row(index), str(problem), remedy) from None
        return cells.spread(parsed, np.nan, np.float64)


def blanked(table: Table, located: Iterable[tuple[Column, int]]) -> Table:
    """The table without the values that its columns call `missing`. A matrix is left to `typed_values`."""
    columns = {}
    for column, position in located:
        if column.missing and position >= table.n_matrix_columns:
            values = table.values(position).reset_index(drop=True)
            if is_numeric(values.dtype):
                found = values.isin(column.missing_numbers).to_numpy(bool)
            else:
                cells = Cells.of(values)
                found = cells.spread(list(map(column.calls_missing, cells.values)), False, bool)
            if found.any():  # as floats, long whole numbers would lose digits
                columns[table.columns[position]] = (
                    values.convert_dtypes() if values.dtype.kind in "iu" else values
                ).mask(found)
    return table.with_columns(columns) if columns else table
