"""Parses dates, and converts them to days since 1970."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from imbtk.data.cells._text import caseless, is_missing_mark, spelling

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECONDS_A_DAY = 86_400
#: For each format that writes a date as one number: the date of 0, and the seconds in one unit.
COUNTED_DATES = {"%s": (_EPOCH, 1), "ms": (_EPOCH, 0.001), "excel": (datetime(1899, 12, 30), _SECONDS_A_DAY)}
# The calendar module is of no use here, because its names depend on the locale.
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: i for i, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, 9)}

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = (
    r"(?:(?:,? (?:at )?|[t:_-])(?P<hour>\d\d?)(?::|\.(?=\d\d\.))(?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?P<utc>z|utc|gmt)?(?P<zone>[+-]\d\d(?::?\d\d)?)?)?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_NAME = r"(?P<name>[a-z]{3,9})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"


def _form(pattern: str) -> re.Pattern[str]:
    return re.compile(_WEEKDAY + pattern + _CLOCK, re.ASCII)


# With points and a short year, two digits each are required, or version 1.2.10 would be a date.
_YEAR_LAST = _form(rf"(?!\d\.\d\d?\.\d\d$|\d\d\.\d\.\d\d$)(?P<a>\d\d?)([-/.]) ?(?P<b>\d\d?)\2 ?{_YEAR}")
_FORMS = [
    _form(r"(?P<year>\d{4})[-/.:年년] ?(?P<month>\d\d?)[-/.:月월] ?(?P<day>\d\d?)[日일.]?"),
    _YEAR_LAST,
    _form(rf"{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?{_YEAR}"),
    _form(rf"{_NAME}[-/ ]{_DAY},?[-/ ]{_YEAR}"),
    _form(rf"{_NAME}[-/ ](?P<year>\d{{4}})"),
    _form(r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)"),
    re.compile(rf"{_WEEKDAY}{_NAME} {_DAY}{_CLOCK} ?(?P<year>\d{{4}})", re.ASCII),  # as C's ctime writes it
]
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?|\d{8}T\d{6}.*", re.ASCII)


@cache
def zone_named(name: str) -> tzinfo:
    """The time zone with a name such as Asia/Tokyo, or with an offset such as +09:00."""
    if name.upper() == "UTC":
        return UTC
    return (datetime.strptime(name, "%z").tzinfo or UTC) if name.startswith(("+", "-")) else ZoneInfo(name)


def days_of(moment: datetime) -> float:
    """The days since 1970. A time with a zone is counted in UTC, and any other as it is written."""
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    return (moment - _EPOCH).total_seconds() / _SECONDS_A_DAY


def _full_year(short: int, years: Sequence[int]) -> int:
    """The year with these last two digits that is clearly nearest to the range `years`, or 0 if there is none."""
    low, high = years or (1969, 2068)
    candidates = range(low // 100 * 100 - 100 + short, high + 200, 100)
    (nearest, year), (second, _), *_ = sorted((max(low - y, y - high, 0), y) for y in candidates)
    return year if second > 2 * nearest else 0


def _assemble(parts: dict[str, Any], order: str, years: Sequence[int]) -> datetime:
    if "a" in parts and order == "ymd":
        parts["year"], parts["month"], parts["day"] = parts["a"], parts["b"], parts["year"]
    elif "a" in parts:
        parts["day"], parts["month"] = (parts["a"], parts["b"])[:: 1 if order == "dmy" else -1]
    month = _MONTHS.get(parts["name"], 0) if "name" in parts else int(parts["month"])
    year = parts["year"] if len(parts["year"]) != 2 else f"{_full_year(int(parts['year']), years):04}"
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    return datetime.fromisoformat(
        f"{year}-{month:02}-{int(parts.get('day', 1)):02}T{hour:02}:{parts['minute'] or '00'}:"
        f"{parts['second'] or '00'}{parts['zone'] or 'Z' * bool(parts['utc'])}"
    )


def _formatted(text: str, date_format: str, years: Sequence[int]) -> datetime:
    if date_format in COUNTED_DATES:
        start, seconds = COUNTED_DATES[date_format]
        return start + timedelta(seconds=round(float(text) * seconds, 3))
    if text.isdigit():  # Stored as a number, 01032024 has lost its first zero.
        text = text.zfill(len(_EPOCH.strftime(date_format)))
    moment = datetime.strptime(text, date_format)
    return moment.replace(year=_full_year(moment.year % 100, years)) if "%y" in date_format else moment


def parse_moment(
    value: Any, order: str = "dmy", years: Sequence[int] = (), date_format: str | None = None
) -> datetime | None:
    """The date in a cell, with its zone if it has one. A two-digit year is put in or near the range `years`.

    With a `date_format`, only that format and ISO dates are read.
    """
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    if isinstance(value, datetime):
        return value.to_pydatetime(warn=False) if isinstance(value, pd.Timestamp) else value
    if isinstance(value, date):
        return datetime.combine(value, time())
    if date_format:
        with suppress(ValueError, OverflowError, OSError):
            return _formatted(spelling(value), date_format, years)
    if not isinstance(value, str):
        return None
    if _ISO.fullmatch(value):
        try:
            return datetime.fromisoformat(value)
        except ValueError:
            pass  # Such as "2024-01-02 03:04 PM", which the forms below read.
    text = caseless(value)
    for form in () if date_format else _FORMS:
        if found := form.fullmatch(text):
            try:
                return _assemble(found.groupdict(), order, years)
            except ValueError:
                return None
    return None


def parse_date(value: Any, order: str = "dmy") -> float | None:
    """The date in a cell as days since 1970. It is NaN for a missing value, and None for anything but a date."""
    moment = parse_moment(value, order)
    return days_of(moment) if moment else np.nan if is_missing_mark(value) else None


def looks_like_date(value: Any) -> bool:
    return any(parse_moment(value, order) for order in ("dmy", "mdy", "ymd"))


def date_fields(value: Any) -> tuple[int, int, int] | None:
    """The three numbers of a date such as 02/10/24, whose meaning depends on their order."""
    is_text = isinstance(value, str) and value[4:5] + value[7:8] != "--"
    parts = _YEAR_LAST.fullmatch(caseless(value)) if is_text else None
    return (int(parts["a"]), int(parts["b"]), int(parts["year"])) if parts else None


def century_around(short_years: Iterable[int]) -> tuple[int, int]:
    """The hundred years in which these two-digit years lie closest together, with their middle from 1940 to 2039."""
    seen = np.unique(list(short_years))
    gaps = np.diff(seen, append=seen[0] + 100)
    first = (int(seen[gaps.argmax()] + (gaps.max() + 1) // 2) + 10) % 100 + 1890
    return first, first + 99


def order_evidence(values: Iterable[Any]) -> dict[str, str]:
    """Find a date that must be "dmy", one that must be "mdy" and one that fits "either", as far as there are any."""
    found: dict[str, str] = {}
    for value in values:
        a, b, _ = date_fields(value) or (0, 0, 0)
        if a != b and min(a, b) <= 12:
            found.setdefault("dmy" if a > 12 else "mdy" if b > 12 else "either", value)
    return found


def typed_days(column: pd.Series) -> np.ndarray:
    """The days since 1970 of a column that already has a date type."""
    moments = pd.to_datetime(column, utc=True, cache=False).dt.tz_localize(None).to_numpy("datetime64[us]")
    return (moments - np.datetime64(0, "us")) / np.timedelta64(1, "s") / _SECONDS_A_DAY


def parse_iso(column: pd.Series) -> np.ndarray | None:
    """A fast `parse_date` for a text column of ISO dates without a zone or in UTC. Any other column gives None."""
    text = pa.array(column.array)
    form = r"^((1[7-9]|2[01])\d\d-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?Z?)?)?$"
    if not all(pc.all(pc.match_substring_regex(part, form)).as_py() for part in (text[:100], text)):
        return None
    text = pc.if_else(pc.equal(text, ""), pa.scalar(None, text.type), pc.ascii_rtrim(text, "Z"))
    try:
        return typed_days(pc.cast(text, pa.timestamp("us")).to_pandas())
    except pa.ArrowInvalid:
        return None


def date_part(days: np.ndarray, part: str) -> np.ndarray:
    """One feature of dates: "days", "month", "day", "weekday" (Monday is 0) or "hour"."""
    if part == "days":
        return days
    seconds = np.rint(np.nan_to_num(days) * _SECONDS_A_DAY).astype(np.int64)
    whole_days = seconds // _SECONDS_A_DAY
    if part == "hour":
        values = seconds % _SECONDS_A_DAY / 3600
    elif part == "weekday":
        values = (whole_days + 3) % 7
    else:
        months = whole_days.astype("datetime64[D]").astype("datetime64[M]")
        first_days = months.astype("datetime64[D]").astype(np.int64)
        values = months.astype(np.int64) % 12 + 1 if part == "month" else whole_days - first_days + 1
    return np.where(np.isnan(days), np.nan, values)
