"""Turns whatever the user passes into a Table."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from imbtk.core.errors import InputError
from imbtk.data.io._frames import from_memory
from imbtk.data.io._options import DEFAULT_OPTIONS, ReadOptions
from imbtk.data.io._own_options import VALUE_OPTIONS, own_options
from imbtk.data.io._remote import is_remote
from imbtk.data.io._table import Table

_URL = re.compile(r"[A-Za-z][\w+]+://")
_SQLITE_SUFFIXES = (".db", ".sqlite", ".sqlite3")


def read_table(source: Any, options: ReadOptions = DEFAULT_OPTIONS) -> Table:
    """Read a path, a database, a pandas or Polars frame, records, an array or a sparse matrix."""
    (table,) = iter_tables(source, options, None)
    return table


def iter_tables(
    source: Any, options: ReadOptions = DEFAULT_OPTIONS, rows: int | None = 100_000
) -> Iterator[Table]:
    """Read Parquet, delimited text or a database in tables of up to `rows` rows, and any other source whole."""
    if rows is not None and rows < 1:
        raise InputError(f"rows must be at least 1, not {rows}.")
    source, options = with_own_options(source, options)
    # The readers are imported only when needed, because a served model may lack their libraries.
    try:
        if (database := _database(source)) is not None:
            from imbtk.data.io._database import read_database

            yield from read_database(database, options, rows)
        elif (options.query or options.table) and not isinstance(source, Table):
            raise InputError("`query=` and `table=` need a database, such as sqlite:///payments.db.")
        elif isinstance(source, str | os.PathLike):
            from imbtk.data.io._files import read_path

            yield from read_path(source, options, rows)
        else:
            yield from_memory(source)
    except MemoryError:
        raise InputError("The data does not fit in memory. Use fewer rows or columns.") from None


def with_own_options(source: Any, options: ReadOptions) -> tuple[Any, ReadOptions]:
    """Apply `own_options`, but refuse those about values, since a `Table` cannot pass them on to the schema."""
    source, own = own_options(source, options)
    for name in (name for name in VALUE_OPTIONS if getattr(own, name) != getattr(options, name)):
        raise InputError(f"`{name}=` cannot follow the name of this table. Give it as an ordinary option.")
    return source, own


def is_database(source: Any) -> bool:
    return _database(own_options(source)[0]) is not None


def options_beside(source: Any, options: ReadOptions, first_line: int | None = 0) -> tuple[Any, ReadOptions]:
    """The name and the options of a second table, such as test data. Its own options override the first table's.

    Of the skipped lines, it takes only those above the first table's rows, which begin on `first_line`.
    """
    above = tuple(line for line in options.skip_lines if line < (first_line or 0))
    options = replace(options, format=None, skip_lines=above)
    return own_options(source, options if is_database(source) else replace(options, query=None, table=None))


def _database(source: Any) -> Any:
    """The database's URL, as text or as SQLAlchemy's object, or the path of a SQLite file. Other sources give None."""
    if is_remote(source):
        return None
    if (isinstance(source, str) and _URL.match(source)) or hasattr(type(source), "render_as_string"):
        return source
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in _SQLITE_SUFFIXES:
        return Path(source)
    return None
