"""The user's options for reading a table."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import InitVar, dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

from imbtk.core.errors import InputError
from imbtk.core.parameters import check_types, constructor_checks_names
from imbtk.data.cells import COUNTED_DATES, parse_moment, spelling, zone_named

_TYPES = dict.fromkeys(["encoding", "separator", "query", "table", "format", "time_zone"], "str")
_TYPES |= dict.fromkeys(["skip_lines", "keep_case", "categorical", "missing"], "a value or a list of values")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
#: For each option, a test of its value and the words for what is allowed.
_RULES: dict[str, tuple[Callable[[Any], Any], str]] = {
    "time_zone": (zone_named, "like Asia/Tokyo, UTC or +09:00"),
    "encoding": ("a".encode, "a known encoding of text, such as cp1252 or utf-16"),
    "separator": (lambda text: len(text) == 1 and text not in '"\r\n', "one character or 'tab'"),
    "decimal": (lambda mark: mark in (".", ","), "'.' or ','"),
    "date_order": (lambda order: order in ("dmy", "mdy", "ymd"), "dmy, mdy or ymd"),
    "header_line": (lambda line: isinstance(line, int) and line > 0, "a line number from 1 up"),
    "skip_lines": (lambda lines: all(isinstance(n, int) and n > 0 for n in lines), "line numbers from 1 up"),
}


def _holds(test: Callable[[Any], Any], value: Any) -> bool:
    try:
        return bool(test(value))
    except (LookupError, ValueError, OSError):
        return False


def as_tuple(value: Any) -> tuple:
    # JSON gives lists, and a single name must not be split into letters.
    if value is None:
        return ()
    return (value,) if isinstance(value, str) or not isinstance(value, Iterable) else tuple(value)


def _date_formats(given: Any) -> tuple[tuple[str, str], ...]:
    """Pairs of a column and its date format, from a dict, from pairs, or from texts such as born=%Y%m%d."""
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
    """Says how to read what is ambiguous in a file. Lines count from 1, as in an editor."""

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
        update = partial(object.__setattr__, self)
        update("no_header", bool(self.no_header) or header is False or None)
        if self.no_header and self.header_line is not None:
            raise InputError("Give only one of `no_header=` and `header_line=`.")
        if self.query is not None and self.table is not None:
            raise InputError("Give only one of `query=` and `table=`.")
        for name in ("skip_lines", "keep_case", "categorical"):
            update(name, as_tuple(getattr(self, name)))
        update("date_format", _date_formats(self.date_format))
        update("missing", tuple(dict.fromkeys(map(spelling, as_tuple(self.missing)))))
        if self.separator is not None:
            update("separator", _SEPARATOR_NAMES.get(self.separator.lower(), self.separator))
        if self.time_zone is not None:
            update("time_zone", str(self.time_zone))
        for name, (is_valid, allowed) in _RULES.items():
            if (value := getattr(self, name)) is not None and not _holds(is_valid, value):
                raise InputError(f"`{name}=` must be {allowed}, not {value!r}.")


DEFAULT_OPTIONS = ReadOptions()
