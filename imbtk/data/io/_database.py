"""Reads a table or a query from any database that SQLAlchemy supports."""

import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from sys import getsizeof, maxsize
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from imbtk.core.errors import InputError, redacted
from imbtk.data.cells import listing
from imbtk.data.io._frames import series_of_arrow
from imbtk.data.io._limits import check_held, piece_bytes
from imbtk.data.io._options import ReadOptions
from imbtk.data.io._table import Table

_BATCH_ROWS = 2_000
_ARROW_TYPES = {
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    str: pa.large_string(),
    type(None): pa.null(),
}
#: The drivers for a URL that names none. SQLAlchemy's own choice depends on its version, and may not be installed.
_DRIVERS = {"postgresql": "psycopg", "mysql": "pymysql", "mariadb": "pymysql"}
#: These settings make a session read-only, keep the order of rows fixed, and let the server wait for a slow reader.
_POSTGRES_SESSION = (
    "select set_config(name, '0', true) from pg_settings "
    "where name in ('synchronize_seqscans', 'idle_in_transaction_session_timeout')"
)
_MYSQL_SESSION = ("set session transaction read only", "set session net_write_timeout = 31536000")
_MYSQL_BIT, _MYSQL_DATES = 16, (7, 10, 12)


def _url(source: Any) -> sa.URL:
    if isinstance(source, Path):
        return sa.URL.create("sqlite", database=str(source))
    # The rest of the password would be taken for the host, and be shown.
    if isinstance(source, str) and re.match(r"[^:]*://[^:/]*:[^@]*@.*@", source):
        raise InputError("The database URL has more than one @. Write an @ within a password as %40.")
    try:
        url = sa.make_url(source)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError("The database URL is not of the form dialect://user:password@host/name.") from None
    name = "postgresql" if url.drivername == "postgres" else url.drivername
    has_driver = name in _DRIVERS and find_spec(_DRIVERS[name])
    return url.set(drivername=f"{name}+{_DRIVERS[name]}" if has_driver else name)


def _engine(url: sa.URL) -> sa.Engine:
    if url.get_backend_name() != "sqlite":
        is_duckdb_file = url.get_backend_name() == "duckdb" and url.database not in (None, "", ":memory:")
        arguments = {"read_only": True} if is_duckdb_file else {}
        engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments)
        return engine.execution_options(postgresql_readonly=True)
    path = Path((url.database or "").removeprefix("file:")).expanduser()
    if not path.is_file():
        raise InputError(f"There is no SQLite file {url.database or ''!r} (looked in {Path.cwd()}).")

    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # ATTACH and VACUUM INTO write other files.
        return connection

    return sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool)


def _select(connection: sa.Connection, database: str, given: str | None) -> sa.Select:
    """Select all of a table, in the order of its primary key. If no table has the name, it is tried as `schema.table`."""
    inspector = sa.inspect(connection)
    prefix, _, last = (given or "").partition(".")
    for schema, name in ((None, given), (prefix, last)):
        if name and schema and all(s.rpartition(".")[2] != schema for s in inspector.get_schema_names()):
            break
        if name and inspector.has_table(name, schema):
            # DuckDB keeps the order of insertion, and its dialect cannot tell the key.
            has_key = connection.dialect.name != "duckdb"
            key = inspector.get_pk_constraint(name, schema)["constrained_columns"] if has_key else []
            # The columns get no types, so that values come as the driver gives them, with every digit.
            rows = sa.select(sa.text("*")).select_from(sa.table(name, schema=schema))
            return rows.order_by(*map(sa.column, key))
    names = sorted(inspector.get_table_names() + inspector.get_view_names())
    problem = f"has no table {given!r}, given with `table=`" if given else "needs `table=` or `query=`"
    raise InputError(f"The database {database} {problem}. Its tables are {listing(names, 25) or 'none'}.")


def _prepare_postgres(connection: sa.Connection) -> None:
    connection.exec_driver_sql(_POSTGRES_SESSION)
    if connection.dialect.driver != "psycopg":
        return
    from psycopg import adapters, pq
    from psycopg.adapt import Loader

    class Finite(Loader):
        """An infinite date is missing, as an infinite number is."""

        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            self._usual = cast(Any, adapters.get_loader(oid, pq.Format.TEXT))(oid, context)

        def load(self, data: Any) -> Any:
            return None if data[-8:] == b"infinity" else self._usual.load(data)

    for name in ("date", "timestamp", "timestamptz", "interval"):
        cast(Any, connection.connection.driver_connection).adapters.register_loader(name, Finite)


def _prepare_mysql(connection: sa.Connection) -> Callable[[], None]:
    """Prepare the session, and return a function that stops its query. Otherwise the server sends every row."""
    for statement in _MYSQL_SESSION:
        connection.exec_driver_sql(statement)
    session, host = connection.exec_driver_sql("select connection_id(), @@hostname").one()

    def stop() -> None:
        with suppress(sa.exc.DBAPIError), connection.engine.connect() as other:
            # A load balancer may have chosen another server, where that number is someone else's session.
            if other.exec_driver_sql("select @@hostname").scalar() == host:
                other.exec_driver_sql(f"kill query {int(session)}")

    return stop


def _from_mysql(values: Sequence[Any], column: Sequence[Any]) -> Sequence[Any]:
    """Convert BIT, which MySQL's drivers give as bytes, and the missing date 0000-00-00, which they give as text."""
    _, kind, _, n_bits, *_ = column
    if kind == _MYSQL_BIT:
        convert = bool if n_bits == 1 else int
        return [convert(int.from_bytes(value)) if isinstance(value, bytes) else value for value in values]
    return [None if isinstance(value, str) else value for value in values] if kind in _MYSQL_DATES else values


def _packed(values: Sequence[Any]) -> pa.Array | Sequence[Any]:
    """Store values of one plain type as an Arrow array. SQLite may mix types in a column, and those stay a list."""
    types = set(map(type, values)) - {type(None)} or {type(None)}
    try:
        return pa.array(values, _ARROW_TYPES[types.pop()]) if len(types) == 1 else values
    except (KeyError, OverflowError):
        return values


def _series(parts: Sequence[Any]) -> pd.Series:
    types = {getattr(part, "type", None) for part in parts} - {pa.null()}
    if len(types) == 1 and None not in types:
        (common,) = types
        return series_of_arrow(pa.chunked_array([part.cast(common) for part in parts]))
    values = [value for part in parts for value in (part.to_pylist() if isinstance(part, pa.Array) else part)]
    return pd.Series(values, dtype=object)


def _tables(name: str, result: sa.CursorResult, rows: int | None, is_mysql: bool) -> Iterator[Table]:
    header, described = list(result.keys()), cast(Any, result.cursor).description
    first_row = 1
    while True:
        columns: list[list[Any]] = [[] for _ in header]
        n_rows = n_bytes = 0
        is_full = False
        while not is_full and (batch := result.fetchmany(min(_BATCH_ROWS, (rows or maxsize) - n_rows))):
            for parts, values, column in zip(columns, zip(*batch, strict=True), described, strict=True):
                parts.append(_packed(_from_mysql(values, column) if is_mysql else values))
                n_bytes += getattr(parts[-1], "nbytes", 0) or sum(map(getsizeof, values))
            n_rows += len(batch)
            check_held(name, n_bytes, n_rows)
            is_full = n_rows == rows or (bool(rows) and n_bytes > piece_bytes(len(header)))
        if n_rows or first_row == 1:
            frame = pd.DataFrame(dict(enumerate(map(_series, columns))), copy=False)
            yield Table(name, frame, header=header, places=first_row + np.arange(n_rows))
        if not is_full:
            return
        first_row += n_rows


def read_database(source: Any, options: ReadOptions, rows: int | None) -> Iterator[Table]:
    """Tables of up to `rows` rows, or one table if `rows` is None. Nothing is committed."""
    url = _url(source)
    # The name is logged and shown, so it has no part of the URL that can hold a secret.
    database = Path(url.database or "").name or url.get_backend_name()
    name = f"{options.table or 'the query'} in {database}"
    try:
        with _engine(url).connect() as connection:
            if connection.dialect.name == "postgresql":
                _prepare_postgres(connection)
            stop = _prepare_mysql(connection) if connection.dialect.name in ("mysql", "mariadb") else None
            # Only this statement is streamed, because SQLAlchemy's own queries cannot be.
            streamed = {"stream_results": True, "max_row_buffer": _BATCH_ROWS}
            if options.query:
                as_typed = streamed | {"no_parameters": True}
                result = connection.exec_driver_sql(options.query, execution_options=as_typed)
            else:
                select = _select(connection, database, options.table)
                result = connection.execute(select, execution_options=streamed)
            with result:
                if not result.returns_rows:
                    raise InputError("`query=` must be a statement that gives rows, such as SELECT.")
                try:
                    yield from _tables(name, result, rows, is_mysql=bool(stop))
                except BaseException:
                    if stop and result.cursor:
                        stop()
                        with suppress(Exception):  # The driver reports that the query was stopped.
                            result.cursor.close()
                    raise
    except sa.exc.NoSuchModuleError:
        raise InputError(
            f"SQLAlchemy knows no database {url.drivername!r}. Install its dialect. If this is the address "
            "of a file, download the file first."
        ) from None
    except ImportError as error:
        extras = {"psycopg": "'imbtk[postgres]'", "pymysql": "'imbtk[mysql]'"}
        install = extras.get(_DRIVERS.get(url.drivername) or error.name or "", error.name)
        raise InputError(f"Reading from {url.drivername} needs a driver: pip install {install}") from None
    except sa.exc.SQLAlchemyError as error:
        reason = redacted(" ".join(str(getattr(error, "orig", None) or error).split())).rstrip(".")
        if url.password:
            reason = reason.replace(url.password, "***")
        raise InputError(f"The database {database} cannot be read: {reason[:500]}.") from None
