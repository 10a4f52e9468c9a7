"""Reads Parquet files and folders."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from math import inf
from tempfile import TemporaryFile
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from imbtk.data.io._folders import DataFile
from imbtk.data.io._frames import from_arrow
from imbtk.data.io._limits import check_size, piece_bytes
from imbtk.data.io._remote import REMOTE_READ_BYTES, Remote, as_input_error
from imbtk.data.io._table import Table

_BUFFER_BYTES, _REQUESTS_AT_ONCE = 2**16, 16
#: A partition ends with the row group that brings it to this many rows.
_PARTITION_ROWS = 500_000
#: Text and lists may be of any length, so they are measured after every so many rows.
_MEASURED_ROWS = 512
#: For each column, a reader holds a dictionary and a page, as measured with Arrow's default size.
_PAGES, _PAGE_BYTES = 2.2, 2**20
_LAST_SECOND_IN_NANOSECONDS = 2**63 // 10**9 - 1


@contextmanager
def _open(file: DataFile, unit: str) -> Iterator[pq.ParquetFile]:
    system = file.path.system if isinstance(file.path, Remote) else None
    size = _BUFFER_BYTES if system is None else REMOTE_READ_BYTES
    settings = {"pre_buffer": False, "buffer_size": size, "coerce_int96_timestamp_unit": unit}
    with _as_parquet(file.name), pq.ParquetFile(str(file.path), filesystem=system, **settings) as reader:
        yield reader


class _Footer(NamedTuple):
    file: DataFile
    schema: pa.Schema
    #: The rows in each row group.
    sizes: list[int]
    has_int96: bool


def _int96_unit(files: list[DataFile]) -> Literal["ns", "us"]:
    """The unit for old INT96 timestamps. It is nanoseconds, unless a date such as 9999-12-31 would overflow in them."""
    for file in files:
        with _open(file, "s") as reader:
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


def _common_schema(footers: list[_Footer]) -> pa.Schema:
    """One schema for all files. They may differ in an unnamed index, in column order, and in how a type is stored."""
    first, name = footers[0].schema, footers[0].file.name
    if footers[0].file.schema or all(footer.schema == first for footer in footers):
        return footers[0].file.schema or first
    common = {field.name: field for field in first}
    for file, schema, *_ in footers:
        file.check_columns(schema.names, first.names, name)
        common = {column: common[column] for column in common if schema.get_all_field_indices(column)}
    for column in common:
        fields = [footer.schema.field(column) for footer in footers]
        if len({field.type for field in fields}) > 1:
            # A writer guesses the type of a column that has no values.
            fields = [
                pa.field(column, pa.null()) if _is_blank(each.file, column) else field
                for each, field in zip(footers, fields, strict=True)
            ]
        if not all(pa.types.is_dictionary(field.type) or pa.types.is_null(field.type) for field in fields):
            fields = list(map(_plain, fields))
        merged = pa.schema(fields[:1])
        for footer, field in zip(footers, fields, strict=True):
            with as_input_error(f"{footer.file.name} does not fit the parts before it", pa.ArrowException):
                merged = pa.unify_schemas([merged, pa.schema([field])], promote_options="permissive")
        common[column] = merged[0]
    return pa.schema(common.values(), first.metadata)


def _is_blank(file: DataFile, column: str) -> bool:
    with _open(file, "ns") as reader:
        batches = reader.iter_batches(_MEASURED_ROWS, columns=[column])
        return column not in file.keys and all(batch[0].null_count == len(batch) for batch in batches)


def _conformed(data: pa.Table, file: DataFile, schema: pa.Schema) -> pa.Table:
    def column(field: pa.Field) -> Any:
        if field.name not in data.schema.names and field.name in file.keys:
            return pa.repeat(file.keys[field.name].cast(field.type), len(data))
        is_blank = field.name not in data.schema.names or data[field.name].null_count == len(data)
        return pa.nulls(len(data), field.type) if is_blank else data[field.name].cast(field.type)

    return data if data.schema == schema else pa.table(list(map(column, schema)), schema=schema)


@dataclass(frozen=True)
class RowGroups:
    """Some of one file's row groups, which can be read by themselves."""

    name: str
    file: DataFile
    unit: str
    schema: pa.Schema
    groups: range
    first_row: int
    n_rows: int
    #: The memory that reading may take in addition to the rows.
    spare_bytes: float = inf

    def tables(self, rows: int, only: Collection[str] = ()) -> Iterator[Table]:
        """Tables of up to `rows` rows. Columns that are not in `only` may be left unread."""
        first_row, schema, columns = self.first_row, self.schema, None
        if only and all(schema.names.count(name) == 1 for name in only):
            columns = list(dict.fromkeys(only))
            schema = pa.schema(map(schema.field, columns))
        most = piece_bytes(len(schema))
        is_fixed = all(map(pa.types.is_primitive, schema.types))
        bits = sum(max(kind.bit_width, 8) for kind in schema.types if is_fixed and kind != pa.null())
        n_steps = -(-rows // (max(1, 8 * most // max(bits, 8)) if is_fixed else _MEASURED_ROWS))
        # Arrow's dataset scanner would read far ahead of a slow consumer.
        with _open(self.file, self.unit) as reader:
            batches = self._batches(reader, rows // n_steps, columns)
            while held := _some(islice(batches, n_steps), most):
                data = _conformed(pa.Table.from_batches(held), self.file, schema)
                table = from_arrow(self.name, data, first_row)
                table.implied, first_row = self.file.implied, first_row + len(table)
                yield table

    def _batches(
        self, reader: pq.ParquetFile, rows: int, columns: list[str] | None
    ) -> Iterator[pa.RecordBatch]:
        """Read record batches. If Arrow's pages for all columns would not fit in memory, read a few columns at a time."""
        stored, first = reader.schema_arrow, reader.metadata.row_group(self.groups[0])
        names = [name for name in columns or stored.names if name in stored.names]
        width = self.spare_bytes / (_PAGES * min(_PAGE_BYTES, 1 + first.total_byte_size / first.num_columns))
        if width >= len(names) or len(set(names)) < len(names):
            yield from reader.iter_batches(rows, list(self.groups), columns, use_threads=False)
            return
        schema, step = pa.schema(map(stored.field, names), stored.metadata), max(1, int(width))
        for group in self.groups:
            with ExitStack() as scratch:
                streams = []
                for own in (names[at : at + step] for at in range(0, len(names), step)):
                    file = scratch.enter_context(TemporaryFile())
                    with pa.ipc.new_stream(file, pa.schema(map(stored.field, own))) as writer:
                        for batch in reader.iter_batches(rows, [group], own, use_threads=False):
                            writer.write(batch)
                    file.seek(0)
                    streams.append(pa.ipc.open_stream(file))
                for parts in zip(*streams, strict=True):
                    yield pa.record_batch([column for part in parts for column in part.columns], schema)


def _some(batches: Iterator[pa.RecordBatch], most_bytes: int) -> list[pa.RecordBatch]:
    """The next batches, as far as they fit in `most_bytes`. There is always one, unless none is left."""
    held = []
    for batch in batches:
        held.append(batch)
        if (most_bytes := most_bytes - batch.get_total_buffer_size()) < batch.get_total_buffer_size():
            break
    return held


def _as_parquet(name: str) -> AbstractContextManager[None]:
    return as_input_error(f"{name} cannot be read as Parquet", pa.ArrowException)


def _survey(files: list[DataFile]) -> tuple[list[_Footer], str, pa.Schema]:
    """The footers of the files that have rows, the unit of their timestamps, and their common schema."""
    footers = _footers(files, "ns")
    unit = _int96_unit([footer.file for footer in footers if footer.has_int96])
    footers = footers if unit == "ns" else _footers(files, unit)
    footers = [footer for footer in footers if any(footer.sizes)] or footers[:1]
    return footers, unit, _common_schema(footers)


def _footers(files: list[DataFile], unit: str) -> list[_Footer]:
    def footer(file: DataFile) -> _Footer:
        with _open(file, unit) as reader:
            schema = reader.schema_arrow
            keys = [pa.field(key, value.type) for key, value in file.keys.items() if key not in schema.names]
            sizes = [reader.metadata.row_group(i).num_rows for i in range(reader.num_row_groups)]
            has_int96 = any(column.physical_type == "INT96" for column in reader.schema)
            return _Footer(file, pa.schema([*schema, *keys], schema.metadata), sizes, has_int96)

    if not isinstance(files[0].path, Remote):
        return list(map(footer, files))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(footer, files))


def parquet_partitions(name: str, files: list[DataFile]) -> list[RowGroups]:
    footers, unit, schema = _survey(files)
    found, first_row = [], 1
    for file, _, own, _ in footers:
        start = n_rows = 0
        for end, size in enumerate(own, 1):
            n_rows += size
            if n_rows >= _PARTITION_ROWS or (n_rows and end == len(own)):
                found.append(RowGroups(name, file, unit, schema, range(start, end), first_row, n_rows))
                start, first_row, n_rows = end, first_row + n_rows, 0
    return found


def read_parquet(name: str, files: list[DataFile], rows: int | None) -> Iterator[Table]:
    """Tables of up to `rows` rows, or one table."""
    if rows and (partitions := parquet_partitions(name, files)):
        for partition in partitions:
            yield from partition.tables(rows)
        return
    footers, unit, schema = _survey(files)
    check_size(name, sum(sum(footer.sizes) for footer in footers), len(schema))
    with _as_parquet(name):
        table = from_arrow(name, pa.concat_tables(_read(footer.file, unit, schema) for footer in footers))
    table.implied = files[0].implied
    yield table


def _read(file: DataFile, unit: str, schema: pa.Schema) -> pa.Table:
    with _open(file, unit) as reader:
        return _conformed(reader.read(), file, schema)
