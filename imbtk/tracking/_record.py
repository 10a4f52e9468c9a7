"""Logs a job's result in one go, and keeps it on disk if the store cannot take it."""

import json
import shlex
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

import pandas as pd

from imbtk.errors import InputError, TrackingError
from imbtk.model import Model
from imbtk.storage import read_model, write_model
from imbtk.tracking._models import log_model
from imbtk.tracking._registry import register_model
from imbtk.tracking._runs import Run
from imbtk.tracking._store import Store

RECORD_FORMAT = 1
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
    except TrackingError as error:
        folder = _rescue(run, record)
        if folder is None:
            raise TrackingError(f"{error}\nThe fitted model could not be saved on disk either.") from None
        raise TrackingError(
            f"{error}\nThe fitted model is safe in {folder}. When the store works again, log it with:\n"
            f"  imbtk log {shlex.quote(str(folder))}"
        ) from None


def publish_folder(store: Store, folder: Path) -> Published:
    """Log what `publish` left on disk: into its own run if the store has that, or else into a new one."""
    try:
        stored = json.loads((folder / _RECORD).read_text("utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(f"{folder} is not a folder that imbtk saved for logging later: {error}") from error
    if stored["format"] > RECORD_FORMAT:
        raise InputError(
            f"{folder} has format {stored['format']}, newer than this imbtk reads. Upgrade imbtk."
        )
    paths = [path for path in (folder / _FILES).rglob("*") if path.is_file()]
    files = {path.relative_to(folder / _FILES).as_posix(): path.read_bytes() for path in paths}
    record = Record(read_model(folder / _MODEL), files=files, **stored["record"])
    try:
        run = Run.of(store, stored["run_id"])
    except InputError:
        run = Run.start(store, folder.name)
    logged = {trial["number"] for trial in run.trials()}
    run.unlogged = [trial for trial in stored["trials"] if trial["number"] not in logged]
    with run.ending():
        return _publish(run, record)


def _publish(run: Run, record: Record) -> Published:
    client = run.store.client
    run.flush()
    with run.writing():
        logged = log_model(record.model, run.id, record.example)
        # A parameter cannot be changed, and an attempt that was cut short may have logged some.
        known = client.get_run(run.id).data.params
        params = {key: value for key, value in record.params.items() if key not in known}
        run.log(params, record.metrics, record.tags | {"imbtk.model_uri": logged.uri})
        with TemporaryDirectory() as folder:
            _write_files(record.files, Path(folder))
            client.log_artifacts(run.id, folder)
        version = register_model(client, record.register, logged.uri, run.id) if record.register else None
    run.end()
    return Published(run.id, logged.uri, version)


def _rescue(run: Run, record: Record) -> Path | None:
    plain = {name: getattr(record, name) for name in ("params", "metrics", "tags", "register")}
    stored = {"format": RECORD_FORMAT, "run_id": run.id, "trials": run.unlogged, "record": plain}
    for place in (Path.cwd, lambda: Path(gettempdir()), Path.home):  # they may be on different disks
        folder = None
        try:
            folder = place() / f"imbtk-unlogged-{run.id}"
            shutil.rmtree(folder, ignore_errors=True)
            write_model(record.model, folder / _MODEL)
            _write_files(record.files, folder / _FILES)
            (folder / _RECORD).write_text(json.dumps(stored, default=str), "utf-8")
            return folder
        except OSError:
            if folder is not None:
                shutil.rmtree(folder, ignore_errors=True)
    return None


def _write_files(files: dict[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
