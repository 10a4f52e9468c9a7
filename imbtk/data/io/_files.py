"""Chooses the reader for a file or folder."""

import os
import re
import shutil
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from imbtk.core.errors import InputError
from imbtk.data.cells import listing
from imbtk.data.io._arff import read_arff
from imbtk.data.io._delimited import read_delimited
from imbtk.data.io._folders import DataFile, data_files
from imbtk.data.io._frames import from_array, series_of_arrow
from imbtk.data.io._json_lines import read_json_lines
from imbtk.data.io._libsvm import read_libsvm
from imbtk.data.io._limits import check_bytes
from imbtk.data.io._options import ReadOptions
from imbtk.data.io._parquet import RowGroups, parquet_partitions, read_parquet
from imbtk.data.io._picked import as_one
from imbtk.data.io._remote import Location, Remote, as_input_error, locate
from imbtk.data.io._table import Table
from imbtk.data.io._text import open_text

_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")
_OTHER_FORMATS = frozenset(
    {".xls", ".xlsb", ".ods", ".numbers", ".pkl", ".pickle", ".joblib", ".npy", ".feather", ".arrow", ".h5"}
    | {".sav", ".dta", ".sas7bdat", ".rds", ".pdf", ".docx", ".tar", ".7z", ".orc", ".avro"}
)
_SUFFIXES = {
    ".parquet": (".parquet", ".pq", ".parq"),
    ".csv": (".csv", ".tsv"),
    ".jsonl": (".jsonl", ".ndjson", ".json"),
    ".arff": (".arff",),
    ".libsvm": (".libsvm", ".svm", ".svmlight"),
    ".xlsx": (".xlsx", ".xlsm"),
    ".npz": (".npz",),
}
_LIBSVM_LINE = re.compile(r"[+-]?\d[\d.eE+-]*+(?:[ \t]++(?:\d++|qid):[\w.+-]++)++\s*(?:#|$)")


def _format_of_content(path: Location, options: ReadOptions) -> str:
    """Tell the format from a file's first lines. Hive's files have no suffix, and KEEL and LIBSVM have no fixed one."""
    with path.open("rb") as file:
        if file.read(4) == b"PAR1":
            return ".parquet"
    with open_text(path, options) as text:
        for line in map(str.strip, islice(text, 0 if options.separator else 1000)):
            if line.lower().startswith(("@relation", "@attribute")):
                return ".arff"
            if _LIBSVM_LINE.match(line):
                return ".libsvm"
            # A LIBSVM row of zeros is its label alone.
            if not re.fullmatch(r"[%#].*|[\d.+-]*", line):
                return ".jsonl" if line.startswith('{"') else ".csv"
    return ".csv"


def _suffix(name: str) -> str:
    """The file's suffix, without that of any compression."""
    path = PurePath(name.lower())
    return path.with_suffix("").suffix if path.suffix in _COMPRESSIONS else path.suffix


def _named_format(name: str) -> str | None:
    return next((kind for kind, suffixes in _SUFFIXES.items() if _suffix(name) in suffixes), None)


def _format(file: DataFile, options: ReadOptions) -> str:
    """The file's format, as its usual suffix. All delimited text is ".csv"."""
    if (suffix := _suffix(file.path.name)) in _OTHER_FORMATS:
        raise InputError(
            f"{file.name}: {suffix} files cannot be read. Save it as CSV, Parquet, .xlsx, JSON Lines or .npz. "
            "If it is one of those already, give its format with `format=`."
        )
    # A pipe can be read only once, so its content is not inspected.
    named = _named_format(file.path.name)
    return named or (_format_of_content(file.path, options) if file.path.is_file() else ".csv")


def _files(path: Location, options: ReadOptions) -> tuple[str, list[DataFile]]:
    """The format of a file or folder, and the files to read."""
    if not (files := data_files(path.absolute() if isinstance(path, Path) else path)):
        raise InputError(f"The folder {path} holds no file with rows.")
    if options.format:
        if not (kind := _named_format(f"_.{options.format.lstrip('.')}")):
            names = listing(kind[1:] for kind in _SUFFIXES)
            raise InputError(f"`format=` must be one of {names}, or like 'csv.gz'; got {options.format!r}.")
        suffixes = {_suffix(file.path.name) for file in files if _named_format(file.path.name) == kind}
        return kind, [file for file in files if not suffixes or _suffix(file.path.name) in suffixes]
    examples = {_suffix(file.path.name): file for file in reversed(files)}
    by_format = {_format(file, options): file for file in examples.values()}
    (kind, file), *others = sorted(by_format.items(), reverse=True)
    if others:
        raise InputError(
            f"{others[0][1].name} has another format than {file.name}. Move one of them out of the folder, or name "
            f"the files to read, as with `format={kind[1:]!r}`."
        )
    return kind, files


@dataclass(frozen=True)
class WholeFile:
    """A file that is one partition. Text cannot be split, because a quoted cell may span lines."""

    file: DataFile
    kind: str
    options: ReadOptions
    #: The columns of its folder's first file, which it must have too.
    columns: tuple[str, ...] = ()

    @property
    def compressed(self) -> bool:
        return any(n.lower().endswith(_COMPRESSIONS) for n in (self.file.name, self.options.format or ""))

    def tables(self, rows: int | None, only: Collection[str] = ()) -> Iterator[Table]:
        path = self.file.path
        with as_input_error(f"{path} cannot be read"):
            for table in _read_file(path, self.kind, self.options, rows):
                for key, value in self.file.keys.items():
                    if table.find(key) is None:
                        table = table.with_columns({key: series_of_arrow(pa.repeat(value, len(table)))})
                self.file.check_columns(
                    table.columns, self.columns or table.columns, "the folder's first file"
                )
                table.implied = self.file.implied
                yield table


def _whole_files(kind: str, files: list[DataFile], options: ReadOptions) -> list[WholeFile]:
    first, *others = (WholeFile(file, kind, options) for file in files)
    if others and kind not in (".csv", ".jsonl"):
        raise InputError(f"{first.file.name} cannot be read as part of a folder. Give one file at a time.")
    columns = tuple(next(first.tables(100)).columns) if others else ()
    return [first, *(replace(other, columns=columns) for other in others)]


def file_partitions(path: Location, options: ReadOptions) -> list[RowGroups] | list[WholeFile]:
    """The partitions of Parquet or delimited text. Any other format, or a pipe, has none and must be read whole."""
    kind, files = _files(path, options)
    if kind == ".parquet":
        return parquet_partitions(path.name, files)
    return _whole_files(kind, files, options) if kind == ".csv" and files[0].path.is_file() else []


def read_path(source: str | os.PathLike, options: ReadOptions, rows: int | None) -> Iterator[Table]:
    with as_input_error(f"{source} cannot be read"):
        kind, files = _files(path := locate(source), options)
        if kind == ".parquet":
            yield from read_parquet(path.name, files, rows)
        else:
            tables = (table for file in _whole_files(kind, files, options) for table in file.tables(rows))
            yield from tables if rows or not path.is_dir() else [as_one(path.name, list(tables))]


def _read_file(path: Location, kind: str, options: ReadOptions, rows: int | None) -> Iterator[Table]:
    if kind == ".csv":
        yield from read_delimited(path, options, rows)
    elif isinstance(path, Remote):
        with TemporaryDirectory() as folder:
            with path.open() as file, (copy := Path(folder, path.name)).open("wb") as written:
                shutil.copyfileobj(file, written)
            yield from _read_file(copy, kind, options, rows)
    elif kind == ".xlsx":
        from imbtk.data.io._workbook import read_workbook  # It is slow to import, and seldom needed.

        yield read_workbook(path, options)
    elif kind == ".npz":
        yield _read_npz(path)
    else:
        yield {".jsonl": read_json_lines, ".arff": read_arff, ".libsvm": read_libsvm}[kind](path, options)


def _read_npz(path: Path) -> Table:
    try:
        with zipfile.ZipFile(path) as archive:
            check_bytes(path.name, sum(part.file_size for part in archive.infolist()), "its arrays")
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            names = {name.lower(): name for name in arrays.files}
            X, y = (arrays[names[name]] if name in names else None for name in "xy")
    except InputError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path.name} is not an .npz file of numbers or text; pickled objects are never loaded ({error})."
        ) from error
    if X is None:
        raise InputError(f"{path.name} must hold an array X, but it has only {listing(names.values())}.")
    return from_array(path.name, X, y)
