"""Makes tables of data that is already in memory: frames, records, arrays and Arrow tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from imbtk.core.errors import InputError
from imbtk.data.cells import is_numeric
from imbtk.data.io._limits import check_size
from imbtk.data.io._table import Table


def from_memory(source: Any) -> Table:
    if isinstance(source, Table):
        return source
    if hasattr(source, "collect_schema") and hasattr(source, "collect"):
        source = source.collect()
    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    if isinstance(source, pa.Table | pa.RecordBatch):
        return from_arrow("the table", source)
    if hasattr(source, "to_arrow") and hasattr(source, "columns"):
        return _from_polars(source)
    is_records = isinstance(source, list | tuple) and (not source or isinstance(source[0], Mapping))
    if is_records or (isinstance(source, Mapping) and not sparse.issparse(source)):
        return _from_records(source)
    return from_array("the array", source)


def _from_polars(frame: Any) -> Table:
    import polars as pl

    # Arrow has no 128-bit integers, and its decimals stop one digit short of them.
    for name, dtype in frame.schema.items():
        if str(dtype) in ("Int128", "UInt128"):
            digits = frame[name].cast(pl.String)
            fits = (digits.str.len_bytes().max() or 0) <= 38
            frame = frame.with_columns(digits.cast(pl.Decimal(38, 0)) if fits else digits)
        elif dtype == pl.Object:
            written = [v if v is None else str(v) for v in frame[name]]
            frame = frame.with_columns(pl.Series(name, written, pl.String))
    return from_arrow("the data frame", frame.to_arrow())


def series_of_arrow(array: Any) -> pd.Series:
    if pa.types.is_dictionary(array.type) and not pa.types.is_signed_integer(array.type.index_type):
        array = array.cast(pa.dictionary(pa.int32(), array.type.value_type))
    if pa.types.is_integer(array.type) and array.null_count:
        # NumPy would make these floats, and long ids would lose digits.
        return pd.Series(pd.arrays.ArrowExtensionArray(array))
    return array.to_pandas(date_as_object=False)


def from_arrow(name: str, data: Any, first_row: int = 1) -> Table:
    """Convert an Arrow table or record batch, whose rows are numbered from `first_row`."""
    names = data.schema.names
    # pandas stores its index last. It is moved to the front, because the last column is the default label.
    index = [n for n in (data.schema.pandas_metadata or {}).get("index_columns", []) if isinstance(n, str)]
    order = sorted(range(len(names)), key=lambda i: names[i] not in index)
    arrays = dict(enumerate(data.columns))
    types = data.schema.types
    del data  # Each Arrow column can then be freed as soon as it is converted.
    frame = pd.DataFrame({i: series_of_arrow(arrays.pop(i)) for i in order}, copy=False)
    lost = {
        position: types[i]
        for position, (i, dtype) in enumerate(zip(order, frame.dtypes, strict=True))
        if pa.types.is_date(types[i]) or (dtype == np.dtype(object) and not pa.types.is_null(types[i]))
    }
    table = Table(name, frame, header=[names[i] for i in order], places=first_row + np.arange(len(frame)))
    table.stored_types, table.not_in_frame = lost, set(table.columns[: len(index)])
    return table


def _from_frame(frame: pd.DataFrame, records: Sequence[Mapping[Any, Any]] = ()) -> Table:
    check_size("the data frame", 0, frame.shape[1])
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)  # As `to_csv` and `to_parquet` would write it.
    numbered = frame.columns.dtype.kind == "i" and frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    # The shallow copy keeps the user's later edits out, and costs nothing until they make one.
    n_unnamed = frame.shape[1] if numbered else 0
    table = Table("the data frame", frame.copy(deep=False), n_unnamed=n_unnamed, records=records)
    table.not_in_frame = set(table.columns) - set(frame.columns[len(named) :])
    return table


def _from_records(source: Any) -> Table:
    if source and isinstance(source, Mapping) and not any(map(pd.api.types.is_list_like, source.values())):
        source = [source]
    try:
        records = source if isinstance(source, Mapping) else list(source)
        frame = pd.DataFrame(records)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"These records do not form a table: {error}.") from error
    # In a column with a missing value or a fraction, pandas makes whole numbers floats, and long ones lose digits.
    if long := [name for name, c in frame.items() if c.dtype.kind == "f" and c.abs().max() >= 2**53]:
        frame[long] = pd.DataFrame(records, dtype=object)[long]
    return _from_frame(frame, () if isinstance(records, Mapping) else records)


def from_array(name: str, source: Any, labels: np.ndarray | None = None) -> Table:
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
        raise InputError(f"In {name}, X has {n_rows:,} rows, but y has the shape {labels.shape}.")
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
