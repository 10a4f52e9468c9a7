"""Reads and answers a request in MLflow's scoring protocol, for `imbtk serve` and MLflow's server alike.

Values reach the model as they were sent. Under pandas' guesses, the text 007 would become 7, a null would round the long
integers in other rows, and a key that one record lacks would become a missing value.
"""

import csv
from collections.abc import Mapping
from functools import lru_cache
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from imbtk.core.errors import InputError
from imbtk.data.cells import caseless, key
from imbtk.data.schema import Schema
from imbtk.runtime.model import FEW_ROWS, Model

#: What a request may give under `params`, with MLflow's name for each type.
PARAMS = {
    "score_threshold": "double",
    "probability_threshold": "double",
    "decimal": "string",
    "date_order": "string",
    "date_format": "string",
    "time_zone": "string",
    "missing": "string",
    "reasons": "long",
}
READING_PARAMS = [name for name, kind in PARAMS.items() if kind == "string"]
JSON_TYPES = {str, int, float, bool, type(None)}
_caseless = lru_cache(4096)(caseless)

Record = dict[str, Any]


def from_csv(text: str, max_rows: int | None = None) -> Any:
    """Parse up to `max_rows` rows under the header. Every value stays text."""
    try:
        lines = csv.reader(StringIO(text.removeprefix("\ufeff"), newline=""), strict=True)
        header = next(lines)
        # With one column, an empty line is a row whose value is missing.
        rows = list(islice((row or [""] for row in lines if row or len(header) == 1), max_rows))
    except (csv.Error, StopIteration) as error:
        raise InputError(f"The request is not CSV with a header. {error}".strip()) from error
    return _with_columns(rows, header)


def from_parquet(file: Any) -> pa.Table:
    try:
        return parquet.read_table(file)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"The request is not Parquet: {error}") from error


def from_json(data: Mapping[str, Any]) -> Any:
    """Return the rows of a request whose `params` were removed, or None if it has none of the protocol's forms."""
    match list(data.items()):
        case [("dataframe_split", {"data": [*rows], "columns": [*columns]})]:
            return _with_columns(rows, columns)
        case [("dataframe_split", {"data": [*rows]})]:
            return rows
        case [("dataframe_records", list() as rows)] | [("instances" | "inputs", rows)]:
            return rows
    return None


def _with_columns(rows: list[Any], columns: list[Any]) -> Any:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != len(columns):
            raise InputError(f"Row {number} does not have one value for each of the {len(columns)} columns.")
    if 0 < len(rows) <= FEW_ROWS and set(map(type, columns)) == {str} and len(set(columns)) == len(columns):
        return [dict(zip(columns, row, strict=True)) for row in rows]  # a frame takes longer than the scoring
    return pd.DataFrame(rows, columns=columns, dtype=object)


def answer_singly(model: Model, data: Any, options: dict[str, Any]) -> list[Record] | None:
    """Answer a small request row by row. Return None to leave it to `answer_as_table`, whose errors name the row."""
    n_rows = len(data) if isinstance(data, list | pd.DataFrame) else 0
    if "reasons" in options or not (n_rows == 1 or (n_rows and model.scores_singly(n_rows))):
        return None
    if (records := _plain_records(data)) is None:
        return None
    try:
        return [model.predict_one(record, **options) for record in records]
    except InputError:
        return None


def answer_as_table(model: Model, data: Any, options: dict[str, Any]) -> pd.DataFrame:
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        # In one table, a key that only some records lack would look like a missing value.
        alike: dict[tuple[Any, ...], list[int]] = {}
        for number, record in enumerate(data):
            alike.setdefault(tuple(sorted(record, key=str)), []).append(number)
        parts = (
            pd.DataFrame([_unwrapped(data[n]) for n in numbers], numbers, dtype=object)
            for numbers in alike.values()
        )
        frame = pd.concat([model.predict_frame(part, **options) for part in parts]).sort_index()
    else:
        frame = model.predict_frame(_as_rows(data), **options)
    # A reason that a row lacks would be written as NaN, which is not JSON.
    for name in frame.columns[frame.columns.str.startswith("reason_")]:
        frame[name] = frame[name].astype(object).where(frame[name].notna(), None)
    return frame


def answer(model: Model, data: Any, options: dict[str, Any]) -> list[Record]:
    if isinstance(data, list) and len(data) == 1 and isinstance(data[0], dict) and "reasons" not in options:
        return [model.predict_one(data[0], **options)]
    return answer_singly(model, data, options) or answer_as_table(model, data, options).to_dict("records")


def as_records(data: Any, schema: Schema | None = None) -> list[Record]:
    """Convert a request's rows to dicts. With a `schema`, an array without names may hold the inputs in order."""
    if isinstance(data, list) and all(isinstance(row, dict) for row in data):
        return data
    rows = pd.DataFrame(data.to_pydict(), dtype=object) if isinstance(data, pa.Table) else _as_rows(data)
    if schema and isinstance(rows, np.ndarray) and rows.shape[1:] == (len(schema.inputs),):
        rows = pd.DataFrame(rows, columns=schema.inputs)
    if not isinstance(rows, pd.DataFrame) or rows.columns.has_duplicates:
        raise InputError("These rows must name their columns, each once. Send them as 'dataframe_records'.")
    return [dict(zip(map(str, rows.columns), row, strict=True)) for row in rows.to_numpy(object).tolist()]


def cell(record: Mapping[str, Any], name: str | None) -> Any:
    """Return a column's value, or None if the record lacks it. The name is matched as in a table."""
    if name is None or name in record:
        return name and record[name]
    return next((record[sent] for sent in record if _caseless(sent) == _caseless(name)), None)


def checked_label(schema: Schema, id: Any, value: Any) -> tuple[Any, Any]:
    roles, labels = schema.roles, schema.labels
    if roles.id is None:
        raise InputError("Labels are joined to rows by id, and this model has none. Train it with `id=`.")
    if id is None or id != id or isinstance(id, list | dict) or not key(id):
        raise InputError(f"A label needs a value for {roles.id!r}; got {id!r}.")
    if isinstance(value, list | dict) or labels.code(value) < 0:
        raise InputError(f"The label of {id!r} needs a class in {roles.target!r}; got {value!r}.")
    return id, value


def example_rows(schema: Schema, n_rows: int) -> pd.DataFrame:
    """Make up rows that have every column that a request needs."""
    rows = schema.example(n_rows)
    if schema.history is None:
        return rows
    # The example lacks the time, the entities, and the columns that only the history reads.
    kinds = {column.name: column.kind for column in schema.columns}
    absent = {k: "2025-01-01" if kinds[k] == "date" else 1 for k in schema.history.columns if k not in rows}
    return rows.assign(**absent)[schema.raw_needed]


def _plain_records(data: list[Any] | pd.DataFrame) -> list[dict[str, Any]] | None:
    """Return the rows as dicts if they hold only JSON values under distinct names, as the server's parsers give them."""
    if isinstance(data, pd.DataFrame):
        # A named index counts as a column, and a typed column may say more than its values do.
        if data.columns.has_duplicates or any(data.index.names) or set(data.dtypes) != {np.dtype(object)}:
            return None
        names = data.columns.tolist()
        data = [dict(zip(names, row, strict=True)) for row in data.to_numpy().tolist()]
    is_plain = all(
        isinstance(row, dict) and set(map(type, row)) == {str} and set(map(type, row.values())) <= JSON_TYPES
        for row in data
    )
    return data if is_plain else None


def _unwrapped(record: Mapping[Any, Any]) -> dict[Any, Any]:
    """Undo what MLflow's own parser does under `inputs`, where it makes an array of each value."""
    return {name: v.tolist() if isinstance(v, np.ndarray) else v for name, v in record.items()}


def _as_rows(data: Any) -> Any:
    """Make a frame or an array of Python objects, since one type for a whole column would change some of its values."""
    if isinstance(data, str | bytes | Path):
        # imbtk would open it as a file, and a client must not read the server's files.
        raise InputError("The model takes rows: a data frame, records or an array; got a string.")
    try:
        if isinstance(data, Mapping):
            return pd.DataFrame({k: np.array(v, object, ndmin=1) for k, v in data.items()}, dtype=object)
        if isinstance(data, list) and data:
            if len(set(map(np.shape, data))) > 1:
                raise ValueError("they differ in length.")
            return np.array(data, object)
    except ValueError as error:
        raise InputError(f"The rows do not form a table: {error}") from error
    return data
