"""Reads training rows and infers their schema."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError, Note
from imbtk.data.cells import listing
from imbtk.data.io import DEFAULT_OPTIONS, MAX_CATEGORIES, ReadOptions, Table, is_index_name, read_table
from imbtk.data.schema._classes import exact_classes, infer_any_labels
from imbtk.data.schema._columns import ENCODING, Column
from imbtk.data.schema._convert import check_class_weights, role_values
from imbtk.data.schema._digits import canonical, sparse_offsets
from imbtk.data.schema._for_encoders import encoded_column, encoder_hints
from imbtk.data.schema._identity import value_hashes, with_context
from imbtk.data.schema._infer import derived_column, describe_column, infer_feature, typical_range
from imbtk.data.schema._labels import Labels, exact_labels, label_cells
from imbtk.data.schema._roles import DEFAULT_ROLES, Roles
from imbtk.data.schema._schema import LEFT_OUT, Labelled, Schema
from imbtk.data.schema._training_parser import TrainingParser

_SINGLE_ROLES = ("target", "id", "group", "time", "weight")


def read_training(
    source: Any,
    roles: Roles = DEFAULT_ROLES,
    options: ReadOptions = DEFAULT_OPTIONS,
    encoding: int = ENCODING,
    labels: Labels | None = None,
) -> Labelled:
    """Read a labelled table and infer its schema. A sample comes with the `labels` of its whole table."""
    table = read_table(source, options)
    assigned = assign_roles(table, roles)
    target = next(position for position, role in assigned.items() if role == "target")
    notes = list(table.notes)
    if roles.target is None:
        text = f"The label is the last column, {table.columns[target]!r}. `target=` names another."
        notes.append(Note("label-is-last-column", text))
    keep_case = target in _positions(table, options.keep_case, "keep_case")
    labels, merges = (
        (labels, []) if labels else infer_any_labels(table, target, roles, keep_case, options.missing)
    )
    y, left_out = labels.encode(table, target)
    if (y < 0).any():
        table, y = table.take(y >= 0), y[y >= 0]
    names: dict[str, Any] = {role: table.columns[at] for at, role in assigned.items() if role != "dropped"}
    dropped = tuple(table.columns[at] for at, role in assigned.items() if role == "dropped")
    resolved = replace(roles, drop=dropped, **names)
    labelled = _learn(table, y, labels, assigned, resolved, options, encoding)
    return replace(labelled, notes=notes + merges + left_out + labelled.notes)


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
    """Training rows from the arguments of an estimator's `fit`. Of `roles`, only `positive` and those of X apply."""
    table = read_table(X, options)
    if not len(table) or not table.n_columns:
        lacking = "feature(s)" if len(table) else "sample(s)"
        shape = len(table), table.n_columns
        raise InputError(f"X has 0 {lacking} (shape={shape}) while a minimum of 1 is required.")
    cells = label_cells(_vector("y", y, len(table)))
    many = len(cells.values) > 2 and roles.positive is None
    labels, classes = exact_classes(cells) if many else exact_labels(cells, roles.positive)
    fit_metadata, columns = {}, []
    if isinstance(label_name := getattr(y, "name", None), str):
        columns.append(Column(label_name, "text", "target", fit_metadata=True))
    for name, role, values in (
        ("sample_weight", "weight", weight),
        ("groups", "group", groups),
        ("time", "time", time),
    ):
        if values is not None:
            vector = _vector(name, values, len(table))
            frame = vector.to_frame(vector.name if isinstance(vector.name, str) else name)
            parser = TrainingParser(Table("fit", frame), ReadOptions(time_zone=options.time_zone))
            columns.append(replace(describe_column(parser, 0, role, keep_case=True), fit_metadata=True))
            fit_metadata[role] = role_values(parser, 0, columns[-1])
    check_class_weights(fit_metadata.get("weight"), classes)
    dropped = dict.fromkeys(_positions(table, roles.drop, "drop"), "dropped")
    labelled = _learn(
        table,
        classes,
        labels,
        dropped,
        Roles(drop=roles.drop, text=roles.text, encoded=roles.encoded),
        options,
        ENCODING,
    )
    assert labelled.rows.hashes is not None
    rows = replace(
        labelled.rows,
        hashes=with_context(labelled.rows.hashes, fit_metadata.get("group"), fit_metadata.get("time")),
        weight=fit_metadata.get("weight"),
        groups=fit_metadata.get("group"),
        time=fit_metadata.get("time"),
    )
    notes = table.notes + labelled.notes
    return replace(labelled, rows=rows, notes=notes, fit_metadata=tuple(columns))


def _vector(name: str, values: Any, n_rows: int) -> pd.Series:
    if not isinstance(values, pd.Series):
        array = np.asarray(values)
        if array.shape not in ((n_rows,), (n_rows, 1)):
            raise InputError(
                f"{name} should be a 1d array with a value for each of the {n_rows:,} rows, not of shape {array.shape}."
            )
        if name == "y" and array.ndim == 2:
            from sklearn.utils import column_or_1d  # loading a model does not wait for it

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
            last = " (the last column, since `target=` is not given)" * (
                assigned[position] == "target" and not roles.target
            )
            raise InputError(
                f"Column {name!r} cannot serve as both `{assigned[position]}=`{last} and `{role}=`."
            )
        assigned[position] = role
    for position in sorted(_positions(table, roles.drop, "drop")):
        # The other roles are never features, so dropping them asks for nothing more.
        if assigned.setdefault(position, "dropped") == "target":
            raise InputError(
                f"`drop=` names the label, {table.columns[position]!r}. Name the label with `target=`."
            )
    for position, role in assigned.items():
        copies = table.repeated.get(table.columns[position], [])
        if role == "target" and any(table.find(copy) not in assigned for copy in copies):
            raise InputError(
                f"{table.name} has {len(copies)} columns named {copies[0]!r}, here called {listing(copies)}. "
                "Name the label with `target=`, and leave the others out with `drop=`."
            )
    return assigned


def role_copies(table: Table, assigned: dict[int, str]) -> set[int]:
    """The columns that a join has made of one with a role: they have its values, and its name or one like it."""
    found, rows = set(), slice(None, None, 1 + len(table) // 1000)
    for position, role in assigned.items():
        name = re.escape(re.sub(r"_x$|_left$", "", table.columns[position]))
        like = re.compile(
            f".*{name}.*" if role == "id" else rf"(\w+\.)?{name}([._:](\d+|x|y|right))?", re.IGNORECASE
        )
        for other in range(table.n_matrix_columns, table.n_columns) if position >= table.n_unnamed else ():
            if other not in assigned and like.fullmatch(table.columns[other]):
                (own, _), (theirs, absent) = (
                    value_hashes(table.values(at, rows)) for at in (position, other)
                )
                is_second_id = role == "id" and table.columns[other] in table.repeated.get(
                    table.columns[position], ()
                )
                if is_second_id or (
                    ((own == theirs) | absent).all() and not absent.all()
                ):  # an outer join leaves gaps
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
    keep_case = _positions(table, options.keep_case, "keep_case")
    forced = _positions(table, options.categorical, "categorical")
    free_text = _positions(table, roles.text, "text")
    if both := free_text & {*forced, *assigned}:
        raise InputError(f"Column {table.columns[min(both)]!r} is named by `text=` and by another option.")
    encoded = {table.position(name, "encoder"): kind for name, kind in roles.encoded}
    if both := encoded.keys() & assigned.keys():
        raise InputError(f"Column {table.columns[min(both)]!r} is no feature, so `encoder=` cannot name it.")
    first = table.n_matrix_columns if table.sparse else 0
    if any(position < first for position in [*assigned, *forced, *encoded]):
        raise InputError("A sparse matrix holds features only. Pass the labels to ImbalancedClassifier.fit.")
    parser = TrainingParser(
        table,
        options,
        {position for position, role in assigned.items() if role == "dropped"},
        encoding,
        assigned,
    )
    if not roles.derived:  # with history, a name may be that of a related table's column
        _positions(table, tuple(dict(options.date_format)), "date_format")
    named = assigned | dict.fromkeys(_positions(table, roles.entity, "entity"), "entity")
    copies = role_copies(table, named) - {*forced, *encoded, *free_text} if encoding > 2 else set()
    assigned = assigned | dict.fromkeys(copies, "copy")
    is_array = table.n_matrix_columns and not table.sparse
    sample = table.take(slice(None, None, len(table) // 200 + 1)).matrix() if is_array else None
    located, notes, derived = [], [], dict(roles.derived)
    for position in range(first, table.n_columns):
        name = table.columns[position]
        role = assigned.get(position, "index" if is_index_name(name) and position not in forced else None)
        # An entity whose values recur is read as a category. The history step then decides whether it stays one.
        is_entity = name in roles.entity and not role and position not in {*forced, *encoded, *free_text}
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
            column, merges = infer_feature(
                parser, position, is_entity or position in forced, position in keep_case
            )
            notes += merges
        if column.width and table.first_without(position) is not None:
            column = replace(column, optional=True)
        column = column if column.derived else parser.with_missing(column)
        located.append((parser.with_offset(position, column), position))
    columns = tuple(column for column, _ in located)
    notes += _left_out_notes(columns)
    notes += encoder_hints(table, [(column, at) for column, at in located if at not in encoded])
    carried = ReadOptions(
        decimal=options.decimal,
        date_order=options.date_order,
        date_format=options.date_format,
        time_zone=options.time_zone,
        missing=options.missing,
        keep_case=tuple(table.columns[position] for position in sorted(keep_case)),
        categorical=tuple(table.columns[position] for position in sorted(forced)),
    )
    offsets = sparse_offsets(canonical(table.matrix())) if table.sparse and encoding > 1 else ()
    by_position = table.n_unnamed > 0
    schema = Schema(
        columns, labels, roles, carried, first, by_position, encoding, offsets, respelled=table.respelled
    )
    if table.not_in_frame and not table.not_in_frame.isdisjoint(schema.needed):
        schema = replace(schema, respelled=True)
    if not schema.sparse and not schema.inputs:
        raise InputError(" ".join([f"No column of {table.name} can serve as a feature.", *notes]))
    remedy = "If the column is a category, pass `categorical=`; `drop=` leaves it out."
    rows = schema.rows(parser, located, y, notes, remedy)
    schema = schema.with_missing(rows.X.gaps())
    rows = replace(rows, X=schema.typed({block.kind: block.values for block in rows.X.blocks}))
    check_class_weights(rows.weight, y)
    return Labelled(rows, schema, table, notes)


def _left_out_notes(columns: tuple[Column, ...]) -> list[Note]:
    notes = []
    for role, reason in LEFT_OUT.items():
        if role != "dropped" and (names := [column.name for column in columns if column.role == role]):
            keep = " `categorical=` keeps such a column, and `date_format=` reads one of dates." * (
                role == "id-like"
            )
            notes.append(Note("columns-left-out", f"Left out as {reason}: {listing(names, 30)}.{keep}"))
    return notes


def with_costs(data: Labelled, column: str | None, options: ReadOptions) -> Labelled:
    """The rows with that column's values as their `amount`, and a schema that reads it from new rows too."""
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
