"""Hands a served request's values to imbtk as they were sent.

MLflow's server builds a data frame with pandas' guesses before a model sees anything. The code 007 becomes 7,
a null rounds the long integers in other rows, and a key that one record lacks becomes a missing value. A model
has no hook for that, so the server's parsers are replaced, in a process that exists only to run this model.
"""

import csv
import sys
from collections.abc import Callable, Mapping
from functools import cache, partial
from inspect import signature
from io import StringIO
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
import pyarrow as pa
from mlflow.exceptions import MlflowException
from pyarrow import parquet

from imbtk.core.errors import Note, warn

#: The functions of MLflow's scoring server that are replaced, with their parameters. They are not public.
_REPLACED = {
    "parse_csv_input": ["csv_input", "schema"],
    "parse_parquet_input": ["parquet_input"],
    "infer_and_parse_data": ["data", "schema"],
    "invocations": ["data", "content_type", "model", "input_schema"],
}


def in_model_process() -> bool:
    """Whether this is the process of `mlflow models serve` or `mlflow models predict`."""
    return (
        "mlflow.pyfunc.scoring_server.app" in sys.modules
        or sys.argv[1:3] == ["models", "predict"]
        or "_mlflow_pyfunc_backend_predict.py" in "".join(sys.argv[:1])
    )


@cache
def replace_parsers() -> None:
    """Replace all of them or, if MLflow is no longer as they expect, none."""
    try:
        from mlflow.pyfunc import scoring_server as server
    except ImportError:
        server = None
    if changed := [name for name, expected in _REPLACED.items() if _parameters(server, name) != expected]:
        text = (
            f"The scoring server of MLflow {mlflow.__version__} is not as imbtk expects ({', '.join(changed)}), so "
            "MLflow's own parsers read the requests. They guess types: the text 007 may become 7, and long "
            "integers may be rounded. To avoid that, serve the model with the MLflow in its requirements.txt."
        )
        warn(Note("mlflow-parsers-changed", text))
        return
    server.parse_csv_input = _from_csv
    server.parse_parquet_input = _from_parquet
    server.infer_and_parse_data = partial(_from_json, server.infer_and_parse_data)
    server.invocations = partial(_without_declared_columns, server.invocations)


def _parameters(module: Any, name: str) -> list[str] | None:
    function = getattr(module, name, None)
    return list(signature(function).parameters) if callable(function) else None


def _without_declared_columns(
    invoke: Callable[..., Any], data: bytes, content_type: str, model: Any, input_schema: Any
) -> Any:
    # For a model that declares its columns, MLflow would drop other spellings of them and build its frame.
    model.metadata.signature.inputs = None
    return invoke(data, content_type, model, None)


def _from_csv(csv_input: Any, schema: Any = None) -> pd.DataFrame:
    text = csv_input.read() if hasattr(csv_input, "read") else Path(csv_input).read_bytes().decode()
    try:
        header, *rows = csv.reader(StringIO(text.removeprefix("\ufeff"), newline=""), strict=True)
    except (csv.Error, ValueError) as error:
        raise _refusal(f"The request is not CSV with a header: {error}") from error
    # With one column, an empty line is a row whose value is missing.
    return _frame([row or [""] for row in rows if row or len(header) == 1], header)


def _from_parquet(parquet_input: Any) -> pa.Table:
    try:
        return parquet.read_table(parquet_input)
    except (pa.ArrowException, OSError) as error:
        raise _refusal(f"The request is not Parquet: {error}") from error


def _from_json(parse: Callable[..., Any], data: Mapping[str, Any], schema: Any = None) -> Any:
    match list(data.items()):
        case [("dataframe_split", {"data": [*rows], "columns": [*columns]})]:
            return _frame(rows, columns)
        case [("dataframe_split", {"data": [*rows]})]:
            return rows
        case [("dataframe_records", list() as rows)] | [("instances" | "inputs", rows)]:
            return rows
    return parse(data, schema)  # it says what a request must look like


def _frame(rows: list[Any], columns: list[Any]) -> pd.DataFrame:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != len(columns):
            raise _refusal(f"Row {number} does not have one value for each of the {len(columns)} columns.")
    return pd.DataFrame(rows, columns=columns, dtype=object)


def _refusal(message: str) -> MlflowException:
    return MlflowException.invalid_parameter_value(message)
