"""What MLflow imports to load a logged model.

Every stored model names this module, so its path and `_load_pyfunc` must never change.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from imbtk.core.errors import InputError
from imbtk.runtime.model import Model
from imbtk.runtime.storage import read_model
from imbtk.tracking._requests import in_model_process, replace_parsers

_PARAMS = {
    "score_threshold": "double",
    "probability_threshold": "double",
    "decimal": "string",
    "date_order": "string",
    "reasons": "long",
}
#: MLflow checks a declared column cell by cell, and keeps the signature in YAML. Both are slow beyond this.
MANY_COLUMNS = 500
_LABEL_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}
_JSON_TYPES = {str, int, float, bool, type(None)}


class ServedModel:
    """An imbtk model behind MLflow's `predict`."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def get_raw_model(self) -> Model:
        return self._model

    def predict(self, data: Any, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        options = {name: value for name in _PARAMS if (value := (params or {}).get(name)) is not None}
        if "reasons" not in options:
            frame = self._singly(data, options)
            return self._as_table(data, options) if frame is None else frame
        frame = self._as_table(data, options)
        # MLflow would write a reason that a row lacks as NaN, which is not JSON.
        for name in frame.columns[frame.columns.str.startswith("reason_")]:
            frame[name] = frame[name].astype(object).where(frame[name].notna(), None)
        return frame

    def _singly(self, data: Any, options: dict[str, Any]) -> pd.DataFrame | None:
        """The answer to a small request; None leaves it to the reader of tables, whose refusals name the row."""
        n_rows = len(data) if isinstance(data, list | pd.DataFrame) else 0
        if not (n_rows == 1 or (n_rows and self._model.scores_singly(n_rows))):
            return None
        if (records := _plain_records(data)) is None:
            return None
        try:
            answers = [self._model.predict_one(record, **options) for record in records]
        except InputError:
            return None
        labels = self._model.schema.labels
        columns = {name: np.array([answer[name] for answer in answers]) for name in self._model.outputs[1:]}
        chosen = [self._model.task.names.index(answer["prediction"]) for answer in answers]
        index = data.index if isinstance(data, pd.DataFrame) else None
        return pd.DataFrame({"prediction": labels.decode(chosen), **columns}, index)

    def _as_table(self, data: Any, options: dict[str, Any]) -> pd.DataFrame:
        try:
            if not (isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data)):
                return self._model.predict_frame(_as_rows(data), **options)
            # In one table, a key that only some records lack would pass for a missing value.
            alike: dict[tuple[Any, ...], list[int]] = {}
            for number, record in enumerate(data):
                alike.setdefault(tuple(sorted(record, key=str)), []).append(number)
            parts = (
                pd.DataFrame([_unwrapped(data[n]) for n in numbers], numbers, dtype=object)
                for numbers in alike.values()
            )
            return pd.concat([self._model.predict_frame(part, **options) for part in parts]).sort_index()
        except InputError as error:
            # The server answers this with status 400 and the message, and anything else with a traceback.
            raise MlflowException.invalid_parameter_value(str(error)) from error


def signature(model: Model, demanded: bool = False) -> ModelSignature:
    """Columns are declared without types, since MLflow's reject integers, categories and "?".

    MLflow enforces the declared names, so there are none where it would refuse the model's own training rows,
    unless a registry has `demanded` them.
    """
    schema = model.schema
    awkward = schema.respelled or any(c.optional for c in schema.columns) or len(schema.inputs) > MANY_COLUMNS
    by_name = (demanded or not awkward) and not (schema.sparse or schema.by_position)
    label = _LABEL_TYPES.get(np.array(model.classes_.tolist()).dtype.kind, "string")
    return ModelSignature(
        inputs=Schema([ColSpec(AnyType(), name) for name in model.schema.needed]) if by_name else None,
        outputs=Schema(
            [ColSpec(label, "prediction"), *(ColSpec("double", name) for name in model.outputs[1:])]
        ),
        params=ParamSchema([ParamSpec(name, kind, None) for name, kind in _PARAMS.items()]),
    )


def _load_pyfunc(path: str) -> ServedModel:
    """MLflow's entry point: `path` is the folder that `write_model` wrote."""
    if in_model_process():
        replace_parsers()
    return ServedModel(read_model(Path(path)))


def _plain_records(data: list[Any] | pd.DataFrame) -> list[dict[str, Any]] | None:
    """The rows, if they are of JSON's values under distinct names, as the server's parsers give them."""
    if isinstance(data, pd.DataFrame):
        # A named index counts as a column, and a typed column may say more than its values do.
        if data.columns.has_duplicates or any(data.index.names) or set(data.dtypes) != {np.dtype(object)}:
            return None
        names = data.columns.tolist()
        data = [dict(zip(names, row, strict=True)) for row in data.to_numpy().tolist()]
    is_plain = all(
        isinstance(row, dict) and set(map(type, row)) == {str} and set(map(type, row.values())) <= _JSON_TYPES
        for row in data
    )
    return data if is_plain else None


def _unwrapped(record: Mapping[Any, Any]) -> dict[Any, Any]:
    """MLflow's own parser makes an array of each value under `inputs`."""
    return {
        name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in record.items()
    }


def _as_rows(data: Any) -> Any:
    """Python's values stay objects, since a common type for a column would change some of them."""
    if isinstance(data, str | bytes | Path):
        # imbtk would open it as a file, and a client must not read the server's files.
        raise InputError("The model takes rows: a data frame, records or an array; got a string.")
    try:
        if isinstance(data, Mapping):
            return pd.DataFrame(
                {name: np.array(values, object, ndmin=1) for name, values in data.items()}, dtype=object
            )
        if isinstance(data, list):
            if len(set(map(np.shape, data))) > 1:
                raise ValueError("they differ in length.")
            return np.array(data, object)
    except ValueError as error:
        raise InputError(f"The rows do not form a table: {error}") from error
    return data
