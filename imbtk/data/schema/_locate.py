"""Finds a schema's columns in a table of new rows."""

from collections.abc import Sequence

from imbtk.core.errors import InputError
from imbtk.data.cells import listing
from imbtk.data.io import Table
from imbtk.data.schema._columns import Column
from imbtk.data.schema._convert import Located


def locate(table: Table, columns: Sequence[Column], sparse_width: int, by_position: bool) -> Located:
    """Find each column by name or, in an array, by position. A table that lacks an input is refused."""
    if sparse_width and table.n_matrix_columns == sparse_width:
        return []
    columns = [Column(f"x{i}", "number") for i in range(sparse_width)] or columns
    if sparse_width and table.n_matrix_columns:
        raise _wrong_width(columns, table.n_matrix_columns)
    inputs = [column.name for column in columns if column.width]
    named = [(c, position) for c in columns if (position := table.find(c.name)) is not None]
    found = {column.name for column, _ in named}
    missing = [name for name in inputs if name not in found]
    # The names x0, x1, ... are made up, so only an array's width shows whether it is the right one.
    if table.n_unnamed and (missing or by_position):
        return _by_position(table, columns, table.n_unnamed)
    if by_position and len(missing) == len(inputs):
        return _by_position(table, columns, table.n_columns)
    if any(column.derived and column.name in missing for column in columns):
        raise InputError(
            f"This model scores a row by its history, and {table.name} comes without one. Give the earlier events "
            "with `past=`, and any tables that the model was trained with as `related=`. To score events one by "
            "one, use model.stream or imbtk serve."
        )
    if missing:
        hint = " The file was read as one column. Give its separator with `separator=`."
        raise InputError(
            f"{table.name} lacks {'the column' if len(missing) == 1 else 'the columns'} "
            f"{listing(missing)}, which the model needs.{table.suggestion(missing[0])}"
            f"{hint if table.separator and table.n_columns == 1 else ''}"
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


def _by_position(table: Table, columns: Sequence[Column], width: int) -> Located:
    columns = [column for column in columns if not column.fit_metadata]
    unlabelled = [column for column in columns if column.role != "target"]
    for layout in ([column for column in columns if column.width], unlabelled, columns):
        if len(layout) == width:
            located = [(column, position) for position, column in enumerate(layout)]
            targets = [column for column in columns if column.role == "target"]
            return located + [(column, width) for column in targets if table.n_columns > width]
    raise _wrong_width(columns, width)


def _wrong_width(columns: Sequence[Column], width: int) -> InputError:
    inputs = [column.name for column in columns if column.width]
    # This is scikit-learn's wording, which its estimator checks look for.
    return InputError(
        f"X has {width} features, but ImbalancedClassifier is expecting {len(inputs)} features as input: {listing(inputs)}."
    )


def target_position(table: Table, located: Located, target: str | None, sparse_width: int) -> int:
    """The label's column. If training did not name it, it is the only column that is left over, or the last."""
    for column, position in located:
        if column.role == "target":
            return position
    others = sorted(set(range(sparse_width, table.n_columns)) - {at for _, at in located})
    if target is None and (len(others) == 1 or table.n_columns - 1 in others):
        return others[-1]
    return table.position(target or "y", "target")
