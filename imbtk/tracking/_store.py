"""Finds the MLflow store, and checks quickly that it can be used."""

import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mlflow
import requests
from filelock import FileLock
from requests.exceptions import SSLError

from imbtk.errors import ImbtkError, InputError, TrackingError, redacted

_URI = "MLFLOW_TRACKING_URI"
_PATIENCE_SECONDS = 5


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
    uri = (
        mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else f"sqlite:///{Path.cwd() / 'mlflow.db'}"
    )
    path = Path(uri.partition(":///")[2].partition("?")[0]) if uri.startswith("sqlite") else None
    if path and not create and not path.exists():
        raise InputError(
            f"There is no MLflow store at {path}. Work in the folder where the model was trained, or set {_URI}."
        )
    # Processes that create SQLite's tables at the same time break each other.
    lock = FileLock(f"{path}.lock") if path and os.access(path.parent, os.W_OK) else nullcontext()
    with failures_explained(f"The MLflow store {uri} cannot be opened"), lock:
        _probe(uri)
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
        # The cause may hold a password.
        raise TrackingError(redacted(f"{what}: {str(error).strip()[:400]}")) from None


def every_page(search: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    yield from (page := search(*arguments))
    while page.token:
        yield from (page := search(*arguments, page_token=page.token))


def _probe(uri: str) -> None:
    """Fails within seconds where nothing answers; MLflow would try again for minutes."""
    if uri.startswith("http"):
        # A bad certificate is an answer too, and MLflow has its own settings for those.
        with failures_explained(f"The server in {_URI}, {uri}, does not answer"), suppress(SSLError):
            requests.get(f"{uri.rstrip('/')}/health", timeout=_PATIENCE_SECONDS)
    elif uri.startswith(("postgresql", "mysql")):
        from sqlalchemy import NullPool, create_engine  # a served model does not carry it

        create_engine(
            uri, poolclass=NullPool, connect_args={"connect_timeout": _PATIENCE_SECONDS}
        ).connect().close()
