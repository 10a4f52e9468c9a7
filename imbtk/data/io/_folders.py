"""Which files of a folder hold its live rows, in what order, and what their folders' names add to them."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from imbtk.core.errors import InputError
from imbtk.data.io._remote import Location, Remote, refusing

# In these, only a log tells which files hold the live rows.
_LOGS = {
    "_delta_log/*": "a Delta table",
    ".hoodie/*": "a Hudi table",
    "metadata/*.metadata.json": "an Iceberg table",
    "_spark_metadata/*": "a Spark stream's output",
}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class DataFile:
    path: Location
    #: For messages: from the folder that was given, down.
    name: str
    #: The values that folders such as `year=2024` give its rows.
    keys: dict[str, pa.Scalar] = field(default_factory=dict)
    #: That of a Delta table, whose older files lack the columns that were added later.
    schema: pa.Schema | None = None

    @property
    def implied(self) -> dict[str, str | None]:
        """The keys of all folders just above it, such as `region` where only `lake/region=eu` is read."""
        return _keys(re.split(r"/[^/=]*(?=/)", f"{PurePosixPath(str(self.path)).parent}/")[-1])


def _keys(folders: str) -> dict[str, str | None]:
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders.split("/") if "=" in folder)
    return {name: None if value == _NO_VALUE else value for name, value in pairs}


def _system(path: Location) -> tuple[Any, str]:
    return (
        (path.system, path.path) if isinstance(path, Remote) else (fs.LocalFileSystem(), str(path.resolve()))
    )


def stamps(path: Location) -> dict[str, tuple[int, int]]:
    """The size and the time of a file, or of each file at any depth in a folder, by its name there."""
    system, root = _system(path)
    found = system.get_file_info(fs.FileSelector(root, recursive=True) if path.is_dir() else [root])
    return {info.path[len(root) :].lstrip("/"): (info.size, info.mtime_ns) for info in found if info.is_file}


def data_files(path: Location) -> list[DataFile]:
    """In order of name, in which part.2 comes before part.10."""
    if not path.is_dir():
        return [DataFile(path, path.name)]
    listed = stamps(path)
    if delta := _table_with_log(path, listed):
        return _delta_files(path, delta)
    # As in Spark, empty files and names that begin with a dot or an underscore are no data.
    names = [
        name for name, (size, _) in listed.items() if size and not re.search(r"(^|/)(\.|_[^=/]*(/|$))", name)
    ]
    names.sort(key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(30), name), name))
    keys = {name: _keys(name.rpartition("/")[0]) for name in _committed(path, names, listed)}
    # A key such as 007 is no number, since it would come out as 7.
    texts = {
        k
        for own in keys.values()
        for k, v in own.items()
        if not re.fullmatch(r"0|-?[1-9][0-9]{0,8}", v or "0")
    }

    def typed(key: str, value: str | None) -> pa.Scalar:
        return pa.scalar(value, pa.string()).cast(pa.string() if key in texts else pa.int32())

    return [
        DataFile(path / name, f"{path.name}/{name}", {key: typed(key, value) for key, value in own.items()})
        for name, own in keys.items()
    ]


def _table_with_log(path: Location, listed: Collection[str]) -> str | None:
    """The Delta table that the folder is, or is part of. It refuses any other table that has a log."""
    system, root = _system(path)
    files = [PurePosixPath(root, name) for name in listed]
    for folder in (parent for parent in PurePosixPath(root).parents if parent.name):
        for log in (str(folder / pattern.partition("/")[0]) for pattern in _LOGS):
            with suppress(OSError):  # Credentials may reach no further up.
                inside = system.get_file_info(fs.FileSelector(log, allow_not_found=True))
                files += [PurePosixPath(info.path) for info in inside]
    logs = {(str(f.parents[1]), kind) for pattern, kind in _LOGS.items() for f in files if f.match(pattern)}
    for table, kind in sorted(logs):
        if "Delta" in kind and PurePosixPath(root).is_relative_to(table):
            return table
        raise InputError(
            f"{path.name} has files of {kind}, {table}, and these may include deleted or replaced rows. "
            + ("Give that table's own folder." if "Delta" in kind else "Export its live rows first.")
        )
    return None


def _committed(path: Location, names: list[str], listed: Collection[str]) -> list[str]:
    """Without the files that a later job replaced. It refuses the work of a job that has not finished."""
    added, removed, jobs, unfinished = set[str](), set[str](), set(), []
    for name in listed:
        if "_temporary" in name.split("/"):
            unfinished.append(name)
        elif mark := re.fullmatch(r"(.*/|)_(started|committed)_(\w+)", name):  # Databricks writes these.
            jobs.add(mark[3])
            if mark[2] == "committed":
                with (
                    refusing(f"{path.name}/{name} cannot be read", ValueError),
                    (path / name).open("rb") as file,
                ):
                    commit = json.load(file)
                added |= {mark[1] + part for part in commit.get("added", ())}
                removed |= {mark[1] + part for part in commit.get("removed", ())}
    live = [name for name in names if name not in removed]
    # The marks of old jobs are cleared away, so a file of a job that has none is live.
    begun = (name for name in live if not (job := re.search(r"-tid-(\d+)-", name)) or job[1] in jobs)
    for name in unfinished + [name for name in begun if jobs and name not in added]:
        raise InputError(
            f"{path.name}/{name} is from a job that has not finished, so the folder may hold too few or too many "
            "rows. Wait for that job, or remove what it wrote."
        )
    return live


def _delta_files(path: Location, table: str) -> list[DataFile]:
    """The files of the latest version, the oldest first."""
    import pyarrow.dataset as ds

    try:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError
    except ImportError:
        raise InputError(
            f"Reading the Delta table {table} needs an extra: pip install 'imbtk[delta]'"
        ) from None
    system, root = _system(path)
    # On a copy of the log, so that deltalake needs no credentials of its own.
    with TemporaryDirectory() as copy, refusing(f"The Delta table {table} cannot be read", DeltaError):
        (log := Path(copy, "_delta_log")).mkdir()
        fs.copy_files(f"{table}/_delta_log", str(log), source_filesystem=system)
        delta = DeltaTable(copy)
        dataset, keyed = delta.to_pyarrow_dataset(), delta.metadata().partition_columns
        actions = pa.table(delta.get_add_actions()).select(["path", "modification_time"]).to_pydict()
    times, schema, files = (
        dict(zip(map(unquote, actions["path"]), actions["modification_time"], strict=True)),
        dataset.schema,
        [],
    )
    for fragment in sorted(dataset.get_fragments(), key=lambda each: (times[each.path], each.path)):
        if (file := PurePosixPath(table, fragment.path)).is_relative_to(root):
            name, values = str(file.relative_to(root)), ds.get_partition_keys(fragment.partition_expression)
            keys = {key: pa.scalar(values.get(key), schema.field(key).type) for key in keyed}
            files.append(DataFile(path / name, f"{path.name}/{name}", keys, schema))
    return files
