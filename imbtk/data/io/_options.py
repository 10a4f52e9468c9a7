"""What the user says about how to read a table."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import InitVar, dataclass
from datetime import UTC, datetime
from typing import Any

from imbtk.core.errors import InputError
from imbtk.core.parameters import check_types, constructor_checks_names
from imbtk.data.cells import COUNTED_DATES, parse_moment, spelling, zone_named

_TYPES = dict.fromkeys(["encoding", "separator", "query", "table", "format", "time_zone"], "str")
_TYPES |= dict.fromkeys(["skip_lines", "keep_case", "categorical", "missing"], "a value or a list of values")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


def as_tuple(value: Any) -> tuple:
    # JSON gives lists, and a lone name must not be taken letter by letter.
    if value is None:
        return ()
    return (value,) if isinstance(value, str) or not isinstance(value, Iterable) else tuple(value)


def _date_formats(given: Any) -> tuple[tuple[str, str], ...]:
    """From a dict, from pairs, or from texts such as born=%Y%m%d."""
    formats = {}
    for entry in given.items() if isinstance(given, Mapping) else as_tuple(given):
        try:
            name, codes = entry.split("=", 1) if isinstance(entry, str) else entry
            written = datetime(2001, 2, 3, tzinfo=UTC).strftime(codes)
            is_valid = codes in COUNTED_DATES or parse_moment(written, date_format=codes).year == 2001  # type: ignore[union-attr]
        except (ValueError, TypeError, AttributeError, re.error):
            is_valid = False
        if not is_valid:
            raise InputError(
                f"`date_format=` takes a column and the codes of Python's strptime, with a year among them, as in "
                f"'born=%d.%m.%Y'; got {entry!r}."
            )
        formats[str(name).strip()] = codes
    return tuple(formats.items())


@constructor_checks_names
@dataclass(frozen=True)
class ReadOptions:
    """Settles what a file leaves open. Lines count from 1, as an editor shows them."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_line: int | None = None
    skip_lines: tuple[int, ...] = ()
    sheet: str | None = None
    date_order: str | None = None
    keep_case: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    no_header: bool | None = None
    query: str | None = None
    table: str | None = None
    format: str | None = None
    #: Pairs of a column and its format.
    date_format: tuple[tuple[str, str], ...] = ()
    time_zone: str | None = None
    missing: tuple[str, ...] = ()
    #: `header=False` is `no_header=True`, as `control=False` is --no-control.
    header: InitVar[bool | None] = None

    def __post_init__(self, header: bool | None) -> None:
        check_types(vars(self), _TYPES)
        if not isinstance(header, bool | None):
            raise InputError(
                f"header must be True or False, not {header!r}. Pass `no_header=True`, or a line as `header_line=`."
            )
        object.__setattr__(self, "no_header", bool(self.no_header) or header is False or None)
        if self.no_header and self.header_line is not None:
            raise InputError("Give only one of `no_header=` and `header_line=`.")
        if self.query is not None and self.table is not None:
            raise InputError("Give only one of `query=` and `table=`.")
        for name in ("skip_lines", "keep_case", "categorical"):
            object.__setattr__(self, name, as_tuple(getattr(self, name)))
        object.__setattr__(self, "date_format", _date_formats(self.date_format))
        object.__setattr__(self, "missing", tuple(dict.fromkeys(map(spelling, as_tuple(self.missing)))))
        if self.time_zone is not None:
            object.__setattr__(self, "time_zone", str(self.time_zone))
            try:
                zone_named(self.time_zone)
            except (KeyError, ValueError, OSError):
                raise InputError(
                    f"`time_zone=` must be like Asia/Tokyo, UTC or +09:00, not {self.time_zone!r}."
                ) from None
        if self.encoding is not None:
            try:
                "".encode(self.encoding)  # Refuses codecs such as "hex", which are not for text.
            except LookupError:
                raise InputError(
                    f"`encoding={self.encoding!r}` is not a known encoding; try cp1252 or utf-16."
                ) from None
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            if len(separator) != 1 or separator in '"\r\n':
                raise InputError(f"`separator=` must be one character or 'tab', not {self.separator!r}.")
            object.__setattr__(self, "separator", separator)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"`decimal=` must be '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise InputError(f"`date_order=` must be dmy, mdy or ymd, not {self.date_order!r}.")
        lines = [("skip_lines", line) for line in self.skip_lines]
        if self.header_line is not None:
            lines.append(("header_line", self.header_line))
        for option, line in lines:
            if not isinstance(line, int) or line < 1:
                raise InputError(f"`{option}=` must be a line number from 1 up, not {line!r}.")


DEFAULT_OPTIONS = ReadOptions()
