"""Finds the tables that history is made from, and reads them as events: a time, keys and numbers."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError
from imbtk.data.cells import Cells, listing
from imbtk.data.history._definition import ALWAYS, PAST, ROWS, History, Source
from imbtk.data.history._lengths import on_clock
from imbtk.data.io import VALUE_OPTIONS, ReadOptions, Table, is_database, options_beside, own_options
from imbtk.data.schema import Column, identifiers, quantities, required_times

#: The columns that reading adds to the events. They start with a space, which no name of the user's does.
TIME, LABEL, IDENTITY = " time", " label", " identity"
SAMPLE_SIZE = 1000


class Opened(Protocol):
    """A table in memory, or one that is read in pieces."""

    @property
    def head(self) -> Table: ...

    @property
    def options(self) -> ReadOptions: ...

    def total(self, step: Callable[[Table], tuple[Any, ...]], only: Sequence[str]) -> tuple[Any, ...]:
        """Call `step` on each piece, and add up the results. It reads `only` those columns."""


@dataclass(frozen=True)
class InMemory:
    head: Table
    options: ReadOptions

    def total(self, step: Callable[[Table], tuple[Any, ...]], only: Sequence[str]) -> tuple[Any, ...]:
        return step(self.head)


def table_name(source: Any) -> str | None:
    """The name of a source's database table or sheet, or else its file's name without suffixes."""
    source, own = own_options(source)
    if own.table or own.sheet:
        return own.table or own.sheet
    is_path = isinstance(source, str | PathLike) and not is_database(source)
    return Path(fspath(source)).name.partition(".")[0] or None if is_path else None


def related_tables(given: Any) -> dict[str, Any]:
    """Return the related tables by name, given a dict of tables or paths that may each start with NAME=."""
    if isinstance(given, Mapping):
        pairs = [(str(name), source) for name, source in given.items()]
    else:
        pairs = list(
            map(_named, given if isinstance(given, list | tuple) else [] if given is None else [given])
        )
    names = [name for name, _ in pairs]
    if not all(names) or any("=" in name for name in names) or len(set(names)) < len(names):
        raise InputError(
            f"Each table of `related=` needs a name of its own, with no '=' in it; got {listing(names)}. "
            "Write NAME=FILE or, in Python, pass a dict such as {'errors': frame}."
        )
    return dict(pairs)


def _named(source: Any) -> tuple[str, Any]:
    name, is_named, path = source.partition("=") if isinstance(source, str) else ("", "", "")
    if is_named and not {"/", "#"} & set(name) and not Path(source).exists():
        return name.strip(), path
    return table_name(source) or "", source


def options_for(name: str, source: Any, options: ReadOptions) -> tuple[Any, ReadOptions]:
    """Choose how a table is read. A past takes the options of the rows, and any other table only those for values."""
    if name == ROWS:
        return source, options
    if name.startswith(PAST):
        return options_beside(source, options)
    return own_options(source, ReadOptions(**{k: getattr(options, k) for k in ("encoding", *VALUE_OPTIONS)}))


def times(table: Table, clock: Column | None, options: ReadOptions) -> np.ndarray:
    """Each row's time, as history counts it. The rows of a lookup table, which has no `clock`, come before all others."""
    if clock is None or not len(table):
        return np.full(len(table), -ALWAYS)
    return on_clock(required_times(table, clock, options), clock)


def as_number(hashes: Any) -> Any:
    """Turn the hashes of categories into numbers that a float holds exactly, since the kernel takes only floats."""
    return hashes >> 11


def read_events(history: History, source: Source, table: Table, options: ReadOptions) -> pd.DataFrame:
    """Read a table as numbers. An entity is a hash, or 0 if it is missing. A missing value or `LABEL` is NaN."""
    events = {TIME: times(table, source.clock, options)}
    for column in source.keys:
        hashes, absent = identifiers(table, column)
        events[column.name] = np.where(absent, np.uint64(0), hashes)
    for column in source.columns:
        if column.kind == "category":
            hashes, absent = identifiers(table, column)
            events[column.name] = np.where(absent, np.nan, as_number(hashes))
        else:
            values = quantities(table, column, options)
            events[column.name] = on_clock(np.where(np.abs(values) < 3e38, values, np.nan), column)
    if source.name == ROWS and history.labels and history.uses_labels:
        at = table.find(history.target)
        y = np.full(len(table), -1) if at is None else history.labels.encode(table, at)[0]
        events[LABEL] = np.where(y < 0, np.nan, y)
    return pd.DataFrame(events, copy=False)


def joint_key(hashes: Sequence[Any]) -> Any:
    """Combine several entities' hashes, as arrays or single numbers, into one key. It is 0 if any of them is."""
    key = hashes[0]
    for more in hashes[1:]:
        key = ((key * 0x9E3779B97F4A7C15 + more) & (2**64 - 1)) * ((key != 0) & (more != 0))
    return key


@dataclass(frozen=True, eq=False)
class TableSummary:
    """The times and values of a table. The summaries of its pieces can be added in any order."""

    first: float
    last: float
    #: The distinct times, or a sample of them that is chosen by their hashes.
    times: np.ndarray
    #: By column: how often each value occurs, and such a sample of the entities' hashes.
    counts: dict[str, Counter[Any]]
    entities: dict[str, np.ndarray]

    @classmethod
    def of(
        cls, opened: Opened, clock: Column | None, counted: Sequence[str] = (), keys: Sequence[Column] = ()
    ) -> "TableSummary":
        only = [*(column.name for column in (clock, *keys) if column), *counted]
        only = [opened.head.columns[opened.head.position(name)] for name in only]
        step = partial(_summarize, clock, counted, keys, opened.options)
        return opened.total(step, only)[0] if len(opened.head) else step(opened.head)[0]

    def __add__(self, other: "TableSummary") -> "TableSummary":
        return TableSummary(
            min(self.first, other.first),
            max(self.last, other.last),
            _sampled(np.append(self.times, other.times)),
            {name: self.counts[name] + counts for name, counts in other.counts.items()},
            {name: _sampled(np.append(self.entities[name], own)) for name, own in other.entities.items()},
        )

    def alike(self) -> list[tuple[str, str]]:
        """The pairs of entity columns that have most of their values in common, such as sender and receiver."""
        pairs = permutations(self.entities.items(), 2)
        return [(a, b) for (a, x), (b, y) in pairs if np.isin(x, y).sum() > 0.55 * max(len(x), len(y))]


def _summarize(
    clock: Column | None, counted: Sequence[str], keys: Sequence[Column], options: ReadOptions, table: Table
) -> tuple[TableSummary]:
    time, counts = times(table, clock, options) + 0.0, {}
    for name in counted:
        cells = Cells.of(table.values(table.position(name)))
        counts[name] = Counter(dict(zip(cells.values, cells.counts().tolist(), strict=True)))
    entities = {column.name: _sampled(identifiers(table, column)[0]) for column in keys if len(keys) > 1}
    return (
        TableSummary(time.min(initial=np.inf), time.max(initial=-np.inf), _sampled(time), counts, entities),
    )


def _sampled(values: np.ndarray) -> np.ndarray:
    if len(values := pd.unique(values)) > SAMPLE_SIZE:
        values = values[np.argpartition(pd.util.hash_array(values), SAMPLE_SIZE)[:SAMPLE_SIZE]]
    return np.sort(values)
