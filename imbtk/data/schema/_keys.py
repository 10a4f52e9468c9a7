"""Reads only the label, identity, group and time of each row, for a table that is read in pieces."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from imbtk.core.errors import Note
from imbtk.data.cells import Cells, is_missing_number
from imbtk.data.io import ReadOptions, Table, is_index_name
from imbtk.data.schema._columns import ENCODING, Column
from imbtk.data.schema._convert import role_values, row_hashes
from imbtk.data.schema._infer import describe_column
from imbtk.data.schema._infer_labels import infer_any_labels
from imbtk.data.schema._labels import Labels
from imbtk.data.schema._locate import target_position
from imbtk.data.schema._parser import Parser, without_missing_words
from imbtk.data.schema._roles import Roles
from imbtk.data.schema._schema import Schema
from imbtk.data.schema._training import assign_roles
from imbtk.data.schema._training_parser import TrainingParser


@dataclass(frozen=True)
class Keys:
    """How to read those values. It needs no schema, because a row's hash does not depend on which columns are features."""

    columns: tuple[Column, ...]
    options: ReadOptions
    encoding: int

    @classmethod
    def of(cls, head: Table, roles: Roles, options: ReadOptions, encoding: int) -> "Keys":
        """Infer how to read the columns from the table's first rows."""
        assigned = assign_roles(head, roles)
        keep_case = head.names(options.keep_case, "keep_case")
        forced = head.names(options.categorical, "categorical")
        head.names(roles.text, "text")
        parser, columns = TrainingParser(head, options, assigned, encoding), []
        for position, name in enumerate(head.columns):
            if name in dict(roles.derived):
                continue
            unused = "index" if is_index_name(name) and name not in forced else "dropped"
            column = describe_column(parser, position, assigned.get(position, unused), name in keep_case)
            # A column of dates is hashed much faster if it counts as a feature.
            is_feature = column.kind == "date" and position not in assigned and name not in forced
            columns.append(replace(column, role="feature") if is_feature else column)
        return cls(tuple(columns), options, encoding)

    @classmethod
    def of_columns(cls, head: Table, names: Sequence[str], options: ReadOptions) -> "Keys":
        """Keys whose hashes cover only the named columns."""
        parser, keep_case = TrainingParser(head, options), head.names(options.keep_case)
        columns = (describe_column(parser, head.position(n), "dropped", n in keep_case) for n in names)
        hashed = tuple(replace(c, role="time") if c.kind == "date" else c for c in columns)
        return cls(hashed, options, ENCODING)

    def name(self, role: str) -> str | None:
        return next((column.name for column in self.columns if column.role == role), None)

    @property
    def names(self) -> list[str]:
        """The columns of the labels, times and groups."""
        return [column.name for column in self.columns if column.role in ("target", "time", "group")]

    @property
    def target(self) -> Column:
        return next(column for column in self.columns if column.role == "target")

    def has_label(self, table: Table) -> np.ndarray:
        anything = Labels("positive", "negative", others="negative")
        return anything.encode(table, table.position(self.target.name))[0] >= 0

    def labels(self, distinct: Table, times: np.ndarray, roles: Roles) -> tuple[Labels, list[Note]]:
        """Infer the classes from a table that has each label once, and from the `times` that each occurs."""
        return infer_any_labels(distinct, 0, roles, self.target.keep_case, self.options.missing, times)

    def hashes(self, table: Table) -> np.ndarray:
        located = [(column, at) for column in self.columns if (at := table.find(column.name)) is not None]
        parser = Parser(without_missing_words(table, located), self.options)
        return row_hashes(parser, located, None, self.encoding)

    def unreadable(self, table: Table) -> dict[str, int]:
        """For each column that began with numbers or dates, the first row that holds something else."""
        parser, found = Parser(table, self.options), {}
        for column in self.columns:
            at = table.find(column.name)
            if at is None or column.kind not in ("number", "date") or table.dtypes[at].kind in "biufmM":
                continue
            missing = np.flatnonzero(np.isnan(parser.quantities(at, column, strict=False)))
            cells = Cells.of(table.values(at).iloc[missing])
            is_odd = [not (is_missing_number(v) or column.calls_missing(v)) for v in cells.values]
            if (odd := cells.spread(is_odd, False, bool)).any():
                found[column.name] = int(missing[np.argmax(odd)])
        return found

    def values(self, table: Table, role: str) -> np.ndarray | None:
        """The hashes of the groups, the times or the weights; None if no column has that role."""
        for column in self.columns:
            if column.role == role:
                return role_values(Parser(table, self.options), table.position(column.name), column)
        return None


def label_name(schema: Schema, table: Table, options: ReadOptions) -> str:
    """The table's column with the labels. It refuses a table that the schema cannot read."""
    table = schema._table(table, options)
    position = target_position(table, schema._locate(table), schema.roles.target, schema.sparse_width)
    return table.columns[position]
