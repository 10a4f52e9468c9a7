"""Hands a served request's values to imbtk as they were sent.

MLflow's server builds a data frame with pandas' guesses before a model sees anything. A model has no hook for that,
so the server's parsers are replaced, in a process that exists only to run this model.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from inspect import signature
from pathlib import Path
from typing import Any

import mlflow
from mlflow.exceptions import MlflowException

from imbtk.core.errors import InputError, Note, warn
from imbtk.runtime.requests import from_csv, from_json, from_parquet

#: The functions of MLflow's scoring server that are replaced, with their parameters. They are not public.
_REPLACED = {
    "parse_csv_input": ["csv_input", "schema"],
    "parse_parquet_input": ["parquet_input"],
    "infer_and_parse_data": ["data", "schema"],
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
    # For a model that declares its columns, MLflow would drop other spellings of them and build its frame.
    mlflow.models.Model.get_input_schema = lambda self: None


def _parameters(module: Any, name: str) -> list[str] | None:
    function = getattr(module, name, None)
    return list(signature(function).parameters) if callable(function) else None


@contextmanager
def as_bad_request() -> Iterator[None]:
    """Turn an `InputError` into MLflow's own exception, which its server answers with status 400 and not a traceback."""
    try:
        yield
    except InputError as error:
        raise MlflowException.invalid_parameter_value(str(error)) from error


@as_bad_request()
def _from_csv(csv_input: Any, schema: Any = None) -> Any:
    return from_csv(csv_input.read() if hasattr(csv_input, "read") else Path(csv_input).read_bytes().decode())


@as_bad_request()
def _from_parquet(parquet_input: Any) -> Any:
    """MLflow passes the argument by this name."""
    return from_parquet(parquet_input)


@as_bad_request()
def _from_json(parse: Callable[..., Any], data: Mapping[str, Any], schema: Any = None) -> Any:
    # MLflow's parser says what a request must look like.
    return parse(data, schema) if (rows := from_json(data)) is None else rows
