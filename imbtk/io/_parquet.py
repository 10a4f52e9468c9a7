"""Parquet files and folders."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from imbtk.cells import listing
from imbtk.errors import InputError
from imbtk.io._frames import from_arrow
from imbtk.io._limits import check_size
from imbtk.io._table import Table

_BUFFER_BYTES = 2**16


def _parts(path: Path) -> list[tuple[str, dict[str, pa.Scalar]]]:
    """Each file in order of name, with the values that folders such as `year=2024` give its rows."""
    if not path.is_dir():
        return [(str(path), {})]
    if (path / "_delta_log").exists():
        raise InputError(f"{path.name} is a Delta table, whose files include deleted rows. Export it first.")
    dataset = ds.dataset(path, format="parquet", partitioning="hive")
    if not dataset.files:
        raise InputError(f"The folder {path} holds no Parquet file.")
    fragments = sorted(dataset.get_fragments(), key=lambda fragment: fragment.path)
    keys = [ds.get_partition_keys(fragment.partition_expression) for fragment in fragments]
    fields = [field for field in dataset.schema if any(field.name in found for found in keys)]
    stored = set(fragments[0].physical_schema.names)
    for fragment in fragments:
        if differing := stored ^ set(fragment.physical_schema.names):
            raise InputError(
                f"{Path(fragment.path).name} and {Path(fragments[0].path).name} in {path.name} have "
                f"different columns: {listing(sorted(differing))}."
            )
    return [
        (
            fragment.path,
            {f.name: pa.scalar(found.get(f.name), f.type) for f in fields if f.name not in stored},
        )
        for fragment, found in zip(fragments, keys, strict=True)
    ]


def _with_keys(data: Any, keys: dict[str, pa.Scalar]) -> Any:
    for name, value in keys.items():
        data = data.append_column(name, pa.repeat(value, len(data)))
    return data


def _read_all(path: Path) -> pa.Table:
    parts = _parts(path)
    sizes = [pq.read_metadata(file) for file, _ in parts]
    check_size(path.name, sum(size.num_rows for size in sizes), sizes[0].num_columns)
    tables = []
    for file, keys in parts:
        with pq.ParquetFile(file, pre_buffer=False) as reader:
            tables.append(_with_keys(reader.read(), keys))
    return tables[0] if len(tables) == 1 else pa.concat_tables(tables, promote_options="permissive")


def read_parquet(path: Path, rows: int | None) -> Iterator[Table]:
    """Tables of up to `rows` rows, or one table."""
    try:
        first_row = 1
        for file, keys in _parts(path) if rows else []:
            with pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False) as reader:
                for batch in reader.iter_batches(batch_size=rows, use_threads=False):
                    yield from_arrow(path.name, _with_keys(batch, keys), first_row)
                    first_row += len(batch)
        if first_row == 1:
            yield from_arrow(path.name, _read_all(path))
    except pa.ArrowException as error:
        raise InputError(f"{path.name} cannot be read as Parquet: {error}") from error
