"""Logs a model to MLflow, and loads one from any model URI."""

import os
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
import pandas as pd
from mlflow.entities import LoggedModelOutput
from mlflow.exceptions import MlflowException

from imbtk.errors import InputError, ModelError, TrackingError, redacted
from imbtk.model import Model
from imbtk.storage import MODEL_FORMAT, read_model, write_model
from imbtk.tracking import pyfunc
from imbtk.tracking._requirements import requirements
from imbtk.tracking._store import open_store
from imbtk.tracking._wheels import write_wheel

_NAME = "model"
#: The folder of `write_model`, which MLflow keeps under `data`.
_OWN_FOLDER = "imbtk_model"
_STORE_SCHEMES = ("models:", "runs:", "mlflow-artifacts:")
_URI_FORMS = "models:/NAME@ALIAS, models:/NAME/VERSION, models:/m-ID, runs:/RUN_ID/model, or a model's folder"
_NOT_FOUND = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE", "NOT_FOUND")


@dataclass(frozen=True)
class LoggedModel:
    model_id: str

    @property
    def uri(self) -> str:
        return f"models:/{self.model_id}"


def log_model(model: Model, run_id: str, example: pd.DataFrame | None = None) -> LoggedModel:
    """Log the model as an output of a run, in the store that is open. The run's status stays as it is."""
    # mlflow.pyfunc.log_model would need an active run, copy all its metrics, and load the model again.
    client = mlflow.MlflowClient()
    logged = client.create_logged_model(client.get_run(run_id).info.experiment_id, _NAME, run_id)
    try:
        identity = mlflow.models.Model(run_id=run_id, model_id=logged.model_id, model_uuid=logged.model_id)
        with TemporaryDirectory() as scratch:
            save_model(model, Path(scratch, _NAME), example, identity)
            client.log_model_artifacts(logged.model_id, str(Path(scratch, _NAME)))
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    except BaseException:
        client.finalize_logged_model(logged.model_id, "FAILED")
        raise
    client.finalize_logged_model(logged.model_id, "READY")
    return LoggedModel(logged.model_id)


def save_model(
    model: Model,
    folder: Path,
    example: pd.DataFrame | None = None,
    identity: "mlflow.models.Model | None" = None,
) -> None:
    """Write an MLflow model into a new folder."""
    inputs = model.schema.inputs
    if example is None or not set(inputs) <= set(example.columns):
        example = model.schema.example(5 if len(inputs) <= pyfunc.MAX_DECLARED_COLUMNS else 1)
    with TemporaryDirectory() as scratch:
        pins, carried = requirements(write_model(model, Path(scratch, _OWN_FOLDER)))
        wheels = [write_wheel(distribution, Path(scratch)) for distribution in carried]
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=pyfunc.__name__,
            data_path=str(Path(scratch, _OWN_FOLDER)),
            code_paths=[str(wheel) for wheel in wheels],
            pip_requirements=[*pins, *(f"code/{wheel.name}" for wheel in wheels)],
            mlflow_model=identity,
            signature=pyfunc.signature(model),
            input_example=example[inputs],
            metadata={"imbtk_format": MODEL_FORMAT, "positive_label": str(model.positive_label)},
            # Otherwise a uv.lock in the working directory is copied, and replaces these requirements.
            uv_project_path=scratch,
        )


def load_model(uri: str | PathLike[str]) -> Model:
    """Load a model that imbtk logged.

    Parameters
    ----------
    uri : str or path
        ``models:/NAME@ALIAS``, ``models:/NAME/VERSION``, ``models:/m-ID``, ``runs:/RUN_ID/model``, any other
        URI from which MLflow downloads artifacts, or a model's folder.

    Returns
    -------
    model
        Its `predict_frame`, `predict` and `predict_proba` take raw rows.

    Raises
    ------
    imbtk.errors.InputError
        There is no imbtk model at `uri`.
    imbtk.errors.ModelError
        The model has a newer format, or would predict differently in this environment.

    Notes
    -----
    Loading imports the classes that the model names. Load only models that you trust.

    Examples
    --------
    >>> import imbtk
    >>> table = imbtk.demo_table()
    >>> result = imbtk.train(table, target="fraud", trials=0)  # doctest: +SKIP
    >>> imbtk.load_model(result.model_uri).predict_frame(table)  # doctest: +SKIP
    """
    uri = os.fspath(uri)
    if uri.startswith(_STORE_SCHEMES):
        open_store(create=False)
    elif "://" not in uri and not uri.startswith(("file:", "dbfs:")):
        return _read(Path(uri).expanduser(), uri)
    with TemporaryDirectory() as scratch:
        return _read(_download(uri, scratch), uri)


def _download(uri: str, folder: str) -> Path:
    try:
        return Path(mlflow.artifacts.download_artifacts(uri, dst_path=folder))
    except (MlflowException, OSError, ValueError) as error:
        reason = redacted(str(error)).strip().rstrip(".")
        code = getattr(error, "error_code", None)
        if code not in _NOT_FOUND and "API request" in reason:
            raise TrackingError(f"The model {redacted(uri)} cannot be downloaded: {reason}.") from error
        store = f" in {redacted(mlflow.get_tracking_uri())}" if uri.startswith(_STORE_SCHEMES) else ""
        raise InputError(f"There is no model {redacted(uri)}{store}: {reason}. Give {_URI_FORMS}.") from error


def _read(folder: Path, uri: str) -> Model:
    for own in (folder / "data" / _OWN_FOLDER, folder):
        if (own / "model.json").is_file():
            _check_code_may_run(own)
            return read_model(own)
    if (folder / "MLmodel").is_file():
        raise InputError(f"{redacted(uri)} is an MLflow model that imbtk did not log. Use mlflow.pyfunc.")
    raise InputError(f"There is no model at {redacted(uri)!r}. Give {_URI_FORMS}.")


def _check_code_may_run(folder: Path) -> None:
    forbidden = os.environ.get("MLFLOW_ALLOW_MODEL_CODE_EXECUTION", "").lower() in ("false", "0")
    if forbidden and any(folder.glob("*.skops")):
        raise ModelError(
            "This model names classes for the loader to import, and MLFLOW_ALLOW_MODEL_CODE_EXECUTION "
            "forbids that. If you trust the model, unset the variable."
        )
