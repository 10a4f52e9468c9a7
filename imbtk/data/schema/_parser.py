"""Reads whole columns of a table. It uses Arrow wherever that gives the same result as reading cell by cell."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from imbtk.core.errors import InputError, Note, warn
from imbtk.data.cells import Cells, is_numeric, may_hold, parse_iso, parse_plain, typed_days, word_hashes
from imbtk.data.io import ReadOptions, Table
from imbtk.data.schema._cell_parser import AS_WRITTEN, MULTIPLIERS, CellParser, Unreadable, may_have_thousands
from imbtk.data.schema._columns import DURATION, Column
from imbtk.data.schema._digits import residuals

SAMPLE_ROWS = 500
_MANY_ROWS = 200


class Parser(CellParser):
    """Reads the columns of one table. Its warnings go to the list `notes`, or else are issued as Python warnings."""

    #: A sentence that ends the message about a feature's cell that cannot be read.
    advice = ""

    def __init__(
        self,
        table: Table,
        options: ReadOptions,
        usual_mark: str | None = None,
        notes: list[Note] | None = None,
    ) -> None:
        super().__init__(options, usual_mark)
        self.table, self.notes = table, notes
        self._noted: set[Note] = set()
        self._cells: dict[int, Cells] = {}
        self._samples: dict[int, pd.Series] = {}
        self._words: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def note(self, note: Note) -> None:
        if note not in self._noted:
            self._noted.add(note)
            (warn if self.notes is None else self.notes.append)(note)

    def refuse(self, position: int, row: int, problem: str, advice: str = "") -> InputError:
        """An error that names the place and the value of a cell, and then the `problem`."""
        table = self.table
        value, line = table.values(position, slice(row, row + 1)).tolist()[0], table.line(row)
        skip = f" If that line is not data, pass `skip_lines=[{line}]`." if line else ""
        return InputError(
            f"In {table.name}, {table.place(row)}, column {table.columns[position]!r}: "
            f"{repr(value)[:80]} {problem}.{skip} {advice}".rstrip()
        )

    def cells(self, position: int) -> Cells:
        """The column's distinct values. They are cached if they are few, since several steps ask for them."""
        if (cells := self._cells.get(position)) is None:
            cells = Cells.of(self.table.values(position))
            if len(cells.values) < 2**15 - 1:
                self._cells[position] = Cells(cells.codes.astype(np.int16), cells.values)
        return cells

    def is_long_text(self, position: int) -> bool:
        return isinstance(self.table.dtypes[position], pd.StringDtype) and len(self.table) > _MANY_ROWS

    def sample(self, position: int) -> pd.Series:
        """Some hundreds of evenly spaced cells of the column."""
        if position not in self._samples:
            step = max(1, len(self.table) // SAMPLE_ROWS)
            self._samples[position] = self.table.values(position, slice(None, None, step))
        return self._samples[position]

    def has_many_values(self, position: int) -> bool:
        """Whether it is a long text column of mostly distinct values, which is quicker to read row by row."""
        sample = self.sample(position) if self.is_long_text(position) else None
        return sample is not None and sample.nunique() > 0.98 * sample.count()

    def may_hold(self, position: int, characters: str) -> bool:
        values = self.table.values(position)
        return not self.is_long_text(position) or may_hold(pa.array(values.array), characters)

    def words(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        """The `word_hashes` of a text column. They are cached, since both id detection and row hashing need them."""
        if position not in self._words:
            self._words[position] = word_hashes(self.table.values(position))
        return self._words[position]

    def numbers(self, position: int, column: Column, *, strict: bool = True) -> np.ndarray:
        """The column as float64. A cell that cannot be read is refused if `strict`, and is NaN otherwise."""
        values, mark = self.table.values(position), self.mark(column)
        if values.dtype.kind == "m":
            return values.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
        if column.unit != DURATION and column.unit not in MULTIPLIERS:
            if is_numeric(values.dtype):
                return values.to_numpy(np.float64, na_value=np.nan)
            if self.is_long_text(position) and (plain := parse_plain(values, mark or ".")) is not None:
                in_doubt = not mark and (may_have_thousands(column) or self._follows_commas(column))
                if not (in_doubt and self.may_hold(position, ".") and values.str.contains(r"\.\d{3}").any()):
                    return plain
        return self._read(position, column, self.number, strict)

    def residuals(self, position: int, column: Column, numbers: np.ndarray) -> np.ndarray | None:
        """The `residuals` of a column that was read as `numbers`."""
        if self.table.dtypes[position].kind in "fbm":
            return None
        return residuals(self.table.values(position), numbers, self.mark(column) or ".")

    def days(self, position: int, column: Column, *, strict: bool = True, local: bool = False) -> np.ndarray:
        """The column as `date` reads it. A cell that cannot be read is refused if `strict`, and is NaN otherwise."""
        values, read = self.table.values(position), partial(self.date, local=local)
        is_typed = values.dtype.kind == "M"
        days = typed_days(values) if is_typed else None
        if self.has_many_values(position) and not self.date_format(column):
            days = parse_iso(values)
            if days is not None and self.may_hold(position, "Z") and (days % 1 > 0).any():
                self.note_utc(column)
        if days is None:
            return self._read(position, column, read, strict)
        has_zone = is_typed and values.dt.tz is not None
        moves = ((local and column.zones) or column.zoned is False) if has_zone else column.zones
        if not (moves or self.options.time_zone):
            return days
        # A zone's offset changes only on a quarter of an hour, so one cell of each quarter shows how all of it moves.
        quarters = np.floor(days * 96 + 1e-9) + 0.5 * (days % 1 != 0)
        if not is_typed:
            quarters += 0.25 * values.str.endswith("Z", na=False).to_numpy(bool)
        _, first, quarter = np.unique(quarters, return_index=True, return_inverse=True)
        one_of_each = Parser(self.table.take(first), self.options)
        moved = one_of_each._read(position, column, read, strict) - days[first]
        return (np.rint(days * 86_400e6) + 1e6 * np.rint(moved * 86_400)[quarter]) / 1e6 / 86_400

    def quantities(
        self, position: int, column: Column, *, strict: bool = True, local: bool = False
    ) -> np.ndarray:
        """The `days` of a column of dates, or the `numbers` of any other."""
        if column.kind == "date":
            return self.days(position, column, strict=strict, local=local)
        return self.numbers(position, column, strict=strict)

    def _read(self, position: int, column: Column, read: Callable[..., float], strict: bool) -> np.ndarray:
        cells = self.cells(position)
        parsed = np.full(len(cells.values), np.nan)
        for index, value in enumerate(cells.values):
            try:
                parsed[index] = read(value, column)
            except Unreadable as problem:
                if strict:
                    advice = "" if column.role in AS_WRITTEN else self.advice
                    raise self.refuse(position, cells.first_row(index), str(problem), advice) from None
        return cells.spread(parsed, np.nan, np.float64)


def without_missing_words(table: Table, located: Iterable[tuple[Column, int]]) -> Table:
    """The table with each column's `missing` words replaced by missing values. A matrix stays as it is."""
    columns = {}
    for column, position in located:
        if column.missing and position >= table.n_matrix_columns:
            values = table.values(position).reset_index(drop=True)
            if is_numeric(values.dtype):
                found = values.isin(column.missing_numbers).to_numpy(bool)
            else:
                cells = Cells.of(values)
                found = cells.spread(list(map(column.calls_missing, cells.values)), False, bool)
            if found.any():  # As floats, long whole numbers would lose digits.
                values = values.convert_dtypes() if values.dtype.kind in "iu" else values
                columns[table.columns[position]] = values.mask(found)
    return table.with_columns(columns) if columns else table
