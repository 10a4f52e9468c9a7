"""Reads, of a table that comes in pieces, only what says where each row belongs: label, identity, group, time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from imbtk.core.errors import Note
from imbtk.data.cells import Cells, is_missing_number
from imbtk.data.io import ReadOptions, Table, is_index_name
from imbtk.data.schema._classes import infer_any_labels
from imbtk.data.schema._columns import ENCODING, Column
from imbtk.data.schema._convert import role_values, row_hashes
from imbtk.data.schema._infer import describe_column
from imbtk.data.schema._labels import Labels
from imbtk.data.schema._parser import Parser, blanked
from imbtk.data.schema._roles import Roles
from imbtk.data.schema._schema import Schema
from imbtk.data.schema._training import assign_roles
from imbtk.data.schema._training_parser import TrainingParser


@dataclass(frozen=True)
class Keys:
    """A row's hash does not depend on which columns become features, so this needs no schema."""

    columns: tuple[Column, ...]
    options: ReadOptions
    encoding: int

    @classmethod
    def of(cls, head: Table, roles: Roles, options: ReadOptions, encoding: int) -> "Keys":
        """From the table's first rows."""
        assigned = assign_roles(head, roles)
        keep_case, forced = (
            head.names(getattr(options, name), name) for name in ("keep_case", "categorical")
        )
        head.names(roles.text, "text")
        dropped = {position for position, role in assigned.items() if role == "dropped"}
        parser, columns = TrainingParser(head, options, dropped, encoding, assigned), []
        for position, name in enumerate(head.columns):
            if name in dict(roles.derived):
                continue
            role = assigned.get(
                position, "index" if is_index_name(name) and name not in forced else "dropped"
            )
            column = describe_column(parser, position, role, name in keep_case)
            # As a feature, a column of dates is read in one go.
            is_feature = column.kind == "date" and position not in assigned and name not in forced
            columns.append(replace(column, role="feature") if is_feature else column)
        return cls(tuple(columns), options, encoding)

    @classmethod
    def of_columns(cls, head: Table, names: Sequence[str], options: ReadOptions) -> "Keys":
        """For hashes of just those columns."""
        parser, keep_case = TrainingParser(head, options), head.names(options.keep_case)
        columns = (describe_column(parser, head.position(n), "dropped", n in keep_case) for n in names)
        return cls(
            tuple(replace(c, role="time") if c.kind == "date" else c for c in columns), options, ENCODING
        )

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
        """From a table of each label once, and the `times` that each occurs."""
        return infer_any_labels(distinct, 0, roles, self.target.keep_case, self.options.missing, times)

    def hashes(self, table: Table) -> np.ndarray:
        located = [(column, at) for column in self.columns if (at := table.find(column.name)) is not None]
        return row_hashes(Parser(blanked(table, located), self.options), located, None, self.encoding)

    def unreadable(self, table: Table) -> dict[str, int]:
        """Of each column that began as numbers or dates, the first row that holds something else."""
        parser, found = Parser(table, self.options), {}
        for column in self.columns:
            at = table.find(column.name)
            if at is None or column.kind not in ("number", "date") or table.dtypes[at].kind in "biufmM":
                continue
            read = parser.days if column.kind == "date" else parser.numbers
            gaps = np.flatnonzero(np.isnan(read(at, column, strict=False)))
            cells = Cells.of(table.values(at).iloc[gaps])
            is_odd = [not (is_missing_number(v) or column.calls_missing(v)) for v in cells.values]
            if (odd := cells.spread(is_odd, False, bool)).any():
                found[column.name] = int(gaps[np.argmax(odd)])
        return found

    def values(self, table: Table, role: str) -> np.ndarray | None:
        """The hashes of the groups, the times or the weights; None if no column has that role."""
        column = next((column for column in self.columns if column.role == role), None)
        if column is None:
            return None
        return role_values(Parser(table, self.options), table.position(column.name), column)


def label_name(schema: Schema, table: Table, options: ReadOptions) -> str:
    """The table's column with the labels. It refuses a table that the schema cannot read."""
    table = schema._table(table, options)
    return table.columns[schema._target_position(table, schema._locate(table))]
