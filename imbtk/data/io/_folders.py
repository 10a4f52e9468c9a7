"""Lists the files of a folder that hold its current rows, with the columns that folder names such as `year=2024` add."""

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
from imbtk.data.cells import listing
from imbtk.data.io._remote import Location, Remote, as_input_error
from imbtk.data.io._table import is_index_name

#: The transaction logs of table formats. Only the log says which of their files hold current rows.
_LOGS = {
    "_delta_log/*": "a Delta table",
    ".hoodie/*": "a Hudi table",
    "metadata/*.metadata.json": "an Iceberg table",
    "_spark_metadata/*": "a Spark stream's output",
}
_HIDDEN = re.compile(r"(^|/)(\.|_[^=/]*(/|$))")
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,8}")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class DataFile:
    path: Location
    #: Its name in messages, which starts with the folder that the user gave.
    name: str
    #: The values that folders such as `year=2024` give its rows.
    keys: dict[str, pa.Scalar] = field(default_factory=dict)
    #: The schema of a Delta table, whose older files lack the columns that were added later.
    schema: pa.Schema | None = None

    @property
    def implied(self) -> dict[str, str | None]:
        """The keys of all the folders just above the file, such as `region` if only `lake/region=eu` is read."""
        return _keys(re.split(r"/[^/=]*(?=/)", f"{PurePosixPath(str(self.path)).parent}/")[-1])

    def check_columns(self, own: Collection[str], expected: Collection[str], source: str) -> None:
        """Refuse a file whose columns differ from those of `source`, other than in an unnamed index."""
        if differing := sorted(name for name in set(own) ^ set(expected) if not is_index_name(name)):
            raise InputError(f"{self.name} and {source} have different columns: {listing(differing)}.")


def _keys(folders: str) -> dict[str, str | None]:
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders.split("/") if "=" in folder)
    return {name: None if value == _NO_VALUE else value for name, value in pairs}


def _system(path: Location) -> tuple[Any, str]:
    if isinstance(path, Remote):
        return path.system, path.path
    return fs.LocalFileSystem(), str(path.resolve())


def file_stamps(path: Location) -> dict[str, tuple[int, int]]:
    """The size and the modification time of a file, or of every file in a folder by its relative name."""
    system, root = _system(path)
    found = system.get_file_info(fs.FileSelector(root, recursive=True) if path.is_dir() else [root])
    return {info.path[len(root) :].lstrip("/"): (info.size, info.mtime_ns) for info in found if info.is_file}


def data_files(path: Location) -> list[DataFile]:
    """The files to read, in order of name. part.2 comes before part.10."""
    if not path.is_dir():
        return [DataFile(path, path.name)]
    listed = file_stamps(path)
    if delta := _table_with_log(path, listed):
        return _delta_files(path, delta)
    # As in Spark, empty files and names that begin with a dot or an underscore are not data.
    names = [name for name, (size, _) in listed.items() if size and not _HIDDEN.search(name)]
    names.sort(key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(30), name), name))
    keys = {name: _keys(name.rpartition("/")[0]) for name in _committed(path, names, listed)}
    # A key with a value such as 007 stays text, since as a number it would become 7.
    text_keys = {k for own in keys.values() for k, v in own.items() if not _WHOLE.fullmatch(v or "0")}

    def typed(key: str, value: str | None) -> pa.Scalar:
        return pa.scalar(value, pa.string()).cast(pa.string() if key in text_keys else pa.int32())

    return [
        DataFile(path / name, f"{path.name}/{name}", {key: typed(key, value) for key, value in own.items()})
        for name, own in keys.items()
    ]


def _table_with_log(path: Location, listed: Collection[str]) -> str | None:
    """The Delta table that the folder is or belongs to, if any. Other tables with a transaction log are refused."""
    system, root = _system(path)
    files = [PurePosixPath(root, name) for name in listed]
    for folder in (parent for parent in PurePosixPath(root).parents if parent.name):
        for log in (str(folder / pattern.partition("/")[0]) for pattern in _LOGS):
            with suppress(OSError):  # The credentials may not allow reading a parent folder.
                inside = system.get_file_info(fs.FileSelector(log, allow_not_found=True))
                files += [PurePosixPath(info.path) for info in inside]
    logs = {(str(f.parents[1]), kind) for pattern, kind in _LOGS.items() for f in files if f.match(pattern)}
    for table, kind in sorted(logs):
        if "Delta" in kind and PurePosixPath(root).is_relative_to(table):
            return table
        raise InputError(
            f"{path.name} has files of {kind}, {table}, and these may include deleted or replaced rows. "
            + ("Give that table's own folder." if "Delta" in kind else "Export its current rows first.")
        )
    return None


def _committed(path: Location, names: list[str], listed: Collection[str]) -> list[str]:
    """Leave out the files that a later job replaced, and refuse those of a job that has not finished."""
    added, removed, jobs, unfinished = set[str](), set[str](), set(), []
    for name in listed:
        if "_temporary" in name.split("/"):
            unfinished.append(name)
        elif mark := re.fullmatch(r"(.*/|)_(started|committed)_(\w+)", name):  # Databricks writes these.
            jobs.add(mark[3])
            if mark[2] == "committed":
                problem = f"{path.name}/{name} cannot be read"
                with as_input_error(problem, ValueError), (path / name).open("rb") as file:
                    commit = json.load(file)
                added |= {mark[1] + part for part in commit.get("added", ())}
                removed |= {mark[1] + part for part in commit.get("removed", ())}
    live = [name for name in names if name not in removed]
    # Databricks removes the markers of old jobs, so a file whose job has no marker is committed.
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
        raise InputError(f"To read the Delta table {table}, run: pip install 'imbtk[delta]'") from None
    system, root = _system(path)
    # deltalake reads a copy of the log, so that it needs no credentials of its own.
    with TemporaryDirectory() as copy, as_input_error(f"The Delta table {table} cannot be read", DeltaError):
        (log := Path(copy, "_delta_log")).mkdir()
        fs.copy_files(f"{table}/_delta_log", str(log), source_filesystem=system)
        delta = DeltaTable(copy)
        dataset, keyed = delta.to_pyarrow_dataset(), delta.metadata().partition_columns
        actions = pa.table(delta.get_add_actions()).select(["path", "modification_time"]).to_pydict()
    times = dict(zip(map(unquote, actions["path"]), actions["modification_time"], strict=True))
    schema, files = dataset.schema, []
    for fragment in sorted(dataset.get_fragments(), key=lambda each: (times[each.path], each.path)):
        if (file := PurePosixPath(table, fragment.path)).is_relative_to(root):
            name, values = str(file.relative_to(root)), ds.get_partition_keys(fragment.partition_expression)
            keys = {key: pa.scalar(values.get(key), schema.field(key).type) for key in keyed}
            files.append(DataFile(path / name, f"{path.name}/{name}", keys, schema))
    return files
