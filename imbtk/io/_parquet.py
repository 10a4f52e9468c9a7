"""Parquet files and folders."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from imbtk.cells import listing
from imbtk.errors import InputError
from imbtk.io._frames import from_arrow
from imbtk.io._limits import check_size
from imbtk.io._table import Table, is_index_name

_BUFFER_BYTES = 2**16
# In these, only a log tells which files hold the live rows.
_LOGS = {
    "_delta_log": "a Delta table",
    ".hoodie": "a Hudi table",
    "metadata/*.metadata.json": "an Iceberg table",
    "_spark_metadata": "a Spark stream's output",
}
_LAST_SECOND_IN_NANOSECONDS = 2**63 // 10**9 - 1


@dataclass(frozen=True)
class _Part:
    file: str
    #: The values that folders such as `year=2024` give its rows.
    keys: dict[str, pa.Scalar]

    def open(self, unit: str = "ns", **more: Any) -> pq.ParquetFile:
        return pq.ParquetFile(self.file, pre_buffer=False, coerce_int96_timestamp_unit=unit, **more)

    def with_keys(self, data: Any) -> Any:
        for name, value in self.keys.items():
            data = data.append_column(name, pa.repeat(value, len(data)))
        return data


def _refuse_logged_tables(path: Path) -> None:
    resolved = path.resolve()
    inside = [folder for folder in resolved.rglob("*") if folder.is_dir()]
    for folder in (resolved, *resolved.parents, *inside):
        for pattern, kind in _LOGS.items():
            if any(folder.glob(pattern)):
                raise InputError(
                    f"{path.name} has files of {kind}, {folder}, and these may include deleted or replaced rows. "
                    "Export its live rows first."
                )


def _parts(path: Path) -> list[_Part]:
    """Each file, in order of name."""
    if not path.is_dir():
        return [_Part(str(path), {})]
    _refuse_logged_tables(path)
    dataset, fields = ds.dataset(path, format="parquet"), []
    if not dataset.files:
        raise InputError(f"The folder {path} holds no Parquet file.")
    folders = {folder for file in dataset.files for folder in Path(file).parent.parts}
    # A key that is stored as well may have a wider type there, which Arrow refuses to merge.
    if {folder.partition("=")[0] for folder in folders if "=" in folder} - set(dataset.schema.names):
        stored, dataset = dataset.schema.names, ds.dataset(path, format="parquet", partitioning="hive")
        fields = [field for field in dataset.schema if field.name not in stored]
    parts = []
    for fragment in dataset.get_fragments():
        keys = ds.get_partition_keys(fragment.partition_expression)
        parts.append(_Part(fragment.path, {f.name: pa.scalar(keys.get(f.name), f.type) for f in fields}))
    return sorted(parts, key=lambda part: part.file)


def _int96_unit(parts: list[_Part]) -> Literal["ns", "us"]:
    """Nanoseconds, unless a date such as 9999-12-31 would wrap around in them."""
    for part in parts:
        with part.open("s") as reader:
            names = [column.path for column in reader.schema if column.physical_type == "INT96"]
            names = [name for name in names if name in reader.schema_arrow.names]
            for batch in reader.iter_batches(columns=names) if names else []:
                furthest = (pc.max(pc.abs(column.cast(pa.int64()))).as_py() or 0 for column in batch.columns)
                if max(furthest) > _LAST_SECOND_IN_NANOSECONDS:
                    return "us"
    return "ns"


def _plain(field: pa.Field) -> pa.Field:
    stored = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    return field.with_type(pa.large_string() if pa.types.is_string_view(stored) else stored)


def _common_schema(name: str, parts: list[_Part], schemas: list[pa.Schema]) -> pa.Schema:
    """Parts may differ in an unnamed index, in the order of columns, and in how a type is stored."""
    first = schemas[0]
    if all(schema == first for schema in schemas):
        return first
    uneven: set[str] = set()
    for part, schema in zip(parts, schemas, strict=True):
        uneven |= set(first.names) ^ set(schema.names)
        if differing := sorted(column for column in uneven if not is_index_name(column)):
            raise InputError(
                f"{Path(part.file).name} and {Path(parts[0].file).name} in {name} have different columns: "
                f"{listing(differing)}."
            )
    common = []
    for column in (column for column in first.names if column not in uneven):
        fields = [schema.field(column) for schema in schemas]
        if not all(pa.types.is_dictionary(field.type) or pa.types.is_null(field.type) for field in fields):
            fields = list(map(_plain, fields))
        common += pa.unify_schemas([pa.schema([field]) for field in fields], promote_options="permissive")
    return pa.schema(common, first.metadata)


def _conformed(data: Any, schema: pa.Schema) -> Any:
    return data if data.schema == schema else data.select(schema.names).cast(schema)


def read_parquet(path: Path, rows: int | None) -> Iterator[Table]:
    """Tables of up to `rows` rows, or one table."""
    try:
        parts = _parts(path)
        unit, schemas, n_rows = _int96_unit(parts), [], 0
        for part in parts:
            with part.open(unit) as reader:
                schemas.append(part.with_keys(reader.schema_arrow.empty_table()).schema)
                n_rows += reader.metadata.num_rows
        schema = _common_schema(path.name, parts, schemas)
        if not rows or not n_rows:
            check_size(path.name, n_rows, len(schema))
            yield from_arrow(path.name, pa.concat_tables(_read(part, unit, schema) for part in parts))
            return
        first_row = 1
        for part in parts:
            # Arrow's dataset scanner would read far ahead of a slow consumer.
            with part.open(unit, buffer_size=_BUFFER_BYTES) as reader:
                for batch in reader.iter_batches(batch_size=rows, use_threads=False):
                    yield from_arrow(path.name, _conformed(part.with_keys(batch), schema), first_row)
                    first_row += len(batch)
    except pa.ArrowException as error:
        raise InputError(f"{path.name} cannot be read as Parquet: {error}") from error


def _read(part: _Part, unit: str, schema: pa.Schema) -> pa.Table:
    with part.open(unit) as reader:
        return _conformed(part.with_keys(reader.read()), schema)
