"""Reads cells as their `Column` says. Each is read by itself: no other row or column, nor the file, has a say."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from imbtk.cells import (
    CURRENCIES,
    Cells,
    is_numeric,
    looks_like_date,
    looks_like_number,
    may_hold,
    order_evidence,
    parse_date,
    parse_duration,
    parse_iso,
    parse_number,
    parse_plain,
    split_unit,
    tidy,
    typed_days,
    word_hashes,
)
from imbtk.errors import InputError
from imbtk.io import ReadOptions, Table
from imbtk.schema._columns import DURATION, Column
from imbtk.schema._digits import residuals

SAMPLE_ROWS = 500
_MANY_ROWS = 200
# Beside 5k, a bare 900 is not in thousands.
_MULTIPLIERS = frozenset({"k", "K", "m", "M", "mn", "B", "bn"})


class _Unreadable(ValueError):
    """Its text says what is wrong with a cell, as the end of a sentence."""


class Parser:
    """Reads the columns of one table. `usual_mark` is the decimal mark that the model's columns agree on."""

    def __init__(self, table: Table, options: ReadOptions, usual_mark: str | None = None) -> None:
        self.table = table
        self.options = options
        self._usual_mark = usual_mark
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

    def mark(self, column: Column) -> str | None:
        """None if nothing that training read had a decimal mark."""
        return self.options.decimal or column.decimal

    def numbers(self, position: int, column: Column, *, strict: bool = True, remedy: str = "") -> np.ndarray:
        """The column as float64, with NaN for a gap and, unless `strict`, for what cannot be read."""
        values, mark = self.table.values(position), self.mark(column)
        if values.dtype.kind == "m":
            return values.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
        if column.unit == DURATION:
            return self._read(position, _duration, strict, remedy)
        if column.unit not in _MULTIPLIERS:
            if is_numeric(values.dtype):
                return values.to_numpy(np.float64, na_value=np.nan)
            if self.is_long_text(position) and (plain := parse_plain(values, mark or ".")) is not None:
                doubted = _may_have_thousands(column) or self._follows_commas(column)
                if (
                    mark
                    or not doubted
                    or not self.may_hold(position, ".")
                    or not values.str.contains(r"\.\d{3}", na=False).any()
                ):
                    return plain
        return self._read(position, lambda value: self._number(value, column), strict, remedy)

    def _number(self, value: Any, column: Column) -> float:
        if isinstance(value, timedelta):
            return value.total_seconds()
        amount, unit = split_unit(value) if column.unit and column.unit not in CURRENCIES else (value, None)
        if unit not in (None, column.unit):
            raise _Unreadable(f"is in another unit than {column.unit}")
        signs = (
            [sign for sign in CURRENCIES if sign in tidy(value)]
            if column.unit and isinstance(value, str)
            else []
        )
        if signs and signs != [column.unit]:
            raise _Unreadable(f"is in another currency than {column.unit}")
        mark = self.mark(column)
        number = parse_number(amount, mark) if mark else self._unsettled(amount, column)
        if number is None:
            if looks_like_number(amount):
                other = "." if mark == "," else ","
                raise _Unreadable(
                    f"is not a number with the decimal mark {mark or '.'!r}. If the file has {other!r}, pass "
                    f"`decimal={other!r}`"
                )
            if column.role == "time":
                raise _Unreadable("is neither a number nor a date in a column of dates, as `time=` needs")
            raise _Unreadable("is not a number, but the column holds numbers")
        if column.unit in _MULTIPLIERS and unit is None and number == number:
            raise _Unreadable(f"lacks the unit {column.unit}, which the training data had")
        return number

    def _follows_commas(self, column: Column) -> bool:
        """Whole numbers show no mark, so the other training columns speak for them."""
        return self._usual_mark == "," and bool(column.typical) and column.whole

    def _unsettled(self, value: Any, column: Column) -> float | None:
        """Training had whole or typed numbers here. A point is then a decimal point, unless there is cause for doubt."""
        point = parse_number(value, ".")
        if not isinstance(value, str) or not {".", ","} & set(text := tidy(value)):
            return point
        comma = parse_number(value, ",")
        if point is None or comma is None or point != point:
            # Were 1,5 read here, the 1.234 of the same file would be misread.
            return comma if point is None and self._follows_commas(column) else point
        if self._follows_commas(column):
            return comma
        if "," in text or _may_have_thousands(column):
            raise _Unreadable(ambiguity(value))
        return point

    def residuals(self, position: int, column: Column, numbers: np.ndarray) -> np.ndarray | None:
        """The Python integers that `numbers`, as float64, lack of the cells' values; None if they lack nothing."""
        if self.table.dtypes[position].kind in "fbm":
            return None
        return residuals(self.table.values(position), numbers, self.mark(column) or ".")

    def order(self, column: Column) -> str | None:
        """None if it mattered to no date that training read."""
        return self.options.date_order or column.date_order

    def days(self, position: int, column: Column, *, strict: bool = True, remedy: str = "") -> np.ndarray:
        """The column as days since 1970, with NaN for a gap and, unless `strict`, for what cannot be read."""
        values = self.table.values(position)
        if values.dtype.kind == "M":
            return typed_days(values)
        if self.has_many_values(position) and (iso := parse_iso(values)) is not None:
            return iso
        return self._read(position, lambda value: _date(value, self.order(column)), strict, remedy)

    def _read(self, position: int, read: Callable[[Any], float], strict: bool, remedy: str) -> np.ndarray:
        cells = self.cells(position)
        parsed = np.full(len(cells.values), np.nan)
        for index, value in enumerate(cells.values):
            try:
                parsed[index] = read(value)
            except _Unreadable as problem:
                if strict:
                    raise self.refuse(position, cells.first_row(index), str(problem), remedy) from None
        return cells.spread(parsed, np.nan, np.float64)


def ambiguity(value: str) -> str:
    return (
        f"could be {parse_number(value, '.'):g} or {parse_number(value, ','):g}. "
        "Pass `decimal='.'` for the first or `decimal=','` for the second"
    )


def _may_have_thousands(column: Column) -> bool:
    """Among whole numbers in the hundreds, 1.234 is more likely 1234 than a fraction."""
    return bool(column.typical) and column.whole and max(map(abs, column.typical)) >= 100


def _duration(value: Any) -> float:
    if (seconds := parse_duration(value)) is None:
        # A bare number is seconds to one program, and milliseconds or nanoseconds to the next.
        raise _Unreadable(
            "is not a duration such as 6 days 04:48:58 or P6DT4H48M58S, but the column holds durations"
        )
    return seconds


def _date(value: Any, order: str | None) -> float:
    if order is None and "either" in (shown := order_evidence([value])):
        raise _Unreadable(
            "could have the day or the month first. Pass `date_order='dmy'` or `date_order='mdy'`, or write it "
            "as 2024-12-31"
        )
    if (days := parse_date(value, order or next(iter(shown), "dmy"))) is not None:
        return days
    if order and looks_like_date(value):
        raise _Unreadable(
            f"is not a date in the order {order}, as the column is written. If the file has the other order, pass "
            f"`date_order={'mdy' if order == 'dmy' else 'dmy'!r}`"
        )
    raise _Unreadable("is not a date, but the column holds dates")
