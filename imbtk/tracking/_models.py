"""Logs a model to MLflow, and downloads one from any model URI."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow
import numpy as np
import pandas as pd
from mlflow.artifacts import download_artifacts
from mlflow.entities import LoggedModelOutput
from mlflow.exceptions import MlflowException

from imbtk.core.errors import InputError, TrackingError, redacted
from imbtk.data.cells import spelling
from imbtk.runtime.model import Model
from imbtk.runtime.requests import example_rows
from imbtk.runtime.storage import MODEL, load_folder, no_model, plain, write_model
from imbtk.tracking import pyfunc
from imbtk.tracking._registry import NOT_FOUND
from imbtk.tracking._requirements import requirements
from imbtk.tracking._store import CATALOGS, open_registry, open_store, tracking_uri
from imbtk.tracking._wheels import write_wheel

_NAME = "model"


def log_model(
    client: mlflow.MlflowClient, model: Model, run_id: str, example: pd.DataFrame | None = None
) -> str:
    """Log the model as an output of a run, and give its URI. The run's status stays as it is."""
    # mlflow.pyfunc.log_model would need an active run, copy all its metrics, and load the model again.
    run = client.get_run(run_id)
    logged = client.create_logged_model(run.info.experiment_id, _NAME, run_id, params=run.data.params)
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
    return logged.model_uri


def save_model(model: Model, folder: Path, example: pd.DataFrame | None = None, identity: Any = None) -> None:
    """Write an MLflow model into a new folder."""
    inputs, labels = model.schema.raw_needed, model.task.describe()
    if example is None or not set(inputs) <= set(example.columns):
        example = example_rows(model.schema, 5 if len(inputs) <= pyfunc.MANY_COLUMNS else 1)
    with TemporaryDirectory() as scratch:
        pins, carried = requirements(write_model(model, own := Path(scratch, "imbtk_model")))
        wheels = [write_wheel(distribution, Path(scratch)) for distribution in carried]
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=pyfunc.__name__,
            data_path=str(own),
            code_paths=[str(wheel) for wheel in wheels],
            pip_requirements=[*pins, "--find-links code", *map(_pin, wheels)],
            mlflow_model=identity,
            signature=pyfunc.signature(model, demanded=mlflow.get_registry_uri().startswith(CATALOGS)),
            input_example=_in_json(example[inputs]),
            metadata={"imbtk_format": MODEL.number, **labels},
            # Otherwise a uv.lock in the working directory is copied, and replaces these requirements.
            uv_project_path=scratch,
        )


def _pin(wheel: Path) -> str:
    """pip would look for a wheel's path from its working folder, but for `--find-links` from the requirements file."""
    name, version, _ = wheel.name.split("-", 2)
    # MLflow passes over a line with this comment. Otherwise it warns at each load that the version is not installed.
    return f"{name}=={version}\t# carried in code/"


def _in_json(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows as a JSON request holds them: what JSON has no type for is written as text."""

    def cell(value: Any) -> Any:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return None
        is_number = isinstance(value, bool | int | float | np.number | np.bool)
        return plain(value) if is_number else spelling(value, keep_zone=True)

    cells = [[cell(value) for value in row] for row in rows.astype(object).to_numpy()]
    return pd.DataFrame(cells, columns=rows.columns, dtype=object)


def load_logged(uri: str) -> Model:
    """The model at any URI from which MLflow downloads artifacts."""
    with TemporaryDirectory() as scratch:
        return load_folder(_download_model(uri, scratch), uri)


def _download_model(uri: str, folder: str) -> Path:
    """Where the files of `uri` can be read: in `folder`, unless they are on this disk already."""
    store = None
    if re.match(r"models:/[^/@]+[/@].", uri):
        store = open_registry()
    elif uri.startswith(("models:", "runs:", "mlflow-artifacts:")):
        store = open_store(create=False)
    try:
        if store is None or store.uri.startswith(CATALOGS):
            return Path(download_artifacts(uri, dst_path=folder))
        # Files that a tracking server keeps are fetched from it; with none set, the registry is taken for it.
        server = tracking_uri() if tracking_uri().startswith("http") else store.uri
        source = _location(store.client, uri)
        on_disk = source.startswith(("/", "file:"))
        return Path(download_artifacts(source, dst_path=None if on_disk else folder, tracking_uri=server))
    except (MlflowException, OSError, ValueError) as error:
        reason = str(error).strip().rstrip(".")
        if getattr(error, "error_code", None) not in NOT_FOUND and "API request" in reason:
            raise TrackingError(redacted(f"The model {uri} cannot be downloaded: {reason}.")) from error
        raise no_model(f"{uri}{f' in {store.uri}' if store else ''}: {reason}") from error


def download_data(uri: str, folder: str) -> Path:
    """Copy a remote file or folder into `folder`, as `mlflow run` does for a parameter of type path."""
    try:
        return Path(download_artifacts(uri, dst_path=folder))
    except (MlflowException, OSError, ValueError) as error:
        problem = f"{uri} cannot be downloaded; if it is a database, give `table=` or `query=`. {error}"
        raise InputError(redacted(problem)) from None


def _location(client: mlflow.MlflowClient, uri: str) -> str:
    """Where a model's files are. MLflow would look in its global store, whichever store it is given."""
    if of_run := re.fullmatch(r"runs:/(\w+)/model/?", uri):
        outputs = client.get_run(of_run[1]).outputs.model_outputs
        logged = [client.get_logged_model(output.model_id) for output in outputs]
        ready = [model for model in logged if model.name == _NAME and model.status == "READY"]
        return max(ready, key=lambda model: model.creation_timestamp).artifact_location if ready else uri
    if by_id := re.fullmatch(r"models:/(m-\w+)", uri):
        return client.get_logged_model(by_id[1]).artifact_location
    if named := re.fullmatch(r"models:/([^/@]+)(?:/(\d+)|@(.+))", uri):
        version = named[2] or client.get_model_version_by_alias(named[1], named[3]).version
        return client.get_model_version_download_uri(named[1], str(version))
    return uri
