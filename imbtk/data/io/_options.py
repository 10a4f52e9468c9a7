"""What the user says about how to read a table."""

from dataclasses import InitVar, dataclass
from typing import Any

from imbtk.core.errors import InputError
from imbtk.core.parameters import constructor_checks_names

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


def as_tuple(value: Any) -> tuple:
    # JSON gives lists, and a lone name must not be taken letter by letter.
    if value is None:
        return ()
    return (value,) if isinstance(value, str | int) else tuple(value)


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
        if not isinstance(header, bool | None):
            raise InputError(
                f"header must be True or False, not {header!r}. Pass `no_header=True`, or a line as `header_line=`."
            )
        object.__setattr__(self, "no_header", bool(self.no_header) or header is False or None)
        if self.no_header and self.header_line is not None:
            raise InputError("Give only one of `no_header=` and `header_line=`.")
        if self.query is not None and self.table is not None:
            raise InputError("Give only one of `query=` and `table=`.")
        for name in ("skip_lines", "keep_case", "categorical", "date_format", "missing"):
            object.__setattr__(self, name, as_tuple(getattr(self, name)))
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
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f"`date_order=` must be dmy or mdy, not {self.date_order!r}.")
        lines = [("skip_lines", line) for line in self.skip_lines]
        if self.header_line is not None:
            lines.append(("header_line", self.header_line))
        for option, line in lines:
            if not isinstance(line, int) or line < 1:
                raise InputError(f"`{option}=` must be a line number from 1 up, not {line!r}.")


DEFAULT_OPTIONS = ReadOptions()
