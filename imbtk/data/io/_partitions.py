"""A source as partitions, each of which any process can read by itself, again and again."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from imbtk.data.io._options import ReadOptions
from imbtk.data.io._sources import is_database, iter_tables
from imbtk.data.io._table import Table

_HEAD_ROWS, _HEAD_CELLS = 20_000, 1_000_000
#: Text in a compressed file is taken to be at most this many times as long.
_EXPANSION = 20


class Partition(Protocol):
    def tables(self, rows: int, only: Collection[str] = ()) -> Iterator[Table]:
        """Tables of up to `rows` rows. With `only`, other columns may be left unread."""


@dataclass(frozen=True)
class _Query:
    source: Any
    options: ReadOptions

    def tables(self, rows: int, only: Collection[str] = ()) -> Iterator[Table]:
        return iter_tables(self.source, self.options, rows)


@dataclass(frozen=True)
class Partitions:
    parts: Sequence[Partition]
    #: The name of a folder of text files, whose tables have their files' names.
    folder: str | None = None
    #: As far as they are known without reading: the rows of Parquet, the bytes of plain text, and a bound on
    #: those of compressed text.
    n_rows: int | None = None
    n_bytes: int | None = None
    most_bytes: int | None = None

    @classmethod
    def of(cls, source: Any, options: ReadOptions) -> "Partitions | None":
        """For Parquet, delimited text and databases; None for any other source."""
        if is_database(source):
            return cls([_Query(_from_anywhere(source), options)])
        if options.query or options.table or not isinstance(source, str | os.PathLike):
            return None
        from imbtk.data.io._files import TextFile, file_partitions

        parts: Any = file_partitions(source, options)
        if not parts:
            return None
        if not isinstance(parts[0], TextFile):
            return cls(parts, n_rows=sum(part.n_rows for part in parts))
        most = sum(part.n_bytes * (_EXPANSION if part.compressed else 1) for part in parts)
        folder = Path(source).name if len(parts) > 1 else None
        return cls(parts, folder, None, None if any(part.compressed for part in parts) else most, most)

    def tables(self, rows: int) -> Iterator[Table]:
        for part in self.parts:
            yield from part.tables(rows)

    def joined(self, tables: list[Table]) -> Table:
        from imbtk.data.io._files import as_one

        return as_one(self.folder or tables[0].name, tables)

    @cached_property
    def head(self) -> Table:
        """The first rows, which are the same however the files are cut."""
        tables: list[Table] = []
        left = _HEAD_ROWS
        for table in self.tables(_HEAD_ROWS // 10):
            left = left if tables else min(left, max(200, _HEAD_CELLS // table.n_columns))
            tables.append(table.take(slice(left)))
            if (left := left - len(table)) <= 0:
                break
        return self.joined(tables)


def _from_anywhere(database: Any) -> Any:
    """A worker has a working directory of its own."""
    if isinstance(database, str) and (
        relative := re.fullmatch(r"(sqlite[\w+]*:///)(?!file:)([^/~].*)", database)
    ):
        return relative[1] + str(Path(relative[2]).absolute())
    is_path = isinstance(database, os.PathLike) or (isinstance(database, str) and "://" not in database)
    return Path(database).expanduser().absolute() if is_path else database
