"""Turns whatever the user passes into a Table."""

import os
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from imbtk.cells import is_numeric, listing
from imbtk.errors import InputError
from imbtk.io._limits import check_size
from imbtk.io._options import DEFAULT_OPTIONS, ReadOptions
from imbtk.io._parquet import from_arrow, read_parquet
from imbtk.io._table import Table
from imbtk.io._text_files import COMPRESSIONS, read_delimited, read_json_lines
from imbtk.io._workbook import read_workbook

_OTHER_FORMATS = frozenset(
    {".xls", ".xlsb", ".ods", ".numbers", ".pkl", ".pickle", ".joblib", ".npy", ".feather", ".arrow", ".h5"}
    | {".sav", ".dta", ".sas7bdat", ".rds", ".arff", ".db", ".sqlite", ".pdf", ".docx", ".tar", ".7z"}
)


def read_table(source: Any, options: ReadOptions = DEFAULT_OPTIONS) -> Table:
    """Read a path, a pandas or Polars frame, an array, nested lists or a sparse matrix."""
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        (table,) = _read_path(source, options, None)
        return table
    if hasattr(source, "collect_schema") and hasattr(source, "collect"):
        source = source.collect()
    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    if isinstance(source, pa.Table | pa.RecordBatch):
        return from_arrow("the table", source)
    if hasattr(source, "to_arrow") and hasattr(source, "columns"):
        return from_arrow("the data frame", source.to_arrow())
    if isinstance(source, Mapping) or (
        isinstance(source, list) and source and isinstance(source[0], Mapping)
    ):
        return _from_records(source)
    return _from_array("the array", source)


def iter_tables(source: Any, options: ReadOptions = DEFAULT_OPTIONS, rows: int = 100_000) -> Iterator[Table]:
    """Parquet and delimited text in tables of up to `rows` rows; any other source as one table."""
    if rows < 1:
        raise InputError(f"rows must be at least 1, not {rows}.")
    if isinstance(source, str | os.PathLike):
        yield from _read_path(source, options, rows)
    else:
        yield read_table(source, options)


def _read_path(source: str | os.PathLike, options: ReadOptions, rows: int | None) -> Iterator[Table]:
    path = Path(source).expanduser()
    suffix = path.suffix.lower()
    inner = path.with_suffix("").suffix.lower() if suffix in COMPRESSIONS else suffix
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


def _from_frame(frame: pd.DataFrame) -> Table:
    check_size("the data frame", 0, frame.shape[1])
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)  # As `to_csv` and `to_parquet` would write it.
    numbered = frame.columns.dtype.kind == "i" and frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    # The shallow copy keeps the user's later edits out, and costs nothing until they make one.
    return Table("the data frame", frame.copy(deep=False), n_unnamed=frame.shape[1] if numbered else 0)


def _from_records(source: Any) -> Table:
    if isinstance(source, Mapping) and not any(map(pd.api.types.is_list_like, source.values())):
        source = [source]
    try:
        return _from_frame(pd.DataFrame(source))
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"These records do not form a table: {error}.") from error


def _from_array(name: str, source: Any, labels: np.ndarray | None = None) -> Table:
    array = source if sparse.issparse(source) else _as_array(source)
    if array.ndim < 2:
        raise InputError(
            f"Expected a path, a data frame or a 2-D array, but got {type(source).__name__} of shape "
            f"{array.shape}. Reshape your data: reshape(1, -1) for one row, reshape(-1, 1) for one column."
        )
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported: give the real and imaginary parts as two columns.")
    image_shape = tuple(array.shape[1:]) if array.ndim > 2 else None
    if image_shape:
        array = array.reshape(array.shape[0], int(np.prod(image_shape)))
    n_rows, width = array.shape
    if labels is not None and labels.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(
            f"In {name}, X has {n_rows:,} rows, so y must have one label each, not {labels.shape}."
        )
    extra = {} if labels is None else {"y": labels.ravel()}
    if sparse.issparse(array):
        array = sparse.csr_matrix(array)
    else:
        check_size(name, 0, width)
    if is_numeric(array.dtype):
        frame = pd.DataFrame(extra, index=range(n_rows))
        return Table(name, frame, matrix=array, image_shape=image_shape)
    columns = {f"x{i}": array[:, i] for i in range(width)} | extra
    return Table(name, pd.DataFrame(columns, index=range(n_rows)), n_unnamed=width, image_shape=image_shape)


def _as_array(source: Any) -> np.ndarray:
    if isinstance(source, np.ma.MaskedArray):
        return np.ma.filled(source.astype(float if is_numeric(source.dtype) else object), np.nan)
    try:
        array = np.asarray(source)
    except ValueError as error:
        raise InputError("The rows do not all have the same number of values.") from error
    # NumPy would turn the numbers of a mixed list, and its NaN, into text.
    return np.array(source, dtype=object) if array.dtype.kind in "US" else array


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
    return _from_array(path.name, X, y)
