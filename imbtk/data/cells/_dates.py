"""Dates as people write them, as days since 1970 in UTC."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from imbtk.data.cells._text import MISSING_MARKS, caseless

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECONDS_A_DAY = 86_400
# The calendar module's names follow the locale; files do not.
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: i for i, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, 9)}

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = (
    r"(?:(?:,? |t)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?P<zone>[+-]\d\d(?::?\d\d)?)?)?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_NAME = r"(?P<name>[a-z]{3,9})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"


def _form(pattern: str) -> re.Pattern[str]:
    return re.compile(_WEEKDAY + pattern + _CLOCK, re.ASCII)


# With points and a short year, two digits each are required, or version 1.2.10 would be a date.
_YEAR_LAST = _form(rf"(?!\d\.\d\d?\.\d\d$|\d\d\.\d\.\d\d$)(?P<a>\d\d?)([-/.]) ?(?P<b>\d\d?)\2 ?{_YEAR}")
_FORMS = [
    _form(r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?"),
    _YEAR_LAST,
    _form(rf"{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?{_YEAR}"),
    _form(rf"{_NAME}[-/ ]{_DAY},?[-/ ]{_YEAR}"),
    _form(rf"{_NAME}[-/ ](?P<year>\d{{4}})"),
    _form(r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)"),
]
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?", re.ASCII)


def _days(moment: datetime) -> float:
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    return (moment - _EPOCH).total_seconds() / _SECONDS_A_DAY


def _assemble(parts: dict[str, Any], order: str) -> datetime:
    if "a" in parts:
        parts["day"], parts["month"] = (parts["a"], parts["b"])[:: 1 if order == "dmy" else -1]
    month = _MONTHS.get(parts["name"], 0) if "name" in parts else int(parts["month"])
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 2000 if year < 69 else 1900
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    return datetime.fromisoformat(
        f"{year:04}-{month:02}-{int(parts.get('day', 1)):02}T"
        f"{hour:02}:{parts['minute'] or '00'}:{parts['second'] or '00'}{parts['zone'] or ''}"
    )


def parse_date(value: Any, order: str = "dmy") -> float | None:
    """The date in a cell: NaN if it is marked as missing, and None if it holds something else."""
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    if isinstance(value, datetime):
        return _days(value.to_pydatetime(warn=False) if isinstance(value, pd.Timestamp) else value)
    if isinstance(value, date):
        return float((value - _EPOCH.date()).days)
    if not isinstance(value, str):
        return None
    if _ISO.fullmatch(value):
        try:
            return _days(datetime.fromisoformat(value))
        except ValueError:
            pass  # Such as "2024-01-02 03:04 PM", which the forms below read.
    text = caseless(value)
    if text in MISSING_MARKS:
        return np.nan
    for form in _FORMS:
        if found := form.fullmatch(text):
            try:
                return _days(_assemble(found.groupdict(), order))
            except ValueError:
                return None
    return None


def looks_like_date(value: Any) -> bool:
    days = parse_date(value, "dmy")
    if days is None:
        days = parse_date(value, "mdy")
    return days is not None and days == days


def order_evidence(values: Iterable[Any]) -> dict[str, str]:
    """A value that proves "dmy", one that proves "mdy" and one that fits "either", where there are any."""
    found: dict[str, str] = {}
    for value in values:
        if isinstance(value, str) and value[4:5] + value[7:8] != "--":
            parts = _YEAR_LAST.fullmatch(caseless(value))
            if parts and (a := int(parts["a"])) != (b := int(parts["b"])) and min(a, b) <= 12:
                found.setdefault("dmy" if a > 12 else "mdy" if b > 12 else "either", value)
    return found


def typed_days(column: pd.Series) -> np.ndarray:
    """The days of a column that already has a date type."""
    moments = pd.to_datetime(column, utc=True, cache=False).dt.tz_localize(None).to_numpy("datetime64[us]")
    return (moments - np.datetime64(0, "us")) / np.timedelta64(1, "s") / _SECONDS_A_DAY


def parse_iso(column: pd.Series) -> np.ndarray | None:
    """What `parse_date` gives for a text column of ISO dates in UTC, from compiled code; None for any other."""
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
