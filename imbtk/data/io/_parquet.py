"""Parquet files and folders."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from imbtk.core.errors import InputError
from imbtk.data.cells import listing
from imbtk.data.io._frames import from_arrow
from imbtk.data.io._limits import check_size
from imbtk.data.io._remote import REMOTE_READ_BYTES, Location, Remote, files_in, refusing
from imbtk.data.io._table import Table, is_index_name

_BUFFER_BYTES, _REQUESTS_AT_ONCE = 2**16, 16
#: A partition ends with the row group that brings it to this many rows.
_PARTITION_ROWS = 500_000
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
    #: None for a local file.
    system: Any = None

    def open(self, unit: str = "ns", **more: Any) -> pq.ParquetFile:
        return pq.ParquetFile(
            self.file, filesystem=self.system, pre_buffer=False, coerce_int96_timestamp_unit=unit, **more
        )

    def with_keys(self, data: Any) -> Any:
        for name, value in self.keys.items():
            data = data.append_column(name, pa.repeat(value, len(data)))
        return data


class _Footer(NamedTuple):
    schema: pa.Schema
    #: The rows in each row group.
    sizes: list[int]
    has_int96: bool


def _logs(path: Location) -> Iterator[tuple[Any, str]]:
    if isinstance(path, Remote):
        for file in (PurePosixPath(str(file)) for file in files_in(path)):
            for pattern, kind in _LOGS.items():
                yield from ((log.parent, kind) for log in (file, *file.parents) if log.match(pattern))
        return
    resolved = path.resolve()
    inside = [folder for folder in resolved.rglob("*") if folder.is_dir()]
    for folder in (resolved, *resolved.parents, *inside):
        yield from ((folder, kind) for pattern, kind in _LOGS.items() if any(folder.glob(pattern)))


def _parts(path: Location) -> list[_Part]:
    """Each file, in order of name."""
    system, root = (path.system, path.path) if isinstance(path, Remote) else (None, str(path.absolute()))
    if not path.is_dir():
        return [_Part(root, {}, system)]
    for folder, kind in _logs(path):
        raise InputError(
            f"{path.name} has files of {kind}, {folder}, and these may include deleted or replaced rows. "
            "Export its live rows first."
        )
    dataset, fields = ds.dataset(root, format="parquet", filesystem=system), []
    if not dataset.files:
        raise InputError(f"The folder {path} holds no Parquet file.")
    folders = {folder for file in dataset.files for folder in Path(file).parent.parts}
    # A key that is stored as well may have a wider type there, which Arrow refuses to merge.
    if {folder.partition("=")[0] for folder in folders if "=" in folder} - set(dataset.schema.names):
        stored = dataset.schema.names
        dataset = ds.dataset(root, format="parquet", filesystem=system, partitioning="hive")
        fields = [field for field in dataset.schema if field.name not in stored]
    parts = []
    for fragment in dataset.get_fragments():
        keys = ds.get_partition_keys(fragment.partition_expression)
        values = {field.name: pa.scalar(keys.get(field.name), field.type) for field in fields}
        parts.append(_Part(fragment.path, values, system))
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


@dataclass(frozen=True)
class RowGroups:
    """Some of one file's row groups, which can be read by themselves."""

    name: str
    part: _Part
    unit: str
    schema: pa.Schema
    groups: range
    first_row: int
    n_rows: int

    def tables(self, rows: int, only: Collection[str] = ()) -> Iterator[Table]:
        """With `only`, other columns may be left unread."""
        first_row, schema, columns = self.first_row, self.schema, None
        if only and all(schema.names.count(name) == 1 and name not in self.part.keys for name in only):
            columns = list(only)
            schema = pa.schema(map(schema.field, columns))
        buffer = _BUFFER_BYTES if self.part.system is None else REMOTE_READ_BYTES
        # Arrow's dataset scanner would read far ahead of a slow consumer.
        with _as_parquet(self.name), self.part.open(self.unit, buffer_size=buffer) as reader:
            for batch in reader.iter_batches(rows, list(self.groups), columns, use_threads=False):
                yield from_arrow(self.name, _conformed(self.part.with_keys(batch), schema), first_row)
                first_row += len(batch)


def _as_parquet(name: str) -> AbstractContextManager[None]:
    return refusing(f"{name} cannot be read as Parquet", pa.ArrowException)


def _survey(path: Location) -> tuple[list[_Part], str, pa.Schema, list[list[int]]]:
    """The files, their unit of time, their schema, and the rows in each one's row groups."""
    parts = _parts(path)
    footers = _footers(parts, "ns")
    unit = _int96_unit([part for part, own in zip(parts, footers, strict=True) if own.has_int96])
    if unit != "ns":
        footers = _footers(parts, unit)
    schema = _common_schema(path.name, parts, [footer.schema for footer in footers])
    return parts, unit, schema, [footer.sizes for footer in footers]


def _footers(parts: list[_Part], unit: str) -> list[_Footer]:
    def footer(part: _Part) -> _Footer:
        with part.open(unit) as reader:
            return _Footer(
                part.with_keys(reader.schema_arrow.empty_table()).schema,
                [reader.metadata.row_group(i).num_rows for i in range(reader.num_row_groups)],
                any(column.physical_type == "INT96" for column in reader.schema),
            )

    if parts[0].system is None:
        return list(map(footer, parts))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(footer, parts))


def parquet_partitions(path: Location) -> list[RowGroups]:
    with _as_parquet(path.name):
        parts, unit, schema, sizes = _survey(path)
    found, first_row = [], 1
    for part, own in zip(parts, sizes, strict=True):
        start = n_rows = 0
        for end, size in enumerate(own, 1):
            n_rows += size
            if n_rows >= _PARTITION_ROWS or (n_rows and end == len(own)):
                found.append(RowGroups(path.name, part, unit, schema, range(start, end), first_row, n_rows))
                start, first_row, n_rows = end, first_row + n_rows, 0
    return found


def read_parquet(path: Location, rows: int | None) -> Iterator[Table]:
    """Tables of up to `rows` rows, or one table."""
    if rows and (partitions := parquet_partitions(path)):
        for partition in partitions:
            yield from partition.tables(rows)
        return
    with _as_parquet(path.name):
        parts, unit, schema, sizes = _survey(path)
        check_size(path.name, sum(map(sum, sizes)), len(schema))
        yield from_arrow(path.name, pa.concat_tables(_read(part, unit, schema) for part in parts))


def _read(part: _Part, unit: str, schema: pa.Schema) -> pa.Table:
    with part.open(unit) as reader:
        return _conformed(part.with_keys(reader.read()), schema)
