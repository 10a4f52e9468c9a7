"""Finds the MLflow store, and checks quickly that it can be used."""

import getpass
import os
import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import mlflow
import requests
from filelock import FileLock
from requests.exceptions import ReadTimeout, SSLError

from imbtk.core.errors import ImbtkError, InputError, TrackingError, redacted
from imbtk.core.interrupts import interrupts_deferred
from imbtk.data.io import atomic_path

#: Registries that copy a model's files, and that only MLflow itself can download from.
CATALOGS = ("databricks", "uc:")
_PATIENCE_SECONDS = 5


@dataclass(frozen=True)
class Store:
    uri: str
    client: Any

    @property
    def shown(self) -> str:
        return redacted(self.uri)

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http", *CATALOGS))

    @property
    def viewer(self) -> str:
        """The address of MLflow's UI, or the command that opens it."""
        return self.shown if self.is_server else f"mlflow ui --backend-store-uri {shlex.quote(self.shown)}"

    def experiment_id(self, name: str | None) -> str:
        if not name and os.environ.get("MLFLOW_EXPERIMENT_ID"):
            return os.environ["MLFLOW_EXPERIMENT_ID"]
        name = name or os.environ.get("MLFLOW_EXPERIMENT_NAME") or "Default"
        if (experiment := self.client.get_experiment_by_name(name)) is None:
            root = None if self.is_server else _quoted_artifact_root()
            try:
                return self.client.create_experiment(name, root and f"{root}/{uuid4().hex}")
            except mlflow.MlflowException:  # another process may have made it just now
                if (experiment := self.client.get_experiment_by_name(name)) is None:
                    raise
        if experiment.lifecycle_stage != "active":
            raise InputError(
                f"The experiment {name!r} is deleted. Restore it, or name another with `experiment=`."
            )
        return experiment.experiment_id

    def check_still_there(self) -> None:
        """Fail quickly if the server is gone, where MLflow would retry each call for minutes. A busy server passes."""
        if self.uri.startswith("http"):
            _probe(self.uri, ReadTimeout)


def tracking_uri() -> str:
    """The store that MLflow's settings name, or else SQLite in the working directory."""
    is_set = mlflow.is_tracking_uri_set()
    return mlflow.get_tracking_uri() if is_set else _sqlite_uri(Path.cwd() / "mlflow.db")


def registry_uri() -> str:
    named = mlflow.get_registry_uri()
    return tracking_uri() if named == mlflow.get_tracking_uri() else named


def user_name() -> str:
    try:
        return os.environ.get("MLFLOW_TRACKING_USERNAME") or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


def open_store(create: bool = True, for_models: bool = False) -> Store:
    """Open the tracking store. With `for_models`, refuse a server to which no model can be logged."""
    store = _open(tracking_uri(), create, lambda client: client.search_experiments(max_results=1))
    if for_models and not _sqlite_file(store.uri):
        try:
            # Hosted services, such as Azure ML, state no version, so the server is asked for what is needed.
            store.client.get_logged_model(f"m-{uuid4().hex}")
        except mlflow.MlflowException as error:
            if error.error_code in ("ENDPOINT_NOT_FOUND", "NOT_IMPLEMENTED"):
                raise TrackingError(
                    f"The MLflow server {store.shown} cannot store imbtk's models, which needs MLflow 3 or later. "
                    "Upgrade the server, or unset MLFLOW_TRACKING_URI to use a store in this folder."
                ) from None
    return store


def open_registry(create: bool = False) -> Store:
    """The model registry, which needs no tracking store."""
    if (uri := registry_uri()).startswith(CATALOGS):
        return Store(uri, mlflow.MlflowClient(tracking_uri(), uri))
    return _open(uri, create, lambda client: client.search_registered_models(max_results=1))


@contextmanager
def failures_explained(what: str) -> Iterator[None]:
    """Turn any error into a `TrackingError`, since MLflow passes on those of its database or HTTP client."""
    try:
        yield
    except ImbtkError:
        raise
    except Exception as error:
        # The cause may hold a password.
        raise TrackingError(f"{redacted(what)}: {redacted(str(error).strip())[:400]}") from None


def every_page(search: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    yield from (page := search(*arguments))
    while page.token:
        yield from (page := search(*arguments, page_token=page.token))


def _open(uri: str, create: bool, first_call: Callable[[Any], Any]) -> Store:
    with failures_explained(f"The MLflow store {uri} cannot be opened"):
        path = _sqlite_file(uri)
        if path and not create and not path.exists():
            raise InputError(
                f"There is no MLflow store at {path}. Work in the folder where the model was trained, or set "
                "MLFLOW_TRACKING_URI."
            )
        _probe(uri)
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        # Ctrl-C inside a call would leave SQLite locked.
        lock = FileLock(f"{path}.lock") if path and os.access(path.parent, os.W_OK) else nullcontext()
        with lock, interrupts_deferred():
            if path and not (path.exists() and path.stat().st_size):
                _create_database(path)
            client = mlflow.MlflowClient(uri, uri)
            first_call(client)
    return Store(uri, client)


def _create_database(path: Path) -> None:
    """Create a store in one step. MLflow makes its tables in many, and cannot open a database that it left half made."""
    # The finished file is copied, since MLflow keeps it open.
    with atomic_path(path) as temporary, TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        uri = _sqlite_uri(built := Path(folder, "mlflow.db"))
        client = mlflow.MlflowClient(uri, uri)
        if _quoted_artifact_root():
            # Its artifact location cannot be changed, so `experiment_id` will make another "Default".
            client.rename_experiment("0", "Default (unused)")
        shutil.copyfile(built, temporary)


def _sqlite_uri(path: Path) -> str:
    from sqlalchemy import URL  # imported late throughout, as a served model does not carry it

    return URL.create("sqlite", database=path.as_posix()).render_as_string()


def _sqlite_file(uri: str) -> Path | None:
    if not uri.startswith("sqlite"):
        return None
    from sqlalchemy import make_url

    name = make_url(uri).database
    return Path(name) if name and not name.startswith((":memory:", "file:")) else None


def _quoted_artifact_root() -> str | None:
    """The default artifact folder as a URI, where MLflow would misread its bare path, as in a folder named `a%20b`."""
    root = Path.cwd() / "mlruns"
    return root.as_uri() if set(str(root)) & set("%?#;") else None


def _probe(uri: str, *answers: type[Exception]) -> None:
    """Fail within seconds if nothing answers, where MLflow would retry for minutes."""
    if uri.startswith("http"):
        # A bad certificate is an answer too, and MLflow has its own settings for those.
        with failures_explained(f"The MLflow server {uri} does not answer"), suppress(SSLError, *answers):
            requests.get(f"{uri.rstrip('/')}/health", timeout=_PATIENCE_SECONDS)
    elif uri.startswith(("postgresql", "mysql")):
        from sqlalchemy import NullPool, create_engine

        engine = create_engine(uri, poolclass=NullPool, connect_args={"connect_timeout": _PATIENCE_SECONDS})
        engine.connect().close()
