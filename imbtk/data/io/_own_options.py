"""Options that apply to one table only, and follow its name, as in `test.csv#skip-line=5`."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import Any

from imbtk.core.errors import OPTION, InputError, redacted
from imbtk.data.io._options import DEFAULT_OPTIONS, ReadOptions

#: The options that say how values are written. The others say where the rows are.
VALUE_OPTIONS = ("decimal", "date_order", "date_format", "time_zone", "missing")
_NAMES = {field.name for field in fields(ReadOptions)} - {"keep_case", "categorical"}
_OWN = re.compile(rf"#({'|'.join(sorted(_NAMES)).replace('_', '[-_]')}|skip[-_]line)(?:=|(?=#)|$)")
_RIVALS = {"table": "query", "query": "table", "header_line": "no_header", "no_header": "header_line"}


def own_options(source: Any, options: ReadOptions = DEFAULT_OPTIONS) -> tuple[Any, ReadOptions]:
    """Split the options off a source's name, and apply them to `options`. An empty value unsets an option."""
    name, *pairs = _OWN.split(os.fspath(source)) if isinstance(source, str | os.PathLike) else [source]
    if not pairs or os.path.exists(source):  # noqa: PTH110, since `Path.exists` fails on a long query
        return source, options
    own: dict[str, Any] = {}
    for flag, text in zip(pairs[::2], pairs[1::2], strict=True):
        option = "skip_lines" if flag.startswith("skip") else flag.replace("-", "_")
        value: Any = int(text) if "line" in option and text.isdecimal() else text
        if option == "no_header":
            value = text.lower() not in ("false", "no", "0")
        elif getattr(DEFAULT_OPTIONS, option) == ():
            value = (*own.get(option, ()), value) if text else ()
        own[option] = None if value == "" else value
    replaced: dict[str, Any] = {_RIVALS[option]: None for option in own if option in _RIVALS}
    return name, replace(options, **replaced | own)


@contextmanager
def advising_own_options(source: Any) -> Iterator[None]:
    """If an error about a second table advises an option, add how to give it to that table alone."""
    try:
        yield
    except InputError as error:
        named = (found.partition("=") for found in OPTION.findall(str(error)))
        option, _, value = next((parts for parts in named if parts[0] in _NAMES), ("", "", ""))
        if option and isinstance(source, str | os.PathLike) and "this table alone" not in str(error):
            flag, value = option.replace("_lines", "_line").replace("_", "-"), value.strip("[]'") or "…"
            example = redacted(f"{source}#{flag}={value}".removesuffix("=True"))
            error.args = (f"{error} For this table alone, put the option after its name, as in {example}",)
        raise
