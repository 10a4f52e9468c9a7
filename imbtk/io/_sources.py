"""Turns whatever the user passes into a Table."""

import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from imbtk.cells import listing
from imbtk.errors import InputError
from imbtk.io._frames import from_array, from_memory
from imbtk.io._options import DEFAULT_OPTIONS, ReadOptions
from imbtk.io._table import Table

_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")
_OTHER_FORMATS = frozenset(
    {".xls", ".xlsb", ".ods", ".numbers", ".pkl", ".pickle", ".joblib", ".npy", ".feather", ".arrow", ".h5"}
    | {".sav", ".dta", ".sas7bdat", ".rds", ".arff", ".db", ".sqlite", ".pdf", ".docx", ".tar", ".7z"}
)


def read_table(source: Any, options: ReadOptions = DEFAULT_OPTIONS) -> Table:
    """Read a path, a pandas or Polars frame, an array, nested lists or a sparse matrix."""
    (table,) = iter_tables(source, options, None)
    return table


def iter_tables(
    source: Any, options: ReadOptions = DEFAULT_OPTIONS, rows: int | None = 100_000
) -> Iterator[Table]:
    """Parquet and delimited text in tables of up to `rows` rows; any other source as one table."""
    if not isinstance(source, str | os.PathLike):
        yield from_memory(source)
        return
    # A served model reads no file, and lacks these readers' libraries.
    from imbtk.io._delimited import read_delimited
    from imbtk.io._parquet import read_parquet
    from imbtk.io._text import read_json_lines
    from imbtk.io._workbook import read_workbook

    path = Path(source).expanduser()
    suffix = path.suffix.lower()
    inner = path.with_suffix("").suffix.lower() if suffix in _COMPRESSIONS else suffix
    try:
        if not os.fspath(source) or not path.exists():
            raise InputError(f"There is no file or folder {os.fspath(source)!r} (looked in {Path.cwd()}).")
        if path.is_dir() or inner in (".parquet", ".pq", ".parq"):
            yield from read_parquet(path, rows)
        elif suffix in (".xlsx", ".xlsm"):
            yield read_workbook(path, options)
        elif suffix == ".npz":
            yield _read_npz(path)
        elif inner in (".jsonl", ".ndjson", ".json"):
            yield read_json_lines(path, options)
        elif inner in _OTHER_FORMATS:
            raise InputError(
                f"{path.name}: {inner} files cannot be read. "
                "Save it as CSV, Parquet, .xlsx, JSON Lines or .npz."
            )
        else:
            yield from read_delimited(path, options, rows)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error


def _read_npz(path: Path) -> Table:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            names = {name.lower(): name for name in arrays.files}
            X = arrays[names["x"]] if "x" in names else None
            y = arrays[names["y"]] if "y" in names else None
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path.name} is not an .npz file of numbers or text; pickled objects are never loaded ({error})."
        ) from error
    if X is None:
        raise InputError(
            f"{path.name} must hold an array X, and may hold y. It has {listing(names.values())}."
        )
    return from_array(path.name, X, y)
