"""Where a stream keeps its journal of events, labels and related rows, and the files that go with it.

Each entry of the journal has a position, which counts up from 1 without gaps. It may also have a unique name.
"""

import json
import os
import sqlite3
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from imbtk.core.errors import InputError, redacted

#: A name or None, and then the content: the kind of entry, its row, and the answer, the label or the table's name.
Entry = tuple[str | None, str, dict[str, Any], Any]
_PAGE, _TIMEOUT_SECONDS = 1000, 10
_as_json = json.JSONEncoder(default=str, separators=(",", ":")).encode


class Store:
    """A store in memory, for a single stream. That stream has its state already, so only the named entries are kept."""

    #: What the methods raise if the store cannot be used.
    error: type[Exception] = MemoryError

    def __init__(self) -> None:
        self._position, self._named = 0, dict[str, tuple[int, Any]]()

    def append(self, entries: Sequence[Entry]) -> int | None:
        """Add all the entries, and return the last one's position. If a name is taken, add none and return None."""
        if not self._named.keys().isdisjoint([entry[0] for entry in entries]):
            return None
        for name, *content in entries:
            self._position += 1
            if name:
                self._named[name] = self._position, content
        return self._position

    def after(self, position: int) -> list[tuple[int, Any]]:
        """Return the position and the content of the next entries."""
        return []

    def find(self, name: str) -> Any:
        """Return the content of the entry with this name, or None."""
        return self._named.get(name, (0, None))[1]

    def get(self, name: str) -> bytes | None:
        """Return the file with this name, or None."""
        return None

    def put(self, name: str, content: Callable[[], bytes], position: float) -> None:
        """Keep a file until the journal is trimmed beyond `position`."""

    def trim(self, position: int) -> None:
        """Delete the entries and the files from before `position`."""
        for name in list(takewhile(lambda name: self._named[name][0] < position, self._named)):
            del self._named[name]


def open_store(state: str | os.PathLike[str] | None) -> Store:
    if state is None:
        return Store()
    if (text := os.fspath(state)).startswith(("redis://", "rediss://", "unix://")):
        return _Redis(text)
    if "://" in (text := text.removeprefix("sqlite:///")):
        raise InputError(f"`state=` must be a SQLite file's path or a redis:// URL; got {redacted(text)!r}.")
    try:
        return _SQLite(str(Path(text).expanduser().absolute()))
    except sqlite3.Error as error:
        raise InputError(f"`state={text!r}` cannot be opened as a SQLite file: {error}.") from error


class _SQLite(Store):
    error = sqlite3.Error

    def __init__(self, path: str) -> None:
        self._database = sqlite3.connect(path, _TIMEOUT_SECONDS, check_same_thread=False)
        # In this mode a commit survives a crash of the process, and reaches the disk at the next checkpoint.
        self._database.executescript("""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            CREATE TABLE IF NOT EXISTS journal (position INTEGER PRIMARY KEY, name TEXT, entry TEXT);
            CREATE UNIQUE INDEX IF NOT EXISTS names ON journal (name) WHERE name IS NOT NULL;
            CREATE TABLE IF NOT EXISTS files (name TEXT PRIMARY KEY, position REAL, content BLOB);
        """)
        self._run = self._database.execute

    def append(self, entries: Sequence[Entry]) -> int | None:
        try:
            with self._database:
                for name, *content in entries:
                    added = self._run("INSERT INTO journal VALUES (NULL, ?, ?)", (name, _as_json(content)))
            return added.lastrowid
        except sqlite3.IntegrityError:
            return None

    def after(self, position: int) -> list[tuple[int, Any]]:
        query = "SELECT position, entry FROM journal WHERE position > ? ORDER BY position LIMIT ?"
        return [(at, json.loads(text)) for at, text in self._run(query, (position, _PAGE))]

    def find(self, name: str) -> Any:
        found = self._run("SELECT entry FROM journal WHERE name = ?", [name]).fetchall()
        return json.loads(found[0][0]) if found else None

    def get(self, name: str) -> bytes | None:
        return self._run("SELECT (SELECT content FROM files WHERE name = ?)", [name]).fetchall()[0][0]

    def put(self, name: str, content: Callable[[], bytes], position: float) -> None:
        with self._database:
            self._run("REPLACE INTO files VALUES (?, ?, ?)", (name, position, content()))

    def trim(self, position: int) -> None:
        with self._database:
            self._run("DELETE FROM journal WHERE position < ?", [position])
            self._run("DELETE FROM files WHERE position < ?", [position])


_KEYS = ["imbtk:journal", "imbtk:names", "imbtk:files", "imbtk:positions"]
_JOURNAL, _NAMES, _FILES, _POSITIONS = _KEYS
# Redis runs a script as one step. The journal is a stream, whose entries have the ids 0-POSITION.
_APPEND = """
for i = 1, #ARGV, 2 do
    if redis.call('HEXISTS', KEYS[2], ARGV[i]) == 1 then return false end
end
local id
for i = 1, #ARGV, 2 do
    id = redis.call('XADD', KEYS[1], '0-*', ARGV[i], ARGV[i + 1])
    if ARGV[i] ~= '' then redis.call('HSET', KEYS[2], ARGV[i], id) end
end
return tonumber(id:sub(3))
"""
_TRIM = """
for _, entry in ipairs(redis.call('XRANGE', KEYS[1], '-', '(0-' .. ARGV[1])) do
    redis.call('HDEL', KEYS[2], entry[2][1])
end
redis.call('XTRIM', KEYS[1], 'MINID', '0-' .. ARGV[1])
for _, name in ipairs(redis.call('ZRANGEBYSCORE', KEYS[4], 0, '(' .. ARGV[1])) do
    redis.call('HDEL', KEYS[3], name)
    redis.call('ZREM', KEYS[4], name)
end
"""


class _Redis(Store):
    def __init__(self, url: str) -> None:
        try:
            from redis import Redis, RedisError, backoff, retry
        except ImportError as error:
            raise InputError("State in Redis or Valkey needs a client: pip install 'imbtk[redis]'") from error
        self.error = RedisError
        # An append whose reply was lost must not be sent again, since an entry without a name would count twice.
        once = retry.Retry(backoff.NoBackoff(), 0)
        self._client: Any = Redis.from_url(url, socket_timeout=_TIMEOUT_SECONDS, retry=once, protocol=2)
        self._append = self._client.register_script(_APPEND)

    def append(self, entries: Sequence[Entry]) -> int | None:
        return self._append(_KEYS, [part for e in entries for part in (e[0] or "", _as_json(e[1:]))])

    def after(self, position: int) -> list[tuple[int, Any]]:
        entries = self._client.xrange(_JOURNAL, f"0-{position + 1}", count=_PAGE)
        return [(int(id[2:]), json.loads(*fields.values())) for id, fields in entries]

    def find(self, name: str) -> Any:
        id = self._client.hget(_NAMES, name)
        found = id and self._client.xrange(_JOURNAL, id, id)
        return json.loads(*found[0][1].values()) if found else None

    def get(self, name: str) -> bytes | None:
        return self._client.hget(_FILES, name)

    def put(self, name: str, content: Callable[[], bytes], position: float) -> None:
        self._client.pipeline().hset(_FILES, name, content()).zadd(_POSITIONS, {name: position}).execute()

    def trim(self, position: int) -> None:
        self._client.eval(_TRIM, len(_KEYS), *_KEYS, position)
