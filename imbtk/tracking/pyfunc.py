"""What MLflow imports to load a logged model.

Every stored model names this module, so its path and `_load_pyfunc` must never change.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from imbtk.core.errors import InputError
from imbtk.runtime.model import Model
from imbtk.runtime.requests import PARAMS, answer_as_table, answer_singly
from imbtk.runtime.storage import read_model
from imbtk.tracking._requests import as_bad_request, in_model_process, replace_parsers

#: MLflow checks a declared column cell by cell, and keeps the signature in YAML. Both are slow beyond this.
MANY_COLUMNS = 500
_LABEL_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}


class ServedModel:
    """An imbtk model behind MLflow's `predict`."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def get_raw_model(self) -> Model:
        return self._model

    def predict(self, data: Any, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        model = self._model
        options = {name: value for name in PARAMS if (value := (params or {}).get(name)) is not None}
        with as_bad_request():
            if model.history:
                raise InputError(
                    "This model scores a row from earlier events, and MLflow keeps none. Serve it with `imbtk serve`, "
                    "which takes them. In Python, use imbtk.load_model(MODEL_URI).stream(past=...)."
                )
            if (answers := answer_singly(model, data, options)) is None:
                return answer_as_table(model, data, options)
        columns = {name: np.array([answer[name] for answer in answers]) for name in model.outputs[1:]}
        chosen = [model.task.names.index(answer["prediction"]) for answer in answers]
        index = data.index if isinstance(data, pd.DataFrame) else None
        return pd.DataFrame({"prediction": model.schema.labels.decode(chosen), **columns}, index)


def signature(model: Model, demanded: bool = False) -> ModelSignature:
    """Make the model's signature. Its columns have no types, since MLflow's types reject integers, categories and "?".

    MLflow enforces the declared names, so there are none where it would refuse the model's own training rows,
    unless a registry has `demanded` them.
    """
    schema = model.schema
    awkward = schema.respelled or any(c.optional for c in schema.columns) or len(schema.inputs) > MANY_COLUMNS
    by_name = (demanded or not awkward) and not (schema.sparse or schema.by_position)
    label = _LABEL_TYPES.get(np.array(model.classes_.tolist()).dtype.kind, "string")
    return ModelSignature(
        inputs=Schema([ColSpec(AnyType(), name) for name in schema.raw_needed]) if by_name else None,
        outputs=Schema(
            [ColSpec(label, "prediction"), *(ColSpec("double", name) for name in model.outputs[1:])]
        ),
        params=ParamSchema([ParamSpec(name, kind, None) for name, kind in PARAMS.items()]),
    )


def _load_pyfunc(path: str) -> ServedModel:
    """MLflow's entry point: `path` is the folder that `write_model` wrote."""
    if in_model_process():
        replace_parsers()
    return ServedModel(read_model(Path(path)))
