"""Turns a table into arrays by a schema's columns: one path for training and for prediction."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from imbtk.cells import Cells, date_part, is_missing_mark, is_numeric, listing, spelling
from imbtk.errors import InputError
from imbtk.io import check_size, row_blocks
from imbtk.schema._columns import Column
from imbtk.schema._identity import RowHasher, column_cells, value_hashes
from imbtk.schema._parser import Parser

# Each of the schema's columns that the table has, with its position there.
Located = Sequence[tuple[Column, int]]


def _has_infinity(X: np.ndarray) -> bool:
    return any(np.isinf(X[rows]).any() for rows in row_blocks(*X.shape))


def sparse_features(matrix: Any) -> Any:
    with np.errstate(over="ignore"):
        X = sparse.csr_matrix(matrix, dtype=np.float32)
    if not X.has_canonical_format or np.isinf(X.data).any():
        X = X.copy()
        X.sum_duplicates()
        X.data[np.isinf(X.data)] = np.nan
    return X


def dense_features(
    parser: Parser, located: Located, notes: list[str], *, training: bool = False
) -> np.ndarray:
    """X, adding to `notes` what was read as missing although the cell held something."""
    table = parser.table
    features = [(column, position) for column, position in located if column.width]
    width = sum(column.width for column, _ in features)
    check_size(table.name, len(table), width // 2)
    typed, others, start = {}, [], 0
    for column, position in features:
        in_block = position < table.n_matrix_columns or not table.n_matrix_columns
        if column.kind == "number" and in_block and is_numeric(table.dtypes[position]):
            typed[start] = position
        else:
            others.append((start, column, position))
        start += column.width
    # Numbers beyond float32 become infinite, and are then reported as such.
    with np.errstate(over="ignore"):
        if not others and not table.sparse and list(typed.values()) == list(range(table.n_matrix_columns)):
            X = np.ascontiguousarray(table.matrix(), dtype=np.float32)
        else:
            X = np.empty((len(table), width), np.float32)
            targets: Any = list(typed) if others else slice(None)
            for rows, block in table.numeric_blocks(list(typed.values())) if typed else ():
                X[rows, targets] = block
        for start, column, position in others:
            remedy = "If the column is a category, pass `categorical=`; `drop=` leaves it out." * training
            if column.kind == "number":
                X[:, start] = parser.numbers(position, column, remedy=remedy)
            elif column.kind == "category":
                X[:, start] = _codes(parser, position, column, notes)
            else:
                days = parser.days(position, column, remedy=remedy)
                for offset, part in enumerate(column.parts):
                    X[:, start + offset] = date_part(days, part)
    if _has_infinity(X):
        infinite = np.isinf(X)
        sources = [column.name for column, _ in features for _ in range(column.width)]
        names = listing(sources[i] for i in np.flatnonzero(infinite.any(axis=0)))
        notes.append(f"Infinite values in {names} are read as missing.")
        X = np.where(infinite, np.float32(np.nan), X)
    return X


def _codes(parser: Parser, position: int, column: Column, notes: list[str]) -> np.ndarray:
    cells = Cells.of(parser.table.values(position))
    codes = [column.code(value) for value in cells.values]
    unseen = [
        v for v, code in zip(cells.values, codes, strict=True) if code is None and not is_missing_mark(v)
    ]
    if unseen:
        notes.append(
            f"Column {column.name!r} has categories that the training data did not, which are read as "
            f"missing: {listing(map(spelling, unseen), 5)}."
        )
    return cells.spread(codes, np.nan, np.float32)


def row_hashes(parser: Parser, located: Located, X: Any) -> np.ndarray:
    """The identity of each row, from its id or else from every column but the label and an index."""
    for column, position in located:
        if column.role == "id":
            return _identifiers(parser, position, column)
    hasher = RowHasher(len(parser.table))
    if sparse.issparse(X):
        hasher.add_sparse(X)
        return hasher.finish()
    numbers, start = {}, 0
    for column, position in located:
        if column.width and column.kind == "number":
            numbers[start] = column.name
        elif column.role not in ("target", "index"):
            hasher.add_cells(column.name, column_cells(parser, position, column))
        start += column.width
    if numbers:
        hasher.add_numbers(list(numbers.values()), X, list(numbers))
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
    """The groups, times or weights."""
    if column.role == "group":
        return _identifiers(parser, position, column)
    values = parser.days(position, column) if column.kind == "date" else parser.numbers(position, column)
    _require(parser, position, column, ~np.isfinite(values), "is missing; every row must have a value")
    if column.role == "weight":
        _require(parser, position, column, values < 0, "is not a weight of zero or more")
    return values


def check_class_weights(weight: np.ndarray | None, y: np.ndarray) -> None:
    if weight is not None and not (weight[y == 1].any() and weight[y == 0].any()):
        raise InputError("The row weights of a whole class are zero, which leaves one class to learn from.")
