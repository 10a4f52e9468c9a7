"""Finds the MLflow store, and checks quickly that it can be used."""

import os
import shlex
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import mlflow
import requests

from imbtk.errors import ImbtkError, InputError, TrackingError, redacted

_URI = "MLFLOW_TRACKING_URI"
_PATIENCE_SECONDS = 5
#: Used unless the user sets them. With MLflow's own, a server that has gone away is tried for minutes on every call.
_SETTINGS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
_defaults_given: set[str] = set()


@dataclass(frozen=True)
class Store:
    uri: str
    client: Any

    @property
    def shown(self) -> str:
        return redacted(self.uri)

    @property
    def viewer(self) -> str:
        """The address of MLflow's UI, or the command that opens it."""
        is_server = self.uri.startswith(("http", "databricks"))
        return self.shown if is_server else f"mlflow ui --backend-store-uri {shlex.quote(self.shown)}"

    def experiment_id(self, name: str | None) -> str:
        if not name and os.environ.get("MLFLOW_EXPERIMENT_ID"):
            return os.environ["MLFLOW_EXPERIMENT_ID"]
        name = name or os.environ.get("MLFLOW_EXPERIMENT_NAME") or "Default"
        if (experiment := self.client.get_experiment_by_name(name)) is None:
            try:
                return self.client.create_experiment(name)
            except mlflow.MlflowException:  # another process may have made it just now
                if (experiment := self.client.get_experiment_by_name(name)) is None:
                    raise
        if experiment.lifecycle_stage != "active":
            raise InputError(
                f"The experiment {name!r} is deleted. Restore it, or name another with `experiment=`."
            )
        return experiment.experiment_id


def open_store(create: bool = True) -> Store:
    """The store that MLflow's settings name, or else SQLite in the working directory."""
    for name, value in _SETTINGS.items():
        os.environ.setdefault(name, value)
    if not mlflow.is_tracking_uri_set() or mlflow.get_tracking_uri() in _defaults_given:
        # Unlike set_tracking_uri, the variable does not override one that the user sets later.
        os.environ[_URI] = f"sqlite:///{Path('mlflow.db').resolve().as_posix()}"
        _defaults_given.add(os.environ[_URI])
    uri = mlflow.get_tracking_uri()
    with failures_explained(f"The MLflow store {uri} cannot be opened"), _ready(uri, create):
        client = mlflow.MlflowClient(uri)
        client.search_experiments(max_results=1)
    return Store(uri, client)


@contextmanager
def failures_explained(what: str) -> Iterator[None]:
    """MLflow passes on the errors of whichever database or HTTP client is beneath it."""
    try:
        yield
    except ImbtkError:
        raise
    except Exception as error:
        raise TrackingError(
            redacted(f"{what}: {str(error).strip()[:400]}")
        ) from None  # the cause may hold a password


def _ready(uri: str, create: bool) -> AbstractContextManager[Any]:
    """Fails within seconds where nothing answers. Gives the lock under which the store may be opened."""
    scheme = urlsplit(uri).scheme.partition("+")[0]
    if scheme == "sqlite":
        from filelock import FileLock  # a served model imports this module, and does not carry filelock

        path = Path(uri.partition(":///")[2].partition("?")[0])
        if not create and not path.exists():
            raise InputError(
                f"There is no MLflow store at {path}. Work in the folder where the model was trained, or set {_URI}."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        # Processes that create the tables at the same time break each other.
        return FileLock(f"{path}.lock") if os.access(path.parent, os.W_OK) else nullcontext()
    if scheme in ("http", "https"):
        try:
            requests.get(f"{uri.rstrip('/')}/health", timeout=_PATIENCE_SECONDS)
        except requests.exceptions.SSLError:
            pass  # something answers, and MLflow has its own settings for certificates
        except requests.RequestException as error:
            message = f"The MLflow server {uri} does not answer ({type(error).__name__}). Check {_URI}."
            raise TrackingError(redacted(message)) from None
    elif scheme in ("postgresql", "mysql"):
        import sqlalchemy

        engine = sqlalchemy.create_engine(uri, connect_args={"connect_timeout": _PATIENCE_SECONDS})
        engine.connect().close()
        engine.dispose()
    return nullcontext()
