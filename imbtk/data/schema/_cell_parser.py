"""Reads one cell as its `Column` says. No other row or column, nor the file, has a say."""

from dataclasses import replace
from datetime import datetime, time, timedelta
from math import nan
from typing import Any

from imbtk.data.cells import (
    CURRENCIES,
    TRUTH_WORDS,
    caseless,
    date_fields,
    days_of,
    is_missing_number,
    key,
    looks_like_number,
    parse_duration,
    parse_moment,
    parse_number,
    split_unit,
    tidy,
    zone_named,
)
from imbtk.data.io import ReadOptions
from imbtk.data.schema._columns import DURATION, Column

# Beside 5k, a bare 900 is not in thousands.
MULTIPLIERS = frozenset({"k", "K", "m", "M", "mn", "B", "bn"})
#: `missing=` leaves these alone, so that a missing 0 or -1 takes no class, id or weight with it.
AS_WRITTEN = ("target", "id", "group", "time", "age", "weight")
_SUMMER_TIME = timedelta(hours=1)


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

    def date_format(self, column: Column) -> str | None:
        given = (codes for name, codes in self.options.date_format if caseless(name) == caseless(column.name))
        return next(given, column.date_format)

    def with_missing(self, column: Column) -> Column:
        """With the words for a missing value that were given with these rows."""
        words = tuple(dict.fromkeys(column.missing + self.options.missing))
        return (
            column if words == column.missing or column.role in AS_WRITTEN else replace(column, missing=words)
        )

    def date(self, value: Any, column: Column, local: bool = False) -> float:
        """Days since 1970: in UTC, which orders events, or on the `local` clock, which models learn from."""
        if column.calls_missing(value) or (moment := self._moment(value, column)) is None:
            return nan
        given = self.options.time_zone
        if moment.tzinfo is None:
            is_day = moment.time() == time()
            has_days_only = column.parts and "hour" not in column.parts
            if column.zoned is False or not (given or column.zones) or (local and is_day and has_days_only):
                return days_of(moment)
            if column.zoned and not (given or is_day):
                raise Unreadable(
                    f"has no time zone, but training's times were in {column.zones[0]}. Say which zone it is in, as "
                    "with `time_zone='Asia/Tokyo'` or `time_zone='UTC'`"
                )
            moment = moment.replace(tzinfo=zone_named(given or column.zones[0]))
        if local or column.zoned is False:
            try:
                moment = _on_local_clock(moment, column, given).replace(tzinfo=None)
            except OverflowError:  # 9999-12-31 stands for "never" in any zone
                moment = moment.replace(tzinfo=None)
        return days_of(moment)

    def _moment(self, value: Any, column: Column) -> datetime | None:
        """None if the cell is missing."""
        order, codes = self.order(column), self.date_format(column)
        if order is None and not codes and date_fields(value):
            orders = ("dmy", "mdy", "ymd")[: 3 if column.years else 2]
            found = {moment: each for each in orders[::-1] if (moment := parse_moment(value, each))}
            if len(found) > 1:
                choices = " or ".join(f"`date_order={each!r}`" for each in sorted(found.values()))
                first = "year first or last" if "ymd" in found.values() else "day or the month first"
                raise Unreadable(f"could have the {first}. Pass {choices}, or write it as 2024-12-31")
            order = next(iter(found.values()), None)
        if moment := parse_moment(value, order or "dmy", column.years, codes):
            return moment
        if is_missing_number(value) or value in ("infinity", "-infinity"):  # as PostgreSQL writes them
            return None
        if parse_moment(value, order or "dmy", (), codes):
            raise Unreadable(
                "has a two-digit year that could be in either century, as the training dates are of "
                f"{column.years[0]} to {column.years[1]}. Write the year with four digits"
            )
        if order and not codes and (other := [o for o in ("dmy", "mdy", "ymd") if parse_moment(value, o)]):
            raise Unreadable(
                f"is not a date in the order {order}, as the column is written. If the file has another order, pass "
                f"`date_order={other[0]!r}`"
            )
        raise Unreadable(
            f"is not a date{f' in the format {codes}' * bool(codes)}, but the column holds dates. `date_format=` says "
            "how they are written, and `missing=` names a word for a missing value"
        )

    def number(self, value: Any, column: Column) -> float:
        if column.calls_missing(value):
            return nan
        try:
            number = self._number(value, column)
        except Unreadable:
            if is_missing_number(value):
                return nan
            if column.boolean and key(value) in TRUTH_WORDS:
                return float(TRUTH_WORDS[key(value)])
            raise
        return nan if column.missing and number in column.missing_numbers else number

    def _number(self, value: Any, column: Column) -> float:
        if column.unit == DURATION:
            return _duration(value)
        if isinstance(value, timedelta):
            return value.total_seconds()
        amount, unit = split_unit(value) if column.unit and column.unit not in CURRENCIES else (value, None)
        if unit not in (None, column.unit):
            raise Unreadable(f"is in another unit than {column.unit}")
        if column.unit and isinstance(amount, str) and (set(CURRENCIES) - {column.unit}) & set(tidy(amount)):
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
                raise Unreadable(
                    "is neither a number nor a date in a column of dates, as `time=` needs. `date_format=` reads other dates"
                )
            remedy = f". If it stands for a missing value, pass `missing={str(value)[:40]!r}`"
            raise Unreadable(
                "is not a number, but the column holds numbers" + remedy * (column.role not in AS_WRITTEN)
            )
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


def _on_local_clock(moment: datetime, column: Column, given: str | None) -> datetime:
    """The moment in training's zone. Where that is known only by its offsets, a local time keeps its own clock."""
    own, zones = moment.utcoffset() or timedelta(), column.zones
    if column.zoned is False:
        if own and not given:
            raise Unreadable(
                "has a time zone, but the column's times have none in training. Say which zone those are in, as with "
                "`time_zone='Asia/Tokyo'` or `time_zone='UTC'`"
            )
        zones = (given or "UTC",)
    elif column.zoned and zones[0][0] in "+-":
        nearest = min(abs(own - (zone_named(zone).utcoffset(None) or timedelta())) for zone in zones)
        if not nearest or (own and (nearest <= _SUMMER_TIME or len(zones) > 2)):
            return moment
        if len(zones) > 1:
            if not given:
                raise Unreadable(
                    f"is not in local time, which is at {' or '.join(zones)} in training. Name the local zone, as with "
                    "`time_zone='Europe/Berlin'`"
                )
            zones = (given,)
    return moment.astimezone(zone_named(zones[0] if zones else "UTC"))
