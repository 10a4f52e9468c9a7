"""Reads rows for a closer look: their new categories, and the ids, times and labels that stand beside the inputs."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError
from imbtk.data.cells import spelling
from imbtk.data.io import DEFAULT_OPTIONS, ReadOptions, Table
from imbtk.data.schema._columns import Column
from imbtk.data.schema._convert import category_code, role_values
from imbtk.data.schema._identity import value_hash, value_hashes
from imbtk.data.schema._infer import describe_column
from imbtk.data.schema._parser import Parser, blanked
from imbtk.data.schema._rows import Rows
from imbtk.data.schema._schema import Schema
from imbtk.data.schema._training_parser import TrainingParser


@dataclass(frozen=True)
class NewCategories:
    #: Which rows have one.
    rows: np.ndarray
    counts: Counter[str]


class Incoming:
    """New rows, which may lack their labels, weights and groups."""

    def __init__(self, schema: Schema, table: Table, options: ReadOptions) -> None:
        table = schema._table(table, options)
        self._schema, self._table = schema, table
        self._located = schema._locate(table)
        self._parser = schema._parser(table, options)
        self._by_role = {column.role: (position, column) for column, position in self._located}

    def rows(self, y: np.ndarray | None, hashed: bool) -> Rows:
        """`y` is -1 for a row without a label; None stands for no labels at all.

        What is read as missing shows as gaps and new categories, so there are no notes on it.
        """
        schema, y = self._schema, np.full(len(self._table), -1, np.int8) if y is None else y
        amount = schema.amounts(self._table, self._parser.options, schema.cost) if schema.cost else None
        if hashed:
            # A gap in an id, a group or a time costs only the hashes. Any other fault is met again below.
            with suppress(InputError):
                return replace(schema.rows(self._parser, self._located, y, []), amount=amount)
        X = schema._features(self._parser, self._located, schema._values(self._parser, self._located, []))
        weight = role_values(self._parser, *self._by_role["weight"]) if "weight" in self._by_role else None
        return Rows(X, y, None, weight, self._groups(), amount=amount)

    @property
    def target(self) -> int | None:
        """The position of the label's column, if it is there."""
        return self._by_role["target"][0] if "target" in self._by_role else None

    def labels(self) -> np.ndarray | None:
        """1, 0, or -1 for a row without one; None if the label's column is not there."""
        return None if self.target is None else self._schema.labels.encode(self._table, self.target)[0]

    def _groups(self) -> np.ndarray | None:
        """Hashes. A row without a group is one of its own."""
        if "group" not in self._by_role:
            return None
        hashes, absent = identifiers(self._table, self._by_role["group"][1])
        return np.where(absent, pd.util.hash_array(np.arange(len(hashes))), hashes)

    def new_categories(self) -> dict[int, NewCategories]:
        """The categories that training did not have, by their column's place among the inputs."""
        found = {}
        inputs = [(column, position) for column, position in self._located if column.width]
        for place, (column, position) in enumerate(inputs):
            if column.kind != "category":
                continue
            cells = self._parser.cells(position)
            new = [category_code(column, value) == -2 for value in cells.values]
            counts: Counter[str] = Counter()
            for value, count in compress(zip(cells.values, cells.counts().tolist(), strict=True), new):
                counts[spelling(value)] += count
            if counts:
                found[place] = NewCategories(cells.spread(new, False, bool), counts)
        return found


def named_column(schema: Schema, table: Table, name: str, role: str, options: ReadOptions) -> Column:
    """How to read the column that the option `role` names: as training did, if it knew its kind."""
    position = table.position(name, role)
    for column in schema.columns:
        if table.find(column.name) == position and (role == "id" or column.kind in ("number", "date")):
            return column
    return describe_column(TrainingParser(table, options), position, role, name in options.keep_case)


def identifiers(table: Table, column: Column) -> tuple[np.ndarray, np.ndarray]:
    """A hash of each row's value, and which rows have none."""
    hashes, absent = value_hashes(table.values(table.position(column.name)), column.keep_case)
    marks = np.array([value_hash(word, column.keep_case) for word in column.missing], np.uint64)
    return hashes, absent | np.isin(hashes, marks)


def quantities(
    table: Table, column: Column, options: ReadOptions, *, strict: bool = True, local: bool = False
) -> np.ndarray:
    """Numbers, or dates as days since 1970 in UTC or on the `local` clock, with NaN for a gap."""
    parser, position = Parser(table, options), table.position(column.name)
    parser.table = blanked(table, [(parser.with_missing(column), position)])
    if column.kind == "date":
        return parser.days(position, column, strict=strict, local=local)
    return parser.numbers(position, column, strict=strict)


def required_times(table: Table, column: Column, options: ReadOptions) -> np.ndarray:
    """As `quantities`, but a row without one is refused."""
    return role_values(Parser(table, options), table.position(column.name), column)


def left_out(schema: Schema, table: Table) -> Iterator[tuple[Column, np.ndarray]]:
    """The training table's columns that are no input and have no say in splitting. Text comes as arbitrary codes."""
    for column in schema.columns:
        if column.role not in ("dropped", "id", "id-like", "index"):
            continue
        if column.role == "index":
            column = describe_column(
                TrainingParser(table, DEFAULT_OPTIONS), table.position(column.name), "dropped", False
            )
        if column.kind in ("number", "date"):
            yield column, quantities(table, column, schema.options, strict=False)
        elif column.role == "dropped":
            hashes, absent = identifiers(table, column)
            yield column, np.where(absent, np.nan, hashes >> np.uint64(11))
