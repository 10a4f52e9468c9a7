"""Reads training rows and infers their schema."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError, Note
from imbtk.data.cells import listing
from imbtk.data.io import (
    DEFAULT_OPTIONS,
    MAX_CATEGORIES,
    VALUE_OPTIONS,
    ReadOptions,
    Table,
    is_index_name,
    read_table,
)
from imbtk.data.schema._columns import ENCODING, LEFT_OUT, Column
from imbtk.data.schema._convert import role_values
from imbtk.data.schema._digits import canonical, sparse_offsets
from imbtk.data.schema._for_encoders import encoded_column, encoder_hints
from imbtk.data.schema._identity import value_hashes, with_context
from imbtk.data.schema._infer import derived_column, describe_column, infer_feature, typical_range
from imbtk.data.schema._infer_labels import exact_classes, exact_labels, infer_any_labels, label_cells
from imbtk.data.schema._labels import Labels
from imbtk.data.schema._roles import DEFAULT_ROLES, Roles
from imbtk.data.schema._schema import Labelled, Schema
from imbtk.data.schema._training_parser import TrainingParser

_SINGLE_ROLES = ("target", "id", "group", "time", "weight")


def read_training(
    source: Any,
    roles: Roles = DEFAULT_ROLES,
    options: ReadOptions = DEFAULT_OPTIONS,
    encoding: int = ENCODING,
    labels: Labels | None = None,
) -> Labelled:
    """Read a labelled table and infer its schema. For a sample of a table, pass the whole table's `labels`."""
    table = read_table(source, options)
    assigned = assign_roles(table, roles)
    target = next(position for position, role in assigned.items() if role == "target")
    notes = list(table.notes)
    if roles.target is None:
        text = (
            f"The label is the last column, {table.columns[target]!r}. To use another column, pass `target=`."
        )
        notes.append(Note("label-is-last-column", text))
    keep_case = target in _positions(table, options.keep_case, "keep_case")
    if labels is None:
        labels, label_notes = infer_any_labels(table, target, roles, keep_case, options.missing)
        notes += label_notes
    y, left_out = labels.encode(table, target)
    if (y < 0).any():
        table, y = table.take(y >= 0), y[y >= 0]
    names: dict[str, Any] = {role: table.columns[at] for at, role in assigned.items() if role != "dropped"}
    dropped = tuple(table.columns[at] for at, role in assigned.items() if role == "dropped")
    resolved = replace(roles, drop=dropped, **names)
    labelled = _learn(table, y, labels, assigned, resolved, options, encoding)
    return replace(labelled, notes=notes + left_out + labelled.notes)


def from_arrays(
    X: Any,
    y: Any,
    roles: Roles = DEFAULT_ROLES,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    weight: Any = None,
    groups: Any = None,
    time: Any = None,
) -> Labelled:
    """Read the arguments of an estimator's `fit`. Of `roles`, only `positive` and the roles of X's columns apply."""
    table = read_table(X, options)
    if not len(table) or not table.n_columns:
        lacking = "feature(s)" if len(table) else "sample(s)"
        shape = len(table), table.n_columns
        raise InputError(f"X has 0 {lacking} (shape={shape}) while a minimum of 1 is required.")
    cells = label_cells(_vector("y", y, len(table)))
    many = len(cells.values) > 2 and roles.positive is None
    labels, classes = exact_classes(cells) if many else exact_labels(cells, roles.positive)
    metadata, columns = {}, []
    if isinstance(label_name := getattr(y, "name", None), str):
        columns.append(Column(label_name, "text", "target", fit_metadata=True))
    arguments = {"weight": ("sample_weight", weight), "group": ("groups", groups), "time": ("time", time)}
    for role, (name, values) in arguments.items():
        if values is not None:
            vector = _vector(name, values, len(table))
            frame = vector.to_frame(vector.name if isinstance(vector.name, str) else name)
            parser = TrainingParser(Table("fit", frame), ReadOptions(time_zone=options.time_zone))
            columns.append(replace(describe_column(parser, 0, role, keep_case=True), fit_metadata=True))
            metadata[role] = role_values(parser, 0, columns[-1])
    weight, groups, time = map(metadata.get, arguments)
    _check_class_weights(weight, classes)
    dropped = dict.fromkeys(_positions(table, roles.drop, "drop"), "dropped")
    of_X = Roles(drop=roles.drop, text=roles.text, encoded=roles.encoded)
    labelled = _learn(table, classes, labels, dropped, of_X, options, ENCODING)
    assert labelled.rows.hashes is not None
    hashes = with_context(labelled.rows.hashes, groups, time)
    rows = replace(labelled.rows, hashes=hashes, weight=weight, groups=groups, time=time)
    return replace(labelled, rows=rows, notes=table.notes + labelled.notes, fit_metadata=tuple(columns))


def _check_class_weights(weight: np.ndarray | None, y: np.ndarray) -> None:
    if weight is not None and not np.bincount(y, weight, 2).all():
        raise InputError("The row weights of a whole class are zero, which leaves nothing to learn it from.")


def _vector(name: str, values: Any, n_rows: int) -> pd.Series:
    if not isinstance(values, pd.Series):
        array = np.asarray(values)
        if array.shape not in ((n_rows,), (n_rows, 1)):
            raise InputError(
                f"{name} should be a 1d array with a value for each of the {n_rows:,} rows, not of shape {array.shape}."
            )
        if name == "y" and array.ndim == 2:
            from sklearn.utils import (
                column_or_1d,
            )  # It is slow to import, and loading a model does not need it.

            column_or_1d(array, warn=True)
        # NumPy would turn the numbers and NaN of a mixed list into text.
        values = pd.Series((np.asarray(values, dtype=object) if array.dtype.kind == "U" else array).ravel())
    if len(values) != n_rows:
        raise InputError(f"{name} must have one value for each of the {n_rows:,} rows, not {len(values):,}.")
    return values


def _positions(table: Table, names: tuple[str, ...], option: str) -> set[int]:
    return {table.position(name) for name in table.names(names, option)}


def assign_roles(table: Table, roles: Roles) -> dict[int, str]:
    """The role of each column that the user named, by position."""
    if not len(table):
        raise InputError(f"{table.name} has no rows.")
    if table.n_columns < 2:
        hint = " If its separator was not recognised, pass `separator=`." * (table.separator is not None)
        raise InputError(
            f"Training needs a label and a feature, but {table.name} has only {listing(table.columns)}.{hint}"
        )
    assigned: dict[int, str] = {}
    for role in _SINGLE_ROLES:
        name = getattr(roles, role)
        if name is None and role != "target":
            continue
        position = table.n_columns - 1 if name is None else table.position(name, role)
        name = table.columns[position]
        if position in assigned:
            is_default = assigned[position] == "target" and not roles.target
            last = " (the last column, since `target=` is not given)" * is_default
            raise InputError(f"Column {name!r} cannot be both `{assigned[position]}=`{last} and `{role}=`.")
        assigned[position] = role
    for position in sorted(_positions(table, roles.drop, "drop")):
        # A column with another role is not a feature anyway, so it keeps that role.
        if assigned.setdefault(position, "dropped") == "target":
            raise InputError(f"`drop=` names the label, {table.columns[position]!r}. Check `target=`.")
    for position, role in assigned.items():
        copies = table.repeated.get(table.columns[position], [])
        if role == "target" and any(table.find(copy) not in assigned for copy in copies):
            raise InputError(
                f"{table.name} has {len(copies)} columns named {copies[0]!r}, here called {listing(copies)}. "
                "Name the label with `target=`, and leave the others out with `drop=`."
            )
    return assigned


def role_copies(table: Table, assigned: dict[int, str]) -> set[int]:
    """Find the copies that a join has made of columns with a role. A copy has the same values and a similar name."""
    found, rows = set(), slice(None, None, 1 + len(table) // 1000)
    for position, role in assigned.items():
        name = re.escape(re.sub(r"_x$|_left$", "", table.columns[position]))
        pattern = f".*{name}.*" if role == "id" else rf"(\w+\.)?{name}([._:](\d+|x|y|right))?"
        similar = re.compile(pattern, re.IGNORECASE)
        second_ids = table.repeated.get(table.columns[position], ()) if role == "id" else ()
        for other in range(table.n_matrix_columns, table.n_columns) if position >= table.n_unnamed else ():
            if other not in assigned and similar.fullmatch(table.columns[other]):
                own = value_hashes(table.values(position, rows))[0]
                theirs, absent = value_hashes(table.values(other, rows))
                # After an outer join, the copy has missing values.
                if table.columns[other] in second_ids or (
                    ((own == theirs) | absent).all() and not absent.all()
                ):
                    found.add(other)
    return found


def _learn(
    table: Table,
    y: np.ndarray,
    labels: Labels,
    assigned: dict[int, str],
    roles: Roles,
    options: ReadOptions,
    encoding: int,
) -> Labelled:
    """Infer how each column is read, and read the rows in that way."""
    keep_case = _positions(table, options.keep_case, "keep_case")
    forced = _positions(table, options.categorical, "categorical")
    free_text = _positions(table, roles.text, "text")
    if both := free_text & {*forced, *assigned}:
        raise InputError(f"Column {table.columns[min(both)]!r} is named by `text=` and by another option.")
    encoded = {table.position(name, "encoder"): kind for name, kind in roles.encoded}
    if both := encoded.keys() & assigned.keys():
        raise InputError(
            f"Column {table.columns[min(both)]!r} is not a feature, so `encoder=` cannot name it."
        )
    first = table.n_matrix_columns if table.sparse else 0
    if any(position < first for position in [*assigned, *forced, *encoded]):
        raise InputError("A sparse matrix holds features only. Pass the labels to ImbalancedClassifier.fit.")
    parser = TrainingParser(table, options, assigned, encoding)
    if not roles.derived:  # With history, the name may belong to a related table's column.
        _positions(table, tuple(dict(options.date_format)), "date_format")
    named = assigned | dict.fromkeys(_positions(table, roles.entity, "entity"), "entity")
    declared = {*forced, *encoded, *free_text}
    copies = role_copies(table, named) - declared if encoding > 2 else set()
    assigned = assigned | dict.fromkeys(copies, "copy")
    is_array = table.n_matrix_columns and not table.sparse
    sample = table.take(slice(None, None, len(table) // 200 + 1)).matrix() if is_array else None
    located, notes, derived = [], [], dict(roles.derived)
    for position in range(first, table.n_columns):
        name = table.columns[position]
        role = assigned.get(position, "index" if is_index_name(name) and position not in forced else None)
        # An entity whose values recur is read as a category. The history step then decides whether it stays one.
        is_entity = name in roles.entity and not role and position not in declared
        if is_entity and len(parser.cells(position).values) > min(MAX_CATEGORIES, len(table) // 4):
            role = "entity"
        if name in derived:
            column = derived_column(parser, position, derived[name])
        elif position in encoded:
            column = encoded_column(parser, position, encoded[position])
        elif role:
            column = describe_column(parser, position, role, position in keep_case)
        elif position in free_text:
            column = Column(name, "text")
        elif sample is not None and position < table.n_matrix_columns and position not in forced:
            numbers = sample[:, position].astype(np.float64)
            column = Column(name, "number", typical=typical_range(numbers[np.isfinite(numbers)]))
        else:
            is_category = is_entity or position in forced
            column, column_notes = infer_feature(parser, position, is_category, position in keep_case)
            notes += column_notes
        if column.width and table.first_without(position) is not None:
            column = replace(column, optional=True)
        column = column if column.derived else parser.with_missing(column)
        located.append((parser.with_offset(position, column), position))
    columns = tuple(column for column, _ in located)
    notes += _left_out_notes(columns)
    notes += encoder_hints(table, [(column, at) for column, at in located if at not in encoded])
    carried = ReadOptions(
        **{name: getattr(options, name) for name in VALUE_OPTIONS},
        keep_case=tuple(table.columns[position] for position in sorted(keep_case)),
        categorical=tuple(table.columns[position] for position in sorted(forced)),
    )
    offsets = sparse_offsets(canonical(table.matrix())) if table.sparse and encoding > 1 else ()
    schema = Schema(columns, labels, roles, carried, first, table.n_unnamed > 0, encoding, offsets)
    if table.respelled or (table.not_in_frame and not table.not_in_frame.isdisjoint(schema.needed)):
        schema = replace(schema, respelled=True)
    if not schema.sparse and not schema.inputs:
        raise InputError(" ".join([f"No column of {table.name} can be used as a feature.", *notes]))
    parser.notes = notes
    rows = schema.rows(parser, located, y)
    schema = schema.with_missing(rows.X.has_missing())
    rows = replace(rows, X=schema.typed({block.kind: block.values for block in rows.X.blocks}))
    _check_class_weights(rows.weight, y)
    return Labelled(rows, schema, table, notes)


def _left_out_notes(columns: tuple[Column, ...]) -> list[Note]:
    notes = []
    for role, reason in LEFT_OUT.items():
        if role != "dropped" and (names := [column.name for column in columns if column.role == role]):
            text = f"Left out as {reason}: {listing(names, 30)}."
            if role == "id-like":
                text += " Nearly every row has its own value. To keep such a column, pass `categorical=` or `date_format=`."
            notes.append(Note("columns-left-out", text))
    return notes


def with_costs(data: Labelled, column: str | None, options: ReadOptions) -> Labelled:
    """Take each row's `amount` from this column, and make the schema read it from new rows too."""
    if column is None:
        return data
    name, y = data.table.columns[data.table.position(column, "objective")], data.rows.y
    if name == data.schema.roles.target:
        raise InputError(f"`objective=` takes the cost of a miss from {name!r}, which is the label.")
    amount = data.schema.amounts(data.table, options, name, y)
    if not amount[y == 1].any():
        raise InputError(f"{name!r} is 0 in every positive row, so no miss would cost anything.")
    if not (amount[y == 0] > 0).any():
        raise InputError(
            f"{name!r} is above 0 in positive rows only, so it gives the label away. The cost of a miss must be "
            "known when a row is scored. For a loss that is known only afterwards, use its mean, as in "
            f"`objective='cost={np.mean(amount[y == 1]):.2f}:5'`."
        )
    return replace(data, rows=replace(data.rows, amount=amount), schema=replace(data.schema, cost=name))
