"""Keeps what a server scored as one table in Parquet parts, and fills in the labels as they arrive."""

import os
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock
from pyarrow import parquet

from imbtk.core.errors import InputError
from imbtk.data.cells import caseless, key, spelling
from imbtk.data.io import ReadOptions, atomic_path, is_remote
from imbtk.data.schema import CellParser, Column, Labels, Schema
from imbtk.runtime.requests import READING_PARAMS, Record, cell

#: The newest part is rewritten with the new rows until it has this many, so a quiet server leaves few files.
_PART_ROWS = 10_000
#: If the folder cannot be written, the rows of this many requests wait in memory.
_MAX_WAITING = 100_000
#: A label may reach one server before another has written its row, so it is tried for this many seconds.
_LABEL_PATIENCE = 60


class Log:
    """Requests only queue their rows, and `flush` writes them. Several servers may share the folder."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder).expanduser().absolute()
        # Parquet readers skip names that start with an underscore or a dot.
        self._unmatched = self._folder / "_labels" / "waiting"
        is_foreign = self._folder.is_file() or any(self._folder.glob("*"))
        if is_remote(folder) or (is_foreign and not self._unmatched.parent.is_dir()):
            raise InputError("`log=` must be a local folder: new, empty or the log of an earlier server.")
        self._unmatched.parent.mkdir(parents=True, exist_ok=True)
        self._requests: deque[tuple[Any, ...]] = deque(maxlen=_MAX_WAITING)
        self._labels: deque[tuple[str, str]] = deque()
        self._next_join = 0.0

    def add(self, schema: Schema, rows: list[tuple[Record, Record]], options: Record, version: str) -> None:
        """Queue the rows of one request. Each is a record as it was sent, and its answer."""
        reading = {name: options[name] for name in READING_PARAMS if name in options}
        self._requests.append((schema, reading, version, time.time(), rows))

    def add_labels(self, labels: Iterable[tuple[Any, Any]]) -> None:
        self._labels.extend((spelling(id), spelling(value)) for id, value in labels)

    def flush(self, schema: Schema, last: bool = False) -> None:
        """Write the queued rows and labels, and join the labels to their rows. What cannot be written stays queued."""
        labels, requests = list(self._labels), list(self._requests)
        joins = (labels or self._unmatched.exists()) and (last or time.monotonic() >= self._next_join)
        if not (requests or labels or joins):
            return
        with FileLock(self._folder / ".lock"):
            if requests:
                self._append(_joined(list(_tables(requests))))
                for _ in requests:
                    self._requests.popleft()
            if labels:
                ids, values = map(_texts, zip(*labels, strict=True))
                new = pa.table({"id": ids, "label": values, "at": [time.time()] * len(labels)})
                earlier = [parquet.read_table(self._unmatched)] if self._unmatched.exists() else []
                _write(_joined([*earlier, new]), self._unmatched)
                for _ in labels:
                    self._labels.popleft()
            if joins and self._unmatched.exists():
                started = time.monotonic()
                self._join_labels(schema)
                # In a long log, a join reads many parts. Joins get at most a tenth of the time.
                self._next_join = started + 10 * (time.monotonic() - started)

    def _parts(self) -> list[Path]:
        return sorted(self._folder.glob("part-*.parquet"))

    def _append(self, rows: pa.Table) -> None:
        number = 0
        if parts := self._parts():
            newest, number = parquet.read_table(parts[-1]), int(parts[-1].stem.removeprefix("part-"))
            rows, is_full = _joined([newest[:0], rows]), len(newest) >= _PART_ROWS
            # All parts must have the same columns, also after a new version has brought more.
            for part in parts if rows.schema != newest.schema else ():
                _write(_joined([rows[:0], parquet.read_table(part)]), part)
            rows, number = (rows, number + 1) if is_full else (_joined([newest, rows]), number)
        _write(rows, self._folder / f"part-{number:08}.parquet")

    def _join_labels(self, schema: Schema) -> None:
        id, target = schema.roles.id, schema.roles.target
        waiting = parquet.read_table(self._unmatched)[::-1]  # the latest label of an id comes first
        for part in reversed(self._parts()):
            if not len(waiting) or not {id, target} <= set(parquet.read_schema(part).names):
                break
            ids = _comparable(parquet.read_table(part, columns=[id])[id], schema)
            if (at := pc.index_in(ids, wanted := _comparable(waiting["id"], schema))).null_count < len(ids):
                rows = parquet.read_table(part)
                new = _labels(waiting["label"].take(at).to_pylist(), schema.labels).cast(rows[target].type)
                labels = pc.coalesce(new, rows[target])
                _write(rows.set_column(rows.column_names.index(target), target, labels), part)
                waiting = waiting.filter(pc.invert(pc.is_in(wanted, ids)))
        if len(waiting := waiting.filter(pc.field("at") > time.time() - _LABEL_PATIENCE)):
            _write(waiting[::-1], self._unmatched)
        else:
            self._unmatched.unlink()


def _comparable(ids: pa.ChunkedArray, schema: Schema) -> pa.ChunkedArray:
    """Drop the padding, letter case and leading zeros of ids. `key` does that too, but is too slow for a long log."""
    ids = pc.utf8_trim_whitespace(ids)
    if any(column.keep_case for column in schema.columns if column.role == "id"):
        return ids
    return pc.replace_substring_regex(pc.utf8_lower(ids), r"^0+(\d+)$", r"\1")


def _write(rows: pa.Table, path: Path) -> None:
    with atomic_path(path) as temporary:
        parquet.write_table(rows, temporary)


def _joined(tables: list[pa.Table]) -> pa.Table:
    """Concatenate tables, keeping the columns of all. A column that two versions read as different types becomes text."""
    types: dict[str, pa.DataType] = {}
    for field in (field for table in tables for field in table.schema):
        types[field.name] = field.type if types.get(field.name, field.type) == field.type else pa.string()
    tables = [table.cast(pa.schema((name, types[name]) for name in table.column_names)) for table in tables]
    return pa.concat_tables(tables, promote_options="default")


def _tables(requests: list[tuple[Any, ...]]) -> Iterable[pa.Table]:
    for (schema, reading, version), alike in groupby(requests, lambda request: request[:3]):
        rows = [(record, answer, at) for *_, at, own in alike for record, answer in own]
        records, answers, times = zip(*rows, strict=True)
        parser = CellParser(ReadOptions(**reading), schema.usual_mark)
        sent = set(map(caseless, {name for record in records for name in record}))
        columns = {}
        for column in schema.columns or [Column(name, "number") for name in schema.inputs]:
            is_sent = caseless(column.name) in sent
            values = [cell(record, column.name) for record in records] if is_sent else [None] * len(rows)
            if column.role == "target":
                columns[column.name] = _labels(values, schema.labels)
            elif is_sent:
                columns[column.name] = _array(values, parser.with_missing(column), parser)
        added = {name: [a[name] for a in answers] for name in answers[0] if not name.startswith("reason_")}
        added["prediction"] = _labels(added["prediction"], schema.labels)
        added["model_version"] = [version] * len(rows)
        added["served_at"] = pa.array([int(at * 1e6) for at in times], pa.timestamp("us"))
        yield pa.table(columns | {"imbtk_" * (name in columns) + name: added[name] for name in added})


def _array(values: list[Any], column: Column, parser: CellParser) -> pa.Array:
    """Store numbers and dates as the model read them, since a request may have its own format. Store the rest as text."""
    values = [None if v != v or column.calls_missing(v) else v for v in values]
    with suppress(ValueError, TypeError, OverflowError):
        if column.kind == "date" and column.role in ("feature", "time") and len(column.zones) < 2:
            days = [v if v is None else parser.date(v, column) for v in values]
            microseconds = pc.round(pc.multiply(pa.array(days, pa.float64(), from_pandas=True), 86_400e6))
            return microseconds.cast(pa.int64()).cast(pa.timestamp("us", *column.zones))
        if column.kind == "number" and column.role == "feature" and not (column.unit or column.offset):
            numbers = [v if v is None or type(v) is float else parser.number(v, column) for v in values]
            return pa.array(numbers, pa.float64(), from_pandas=True)
    return _texts(values)


def _labels(values: list[Any], labels: Labels) -> pa.Array:
    """Store labels in the model's own type. Otherwise a model that is trained on the log would answer "1" for 1."""
    names = list(labels.classes) or [labels.negative, labels.positive]
    if labels.others != "refused" or len(set(map(type, names))) > 1:
        return _texts(values)
    codes = labels.codes(labels.keep_case)
    chosen = [v if v is None else codes.get(key(v, labels.keep_case)) for v in values]
    return pa.array(names).take(pa.array(chosen, pa.int32()))


def _texts(values: Iterable[Any]) -> pa.Array:
    present = (v if v == v else None for v in values)
    texts = (v if isinstance(v, str | None) else spelling(v, keep_zone=True) for v in present)
    return pa.array([text and text.encode(errors="replace") for text in texts], pa.string())
