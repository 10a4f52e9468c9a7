"""Reads a single record with the same parsers as a table, but without the cost of making one."""

from collections.abc import Callable, Mapping
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache, partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import warn
from imbtk.data.cells import as_text, caseless, spelling, tidy
from imbtk.data.io import ReadOptions
from imbtk.data.schema._cell_parser import CellParser, Unreadable
from imbtk.data.schema._columns import Column
from imbtk.data.schema._convert import LARGEST, NEW, category_code, unseen_note
from imbtk.data.schema._digits import less_offset, residuals
from imbtk.data.schema._schema import Schema
from imbtk.data.schema._typed import Columns

_PLAIN = (str, Real, np.bool_, Decimal, date, np.datetime64, timedelta, bytes)


class RecordReader:
    """Reads a record's values in the order of `Schema.inputs`, as floats or text. A missing category is NaN."""

    def __init__(self, schema: Schema, options: ReadOptions) -> None:
        self._schema, self._parser = schema, CellParser(options, schema.usual_mark)
        self._columns = [self._parser.with_missing(column) for column in schema.input_columns]
        self._readers = [self._reader(column) for column in self._columns]
        self._as_it_is = [
            float if c.kind == "number" and not (c.unit or c.offset or c.missing) else None
            for c in self._columns
        ]
        #: The places at which a missing value or a new category brings a warning.
        self._watched = [
            at for at, c in enumerate(self._columns) if c.kind == "category" or c.complete is not False
        ]
        cost = next((c for c in schema.columns if c.name == schema.cost), Column("", "number"))
        self._read_cost = partial(self._parser.number, column=self._parser.with_missing(cost))
        self._keys = lru_cache(64)(self._find_keys)

    def read(self, record: Mapping[Any, Any]) -> tuple[list[Any], float | None] | None:
        """The values and the cost of a miss. None means that the record must be read as a table instead."""
        if (keys := self._keys(tuple(record))) is None:
            return None
        try:
            values = [
                value if type(value := record[key]) is as_it_is and not abs(value) > LARGEST else read(value)
                for key, read, as_it_is in zip(keys, self._readers, self._as_it_is, strict=False)
            ]
            amount = _cell(self._read_cost, record[keys[-1]]) if self._schema.cost else None
        except (Unreadable, OverflowError):
            return None
        if amount is not None and not np.isfinite(amount):
            return None
        if odd := [at for at in self._watched if (value := values[at]) != value or value == -2]:
            self._warn(odd, values, [record[key] for key in keys])
        return values, amount

    def typed(self, values: list[Any], record: Mapping[Any, Any]) -> Columns:
        """The values that were read from the record, as `Columns` of one row."""
        by_kind: dict[str, list[Any]] = {}
        for column, value, key in zip(self._columns, values, self._keys(tuple(record)) or (), strict=False):
            is_category = column.kind == "category"
            by_kind.setdefault(column.kind, []).append(-1 if is_category and value != value else value)
            if is_category:
                by_kind.setdefault(NEW, []).append(spelling(record[key]) if value == -2 else None)
        types = {"category": np.int32, "text": object, NEW: object}
        return self._schema.typed({k: np.array([own], types.get(k, float)) for k, own in by_kind.items()})

    def _warn(self, places: list[int], values: list[Any], raw: list[Any]) -> None:
        missing = [at for at in places if values[at] != values[at]]
        unseen = [at for at in places if self._columns[at].kind == "category" and values[at] == -2]
        notes = [unseen_note(self._columns[at], [raw[at]]) for at in unseen]
        for note in notes + self._schema.missing_value_warnings(missing):
            warn(note, stacklevel=5)

    def _find_keys(self, keys: tuple[Any, ...]) -> list[Any] | None:
        """The record's key for each needed column, or None if any is missing or ambiguous."""
        if self._schema.sparse or not all(isinstance(key, str) for key in keys):
            return None
        exact, folded = {tidy(key): key for key in keys}, {caseless(key): key for key in keys}
        names = [*self._schema.inputs, *filter(None, [self._schema.cost])]
        by_case = folded if len(folded) == len(keys) else {}
        found = [exact.get(name, by_case.get(caseless(name))) for name in names]
        sure = len(exact) == len(keys) and None not in found and len(set(found)) == len(set(names))
        return found if sure else None

    def _reader(self, column: Column) -> Callable[[Any], Any]:
        if column.kind == "text":
            return lambda value: "" if column.calls_missing(value) else _cell(as_text, value, "")
        if column.kind == "date":
            return partial(_cell, partial(self._parser.date, column=column, local=True))
        if column.kind == "category":
            read = partial(_cell, partial(_code, column), missing=_code(column, ""))
            remembered = lru_cache(4096)(read)
            return lambda value: remembered(value) if type(value) is str else read(value)
        read = partial(_cell, partial(self._number, column))
        if column.unit or column.offset or column.missing:
            return read
        return lambda v: float(v) if type(v) in (int, float) and -LARGEST <= v <= LARGEST else read(v)

    def _number(self, column: Column, value: Any) -> float:
        if abs(number := self._parser.number(value, column)) > LARGEST:
            raise OverflowError
        if not column.offset:
            return number
        numbers = np.array([number])
        rest = residuals([value], numbers, self._parser.mark(column) or ".")
        return float(less_offset(numbers, rest, int(column.offset))[0])


def _cell(read: Callable[[Any], Any], value: Any, missing: Any = np.nan) -> Any:
    if value is None or value is pd.NA:
        return missing
    if not isinstance(value, _PLAIN) or isinstance(value, np.timedelta64):
        raise Unreadable
    return missing if value != value else read(value)


def _code(column: Column, value: Any) -> float:
    code = category_code(column, value)
    return np.nan if code == -1 else float(code)
