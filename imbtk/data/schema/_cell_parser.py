"""Reads one cell as its `Column` says. No other row or column, nor the file, has a say."""

from datetime import timedelta
from typing import Any

from imbtk.data.cells import (
    CURRENCIES,
    looks_like_date,
    looks_like_number,
    order_evidence,
    parse_date,
    parse_duration,
    parse_number,
    split_unit,
    tidy,
)
from imbtk.data.io import ReadOptions
from imbtk.data.schema._columns import DURATION, Column

# Beside 5k, a bare 900 is not in thousands.
MULTIPLIERS = frozenset({"k", "K", "m", "M", "mn", "B", "bn"})


class Unreadable(ValueError):
    """Its text says what is wrong with a cell, as the end of a sentence."""


class CellParser:
    """`usual_mark` is the decimal mark that the model's columns agree on."""

    def __init__(self, options: ReadOptions, usual_mark: str | None = None) -> None:
        self.options = options
        self._usual_mark = usual_mark

    def mark(self, column: Column) -> str | None:
        """None if nothing that training read had a decimal mark."""
        return self.options.decimal or column.decimal

    def order(self, column: Column) -> str | None:
        """None if it mattered to no date that training read."""
        return self.options.date_order or column.date_order

    def date(self, value: Any, column: Column) -> float:
        return _date(value, self.order(column))

    def number(self, value: Any, column: Column) -> float:
        if column.unit == DURATION:
            return _duration(value)
        if isinstance(value, timedelta):
            return value.total_seconds()
        amount, unit = split_unit(value) if column.unit and column.unit not in CURRENCIES else (value, None)
        if unit not in (None, column.unit):
            raise Unreadable(f"is in another unit than {column.unit}")
        if column.unit and isinstance(value, str) and (set(CURRENCIES) - {column.unit}) & set(tidy(value)):
            raise Unreadable(f"is in another currency than {column.unit}")
        mark = self.mark(column)
        number = parse_number(amount, mark) if mark else self._unsettled(amount, column)
        if number is None:
            if looks_like_number(amount):
                other = "." if mark == "," else ","
                raise Unreadable(
                    f"is not a number with the decimal mark {mark or '.'!r}. If the file has {other!r}, pass "
                    f"`decimal={other!r}`"
                )
            if column.role == "time":
                raise Unreadable("is neither a number nor a date in a column of dates, as `time=` needs")
            raise Unreadable("is not a number, but the column holds numbers")
        if column.unit in MULTIPLIERS and unit is None and number == number:
            raise Unreadable(f"lacks the unit {column.unit}, which the training data had")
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
        if "," in text or may_have_thousands(column):
            raise Unreadable(ambiguity(value))
        return point


def ambiguity(value: str) -> str:
    return (
        f"could be {parse_number(value, '.'):g} or {parse_number(value, ','):g}. "
        "Pass `decimal='.'` for the first or `decimal=','` for the second"
    )


def may_have_thousands(column: Column) -> bool:
    """Among whole numbers in the hundreds, 1.234 is more likely 1234 than a fraction."""
    return bool(column.typical) and column.whole and max(map(abs, column.typical)) >= 100


def _duration(value: Any) -> float:
    if (seconds := parse_duration(value)) is None:
        # A bare number is seconds to one program, and milliseconds or nanoseconds to the next.
        raise Unreadable(
            "is not a duration such as 6 days 04:48:58 or P6DT4H48M58S, but the column holds durations"
        )
    return seconds


def _date(value: Any, order: str | None) -> float:
    if order is None and "either" in (shown := order_evidence([value])):
        raise Unreadable(
            "could have the day or the month first. Pass `date_order='dmy'` or `date_order='mdy'`, or write it "
            "as 2024-12-31"
        )
    if (days := parse_date(value, order or next(iter(shown), "dmy"))) is not None:
        return days
    if order and looks_like_date(value):
        raise Unreadable(
            f"is not a date in the order {order}, as the column is written. If the file has the other order, pass "
            f"`date_order={'mdy' if order == 'dmy' else 'dmy'!r}`"
        )
    raise Unreadable("is not a date, but the column holds dates")
