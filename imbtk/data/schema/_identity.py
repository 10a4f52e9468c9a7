"""The hashes that identify rows. Stored models hold these hashes, so the arithmetic here must never change.

Each cell becomes a 64-bit value, which is multiplied by a hash of its column's name (the salt) and then mixed.
A row's hash is the mixed sum of those terms. A sum ignores the order of columns, and a zero adds nothing, so
sparse and dense tables agree. A number's value is its float32 bits if those keep its digits, and always in encoding 1.
"""

import re
from collections.abc import Sequence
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
    texts,
    typed_days,
)
from imbtk.data.io import row_blocks
from imbtk.data.schema._cell_parser import Unreadable
from imbtk.data.schema._columns import DURATION, Column
from imbtk.data.schema._digits import residuals, shortened
from imbtk.data.schema._parser import Parser

_MISSING = np.uint64(0x7FC00000)
_MIX_ROUNDS = (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)
_ROWS_TO_COMPILE_FOR = 50_000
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
    """The 64-bit value of each number. `rest` holds the `residuals` of long whole numbers."""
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
    """The 64-bit value of each cell, which is the same in every file format. No cell is refused."""
    values = parser.table.values(position)
    # For a column's own encoder, letter case may matter: c1ccccc1 and C1CCCCC1 are different molecules.
    if column.kind == "text" and column.width and column.keep_case:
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
    others = Parser(parser.table.take(~plain), parser.options)
    hashed[~plain] = _cells_by_value(others, position, column, encoding, mark)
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
        # Read each cell as a feature would be read, if possible. Numbers that are already parsed stay as they are.
        read = parser.date if column.kind == "date" else parser.number
        as_boolean = replace(column, typical=(0, 1))
        for at, value in enumerate(cells.values):
            if parsed[at] is None or column.kind == "date":
                with suppress(Unreadable):
                    parsed[at] = read(value, as_boolean)
    words = [at for at, number in enumerate(parsed) if number is None]
    numbers = np.array(parsed, dtype=np.float64)
    if column.kind == "date":
        hashed = _date_cells(numbers)
    else:
        hashed = _number_cells(numbers, encoding, residuals(cells.values, numbers, mark))
    hashed[words] = np.array([text_hash(key(cells.values[at])) for at in words], np.uint64)
    return cells.spread(hashed, _MISSING, np.uint64)


def value_hashes(values: pd.Series, keep_case: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """A hash of each id or group, exact to the last digit, and a mask of the rows that have none."""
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
    for shift, factor in _MIX_ROUNDS:  # `_mix` on an array of one number would take ten times as long.
        number = (number ^ number >> shift) * factor % 2**64
    return number ^ number >> 31


def _key_number(text: str) -> int:
    return int(text) % 2**64 if _WHOLE.fullmatch(text) and str(int(text)) == text else text_hash(text)


def _is_absent(text: str) -> bool:
    # "NA" may be a country, and so a group; "NULL" and "?" stand for no value.
    return text.casefold() in MISSING_MARKS and text.casefold() not in ("na", "none")


def add_column(sums: np.ndarray, name: str, cells: np.ndarray) -> None:
    """Add one column's terms to the rows' sums."""
    salt = _salts([name])[0]
    if len(cells) < _ROWS_TO_COMPILE_FOR:
        sums += _mix(cells * salt)
        return
    from imbtk.data.schema._kernel import add_mixed

    add_mixed(sums, cells, salt)


def add_numbers(sums: np.ndarray, names: Sequence[str], X: Any, rests: dict[int, Any], encoding: int) -> None:
    """Add the terms of a dense matrix. `rests` holds the `residuals` of the columns with long whole numbers."""
    salts = _salts(names)
    for rows in row_blocks(len(X), len(names), 2**15):
        cells = _number_cells(X[rows], encoding)
        for j, rest in rests.items():
            cells[:, j] = _number_cells(X[rows, j], encoding, None if rest is None else rest[rows])
        cells *= salts
        sums[rows] += _mix(cells).sum(axis=1, dtype=np.uint64)


def sparse_terms(X: Any, encoding: int) -> np.ndarray:
    """The sum of each row's terms in a sparse matrix."""
    used, inverse = np.unique(X.indices, return_inverse=True)
    numbers = X.data if X.dtype == np.float32 else X.data.astype(np.float64)
    cells = _number_cells(numbers, encoding, residuals(X.data, numbers) if X.dtype.kind in "iu" else None)
    terms = _mix(cells * _salts([f"x{i}" for i in used.tolist()])[inverse])
    running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms, dtype=np.uint64)])
    return running[X.indptr[1:]] - running[X.indptr[:-1]]


def finish_hashes(sums: np.ndarray) -> np.ndarray:
    return _mix(sums + _OFFSET)


def with_context(hashes: np.ndarray, groups: np.ndarray | None, time: np.ndarray | None) -> np.ndarray:
    """Extend row hashes by the groups and times that were passed to an estimator's `fit`."""
    if groups is not None:
        hashes = _mix(hashes + _mix(groups * _salts(["groups"])))
    if time is not None:
        hashes = _mix(hashes + _mix((time + 0.0).view(np.uint64) * _salts(["time"]) + _OFFSET))
    return hashes
