"""What MLflow imports to load a logged model.

Every stored model names this module, so its path and `_load_pyfunc` must never change.
"""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from imbtk.errors import InputError
from imbtk.model import Model
from imbtk.storage import read_model

THRESHOLDS = ("score_threshold", "probability_threshold")
#: MLflow checks a declared column cell by cell, and keeps the signature in YAML. Both are slow beyond this.
MAX_DECLARED_COLUMNS = 500
_LABEL_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}


class ServedModel:
    """An imbtk model behind MLflow's `predict`."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def get_raw_model(self) -> Model:
        return self._model

    def predict(self, data: Any, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        try:
            thresholds = {name: (params or {}).get(name) for name in THRESHOLDS}
            return self._model.predict_frame(_as_rows(data), **thresholds)
        except InputError as error:
            # The server answers this with status 400 and the message, and anything else with a traceback.
            raise MlflowException.invalid_parameter_value(str(error)) from error


def signature(model: Model) -> ModelSignature:
    """Columns are declared without types, since MLflow's reject integers, categories and "?"."""
    schema = model.schema
    by_name = not (schema.sparse or schema.by_position or len(schema.inputs) > MAX_DECLARED_COLUMNS)
    label = _LABEL_TYPES.get(np.array(model.classes_.tolist()).dtype.kind, "string")
    return ModelSignature(
        inputs=Schema([ColSpec(AnyType(), name) for name in schema.inputs]) if by_name else None,
        outputs=Schema(
            [ColSpec(label, "prediction"), ColSpec("double", "probability"), ColSpec("double", "score")]
        ),
        params=ParamSchema([ParamSpec(name, "double", None) for name in THRESHOLDS]),
    )


def _load_pyfunc(path: str) -> ServedModel:
    """MLflow's entry point: `path` is the folder that `write_model` wrote."""
    if "mlflow.pyfunc.scoring_server.app" in sys.modules:
        # This process is MLflow's server, and has no other model. It asks these types of a CSV request, and
        # MLflow's own answer for untyped columns is an error. As text, a code like 007 stays as written.
        Schema.pandas_types = lambda self: [str] * len(self.inputs)
    return ServedModel(read_model(Path(path)))


def _as_rows(data: Any) -> Any:
    """Without declared columns, MLflow passes on whatever a request held."""
    if isinstance(data, str | bytes | Path):
        # imbtk would open it as a file, and a client must not read the server's files.
        raise InputError("The model takes rows: a data frame, records or an array; got a string.")
    if isinstance(data, np.ndarray) and data.ndim == 1 and data.dtype == object:
        data = data.tolist()
    try:
        if isinstance(data, Mapping):
            columns = {name: np.atleast_1d(values) for name, values in data.items()}
            return pd.DataFrame(columns)
        if isinstance(data, list):
            return pd.DataFrame(data) if data and isinstance(data[0], Mapping) else np.asarray(data)
    except ValueError as error:
        raise InputError(f"The rows do not form a table: {error}") from error
    return data
