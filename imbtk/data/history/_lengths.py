"""Times and lengths of time. History counts dates in whole microseconds, so that sums of them compare exactly."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError
from imbtk.data.cells import parse_duration, parse_number, zone_named
from imbtk.data.io import DEFAULT_OPTIONS
from imbtk.data.schema import CellParser, Column, Unreadable

_SECOND = 1_000_000
_SECONDS = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_LENGTH = re.compile(r"(\d+\.?\d*|\.\d+) ?(w|weeks?|d|days?|h|hours?|min|minutes?|s|seconds?)")


def unit_of(clock: Column) -> float:
    """The microseconds in a day if the time holds dates, and otherwise 1."""
    return float(_SECONDS["day"] * _SECOND) if clock.kind == "date" else 1.0


def on_clock(time: Any, clock: Column) -> Any:
    """Convert days to microseconds. Times that are plain numbers stay as they are."""
    return np.rint(time * unit_of(clock)) if clock.kind == "date" else time


def parse_length(given: Any, kind: str, option: str) -> float:
    """Read a length such as "7d" as days. Where the time's `kind` is not "date", read a plain number."""
    length = None
    if kind != "date":
        length = None if isinstance(given, bool) else parse_number(given, ".")
    elif found := _LENGTH.fullmatch(str(given).strip().lower()):
        seconds = next(size for name, size in _SECONDS.items() if name[0] == found[2][0])
        length = float(found[1]) * seconds / _SECONDS["day"]
    elif (duration := 0.0 if given in (0, "0") else parse_duration(given)) is not None:
        length = duration / _SECONDS["day"]
    if length is None or not 0 <= length < np.inf:
        form = "like 30s, 15min, 6h, 7d or 2w" if kind == "date" else "a number too"
        raise InputError(
            f"`{option}={given!r}` is not a length of zero or more. The time holds {kind}s, so it must be {form}."
        )
    return float(length)


def parse_time(given: Any, clock: Column, option: str) -> float:
    """Read the moment that an option gives. One without a time zone is in the column's local time."""
    time, column = None, replace(clock, zoned=None) if clock.zoned else clock
    with suppress(Unreadable):
        time = (
            CellParser(DEFAULT_OPTIONS).date(given, column)
            if clock.kind == "date"
            else parse_number(given, ".")
        )
    if time is None or not np.isfinite(time):
        form = "dates, so write it like 2024-12-31" if clock.kind == "date" else "numbers, so give a number"
        raise InputError(f"`{option}={given!r}` is not a time. Column {clock.name!r} holds {form}.")
    return float(on_clock(time, clock))


def local_time(time: Any, clock: Column, inverse: bool = False) -> Any:
    """Convert from UTC to the column's local time or, with `inverse`, back."""
    if not clock.zones:
        return time
    moments, zone = pd.DatetimeIndex(np.atleast_1d(time).astype("datetime64[us]")), zone_named(clock.zones[0])
    if inverse:
        moments = moments.tz_localize(zone, ambiguous=True, nonexistent="shift_forward").tz_convert(None)
    else:
        moments = moments.tz_localize("UTC").tz_convert(zone).tz_localize(None)
    return moments.to_numpy().astype(float).reshape(np.shape(time))


def _in_units(length: float, clock: Column) -> tuple[float, float, str]:
    """The length in the largest unit that it fills, with that unit's size and name."""
    if clock.kind != "date":
        return length, 1.0, ""
    name = next((n for n, size in _SECONDS.items() if n != "week" and length >= size * _SECOND), "second")
    return length / (_SECONDS[name] * _SECOND), _SECONDS[name] * _SECOND, name


def rounded(length: float, clock: Column) -> float:
    """Round to one significant digit, which reads well and seldom changes when a model is retrained."""
    number, size, _ = _in_units(length, clock)
    return float(f"{number:.1g}") * size


def length_in_words(length: float, clock: Column) -> str:
    number, _, unit = _in_units(length, clock)
    text = np.format_float_positional(number, 3, fractional=False, trim="-")
    return f"{text} {unit}{'s' * (text != '1')}" if unit else f"{text} units of {clock.name}"


def time_in_words(time: float, clock: Column) -> str:
    if clock.kind != "date":
        return f"{time:.15g}"
    moment = np.datetime64(int(local_time(time, clock) // _SECOND), "s")
    return str(moment).replace("T", " ").removesuffix(" 00:00:00")
