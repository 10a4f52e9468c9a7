"""Reads one cell as its `Column` describes. The result never depends on another row or column, or on the file."""

from dataclasses import replace
from datetime import datetime, time, timedelta
from math import nan
from typing import Any

from imbtk.core.errors import Note, warn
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

#: Units that may multiply the number. In a column of values such as 5k, a bare 900 does not mean 900k.
MULTIPLIERS = frozenset({"k", "K", "m", "M", "mn", "B", "bn"})
#: The roles to which `missing=` does not apply, so that `missing=0` removes no label, id or weight.
AS_WRITTEN = ("target", "id", "group", "time", "age", "weight")
_SUMMER_TIME = timedelta(hours=1)


class Unreadable(ValueError):
    """A cell cannot be read. The message says why, and completes a sentence that begins with the cell's value."""


class CellParser:
    """Reads numbers and dates. `usual_mark` is the decimal mark that all the model's columns have, if any."""

    def __init__(self, options: ReadOptions, usual_mark: str | None = None) -> None:
        self.options = options
        self._usual_mark = usual_mark

    def note(self, note: Note) -> None:
        warn(note)

    def note_utc(self, column: Column) -> None:
        """Warn that a time in UTC is taken to be on the clock of training times that had no zone."""
        if column.zoned is False and not self.options.time_zone and column.role in ("feature", "time"):
            text = (
                f"Column {column.name!r} has times in UTC, but its times in training had no time zone. The model "
                "assumes that those were in UTC too, and gets the hour wrong if they were not. Name the zone of the "
                "training times, as with `time_zone='Asia/Tokyo'` or `time_zone='UTC'`."
            )
            self.note(Note("utc-assumed", text))

    def mark(self, column: Column) -> str | None:
        """The column's decimal mark. It is None if no value in training had one."""
        return self.options.decimal or column.decimal

    def order(self, column: Column) -> str | None:
        """The order of day, month and year in the column. It is None if no date in training depended on it."""
        return self.options.date_order or column.date_order

    def date_format(self, column: Column) -> str | None:
        given = (codes for name, codes in self.options.date_format if caseless(name) == caseless(column.name))
        return next(given, column.date_format)

    def with_missing(self, column: Column) -> Column:
        """The column, with the words of the option `missing=` added to its own."""
        words = tuple(dict.fromkeys(column.missing + self.options.missing))
        is_unchanged = words == column.missing or column.role in AS_WRITTEN
        return column if is_unchanged else replace(column, missing=words)

    def date(self, value: Any, column: Column, local: bool = False) -> float:
        """Days since 1970. They are in UTC, which orders events, or in `local` time, from which models learn."""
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
        elif not moment.utcoffset() and moment.time() != time():
            self.note_utc(column)
        if local or column.zoned is False:
            try:
                moment = _on_local_clock(moment, column, given).replace(tzinfo=None)
            except OverflowError:  # 9999-12-31 means "never" in any zone.
                moment = moment.replace(tzinfo=None)
        return days_of(moment)

    def _moment(self, value: Any, column: Column) -> datetime | None:
        """The date in a cell, or None for a missing value."""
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
        if is_missing_number(value) or value in ("infinity", "-infinity"):  # PostgreSQL writes these.
            return None
        if parse_moment(value, order or "dmy", (), codes):
            raise Unreadable(
                "has a two-digit year that could be in either century, as the training dates are of "
                f"{column.years[0]} to {column.years[1]}. Write the year with four digits"
            )
        if order and not codes and (other := [o for o in ("dmy", "mdy", "ymd") if parse_moment(value, o)]):
            raise Unreadable(
                f"is not a date in the order {order}, which the column has. If the file has another order, pass "
                f"`date_order={other[0]!r}`"
            )
        raise Unreadable(
            f"is not a date{f' in the format {codes}' * bool(codes)}, but the column holds dates. Give their "
            "format with `date_format=`, or name a word for a missing value with `missing=`"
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
        number = parse_number(amount, mark) if mark else self._without_known_mark(amount, column)
        if number is None:
            if looks_like_number(amount):
                other = "." if mark == "," else ","
                raise Unreadable(
                    f"is not a number with the decimal mark {mark or '.'!r}. If the file has {other!r}, pass "
                    f"`decimal={other!r}`"
                )
            if column.role == "time":
                raise Unreadable(
                    "is not a number or a date, as `time=` needs. If it is a date, give its format with `date_format=`"
                )
            remedy = f". If it stands for a missing value, pass `missing={str(value)[:40]!r}`"
            raise Unreadable(
                "is not a number, but the column holds numbers" + remedy * (column.role not in AS_WRITTEN)
            )
        if column.unit in MULTIPLIERS and unit is None and number == number:
            raise Unreadable(f"lacks the unit {column.unit}, which the training data had")
        return number

    def _follows_commas(self, column: Column) -> bool:
        """Whether a column of whole numbers takes its decimal comma from the other training columns."""
        return self._usual_mark == "," and bool(column.typical) and column.whole

    def _without_known_mark(self, value: Any, column: Column) -> float | None:
        """Read a number in a column that had no decimal mark in training. An ambiguous one is refused."""
        point = parse_number(value, ".")
        if not isinstance(value, str) or not {".", ","} & set(text := tidy(value)):
            return point
        comma = parse_number(value, ",")
        if point is None or comma is None or point != point:
            # 1,5 is refused, because a file that has it also writes 1234 as 1.234, which would be misread.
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
    """Whether training had whole numbers in the hundreds, so that 1.234 may well mean 1234."""
    return bool(column.typical) and column.whole and max(map(abs, column.typical)) >= 100


def _duration(value: Any) -> float:
    if (seconds := parse_duration(value)) is None:
        # A bare number is seconds to one program, and milliseconds or nanoseconds to the next.
        raise Unreadable("is not a duration such as 6 days 04:48:58 or P6DT4H48M58S, as the column needs")
    return seconds


def _on_local_clock(moment: datetime, column: Column, given: str | None) -> datetime:
    """Convert a time to training's zone. If only that zone's offsets are known, a time near them stays as it is."""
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
