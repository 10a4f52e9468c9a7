"""Turns a table into typed arrays by a schema's columns: one path for training and for prediction."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from scipy import sparse

from imbtk.core.errors import InputError, Note
from imbtk.data.cells import is_missing_mark, is_numeric, listing, spelling
from imbtk.data.io import check_size, row_blocks
from imbtk.data.schema._columns import Column
from imbtk.data.schema._digits import EXACT_LIMIT, less_offset
from imbtk.data.schema._identity import RowHasher, column_cells, value_hashes
from imbtk.data.schema._parser import Parser
from imbtk.data.schema._text import texts

# Each of the schema's columns that the table has, with its position there.
Located = Sequence[tuple[Column, int]]
NEW = "new categories"
LARGEST = float(np.finfo(np.float32).max)


def typed_values(
    parser: Parser, located: Located, notes: list[Note], remedy: str = ""
) -> dict[str, np.ndarray]:
    """The input columns of each kind, adding to `notes` what was read as missing although the cell held something."""
    check_size(parser.table.name, len(parser.table), len(located))
    values = {}
    for kind in dict.fromkeys(column.kind for column, _ in located if column.width):
        own = [(column, position) for column, position in located if column.width and column.kind == kind]
        if kind == "number":
            values[kind] = _finite(_numbers(parser, own, remedy), own, notes)
            if parser.table.n_matrix_columns and (marks := parser.with_missing(own[0][0]).missing_numbers):
                found = np.isin(values[kind], np.array(marks, values[kind].dtype))
                values[kind] = np.where(found, np.nan, values[kind])
        elif kind == "category":
            values |= _categories(parser, own, notes)
        elif kind == "text":
            values[kind] = np.column_stack([texts(parser.table.values(at)) for _, at in own])
        else:
            values[kind] = np.column_stack([parser.days(at, c, remedy=remedy, local=True) for c, at in own])
    return values


def _numbers(parser: Parser, located: Located, remedy: str) -> np.ndarray:
    """As float64, or as float32 where that holds every value of their types."""
    table, positions = parser.table, [position for _, position in located]
    kinds = {table.dtypes[position] for position in positions}
    small = all(isinstance(kind, np.dtype) and np.can_cast(kind, np.float32) for kind in kinds)
    plain = not any(column.unit for column, _ in located)
    dtype = np.float32 if small and plain and not any(column.offset for column, _ in located) else np.float64
    if plain and not table.sparse and positions == list(range(table.n_matrix_columns)):
        return np.ascontiguousarray(table.matrix(), dtype=dtype)
    X, end = np.empty((len(table), len(located)), dtype), table.n_matrix_columns or table.n_columns
    typed = {
        j: at for j, (c, at) in enumerate(located) if at < end and is_numeric(table.dtypes[at]) and not c.unit
    }
    for rows, block in table.numeric_blocks(list(typed.values())) if typed else ():
        X[rows, list(typed) if len(typed) < len(located) else slice(None)] = block
    for j, (column, position) in enumerate(located):
        if j not in typed:
            X[:, j] = parser.numbers(position, column, remedy=remedy)
    return X


def _finite(X: np.ndarray, located: Located, notes: list[Note]) -> np.ndarray:
    """What a learner's float32 could not hold counts as infinite, and so as missing."""
    if not any((np.abs(X[rows]) > LARGEST).any() for rows in row_blocks(*X.shape)):
        return X
    infinite = np.abs(X) > LARGEST
    names = listing(located[j][0].name for j in np.flatnonzero(infinite.any(axis=0)).tolist())
    notes.append(Note("infinite-value", f"Infinite values in {names} are read as missing."))
    return np.where(infinite, X.dtype.type(np.nan), X)


def _number_columns(located: Located) -> Located:
    return [(column, position) for column, position in located if column.width and column.kind == "number"]


def without_offsets(parser: Parser, located: Located, X: np.ndarray) -> np.ndarray:
    """X, the input columns that are numbers, with each less its offset."""
    moved = [(j, column, at) for j, (column, at) in enumerate(_number_columns(located)) if column.offset]
    X = X.astype(np.float64) if moved else X  # a copy, since it may be the user's own array
    for j, column, position in moved:
        X[:, j] = less_offset(X[:, j], parser.residuals(position, column, X[:, j]), int(column.offset))
    return X


def category_code(column: Column, value: Any) -> int:
    """-1 for a gap, and -2 for a category that training did not have."""
    code = column.code(value)
    return (column.missing_code if is_missing_mark(value) else -2) if code is None else code


def unseen_note(column: Column, values: Sequence[Any]) -> Note:
    return Note(
        "unseen-category",
        f"Column {column.name!r} has categories that the training data did not, which the model knows "
        f"nothing of: {listing(map(spelling, values), 5)}.",
    )


def _categories(parser: Parser, located: Located, notes: list[Note]) -> dict[str, np.ndarray]:
    """Their codes and, under `NEW` if some are new, what was written there."""
    found = {"category": np.empty((len(parser.table), len(located)), np.int32)}
    for j, (column, position) in enumerate(located):
        cells = parser.cells(position)
        codes = [category_code(column, value) for value in cells.values]
        found["category"][:, j] = cells.spread(codes, column.missing_code, np.int32)
        if unseen := [value for value, code in zip(cells.values, codes, strict=True) if code == -2]:
            notes.append(unseen_note(column, unseen))
            if NEW not in found:
                found[NEW] = np.empty(found["category"].shape, object)
            written = [
                spelling(v) if code == -2 else None for v, code in zip(cells.values, codes, strict=True)
            ]
            found[NEW][:, j] = cells.spread(written, None, object)
    return found


def row_hashes(parser: Parser, located: Located, X: Any, encoding: int) -> np.ndarray:
    """The identity of each row, from its id or else from every column but the label and an index.

    X holds the input columns that are numbers, with their offsets still in.
    """
    for column, position in located:
        if column.role == "id":
            return _identifiers(parser, position, column)
    hasher = RowHasher(len(parser.table), encoding)
    if sparse.issparse(X):
        hasher.add_sparse(X)
        return hasher.finish()
    for column, position in located:
        is_in_X = column.width and column.kind == "number"
        if column.role not in ("target", "index") and not is_in_X and not column.derived:
            hasher.add_cells(column.name, column_cells(parser, position, column, encoding))
    if X is not None:
        numbers = _number_columns(located)
        if not all(raw := [not column.derived for column, _ in numbers]):
            numbers, X = list(compress(numbers, raw)), X[:, raw]
        blocks = () if X.dtype == np.float32 else row_blocks(*X.shape)
        long = np.flatnonzero(sum((np.abs(X[rows]) >= EXACT_LIMIT).any(axis=0) for rows in blocks))
        rests = {j: parser.residuals(numbers[j][1], numbers[j][0], X[:, j]) for j in long.tolist()}
        hasher.add_numbers(
            [column.name for column, _ in numbers], X, {j: r for j, r in rests.items() if r is not None}
        )
    return hasher.finish()


def _require(parser: Parser, position: int, column: Column, faulty: np.ndarray, problem: str) -> None:
    if faulty.any():
        in_all = f" ({int(faulty.sum()):,} rows in all)" if faulty.sum() > 1 else ""
        raise parser.refuse(position, int(np.argmax(faulty)), f"{problem}, as `{column.role}=` needs{in_all}")


def _identifiers(parser: Parser, position: int, column: Column) -> np.ndarray:
    hashes, absent = value_hashes(parser.table.values(position), column.keep_case)
    _require(parser, position, column, absent, "is missing; every row must have a value")
    return hashes


def role_values(parser: Parser, position: int, column: Column) -> np.ndarray:
    """The groups, times or weights, or what came with a label made from outcomes."""
    if column.derived:
        return parser.numbers(position, column)
    if column.role == "group":
        return _identifiers(parser, position, column)
    values = parser.days(position, column) if column.kind == "date" else parser.numbers(position, column)
    _require(parser, position, column, ~np.isfinite(values), "is missing; every row must have a value")
    if column.role == "weight":
        _require(parser, position, column, values < 0, "is not a weight of zero or more")
    return values


def entity_values(parser: Parser, position: int, column: Column, hashes: np.ndarray | None) -> np.ndarray:
    """Hashes. A row without an entity is one of its own, and is known by its own hash."""
    values, absent = value_hashes(parser.table.values(position), column.keep_case)
    return np.where(absent, np.arange(len(values), dtype=np.uint64) if hashes is None else hashes, values)


def check_class_weights(weight: np.ndarray | None, y: np.ndarray) -> None:
    if weight is not None and not np.bincount(y, weight, 2).all():
        raise InputError("The row weights of a whole class are zero, which leaves nothing to learn it from.")
