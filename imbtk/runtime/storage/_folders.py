"""Finds the model in a folder, which may be MLflow's or the model's own."""

import os
from pathlib import Path

from imbtk.core.errors import InputError, ModelError, redacted
from imbtk.runtime.model import Model
from imbtk.runtime.storage._model_file import read_model

_URI_FORMS = "models:/NAME@ALIAS, models:/NAME/VERSION, models:/m-ID, runs:/RUN_ID/model, or a model's folder"


def load_folder(folder: Path, uri: str) -> Model:
    """`uri` is what the user gave, for messages."""
    own = folder / "data" / "imbtk_model" if (folder / "MLmodel").is_file() else folder
    if not (own / "model.json").is_file():
        raise no_model(f"at {uri!r}" if own == folder else f"that imbtk logged at {uri!r}")
    forbidden = os.environ.get("MLFLOW_ALLOW_MODEL_CODE_EXECUTION", "").lower() in ("false", "0")
    if forbidden and any(own.glob("*.skops")):
        raise ModelError(
            "This model names classes for the loader to import, and MLFLOW_ALLOW_MODEL_CODE_EXECUTION "
            "forbids that. If you trust the model, unset the variable."
        )
    return read_model(own)


def no_model(where: str) -> InputError:
    return InputError(redacted(f"There is no model {where}. Give {_URI_FORMS}."))
