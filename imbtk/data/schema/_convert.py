"""Converts a table's columns to typed arrays. Training and prediction both use this code."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from imbtk.core.errors import InputError, Note
from imbtk.data.cells import is_missing_mark, is_numeric, listing, spelling, texts
from imbtk.data.io import check_size, row_blocks
from imbtk.data.schema._columns import Column
from imbtk.data.schema._digits import EXACT_LIMIT, canonical, less_offset
from imbtk.data.schema._identity import (
    add_column,
    add_numbers,
    column_cells,
    finish_hashes,
    sparse_terms,
    value_hashes,
)
from imbtk.data.schema._parser import Parser

#: Each of the schema's columns that the table has, with its position there.
Located = Sequence[tuple[Column, int]]
NEW = "new categories"
#: The field of `Rows` for each role.
ROLE_FIELDS = {"weight": "weight", "group": "groups", "time": "time", "lead": "lead", "outcome": "outcome"}
LARGEST = float(np.finfo(np.float32).max)


def typed_values(parser: Parser, located: Located, is_sparse: bool = False) -> dict[str, Any]:
    """One array for each kind of input column. The numbers still include their offsets."""
    if is_sparse:
        if parser.options.missing:
            raise InputError("`missing=` does not apply to a sparse matrix. Write NaN for a missing value.")
        table = parser.table
        matrix = table.matrix() if table.n_matrix_columns else typed_values(parser, located)["number"]
        return {"number": canonical(matrix)}
    check_size(parser.table.name, len(parser.table), len(located))
    values = {}
    for kind in dict.fromkeys(column.kind for column, _ in located if column.width):
        own = _inputs_of(kind, located)
        if kind == "number":
            values[kind] = _finite(parser, own, _numbers(parser, own))
            if parser.table.n_matrix_columns and (marks := parser.with_missing(own[0][0]).missing_numbers):
                found = np.isin(values[kind], np.array(marks, values[kind].dtype))
                values[kind] = np.where(found, np.nan, values[kind])
        elif kind == "category":
            values |= _categories(parser, own)
        elif kind == "text":
            values[kind] = np.column_stack([texts(parser.table.values(at)) for _, at in own])
        else:
            values[kind] = np.column_stack([parser.days(at, c, local=True) for c, at in own])
    return values


def _inputs_of(kind: str, located: Located) -> Located:
    return [(column, position) for column, position in located if column.width and column.kind == kind]


def _numbers(parser: Parser, located: Located) -> np.ndarray:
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
            X[:, j] = parser.numbers(position, column)
    return X


def _finite(parser: Parser, located: Located, X: np.ndarray) -> np.ndarray:
    """Replace infinite values by NaN. A value that is too large for a learner's float32 counts as infinite."""
    if not any((np.abs(X[rows]) > LARGEST).any() for rows in row_blocks(*X.shape)):
        return X
    infinite = np.abs(X) > LARGEST
    names = listing(located[j][0].name for j in np.flatnonzero(infinite.any(axis=0)).tolist())
    parser.note(Note("infinite-value", f"Infinite values in {names} are read as missing values."))
    return np.where(infinite, X.dtype.type(np.nan), X)


def without_offsets(parser: Parser, located: Located, X: np.ndarray) -> np.ndarray:
    """Subtract each column's offset from X, which holds the input columns that are numbers."""
    moved = [(j, column, at) for j, (column, at) in enumerate(_inputs_of("number", located)) if column.offset]
    X = X.astype(np.float64) if moved else X  # This copies X, which may be the user's own array
    for j, column, position in moved:
        X[:, j] = less_offset(X[:, j], parser.residuals(position, column, X[:, j]), int(column.offset))
    return X


def category_code(column: Column, value: Any) -> int:
    """The code of a category. It is -1 for a missing value, and -2 for a category that training did not have."""
    code = column.code(value)
    return (column.missing_code if is_missing_mark(value) else -2) if code is None else code


def unseen_note(column: Column, values: Sequence[Any]) -> Note:
    return Note(
        "unseen-category",
        f"Column {column.name!r} has categories that the training data did not, so the model has learned nothing "
        f"about them: {listing(map(spelling, values), 5)}.",
    )


def missing_value_notes(complete: dict[str, bool | None], encoding: int) -> list[Note]:
    """Warn of columns with missing values. `complete` says of each whether it had none in training."""
    effect = unguarded = "may take them as a sign of either class. A newly trained model would not."
    if encoding > 1:
        effect = "reads them as values that do not raise the risk, so it may miss positives."
    endings = {
        True: f"where the training data had none. The model {effect}",
        None: f"and the model does not record whether its training data had any. If not, it {unguarded}",
    }
    return [
        Note("new-missing-values", f"There are missing values in {listing(names)}, {ending}")
        for state, ending in endings.items()
        if (names := [name for name in complete if complete[name] == state])
    ]


def _categories(parser: Parser, located: Located) -> dict[str, np.ndarray]:
    """The codes of the category columns. If some categories are new, their text is given under the key `NEW`."""
    found = {"category": np.empty((len(parser.table), len(located)), np.int32)}
    for j, (column, position) in enumerate(located):
        cells = parser.cells(position)
        codes = [category_code(column, value) for value in cells.values]
        found["category"][:, j] = cells.spread(codes, column.missing_code, np.int32)
        if unseen := [value for value, code in zip(cells.values, codes, strict=True) if code == -2]:
            parser.note(unseen_note(column, unseen))
            if NEW not in found:
                found[NEW] = np.empty(found["category"].shape, object)
            written = [spelling(v) if c == -2 else None for v, c in zip(cells.values, codes, strict=True)]
            found[NEW][:, j] = cells.spread(written, None, object)
    return found


def row_hashes(parser: Parser, located: Located, X: Any, encoding: int) -> np.ndarray:
    """The identity of each row: a hash of its id, or else of every column but the label and an index.

    X holds the input columns that are numbers, before their offsets are subtracted.
    """
    for column, position in located:
        if column.role == "id":
            return role_values(parser, position, column)
    if sparse.issparse(X):
        return finish_hashes(sparse_terms(X, encoding))
    sums = np.zeros(len(parser.table), np.uint64)
    for column, position in located:
        is_in_X = column.width and column.kind == "number"
        if column.role not in ("target", "index") and not is_in_X and not column.derived:
            add_column(sums, column.name, column_cells(parser, position, column, encoding))
    if X is not None:
        numbers = _inputs_of("number", located)
        if not all(raw := [not column.derived for column, _ in numbers]):
            numbers, X = list(compress(numbers, raw)), X[:, raw]
        blocks = () if X.dtype == np.float32 else row_blocks(*X.shape)
        long = np.flatnonzero(sum((np.abs(X[rows]) >= EXACT_LIMIT).any(axis=0) for rows in blocks))
        rests = {j: parser.residuals(numbers[j][1], numbers[j][0], X[:, j]) for j in long.tolist()}
        add_numbers(sums, [column.name for column, _ in numbers], X, rests, encoding)
    return finish_hashes(sums)


def role_values(parser: Parser, position: int, column: Column) -> np.ndarray:
    """The hashes of the ids or groups, or the times or weights. Every row must have a value."""

    def refuse_any(faulty: np.ndarray, problem: str) -> None:
        if faulty.any():
            in_all = f" ({faulty.sum():,} rows in all)" if faulty.sum() > 1 else ""
            problem = f"{problem}, as `{column.role}=` needs{in_all}"
            raise parser.refuse(position, int(faulty.argmax()), problem)

    if column.derived:
        return parser.numbers(position, column)
    if column.role in ("id", "group"):
        values, absent = value_hashes(parser.table.values(position), column.keep_case)
    else:
        absent = ~np.isfinite(values := parser.quantities(position, column))
    refuse_any(absent, "is missing, but every row must have a value")
    if column.role == "weight":
        refuse_any(values < 0, "is not a weight of zero or more")
    return values


def role_arrays(parser: Parser, located: Located) -> dict[str, np.ndarray]:
    return {ROLE_FIELDS[c.role]: role_values(parser, at, c) for c, at in located if c.role in ROLE_FIELDS}


def entity_values(parser: Parser, position: int, column: Column, hashes: np.ndarray | None) -> np.ndarray:
    """A hash of each row's entity. A row without one counts as an entity of its own."""
    values, absent = value_hashes(parser.table.values(position), column.keep_case)
    return np.where(absent, np.arange(len(values), dtype=np.uint64) if hashes is None else hashes, values)


def typed_frame(parser: Parser, located: Located) -> pd.DataFrame:
    """Every column but the label: numbers as floats, dates as dates, and the rest as text, with None if missing."""
    columns: dict[str, Any] = {}
    for column, at in located:
        if column.role == "target" or column.derived:
            continue
        if column.kind == "date":
            days = parser.days(at, column, strict=False, local=column.role != "time")
            columns[column.name] = np.rint(days * 86_400_000).astype("datetime64[ms]")
        elif column.kind == "number" and column.role not in ("id", "group", "entity", "id-like"):
            columns[column.name] = parser.numbers(at, column, strict=False)
        else:
            written = texts(parser.table.values(at))
            columns[column.name] = pd.Series(np.where(written == "", np.array(None), written), dtype=object)
    return pd.DataFrame(columns)


def miss_costs(parser: Parser, located: Located, name: str, y: np.ndarray | None) -> np.ndarray:
    """The cost of missing each row, from the column `name`. Every positive row of `y` must have one."""
    table, parser.advice = parser.table, "The objective takes the cost of a miss from this column."
    column, position = next(((c, at) for c, at in located if c.name == name), (None, table.find(name)))
    if position is None:
        raise InputError(f"{table.name} lacks the column {name!r}. {parser.advice}{table.suggestion(name)}")
    values = parser.numbers(position, column or Column(name, "number"))
    values = np.where(np.isfinite(values), values, np.nan)
    if y is not None and (faulty := (y == 1) & ~(values >= 0)).any():
        problem = f"is not a cost of zero or more, as every positive row needs ({faulty.sum():,} lack one)"
        raise parser.refuse(position, int(np.argmax(faulty)), problem, parser.advice)
    return values
