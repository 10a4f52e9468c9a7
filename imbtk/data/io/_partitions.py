"""Divides a source into partitions, each of which any process can read by itself, as often as needed."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf
from pathlib import Path
from typing import Any, Protocol

from imbtk.core.errors import InputError
from imbtk.data.io._folders import file_stamps
from imbtk.data.io._options import ReadOptions
from imbtk.data.io._picked import as_one
from imbtk.data.io._remote import Location, as_input_error, locate, size_of
from imbtk.data.io._sources import is_database, iter_tables, with_own_options
from imbtk.data.io._table import Table

_HEAD_ROWS, _HEAD_CELLS, _HEAD_BYTES = 20_000, 1_000_000, 2**25
#: Text in a compressed file is taken to be at most this many times as long.
_EXPANSION = 20
_RELATIVE_SQLITE = re.compile(r"(sqlite[\w+]*:///)(?!file:)([^/~].*)")


class Partition(Protocol):
    def tables(self, rows: int, only: Collection[str] = ()) -> Iterator[Table]:
        """Tables of up to `rows` rows. Columns that are not in `only` may be left unread."""


@dataclass(frozen=True)
class _Query:
    source: Any
    options: ReadOptions

    def tables(self, rows: int, only: Collection[str] = ()) -> Iterator[Table]:
        return iter_tables(self.source, self.options, rows)


@dataclass(frozen=True)
class _Counted:
    """A partition that must give as many rows as it did in the first pass."""

    partition: Partition
    name: str
    n_rows: int

    def tables(self, rows: int, only: Collection[str] = ()) -> Iterator[Table]:
        left = self.n_rows
        for table in self.partition.tables(rows, only):
            if (left := left - len(table)) < 0:
                break
            yield table
        if left:
            raise source_changed(self.name, f"it has {'fewer' if left > 0 else 'more'} rows than before")


def source_changed(name: str, how: str) -> InputError:
    return InputError(f"{name} changed while it was being read: {how}. Run again on a copy of it.")


@dataclass(frozen=True)
class Partitions:
    parts: list[Partition]
    #: The name of a folder of text files, whose tables have their files' names.
    folder: str | None = None
    #: The sizes known without reading: the rows of Parquet, the bytes of plain text, and an upper bound for any text.
    n_rows: int | None = None
    n_bytes: int | None = None
    most_bytes: int | None = None
    #: A file or a folder, and the size and time of each of its files that is read.
    path: Location | None = None
    stamps: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, source: Any, options: ReadOptions, spare_bytes: float = inf) -> "Partitions | None":
        """Partition Parquet, delimited text or a database. Other sources give None. Reading may take `spare_bytes`."""
        source, options = with_own_options(source, options)
        if is_database(source):
            return cls([_Query(_from_anywhere(source), options)])
        if options.query or options.table or not isinstance(source, str | os.PathLike):
            return None
        from imbtk.data.io._files import WholeFile, file_partitions

        with as_input_error(f"{source} cannot be read"):
            before = file_stamps(path := locate(source))
            parts: Any = file_partitions(path, options)
        if not parts:
            return None
        names = (part.file.name.partition("/")[2] for part in parts)
        found = cls(parts, path=path, stamps={name: before.get(name) for name in names})
        if not isinstance(parts[0], WholeFile):
            parts = [replace(part, spare_bytes=spare_bytes) for part in parts]
            return replace(found, parts=parts, n_rows=sum(part.n_rows for part in parts))
        most = sum(size_of(part.file.path) * (_EXPANSION if part.compressed else 1) for part in parts)
        n_bytes = None if any(part.compressed for part in parts) else most
        return replace(found, folder=path.name if len(parts) > 1 else None, n_bytes=n_bytes, most_bytes=most)

    def hold_to(self, sizes: Mapping[int, int]) -> None:
        """From now on, refuse any partition whose number of rows differs from its entry in `sizes`."""
        for number, part in enumerate(self.parts):
            if not isinstance(part, _Counted):
                self.parts[number] = _Counted(part, self.head.name, sizes.get(number, 0))

    def check_unchanged(self) -> None:
        """Refuse a file that was rewritten. A file that was added to a folder is never read, and so does no harm."""
        with as_input_error(f"{self.path} cannot be read"):
            now = file_stamps(self.path) if self.path else {}
        for name in (name for name, stamp in self.stamps.items() if now.get(name) != stamp):
            raise source_changed(self.head.name, f"{name or 'the file'} was rewritten or removed")

    def tables(self, rows: int) -> Iterator[Table]:
        for part in self.parts:
            yield from part.tables(rows)

    def joined(self, tables: list[Table]) -> Table:
        return as_one(self.folder or tables[0].name, tables)

    @cached_property
    def head(self) -> Table:
        """The first rows. Unless rows are very long, they do not depend on how the source is split into files."""
        tables: list[Table] = []
        left, n_bytes = _HEAD_ROWS, 0
        for table in self.tables(_HEAD_ROWS // 10):
            left = left if tables else min(left, max(200, _HEAD_CELLS // table.n_columns))
            tables.append(table.take(slice(left)))
            if (left := left - len(table)) <= 0 or (n_bytes := n_bytes + table.n_bytes) > _HEAD_BYTES:
                break
        return self.joined(tables)


def _from_anywhere(database: Any) -> Any:
    """Make a SQLite path absolute, because a worker has a working directory of its own."""
    if isinstance(database, str) and (relative := _RELATIVE_SQLITE.fullmatch(database)):
        return relative[1] + str(Path(relative[2]).absolute())
    is_path = isinstance(database, os.PathLike) or (isinstance(database, str) and "://" not in database)
    return Path(database).expanduser().absolute() if is_path else database
