"""History for tables that do not fit in memory.

One pass writes each table's events to a scratch folder, in order of their keys. Each range of keys is then a partition
that holds all the events of its entities, and its features are written there too. Later passes read them beside the rows.
"""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError
from imbtk.data.history import ROWS, InMemory, Opened, Step, keys_of, options_for
from imbtk.data.io import Partition, Partitions, ReadOptions, Table, advising_own_options, read_table
from imbtk.training.execution import Piece, Sums, each_partition
from imbtk.training.out_of_core._memory import room, row_bytes
from imbtk.training.out_of_core._scan import Resources, Scan, open_source

#: A row's number is its partition's, shifted by so many bits, plus its place in that partition.
_PART_BITS = 40
#: What a row takes while its features are made: in all, and for each feature.
_WORKING_BYTES, _FEATURE_BYTES = 400, 12
#: What training holds for each cell of a history column.
_CELL_BYTES = 34
_KEY, _ROW = " key", " row"


@dataclass(frozen=True)
class InPieces:
    scan: Scan

    @property
    def head(self) -> Table:
        return self.scan.head

    @property
    def options(self) -> ReadOptions:
        return self.scan.options

    def total(self, step: Callable[[Table], tuple[Any, ...]], only: Sequence[str]) -> tuple[Any, ...]:
        return self.scan.run("Reading the times", lambda piece: step(piece.table), only)


def open_tables(tables: Mapping[str, Any], options: ReadOptions, resources: Resources) -> dict[str, Opened]:
    """Open each table, in memory if it fits."""
    opened: dict[str, Opened] = {}
    for name, source in tables.items():
        if not isinstance(source, InMemory | InPieces):
            with advising_own_options(None if name == ROWS else source):
                source, own = options_for(name, source, options)
                source = open_source(source, own, resources)
                source = (
                    InPieces(source) if isinstance(source, Scan) else InMemory(read_table(source, own), own)
                )
        opened[name] = source
    return opened


def run_step(step: Step, data: Any, opened: Mapping[str, Opened], resources: Resources) -> Table | Scan:
    """Add history columns to the rows of `data`. Give a table if the result fits in memory, and otherwise a `Scan`."""
    rows, limit = opened[ROWS], resources.limit()
    needed = len(rows.head) * (row_bytes(rows.head) + _CELL_BYTES * len(step.history.names))
    if isinstance(rows, InMemory) and needed > room(limit) and (parts := Partitions.of(data, rows.options)):
        opened = {**opened, ROWS: (rows := InPieces(Scan(parts, rows.options, resources, limit)))}
    if all(isinstance(each, InMemory) for each in opened.values()):
        return step.in_memory(opened)
    folder = Path(tempfile.mkdtemp(prefix="imbtk-history-"))
    weakref.finalize(step, shutil.rmtree, folder, ignore_errors=True)
    try:
        made = _Made(step, folder, rows.options, _make_columns(step, folder, opened, resources))
    except OSError as error:
        raise InputError(
            f"The history could not be written to the scratch folder {folder}: {error}. Set TMPDIR to a folder with "
            "room for it, which any Dask workers reach under the same path."
        ) from error
    if not isinstance(rows, InPieces):
        return made.added(rows.head, 0)
    source = rows.scan.source
    wrapped: list[Partition] = [_WithHistory(part, number, made) for number, part in enumerate(source.parts)]
    return replace(rows.scan, source=replace(source, parts=wrapped))


def _make_columns(step: Step, folder: Path, opened: Mapping[str, Opened], resources: Resources) -> list[Any]:
    """For each partition and each group of columns, the names of its columns, and the stem of its files."""
    spilled: list[tuple[str, tuple[str, ...], Path, int]] = []
    for number, (name, each) in enumerate(opened.items()):
        spill = partial(_spill, step, folder / str(number), name, each.options)
        if step.keys(name) and isinstance(each, InPieces):
            spilled += each.scan.run("Sorting the events by entity", spill)[0]
        elif step.keys(name):
            spilled += (spill(Piece(each.head, 0, 0)) or [[]])[0]
    n_events = max((sum(n for _, own, _, n in spilled if own == key) for key in step.keys(ROWS)), default=0)
    widest = max((len(track.features) for track in step.history.tracks), default=0)
    n_parts = -(-2 * n_events * (_WORKING_BYTES + _FEATURE_BYTES * widest) // room(resources.limit()))
    bounds = [2**64 * at // max(n_parts, 1) for at in range(n_parts + 1)]
    ranges: Any = [(low, high - 1) for low, high in pairwise(bounds)]
    work, made = partial(_of_partition, step, folder, spilled), list[Any]()
    on_cluster = resources.scheduler and each_partition(work, ranges, resources.scheduler)
    for done, groups in enumerate(on_cluster or map(work, range(n_parts), ranges), 1):
        made += groups
        resources.advance("Making the history", done, n_parts)
    return made


def _spill(step: Step, stem: Path, name: str, options: ReadOptions, piece: Piece) -> Sums:
    events, written = step.events(name, piece.table, options), []
    events[_ROW] = (piece.part << _PART_BITS) + piece.start + np.arange(len(events))
    for number, key in enumerate(sorted(step.keys(name))):
        own = events.assign(**{_KEY: keys_of(events, key)})
        own = own[own[_KEY] != 0].sort_values(_KEY)
        np.save(path := Path(f"{stem}-{number}-{piece.part}-{piece.start}.npy"), own.to_records(index=False))
        written.append((name, key, path, len(own)))
    return (written,)


def _between(values: np.ndarray, low: Any, high: Any) -> slice:
    return slice(values.searchsorted(low), values.searchsorted(high, "right"))


def _of_partition(step: Step, folder: Path, spilled: list[Any], number: int, bounds: Any) -> list[Any]:
    def events_of(name: str, key: tuple[str, ...]) -> pd.DataFrame:
        files = (np.load(path, mmap_mode="r") for *own, path, _ in spilled if own == [name, key])
        found = [np.array(each[_between(each[_KEY], *map(np.uint64, bounds))]) for each in files]
        return pd.DataFrame(np.concatenate(found)).set_index(_ROW).sort_index()

    groups = []
    for at, (rows, names, values) in enumerate(step.columns(events_of)):
        groups.append((names, stem := folder / f"columns-{number}-{at}"))
        np.save(f"{stem}-rows.npy", rows.to_numpy())
        np.save(f"{stem}.npy", np.ascontiguousarray(values.T))
    return groups


@dataclass(frozen=True)
class _Made:
    """The history columns on disk."""

    step: Step
    folder: Path
    options: ReadOptions
    groups: list[tuple[list[str], Path]]

    def added(self, table: Table, first: int) -> Table:
        """`first` is the number of the table's first row."""
        blocks: dict[tuple[str, ...], np.ndarray] = {
            names: np.full((len(table), len(names)), np.nan, dtype) for names, dtype in self.step.groups
        }
        for names, stem in self.groups:
            rows = np.load(f"{stem}-rows.npy", mmap_mode="r")
            if len(found := rows[own := _between(rows, first, first + len(table) - 1)]):
                blocks[tuple(names)][found - first] = np.load(f"{stem}.npy", mmap_mode="r")[own]
        columns = {
            name: column
            for names, block in blocks.items()
            for name, column in zip(names, np.ascontiguousarray(block.T), strict=True)
        }
        return self.step.added(table, self.options, columns)


@dataclass(frozen=True)
class _WithHistory:
    partition: Partition
    number: int
    made: _Made

    def tables(self, rows: int, only: Collection[str] = ()) -> Iterator[Table]:
        step, first = self.made.step, self.number << _PART_BITS
        is_raw = bool(only) and not step.makes(only)
        for table in self.partition.tables(rows, [*only, step.history.clock.name] if is_raw else ()):
            yield step.due(table, self.made.options) if is_raw else self.made.added(table, first)
            first += len(table)
