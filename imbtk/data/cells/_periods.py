"""Cuts time into periods, such as days or months."""

import re
from dataclasses import dataclass, replace

import numpy as np

from imbtk.core.errors import InputError

_FORM = re.compile(r"(\d*\.?\d*) ?(h|d|w|mo?|q|y)?")
#: For each unit that a user may write: NumPy's unit, and how many of those it has.
_UNITS = {
    "h": ("h", 1),
    "d": ("D", 1),
    "w": ("D", 7),
    "m": ("M", 1),
    "mo": ("M", 1),
    "q": ("M", 3),
    "y": ("Y", 1),
}
#: 1970 began on a Thursday.
_FIRST_MONDAY = 4


@dataclass(frozen=True)
class Period:
    """A length of period. Periods follow the calendar and weeks start on Monday, so no row affects another's period."""

    length: float
    #: None for a time that is a plain number.
    unit: str | None
    origin: float = 0

    @classmethod
    def parse(cls, given: str | float, subject: str = "`every=`") -> "Period":
        """Parse a length such as 1w. `subject` is the name of the value in an error message."""
        found = _FORM.fullmatch(str(given).strip().lower())
        if found and found[2] and re.fullmatch(r"([1-9]\d{0,3})?", found[1]):
            unit, length = _UNITS[found[2]]
            return cls(int(found[1] or 1) * length, unit, _FIRST_MONDAY * (found[2] == "w"))
        if found and not found[2] and found[1].strip(".0"):
            return cls(float(found[1]), None)
        raise InputError(
            f"{subject} must be like 6h, 1d, 1w, 1m (a month), 1q or 1y, "
            f"or a number if the times are numbers; got {given!r}."
        )

    def check(self, name: str, kind: str, form: str = "`every={!r}`") -> None:
        """Refuse a unit that does not suit the time column. `form` shows where the user writes the period."""
        if (kind == "date") == (self.unit is None):
            holds, example = ("dates", "1w") if kind == "date" else ("numbers", 1)
            raise InputError(
                f"Column {name!r} holds {holds}, so the periods must be given like {form.format(example)}."
            )

    def starting_at(self, time: float) -> "Period":
        """Periods of this length, one of which starts at `time`, or at the start of its hour, day, month or year."""
        origin = float(Period(1, self.unit).numbers(np.array(time))) if self.unit else time
        return replace(self, origin=origin)

    def numbers(self, time: np.ndarray) -> np.ndarray:
        """The number of each time's period, or NaN for a missing time. Dates are given as days since 1970."""
        known = np.isfinite(time)
        time = np.where(known, time, 0)
        if self.unit:
            moments = np.rint(time * 86_400_000).astype(np.int64).astype("datetime64[ms]")
            time = moments.astype(f"datetime64[{self.unit}]").astype(np.int64)
        # 0.3 / 0.1 falls just short of 3.
        return np.where(known, np.floor(np.round((time - self.origin) / self.length, 9)), np.nan)

    def start(self, number: float) -> float:
        """The time at which a period starts, in the unit that `numbers` takes."""
        start = number * self.length + self.origin
        if self.unit is None:
            return start
        hours = np.array(int(start), f"datetime64[{self.unit}]").astype("datetime64[h]")
        return float(hours.astype(int) / 24)

    def name(self, number: float) -> str:
        """The start of a period, as text."""
        start = number * self.length + self.origin
        if self.unit is None:
            return f"{start:.15g}"
        text = str(np.datetime64(int(start), self.unit))  # type: ignore[call-overload]
        return f"{text.replace('T', ' ')}:00" if self.unit == "h" else text
