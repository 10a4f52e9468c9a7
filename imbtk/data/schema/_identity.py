"""Row identity. Stored models hold these hashes, so the arithmetic here can never change.

A row's hash is the mixed sum, over its columns, of mix(cell × salt of the column's name). A sum ignores
the order of columns, and a zero adds nothing, so sparse and dense forms agree. A number's cell is its float32
bits where those carry the value, and under encoding 1 always.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from imbtk.data.cells import (
    MISSING_MARKS,
    Cells,
    caseless,
    is_numeric,
    key,
    parse_date,
    parse_duration,
    parse_number,
    parse_plain,
    split_unit,
    text_hash,
    typed_days,
)
from imbtk.data.io import row_blocks
from imbtk.data.schema._cell_parser import Unreadable
from imbtk.data.schema._columns import DURATION, Column
from imbtk.data.schema._digits import residuals, shortened
from imbtk.data.schema._parser import Parser
from imbtk.data.schema._text import texts

_MISSING = np.uint64(0x7FC00000)
_MIX_ROUNDS = (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)
_OFFSET = np.uint64(0x9E3779B97F4A7C15)
_WHOLE = re.compile(r"-?[0-9]{1,18}")


def _mix(values: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64, in place. It maps 0 to 0."""
    for shift, factor in _MIX_ROUNDS:
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    values ^= values >> np.uint64(31)
    return values


def _salts(names: Sequence[str]) -> np.ndarray:
    bare = (caseless(name).replace(" ", "").replace("_", "") for name in names)
    return np.array([text_hash(name) | 1 for name in bare], dtype=np.uint64)


def _number_cells(numbers: np.ndarray, encoding: int, rest: np.ndarray | None = None) -> np.ndarray:
    """`rest` is what float64 lacks of long whole numbers."""
    with np.errstate(over="ignore"):
        single = numbers.astype(np.float32, copy=False) + np.float32(0)  # -0.0 becomes 0.0
    cells = single.view(np.uint32).astype(np.uint64)
    finite = np.isfinite(single)
    cells[~finite] = _MISSING
    if encoding > 1 and numbers.dtype != np.float32 and (inexact := finite & (single != numbers)).any():
        values, carried = shortened(numbers[inexact].astype(np.float64, copy=False), single[inexact])
        cells[inexact] = np.where(carried, cells[inexact], values.view(np.uint64))
    if encoding > 1 and rest is not None:
        cells += _mix(np.where(finite, rest % 2**64, 0).astype(np.uint64))
    return cells


def _date_cells(days: np.ndarray) -> np.ndarray:
    milliseconds = np.rint(np.nan_to_num(days) * 86_400_000).astype(np.int64)
    return np.where(np.isnan(days), _MISSING, milliseconds.view(np.uint64) + _OFFSET)


def column_cells(parser: Parser, position: int, column: Column, encoding: int) -> np.ndarray:
    """A canonical 64-bit value for each cell. No cell is refused."""
    values = parser.table.values(position)
    if (
        column.kind == "text" and column.width and column.keep_case
    ):  # its own encoder tells c1ccccc1 from C1CCCCC1
        return value_hashes(pd.Series(texts(values), dtype=object), keep_case=True)[0]
    mark = (parser.mark(column) if column.kind == "number" else None) or "."
    if values.dtype == np.float32:
        return _number_cells(values.to_numpy(), encoding)
    if values.dtype.kind == "M":
        days = parser.days(position, column, strict=False)
        return _date_cells(np.where(np.isnan(days), typed_days(values), days))
    if column.kind == "date" and (parser.date_format(column) or not is_numeric(values.dtype)):
        if column.width or column.role == "time":
            return _date_cells(parser.days(position, column, strict=False))
        return _cells_by_value(parser, position, column, encoding, mark)
    numbers = None
    if values.dtype.kind in "biufm":
        numbers = parser.numbers(position, Column("", "number"))
    elif column.kind == "number" and column.unit != DURATION and parser.is_long_text(position):
        numbers = parse_plain(values, mark)
    if numbers is not None:
        return _number_cells(numbers, encoding, parser.residuals(position, column, numbers))
    if column.kind == "number" or not parser.has_many_values(position):
        return _cells_by_value(parser, position, column, encoding, mark)
    hashed, (plain, words) = np.empty(len(values), np.uint64), parser.words(position)
    hashed[plain] = words
    hashed[~plain] = _cells_by_value(
        Parser(parser.table.take(~plain), parser.options), position, column, encoding, mark
    )
    return hashed


def _without_unit(value: Any, unit: str | None) -> Any:
    amount, found = split_unit(value) if unit else (value, None)
    return amount if found == unit else value


def _cells_by_value(parser: Parser, position: int, column: Column, encoding: int, mark: str) -> np.ndarray:
    cells = parser.cells(position)
    if column.kind == "date":
        parsed = [parse_date(value, parser.order(column) or "dmy") for value in cells.values]
    elif column.unit == DURATION:
        parsed = [parse_duration(value) for value in cells.values]
    else:
        parsed = [parse_number(_without_unit(value, column.unit), mark) for value in cells.values]
    if encoding > 2 and column.kind in ("date", "number"):
        # As a feature is read, where that can be done. A number that is read already needs no second look.
        read = parser.date if column.kind == "date" else parser.number
        for at, value in enumerate(cells.values):
            if parsed[at] is None or column.kind == "date":
                with suppress(Unreadable):
                    parsed[at] = read(
                        value, replace(column, typical=(0, 1)) if parsed[at] is None else column
                    )
    is_word = np.array([number is None for number in parsed], bool)
    numbers = np.array(parsed, dtype=np.float64)
    if column.kind == "date":
        hashed = _date_cells(numbers)
    else:
        hashed = _number_cells(numbers, encoding, residuals(cells.values, numbers, mark))
    hashed[is_word] = np.array(
        [text_hash(key(cells.values[i])) for i in np.flatnonzero(is_word)], dtype=np.uint64
    )
    return cells.spread(hashed, _MISSING, np.uint64)


def value_hashes(values: pd.Series, keep_case: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """A hash of each id or group, exact to the last digit, and which rows have none."""
    if values.dtype.kind == "i" and not values.hasnans:
        whole = values.to_numpy(np.int64)
        if not len(whole) or (whole.min() > -(10**18) and whole.max() < 10**18):
            return _mix(whole.view(np.uint64) + _OFFSET), np.zeros(len(whole), bool)
    cells = Cells.of(values)
    keys = [key(value, keep_case) for value in cells.values]
    hashed, absent = [_key_number(text) for text in keys], [_is_absent(text) for text in keys]
    return _mix(cells.spread(hashed, 0, np.uint64) + _OFFSET), cells.spread(absent, True, bool)


def value_hash(value: Any, keep_case: bool = False) -> int:
    """What `value_hashes` gives for one value, and 0 if it is missing."""
    if value is None or value is pd.NA or _is_absent(text := key(value, keep_case)):
        return 0
    number = (_key_number(text) + int(_OFFSET)) % 2**64
    for shift, factor in _MIX_ROUNDS:  # an array of one number would take ten times as long
        number = (number ^ number >> shift) * factor % 2**64
    return number ^ number >> 31


def _key_number(text: str) -> int:
    return int(text) % 2**64 if _WHOLE.fullmatch(text) and str(int(text)) == text else text_hash(text)


def _is_absent(text: str) -> bool:
    # "NA" may be a country, and so a group; "NULL" and "?" stand for no value.
    return text.casefold() in MISSING_MARKS and text.casefold() not in ("na", "none")


class RowHasher:
    """Adds up the columns of some rows, in any order."""

    def __init__(self, n_rows: int, encoding: int) -> None:
        self._encoding = encoding
        self._sums = np.zeros(n_rows, np.uint64)

    def add_cells(self, name: str, cells: np.ndarray) -> None:
        salt = _salts([name])[0]
        for rows in row_blocks(len(cells), 1):
            self._sums[rows] += _mix(cells[rows] * salt)

    def add_numbers(self, names: Sequence[str], X: np.ndarray, rests: Mapping[int, np.ndarray]) -> None:
        """`rests` has the residuals of those columns that have any."""
        salts = _salts(names)
        for rows in row_blocks(len(X), len(names), 2**15):
            cells = _number_cells(X[rows], self._encoding)
            for j, rest in rests.items():
                cells[:, j] = _number_cells(X[rows, j], self._encoding, rest[rows])
            cells *= salts
            self._sums[rows] += _mix(cells).sum(axis=1, dtype=np.uint64)

    def add_sparse(self, X: Any) -> None:
        used, inverse = np.unique(X.indices, return_inverse=True)
        numbers = X.data if X.dtype == np.float32 else X.data.astype(np.float64)
        cells = _number_cells(
            numbers, self._encoding, residuals(X.data, numbers) if X.dtype.kind in "iu" else None
        )
        terms = _mix(cells * _salts([f"x{i}" for i in used.tolist()])[inverse])
        running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms, dtype=np.uint64)])
        self._sums += running[X.indptr[1:]] - running[X.indptr[:-1]]

    def finish(self) -> np.ndarray:
        return _mix(self._sums + _OFFSET)


def with_context(hashes: np.ndarray, groups: np.ndarray | None, time: np.ndarray | None) -> np.ndarray:
    """Row hashes that also cover groups and times given beside X."""
    if groups is not None:
        hashes = _mix(hashes + _mix(groups * _salts(["groups"])))
    if time is not None:
        hashes = _mix(hashes + _mix((time + 0.0).view(np.uint64) * _salts(["time"]) + _OFFSET))
    return hashes
