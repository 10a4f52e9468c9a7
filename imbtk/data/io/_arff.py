"""Reads Weka's ARFF and its dialect KEEL. SciPy's reader supports neither KEEL, strings, sparse rows nor Unicode."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from imbtk.core.errors import InputError
from imbtk.data.cells import listing
from imbtk.data.io._frames import series_of_arrow
from imbtk.data.io._limits import check_held, check_size
from imbtk.data.io._options import ReadOptions
from imbtk.data.io._table import Table
from imbtk.data.io._text import faulty_line, numbered_lines

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_ATTRIBUTE = re.compile(
    rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(?:\{{(.*)\}}|(numeric|real|integer|string|date)\b\s*({_QUOTED}|[^%]*))",
    re.IGNORECASE,
)
# A value, with its position before it in a sparse row, up to the next separator, a comment or the end.
_VALUE = re.compile(rf" *+((?:\d++\s++)?(?:{_QUOTED})|[^,\t%]*+) *+(?:(\s*+,\s*+|\t++)(?!%)|%.*|$)")
_SPECIAL = re.compile(r"""['"%\t]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")
_MISSING = ("?", "<null>", "")
# ARFF declares a date's format in Java's codes. These are Python's for them.
_DATE_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMM": "%b", "MM": "%m", "dd": "%d"}
_DATE_FIELDS |= {"HH": "%H", "mm": "%M", "ss": "%S", "SSS": "%f", "'": ""}
_BYTES_PER_VALUE = 60


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str
    levels: tuple[str, ...]
    date_format: str


def _unquoted(text: str) -> str:
    if len(text) < 2 or text[0] not in "'\"" or text[-1] != text[0]:
        return text
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), text[1:-1])


def _split(text: str) -> list[str]:
    if not _SPECIAL.search(text):
        return [value.strip() for value in text.split(",")]
    values = []
    for found in _VALUE.finditer(text):
        values.append(found[1].strip())
        if not found[2]:
            break
    return values


def _header(name: str, lines: Iterator[tuple[int, str]]) -> tuple[list[_Attribute], list[str]]:
    """The attributes, and the names of those that KEEL calls outputs."""
    attributes: list[_Attribute] = []
    outputs: list[str] = []
    for line, text in lines:
        keyword, *rest = text.split(maxsplit=1)
        if keyword.lower() == "@data":
            return attributes, outputs
        if found := _ATTRIBUTE.match(text):
            levels = tuple(map(_unquoted, _split(found[2] or "")))
            kind, pattern = (found[3] or "nominal").lower(), _unquoted((found[4] or "").strip())
            attributes.append(_Attribute(_unquoted(found[1]), kind, levels, pattern))
        elif keyword.lower() in ("@output", "@outputs"):
            outputs = [_unquoted(output) for output in _split("".join(rest))]
        elif keyword.lower() not in ("@relation", "@input", "@inputs"):
            raise InputError(
                f"Line {line} of {name} does not declare a numeric, nominal, string or date attribute, and "
                f"comes before @data: {text[:80]!r}."
            )
    raise InputError(f"{name} has no line @data, which ARFF and KEEL require.")


def _row(text: str, omitted: list[str | None]) -> list[str | None] | None:
    """The values of a dense or a sparse row, or None if they do not fit the attributes."""
    if not text.startswith("{"):
        row = [None if value in _MISSING else _unquoted(value) for value in _split(text)]
        return row if len(row) == len(omitted) else None
    row = omitted.copy()
    for entry in filter(None, _split(text[1:].removesuffix("}"))):
        found = re.fullmatch(r"(\d{1,9})\s+(.*)", entry)
        if not found or int(found[1]) >= len(row):
            return None
        row[int(found[1])] = None if found[2] in _MISSING else _unquoted(found[2])
    return row if text.endswith("}") else None


def _column(attribute: _Attribute, values: list[str | None]) -> pd.Series:
    """Convert values to their declared type. If that fails they stay text, and the schema later names the bad line."""
    text = pa.array(values, pa.large_string())
    if attribute.kind == "nominal":
        return series_of_arrow(text.dictionary_encode())
    if attribute.kind == "date" and attribute.date_format:
        pattern = re.sub("|".join(_DATE_FIELDS), lambda found: _DATE_FIELDS[found[0]], attribute.date_format)
        with suppress(ValueError, re.error):
            return pd.to_datetime(series_of_arrow(text), format=pattern)
    if attribute.kind in _NUMERIC:
        for number in (pa.int64(), pa.float64()):
            with suppress(pa.ArrowInvalid):
                return series_of_arrow(text.cast(number))
    return series_of_arrow(text)


def read_arff(path: Path, options: ReadOptions) -> Table:
    rows, numbers, n_bytes = [], [], 0
    lines = ((line, text) for line, raw in numbered_lines(path, options) if (text := raw.strip())[0] != "%")
    attributes, outputs = _header(path.name, lines)
    check_size(path.name, 0, len(attributes))
    # A value that a sparse row leaves out is zero, or the first category. For text and dates it is missing.
    omitted = [(a.levels[0] or None) if a.kind not in _NUMERIC else "0" for a in attributes]
    for line, text in lines:
        if (row := _row(text, omitted)) is None:
            problem = f"does not have one value for each of the {len(attributes)} attributes"
            raise faulty_line(path.name, line, f"{problem}: {listing(_split(text[:200]), 4)}")
        rows.append(row)
        numbers.append(line)
        n_bytes += len(text) + 8 * len(row) + _BYTES_PER_VALUE * text.count(",")
        check_held(path.name, n_bytes, len(rows))
    # KEEL's output goes last, because the last column is the default label.
    order = sorted(range(len(attributes)), key=lambda i: attributes[i].name in outputs)
    frame = pd.DataFrame({i: _column(attributes[i], [row[i] for row in rows]) for i in order}, copy=False)
    header = [attributes[i].name for i in order]
    return Table(path.name, frame, header=header, places=np.array(numbers, np.int64), has_lines=True)
