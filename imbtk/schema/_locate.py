"""Finds a schema's columns in a table of new rows."""

from typing import Any, Protocol

from imbtk.cells import listing
from imbtk.errors import InputError
from imbtk.io import Table
from imbtk.schema._columns import Column
from imbtk.schema._convert import Located


class Layout(Protocol):
    """What is needed of a `Schema`, which imports this module."""

    @property
    def columns(self) -> tuple[Column, ...]: ...
    @property
    def inputs(self) -> list[str]: ...
    @property
    def sparse(self) -> bool: ...
    @property
    def sparse_width(self) -> int: ...
    @property
    def by_position(self) -> bool: ...


def locate(schema: Layout, table: Table) -> Located:
    """By name or, in an array, by position. It refuses a table that lacks an input."""
    if schema.sparse and table.n_matrix_columns:
        if table.n_matrix_columns != schema.sparse_width:
            raise _wrong_width(schema, table.n_matrix_columns)
        return []
    columns = [Column(name, "number") for name in schema.inputs] if schema.sparse else schema.columns
    named = [(c, position) for c in columns if (position := table.find(c.name)) is not None]
    found = {column.name for column, _ in named}
    missing = [name for name in schema.inputs if name not in found]
    # The names x0, x1, ... are made up, so only an array's width shows whether it is the right one.
    if table.n_unnamed and (missing or schema.by_position):
        return _by_position(schema, table, columns, table.n_unnamed)
    if schema.by_position and len(missing) == len(schema.inputs):
        return _by_position(schema, table, columns, table.n_columns)
    if missing:
        hint = " It was read as one column; `separator=` names the separator." * (table.n_columns == 1)
        raise InputError(
            f"{table.name} lacks {'the column' if len(missing) == 1 else 'the columns'} "
            f"{listing(missing)}, which the model needs.{table.suggestion(missing[0])}"
            f"{hint if table.separator else ''}"
        )
    for column, position in named:
        if column.width and not column.optional and (row := table.first_without(position)) is not None:
            raise InputError(
                f"In {table.name}, {table.place(row)} lacks the column {column.name!r}, which the model needs. "
                "Write null, or None, for a missing value."
            )
    needed = [position for column, position in named if column.width or column.role == "target"]
    for position in needed:
        name = table.columns[position]
        copies = table.repeated.get(name, [])
        if not {table.find(copy) for copy in copies} <= {at for _, at in named}:
            raise InputError(f"{table.name} has {len(copies)} columns named {copies[0]!r}. Keep one of them.")
    if len(set(needed)) < len(needed):
        name = table.columns[next(position for position in needed if needed.count(position) > 1)]
        raise InputError(f"The model needs several columns named like {name!r}, and {table.name} has one.")
    return named


def _by_position(schema: Layout, table: Table, columns: Any, width: int) -> Located:
    columns = [column for column in columns if not column.beside]
    unlabelled = [column for column in columns if column.role != "target"]
    for layout in ([column for column in columns if column.width], unlabelled, columns):
        if len(layout) == width:
            located = [(column, position) for position, column in enumerate(layout)]
            targets = [column for column in columns if column.role == "target"]
            return located + [(column, width) for column in targets if table.n_columns > width]
    raise _wrong_width(schema, width)


def _wrong_width(schema: Layout, width: int) -> InputError:
    return InputError(
        f"X has {width:,} features, but the model is expecting {len(schema.inputs):,} features as input: "
        f"{listing(schema.inputs)}."
    )
