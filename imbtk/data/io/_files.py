"""Chooses the reader for a file or folder."""

import os
import re
import shutil
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError
from imbtk.data.cells import listing
from imbtk.data.io._arff import read_arff
from imbtk.data.io._delimited import read_delimited
from imbtk.data.io._frames import from_array
from imbtk.data.io._json_lines import read_json_lines
from imbtk.data.io._libsvm import read_libsvm
from imbtk.data.io._limits import check_bytes
from imbtk.data.io._options import ReadOptions
from imbtk.data.io._parquet import RowGroups, parquet_partitions, read_parquet
from imbtk.data.io._picked import Picked, joined
from imbtk.data.io._remote import Location, Remote, files_in, locate, refusing, size_of
from imbtk.data.io._table import Table
from imbtk.data.io._text import open_text

_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")
_OTHER_FORMATS = frozenset(
    {".xls", ".xlsb", ".ods", ".numbers", ".pkl", ".pickle", ".joblib", ".npy", ".feather", ".arrow", ".h5"}
    | {".sav", ".dta", ".sas7bdat", ".rds", ".pdf", ".docx", ".tar", ".7z"}
)
_SUFFIXES = {
    ".parquet": (".parquet", ".pq", ".parq"),
    ".csv": (".csv", ".tsv"),
    ".jsonl": (".jsonl", ".ndjson", ".json"),
    ".arff": (".arff",),
    ".libsvm": (".libsvm", ".svm", ".svmlight"),
}
_LIBSVM_LINE = re.compile(r"[+-]?\d[\d.eE+-]*+(?:[ \t]++(?:\d++|qid):[\w.+-]++)++\s*(?:#|$)")


def _format_of_content(path: Location, options: ReadOptions) -> str:
    """KEEL and LIBSVM files have no suffix of their own: .dat, .txt, .t or none."""
    with open_text(path, options.encoding) as text:
        for line in map(str.strip, islice(text, 1000)):
            if line.lower().startswith(("@relation", "@attribute")):
                return ".arff"
            if _LIBSVM_LINE.match(line):
                return ".libsvm"
            # A LIBSVM row of zeros is its label alone.
            if not re.fullmatch(r"[%#].*|[\d.+-]*", line):
                break
    return ".csv"


def _suffixes(path: Location) -> tuple[str, str]:
    """The file's own, and that of what it holds if it is compressed."""
    name = PurePath(path.name.lower())
    return name.suffix, name.with_suffix("").suffix if name.suffix in _COMPRESSIONS else name.suffix


def _format(path: Location, options: ReadOptions) -> str:
    """As a suffix. Delimited text is ".csv", and so is a folder of nothing else."""
    if path.is_dir():
        kinds = {_suffixes(file)[1] for file in _data_files(path)}
        return ".csv" if kinds and kinds <= {".csv", ".tsv"} else ".parquet"
    suffix, inner = _suffixes(path)
    if inner in _OTHER_FORMATS:
        raise InputError(
            f"{path.name}: {inner} files cannot be read. Save it as CSV, Parquet, .xlsx, JSON Lines or .npz."
        )
    if suffix in (".xlsx", ".xlsm", ".npz"):
        return ".npz" if suffix == ".npz" else ".xlsx"
    for kind, suffixes in _SUFFIXES.items():
        if inner in suffixes:
            return kind
    # A pipe can be read only once.
    return _format_of_content(path, options) if path.is_file() and not options.separator else ".csv"


def _data_files(path: Location) -> list[Location]:
    """As in Arrow and Spark, names that begin with a dot or an underscore are no data."""
    if not path.is_dir():
        return [path]
    depth = len(PurePath(str(path)).parts)
    return [
        file
        for file in files_in(path)
        if not any(name.startswith((".", "_")) for name in PurePath(str(file)).parts[depth:])
    ]


@dataclass(frozen=True)
class TextFile:
    """A file of delimited text is one partition: where a row begins shows only to one who reads from the top."""

    path: Location
    options: ReadOptions
    #: Those of its folder's first file.
    columns: tuple[str, ...] = ()

    @property
    def n_bytes(self) -> int:
        return size_of(self.path)

    @property
    def compressed(self) -> bool:
        return _suffixes(self.path)[0] in _COMPRESSIONS

    def tables(self, rows: int | None, only: Collection[str] = ()) -> Iterator[Table]:
        with refusing(f"{self.path} cannot be read"):
            for table in read_delimited(self.path, self.options, rows):
                if self.columns and (differing := sorted(set(self.columns) ^ set(table.columns))):
                    raise InputError(
                        f"{table.name} and the first file of its folder have different columns: {listing(differing)}."
                    )
                yield table


def _text_files(path: Location, options: ReadOptions) -> list[TextFile]:
    first, *others = _data_files(path.absolute() if isinstance(path, Path) else path)
    if path.is_dir() and any("=" in str(PurePath(str(file)).parent.name) for file in (first, *others)):
        raise InputError(
            f"{path.name} has folders such as year=2024, whose values are read only for Parquet."
        )
    columns = tuple(next(read_delimited(first, options, 100)).columns) if others else ()
    return [TextFile(first, options), *(TextFile(file, options, columns) for file in others)]


def file_partitions(source: str | os.PathLike, options: ReadOptions) -> list[RowGroups] | list[TextFile]:
    """Empty for a format that is read whole, or for a pipe."""
    with refusing(f"{source} cannot be read"):
        kind = _format(path := locate(source), options)
        if kind == ".parquet":
            return parquet_partitions(path)
        return _text_files(path, options) if kind == ".csv" and (path.is_file() or path.is_dir()) else []


def read_path(source: str | os.PathLike, options: ReadOptions, rows: int | None) -> Iterator[Table]:
    with refusing(f"{source} cannot be read"):
        kind = _format(path := locate(source), options)
        if kind == ".parquet":
            yield from read_parquet(path, rows)
        elif kind == ".csv":
            tables = (table for file in _text_files(path, options) for table in file.tables(rows))
            yield from tables if rows or not path.is_dir() else [as_one(path.name, list(tables))]
        elif isinstance(path, Remote):
            with TemporaryDirectory() as folder:
                with path.open() as file, Path(folder, path.name).open("wb") as copy:
                    shutil.copyfileobj(file, copy)
                yield _read_whole(Path(folder, path.name), kind, options)
        else:
            yield _read_whole(path, kind, options)


def as_one(name: str, tables: list[Table]) -> Table:
    """Consecutive tables of one source. Those of a folder are numbered by row, since each file has its own lines."""
    if len(tables) == 1 and tables[0].name == name:
        return tables[0]
    pieces, notes = list(map(Picked.of, tables)), [note for table in tables for note in table.notes]
    if tables[0].name == name:
        return joined(tables[0], pieces, notes)
    starts = np.cumsum([1, *map(len, tables)])
    pieces = [Picked(piece.columns, np.arange(*starts[i : i + 2])) for i, piece in enumerate(pieces)]
    like = Table(name, pd.DataFrame(), separator=tables[0].separator, n_unnamed=tables[0].n_unnamed)
    like.repeated, like.respelled = tables[0].repeated, tables[0].respelled
    return joined(like, pieces, notes)


def _read_whole(path: Path, kind: str, options: ReadOptions) -> Table:
    if kind == ".xlsx":
        from imbtk.data.io._workbook import read_workbook  # Slow to import, and most runs read no workbook.

        return read_workbook(path, options)
    if kind == ".npz":
        return _read_npz(path)
    return {".jsonl": read_json_lines, ".arff": read_arff, ".libsvm": read_libsvm}[kind](path, options)


def _read_npz(path: Path) -> Table:
    try:
        with zipfile.ZipFile(path) as archive:
            check_bytes(path.name, sum(part.file_size for part in archive.infolist()), "its arrays")
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            names = {name.lower(): name for name in arrays.files}
            X = arrays[names["x"]] if "x" in names else None
            y = arrays[names["y"]] if "y" in names else None
    except InputError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path.name} is not an .npz file of numbers or text; pickled objects are never loaded ({error})."
        ) from error
    if X is None:
        raise InputError(
            f"{path.name} must hold an array X, and may hold y. It has {listing(names.values())}."
        )
    return from_array(path.name, X, y)
