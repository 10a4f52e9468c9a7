"""Parses durations, and converts them to seconds."""

import re
from datetime import time, timedelta
from typing import Any

import numpy as np
import pandas as pd

from imbtk.data.cells._text import MISSING_MARKS, caseless

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
# The form of pandas, Python and PostgreSQL. The days and the hours each have their own sign.
_CLOCKED = re.compile(
    r"(?:(?P<d>[+-]?\d+(?:\.\d+)?) days?(?:,? |$))?"
    r"(?:(?P<sign>[+-])?(?P<h>\d+):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:\.\d+)?))?)?",
    re.ASCII,
)
# ISO 8601, without months and years, which have no fixed length. pandas writes P-1DT23H0M0S.
_ISO = re.compile(
    r"(?P<whole>[+-])?p(?=.*\d)(?:0y)?(?:0m)?(?:(?P<w>N)w)?(?:(?P<d>N)d)?"
    r"(?:t(?:(?P<h>N)h)?(?:(?P<m>N)m)?(?:(?P<s>N)s)?)?".replace("N", r"-?\d+(?:[.,]\d+)?"),
    re.ASCII,
)


def parse_duration(value: Any) -> float | None:
    """The duration in a cell as seconds. It is NaN for a missing value, and None for anything but a duration."""
    if isinstance(value, np.timedelta64):
        value = pd.Timedelta(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, time):  # A spreadsheet gives this type for less than a day.
        return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
    if not isinstance(value, str):
        return None
    text = caseless(value)
    if text in MISSING_MARKS:
        return np.nan
    if not (found := _CLOCKED.fullmatch(text) or _ISO.fullmatch(text)):
        return None
    parts = found.groupdict("0")
    seconds = {name: size * float(parts.get(name, "0").replace(",", ".")) for name, size in _SECONDS.items()}
    clock = (seconds["h"] + seconds["m"] + seconds["s"]) * (-1 if parts.get("sign") == "-" else 1)
    return round((seconds["w"] + seconds["d"] + clock) * (-1 if parts.get("whole") == "-" else 1), 6)
