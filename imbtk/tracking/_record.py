"""Logs a job's result in one go, and keeps it on disk if the store cannot take it."""

import json
import shlex
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from imbtk.core.errors import InputError, TrackingError
from imbtk.data.io import atomic_path
from imbtk.runtime.model import Model
from imbtk.runtime.storage import UNLOGGED, plain, read_model, write_model
from imbtk.tracking._models import log_model
from imbtk.tracking._registry import register_logged
from imbtk.tracking._runs import Run, running
from imbtk.tracking._store import Store, open_store

_RECORD, _MODEL, _FILES = "record.json", "model", "artifacts"


@dataclass
class Record:
    model: Model
    params: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
    tags: dict[str, Any] = field(default_factory=dict)
    #: Artifacts, by their path in the run.
    files: dict[str, bytes] = field(default_factory=dict)
    register: str | None = None
    #: Raw rows for the model's input example; without them it is made up.
    example: pd.DataFrame | None = None


@dataclass(frozen=True)
class Published:
    run_id: str
    model_uri: str
    version: int | None


def publish(run: Run, record: Record) -> Published:
    """Log everything, register the model if asked, and end the run."""
    try:
        return _publish(run, record)
    except (TrackingError, InputError) as error:
        # An earlier attempt at this run may have left a model too.
        names = (Path.cwd() / f"imbtk-unlogged{n or ''}-{run.id}" for n in count())
        folder = next(name for name in names if not name.exists())
        try:
            with atomic_path(folder) as temporary:
                _save(run, record, temporary)
        except OSError as second:
            raise TrackingError(f"{error}\nThe fitted model could not be saved either: {second}") from None
        is_deleted, command = isinstance(error, InputError), f"imbtk log {shlex.quote(str(folder))}"
        advice = "To log it in a new run" if is_deleted else "When the store works again, log it with"
        text = f"{error}\nThe fitted model is safe in {folder}. {advice}:\n  {command}"
        raise TrackingError(text) from None


def publish_in_new_run(record: Record, name: str, experiment: str | None) -> Published:
    with running(lambda: Run.start(open_store(for_models=True), name, experiment, record.register)) as run:
        return publish(run, record)


def publish_folder(store: Store, folder: Path) -> Published:
    """Log what `publish` left on disk: into its own run if the store has that, or else into a new one."""
    try:
        stored = json.loads((folder / _RECORD).read_text("utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(f"{folder} is not a folder that imbtk saved for logging later: {error}") from error
    stored = UNLOGGED.current(stored, str(folder))
    paths = [path for path in (folder / _FILES).rglob("*") if path.is_file()]
    files = {path.relative_to(folder / _FILES).as_posix(): path.read_bytes() for path in paths}
    record = Record(read_model(folder / _MODEL), files=files, **stored["record"])
    with running(lambda: Run.of_or_new(store, stored["run_id"], folder.name)) as run:
        known = {trial["number"] for trial in [*run.trials(), *run.unlogged]}
        run.unlogged += [trial for trial in stored["trials"] if trial["number"] not in known]
        return _publish(run, record)


def _publish(run: Run, record: Record) -> Published:
    client = run.store.client
    run.flush()
    Run.of(run.store, run.id)  # it may have been deleted meanwhile
    with run.writing():
        # A parameter cannot be changed, and an attempt that was cut short may have logged some.
        known = client.get_run(run.id).data.params
        run.log({key: value for key, value in record.params.items() if key not in known})
        uri = log_model(client, record.model, run.id, record.example)
        run.log({}, record.metrics, record.tags | {"imbtk.model_uri": uri}, uri.removeprefix("models:/"))
        run.log_files(record.files)
        version = register_logged(run.store, record.register, uri) if record.register else None
    run.end()
    return Published(run.id, uri, version)


def _save(run: Run, record: Record, folder: Path) -> None:
    write_model(record.model, folder / _MODEL)
    for name, content in record.files.items():
        (folder / _FILES / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / _FILES / name).write_bytes(content)
    logged = {name: getattr(record, name) for name in ("params", "metrics", "tags", "register")}
    stored = UNLOGGED.stamped(plain({"run_id": run.id, "trials": run.unlogged, "record": logged}))
    (folder / _RECORD).write_text(json.dumps(stored), "utf-8")
