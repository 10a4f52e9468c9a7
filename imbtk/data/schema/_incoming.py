"""Reads new rows for monitoring, and single columns such as ids and times that are not inputs."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError, Note, warn
from imbtk.data.cells import spelling
from imbtk.data.io import DEFAULT_OPTIONS, ReadOptions, Table
from imbtk.data.schema._columns import Column
from imbtk.data.schema._convert import category_code, role_values, typed_values
from imbtk.data.schema._identity import value_hash, value_hashes
from imbtk.data.schema._infer import describe_column
from imbtk.data.schema._parser import Parser, without_missing_words
from imbtk.data.schema._rows import Rows
from imbtk.data.schema._schema import Schema
from imbtk.data.schema._training_parser import TrainingParser


@dataclass(frozen=True)
class NewCategories:
    #: A mask of the rows that have a new category.
    rows: np.ndarray
    counts: Counter[str]


class Incoming:
    """New rows, which may lack their labels, weights and groups."""

    def __init__(self, schema: Schema, table: Table, options: ReadOptions) -> None:
        self._schema, self._table = schema, schema._table(table, options)
        self._notes: list[Note] = []
        self._parser, self._located = schema._parser(self._table, options, self._notes)
        self._by_role = {column.role: (position, column) for column, position in self._located}

    def rows(self, y: np.ndarray | None, hashed: bool) -> Rows:
        """The rows with the labels `y`, which is -1 for a row without a label, or None if no row has one."""
        schema, parser, located, rows = self._schema, self._parser, self._located, None
        y = np.full(len(self._table), -1, np.int8) if y is None else y
        amount = schema.amounts(self._table, parser.options, schema.cost) if schema.cost else None
        if hashed:
            # A missing id, group or time only means that there are no hashes. Any other error is raised again below.
            with suppress(InputError):
                rows = schema.rows(parser, located, y)
        if rows is None:
            X = schema._features(parser, located, typed_values(parser, located, schema.sparse))
            weight = role_values(parser, *self._by_role["weight"]) if "weight" in self._by_role else None
            rows = Rows(X, y, None, weight, self._groups())
        for note in self._notes:
            if note.code == "utc-assumed":  # Monitoring counts missing values and new categories itself.
                warn(note)
        return replace(rows, amount=amount)

    @property
    def target(self) -> int | None:
        """The position of the label's column, if it is there."""
        return self._by_role["target"][0] if "target" in self._by_role else None

    def labels(self) -> np.ndarray | None:
        """Each row's class, or -1 for a row without a label. None if the table has no label column."""
        return None if self.target is None else self._schema.labels.encode(self._table, self.target)[0]

    def _groups(self) -> np.ndarray | None:
        """A hash of each row's group. A row without one counts as a group of its own."""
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
            for value, count in compress(cells.counted(), new):
                counts[spelling(value)] += count
            if counts:
                found[place] = NewCategories(cells.spread(new, False, bool), counts)
        return found


def named_column(schema: Schema, table: Table, name: str, role: str, options: ReadOptions) -> Column:
    """How to read the column that the option `role` names. If training read it suitably, it is read the same way."""
    position = table.position(name, role)
    for column in schema.columns:
        if table.find(column.name) == position and (role == "id" or column.kind in ("number", "date")):
            return column
    return describe_column(TrainingParser(table, options), position, role, name in options.keep_case)


def identifiers(table: Table, column: Column) -> tuple[np.ndarray, np.ndarray]:
    """A hash of each row's value, and a mask of the rows that have none."""
    hashes, absent = value_hashes(table.values(table.position(column.name)), column.keep_case)
    marks = np.array([value_hash(word, column.keep_case) for word in column.missing], np.uint64)
    return hashes, absent | np.isin(hashes, marks)


def quantities(
    table: Table, column: Column, options: ReadOptions, *, strict: bool = True, local: bool = False
) -> np.ndarray:
    """A column of numbers, or of dates as days since 1970 in UTC or in `local` time. A missing value is NaN."""
    parser, position = Parser(table, options), table.position(column.name)
    parser.table = without_missing_words(table, [(parser.with_missing(column), position)])
    return parser.quantities(position, column, strict=strict, local=local)


def required_times(table: Table, column: Column, options: ReadOptions) -> np.ndarray:
    """The `quantities` of a time column, in which every row must have a value."""
    return role_values(Parser(table, options), table.position(column.name), column)


def left_out(schema: Schema, table: Table) -> Iterator[tuple[Column, np.ndarray]]:
    """The values of the training columns that are not used at all. Text is given as arbitrary numbers."""
    for column in schema.columns:
        if column.role not in ("dropped", "id", "id-like", "index"):
            continue
        if column.role == "index":
            parser = TrainingParser(table, DEFAULT_OPTIONS)
            column = describe_column(parser, table.position(column.name), "dropped", False)
        if column.kind in ("number", "date"):
            yield column, quantities(table, column, schema.options, strict=False)
        elif column.role == "dropped":
            hashes, absent = identifiers(table, column)
            yield column, np.where(absent, np.nan, hashes >> np.uint64(11))
