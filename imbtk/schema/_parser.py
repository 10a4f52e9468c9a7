"""Interprets a table's columns as numbers and dates, and refuses what it would have to guess."""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from imbtk.cells import (
    CURRENCIES,
    Cells,
    decimal_evidence,
    is_missing_mark,
    is_numeric,
    looks_like_number,
    order_evidence,
    parse_date,
    parse_number,
    parse_plain,
    typed_days,
)
from imbtk.errors import InputError
from imbtk.io import ReadOptions, Table
from imbtk.schema._columns import Column

_HEAD = slice(0, 200)


class Parser:
    """Reads the columns of one table. A column that was left out never raises: its faults read as missing."""

    def __init__(self, table: Table, options: ReadOptions, ignored: Collection[int] = ()) -> None:
        self.table = table
        self.options = options
        self._ignored = ignored

    def refuse(self, position: int, row: int, problem: str, remedy: str = "") -> InputError:
        table = self.table
        value = table.values(position, slice(row, row + 1)).tolist()[0]
        line = table.line(row)
        skip = f" If that line is not data, pass `skip_lines=[{line}]`." if line else ""
        return InputError(
            f"In {table.name}, {table.place(row)}, column {table.columns[position]!r}: "
            f"{repr(value)[:80]} {problem}.{skip} {remedy}".rstrip()
        )

    @cached_property
    def _table_marks(self) -> set[str]:
        """The decimal marks that the table's columns of numbers prove."""
        marks = set()
        for position, dtype in enumerate(self.table.dtypes):
            if not is_numeric(dtype) and position not in self._ignored:
                head = Cells.of(self.table.values(position, _HEAD)).values
                if all(looks_like_number(value) or is_missing_mark(value) for value in head):
                    marks.add(decimal_evidence(head)[0])
        return {mark for mark in marks if mark}

    def decimal(self, position: int, trained: str | None = None, *, strict: bool = True) -> str | None:
        """The column's decimal mark, or None if it has no text to which that matters."""
        if self.options.decimal or is_numeric(self.table.dtypes[position]):
            return self.options.decimal
        values = self.table.values(position)
        mark, ambiguous = decimal_evidence(values.array[_HEAD].tolist())
        if mark is None and len(values) > _HEAD.stop:
            mark, ambiguous = decimal_evidence(Cells.of(values).values)
        if ambiguous is None:
            return mark
        if len(self._table_marks) == 1:
            return next(iter(self._table_marks))
        if trained:
            return trained
        # Semicolons are what spreadsheets write where 1.234 means over a thousand.
        if "," not in ambiguous and self.table.separator != ";" and not self._table_marks:
            return "."
        if not strict:
            return None
        cells = Cells.of(values)
        row = cells.first_row(cells.values.index(ambiguous))
        raise InputError(
            f"In {self.table.name}, {self.table.place(row)}, column "
            f"{self.table.columns[position]!r}: {ambiguous!r} could be {parse_number(ambiguous, '.'):g} or "
            f"{parse_number(ambiguous, ','):g}. Pass `decimal='.'` for the first or `decimal=','` for the second."
        )

    def numbers(self, position: int, column: Column, *, strict: bool = True, remedy: str = "") -> np.ndarray:
        """The column as float64, with NaN where a value is missing."""
        values = self.table.values(position)
        if is_numeric(values.dtype):
            return values.to_numpy(np.float64, na_value=np.nan)
        if values.dtype.kind == "m":
            return values.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
        mark = self.decimal(position, column.decimal, strict=strict) or "."
        is_long_text = isinstance(values.dtype, pd.StringDtype) and len(values) > _HEAD.stop
        if is_long_text and (plain := parse_plain(values, mark)) is not None:
            return plain
        cells = Cells.of(values)
        if strict:
            self._refuse_mixed_currencies(position, cells)

        def problem(value: Any) -> str:
            if looks_like_number(value):
                return f"is not a number with the decimal mark {mark!r}, which `decimal=` sets"
            if column.role == "time":
                return "is neither a number nor a date in a column of dates, as `time=` needs"
            return "is not a number, but the column holds numbers"

        parsed = [parse_number(value, mark) for value in cells.values]
        return self._spread(position, cells, parsed, problem if strict else None, remedy)

    def _refuse_mixed_currencies(self, position: int, cells: Cells) -> None:
        text = "".join(value for value in cells.values if isinstance(value, str))
        signs = sorted((sign for sign in CURRENCIES if sign in text), key=text.index)
        if len(signs) > 1:
            index = next(i for i, value in enumerate(cells.values) if signs[1] in str(value))
            raise self.refuse(position, cells.first_row(index), f"is in another currency than {signs[0]}")

    def date_order(self, position: int, trained: str | None = None, *, strict: bool = True) -> str | None:
        """Whether the day or the month comes first, or None if that matters to none of the dates."""
        if self.options.date_order or self.table.dtypes[position].kind == "M":
            return self.options.date_order
        found = order_evidence(Cells.of(self.table.values(position)).values)
        proven = [order for order in ("dmy", "mdy") if order in found]
        if len(proven) == 2:
            problem = f"has the day first in {found['dmy']!r} but the month first in {found['mdy']!r}"
        elif proven and trained and proven != [trained]:
            problem = f"has {found[proven[0]]!r}, but the training data was written {trained}"
        elif proven or trained or not found:
            return proven[0] if proven else trained
        else:
            problem = f"has dates such as {found['either']!r}, in which the day or the month could be first"
        if not strict:
            return None
        raise InputError(
            f"In {self.table.name}, column {self.table.columns[position]!r} {problem}. "
            "Pass `date_order='dmy'` or `date_order='mdy'`, or write the dates as 2024-12-31."
        )

    def days(self, position: int, column: Column, *, strict: bool = True, remedy: str = "") -> np.ndarray:
        """The column as days since 1970, with NaN where a value is missing."""
        values = self.table.values(position)
        if values.dtype.kind == "M":
            return typed_days(values)
        order = self.date_order(position, column.date_order, strict=strict)
        cells = Cells.of(values)
        parsed = [parse_date(value, order or "dmy") for value in cells.values]
        problem = f"is not a date{f' in the order {order}' if order else ''}, but the column holds dates"
        return self._spread(position, cells, parsed, (lambda _: problem) if strict else None, remedy)

    def _spread(
        self,
        position: int,
        cells: Cells,
        parsed: list[float | None],
        problem: Callable[[Any], str] | None,
        remedy: str,
    ) -> np.ndarray:
        if problem and None in parsed:
            index = parsed.index(None)
            raise self.refuse(position, cells.first_row(index), problem(cells.values[index]), remedy)
        return cells.spread(parsed, np.nan, np.float64)
