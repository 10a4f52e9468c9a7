"""Makes the history columns of one event at a time."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from imbtk.data.cells import text_hash
from imbtk.data.history._batch import Step, category_codes, check_columns, open_in_memory, updates_of
from imbtk.data.history._definition import ALWAYS, PAST, ROWS, History, Source, Track
from imbtk.data.history._events import TIME, as_number, joint_key, read_events, related_tables
from imbtk.data.history._lengths import unit_of
from imbtk.data.io import DEFAULT_OPTIONS, read_table
from imbtk.data.schema import CellParser, Column, Unreadable, value_hash

#: One array for each key: the time after which it may be deleted, its summary, and the updates that are not due yet.
States = dict[int, np.ndarray]


class Event(NamedTuple):
    """A record as history reads it."""

    table: str
    #: In microseconds, if the time holds dates. None for a row of a lookup table.
    time: float | None
    #: By column: the hashes of its entities, with 0 for a missing one, and its values, with None for a missing one.
    cells: dict[str, Any]
    #: The time on the local clock, where that is not UTC.
    local: float | None = None


class LiveHistory:
    """Computes features from the states of keys, which the caller holds. Methods return new states, and change none.

    It reuses its buffers, so only one thread may call it at a time.
    """

    def __init__(self, history: History) -> None:
        from imbtk.data.history._kernel import summary_width, sweep  # importing Numba is slow

        self.history, self._sweep, self._parser = history, sweep, CellParser(DEFAULT_OPTIONS)
        self._hash = lru_cache(2**16, typed=True)(value_hash)
        self._tracks = [_LiveTrack(history, track, summary_width) for track in history.tracks]
        lifetimes = [track.lifetime for track in self._tracks if track.lifetime < np.inf]
        #: For how long after its time an event can still change a feature.
        self.memory = np.inf if history.own_clocks else history.label_delay + max(lifetimes, default=0.0)
        # Each track writes its features into its own part of one row.
        self._out = np.zeros(sum(len(track.features) for track in history.tracks))
        ends = np.cumsum([len(track.features) for track in history.tracks], dtype=int)
        self._outs = [part.reshape(1, -1) for part in np.split(self._out, ends)[:-1]]
        self._fed: dict[tuple[str, bool], list[_LiveTrack]] = {}
        for each in self._tracks:
            self._fed.setdefault((each.track.table, each.track.labels), []).append(each)
        self._readers = {
            s.name: [(c.name, self._reader(c)) for c in (*s.keys, *s.columns)] for s in history.sources
        }

    def read(self, record: Mapping[str, Any], table: str | None = None) -> Event:
        """Read an event, or a row of the related `table`. A value that would be refused in a file is refused here too."""
        source = self.history.source(table or ROWS)
        try:
            time = self._quantity(source.clock, record[source.clock.name]) if source.clock else None
            cells = {name: read(record[name]) for name, read in self._readers[source.name]}
            if source.clock and time is None:
                raise Unreadable
        except (KeyError, TypeError, Unreadable):
            time, cells = self._read_as_table(source, record)
        if table is None and (clock := self.history.clock).zones:
            name = clock.name
            written = record[name] if name in record else read_table([dict(record)]).column(name)[0]
            return Event(ROWS, time, cells, self._parser.date(written, clock, local=True) * unit_of(clock))
        return Event(source.name, time, cells)

    def score(self, event: Event, states: States) -> tuple[dict[str, Any], States]:
        """Return the event's features, and the states that change when it is remembered."""
        changed: States = {}
        categories, (_, time, cells, local) = {}, event
        assert time is not None
        for each, out in zip(self._tracks, self._outs, strict=True):
            key, end = each.key(cells, each.track.key), each.end
            state = (each.empty if key is None else states.get(key, each.empty)).copy()
            each.query[0] = (-1 if key is None else 0, time, *(each.values(cells) if each.compares else ()))
            summary, pending = state[None, 1:end], state[end:].reshape(-1, each.step)
            n_used = self._sweep(summary, pending, each.query, each.track.plan, each.settings, out)
            if n_used and key is not None:
                state[end : len(state) - n_used * each.step] = state[end + n_used * each.step :]
                changed[key] = state[: len(state) - n_used * each.step]
            for at, known in each.categories.items():
                categories[each.names[at]] = known.get(out[0, at])
        numbers = self._out.astype(np.float32).tolist()
        features = dict(zip(self.history.names, numbers, strict=False), **categories)
        for part, name in self.history.calendar_names.items():
            seconds = round((time if local is None else local) / 1e6)
            value = seconds % 86_400 / 3600 if part == "hour" else (seconds // 86_400 + 3) % 7
            features[name] = float(np.float32(value))
        return features, self._queue(event, states, changed)

    def add(self, event: Event, states: States) -> States:
        """Remember an event that is not scored. A row of a lookup table replaces the last one with its key."""
        return self._queue(event, states, {})

    def label(self, event: Event, value: Any, states: States, clock: float = -np.inf) -> States:
        """Remember an event's label. It counts once its delay has passed, and not before `clock`."""
        history = self.history
        if history.labels is None or event.time is None or (code := history.labels.code(value)) < 0:
            return {}
        due, cells = max(event.time + history.label_delay, clock), event.cells | {str(history.target): code}
        return self._queue(Event(event.table, due, cells), states, {}, labels=True)

    def start(self, past: Any = None, related: Any = ()) -> tuple[States, float]:
        """Return each key's state after the `past`, and the past's latest time. Later related rows wait in the states."""
        history = self.history
        tables = {name: table for name, table in related_tables(related).items() if name in history.related}
        opened = open_in_memory(tables | ({} if past is None else {PAST: past}), DEFAULT_OPTIONS)
        check_columns(history, opened)
        step = Step(history, tuple(opened))
        events = {name: step.events(name, each.head, each.options) for name, each in opened.items()}
        clock = float(events[PAST][TIME].to_numpy().max(initial=-np.inf)) if PAST in events else -np.inf
        states: States = {}
        for each in self._tracks:
            if any(history.source(name).name == each.track.table for name in events):
                own = step.all_events(lambda name, _: events[name], each.track)
                states |= self._states(each, own, -np.inf if history.own_clocks else clock)
        return states, clock

    def _states(self, each: "_LiveTrack", events: pd.DataFrame, clock: float) -> States:
        keys, updates = updates_of(self.history, each.track, events)
        heads = np.zeros((len(keys), each.end))
        heads[:, 0], summaries = -np.inf, np.zeros((len(keys), each.end - 1))
        np.maximum.at(heads[:, 0], updates[:, 0].astype(np.intp), updates[:, 1] + each.lifetime)
        query, no_plan = np.array([[-1, clock]], float), each.track.plan[:0]
        pending = updates[self._sweep(summaries, updates, query, no_plan, each.settings, np.empty((1, 0))) :]
        heads[:, 1:], pending = summaries, pending[np.argsort(pending[:, 0], kind="stable")]
        parts = np.split(pending, np.searchsorted(pending[:, 0], np.arange(1, len(keys))))
        pending[:, 0] = 0
        return {
            each.salted(key): np.concatenate((head, part.ravel()))
            for key, head, part in zip(keys.tolist(), heads, parts, strict=False)
            if key and head[0] >= clock
        }

    def _queue(self, event: Event, states: States, changed: States, labels: bool = False) -> States:
        """Add the event as an update to each of its keys' states, keeping their updates in order of time."""
        time, cells = -ALWAYS if event.time is None else event.time, event.cells
        for each in self._fed.get((event.table, labels), ()):
            if (key := each.key(cells, each.track.by)) is None:
                continue
            old = changed[key] if key in changed else states.get(key, each.empty)
            old, step = each.empty if event.time is None else old, each.step
            at = len(old)
            if at > each.end and old.item(at - step + 1) > time:
                at = each.end + step * int(old[each.end + 1 :: step].searchsorted(time, "right"))
            changed[key] = new = np.concatenate((old[:at], (0.0, time, *each.values(cells)), old[at:]))
            new[0] = max(old.item(0), time + each.lifetime)
        return changed

    def _reader(self, column: Column) -> Callable[[Any], Any]:
        marks = {value_hash(word, column.keep_case) for word in column.missing}

        def category(value: Any) -> float | None:
            return float(as_number(found)) if (found := hashed(value)) else None

        def hashed(value: Any) -> int:
            return 0 if (found := self._hash(value, column.keep_case)) in marks else found

        if column.role == "entity":
            return hashed
        return category if column.kind == "category" else partial(self._quantity, column)

    def _quantity(self, column: Column, value: Any) -> float | None:
        if value is None or value is pd.NA or value != value:
            return None
        if column.kind == "date":
            days = self._parser.date(value, column)
            return float(round(days * unit_of(column))) if days == days else None
        number = self._parser.number(value, column)
        return number if abs(number) < 3e38 else None

    def _read_as_table(self, source: Source, record: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Read a record the slow way, which knows other spellings of a column's name and says what is wrong with a cell."""
        events = read_events(self.history, source, read_table([dict(record)]), DEFAULT_OPTIONS)
        cells = {name: events[name].tolist()[0] for name, _ in self._readers[source.name]}
        time = float(events[TIME].iloc[0]) if source.clock else None
        return time, {name: cell if cell == cell else None for name, cell in cells.items()}


class _LiveTrack:
    """The sizes and buffers of one track, which are worked out once and not for each event."""

    def __init__(self, history: History, track: Track, summary_width: Callable[[int, int], int]) -> None:
        self.track, self.settings, self.compares = track, history.settings(track), track.compares
        self.names = [feature.name for feature in track.features]
        self.lifetime = np.inf if track.expiry >= ALWAYS else track.expiry
        #: Where a state's summary ends, and the length of each update after it.
        self.end = 1 + summary_width(len(track.values), len(history.half_lives))
        self.step = 2 + len(track.values)
        self.query = np.zeros((1, self.step if track.compares else 2))
        self.empty = np.append(-np.inf, np.zeros(self.end - 1))
        columns = {at: history.category(track, feature) for at, feature in enumerate(track.features)}
        self.categories = {
            at: {number: column.categories[code] for number, code in category_codes(column).items()}
            for at, column in columns.items()
            if column
        }
        delay = history.label_delay * track.labels
        self._salt = text_hash(
            json.dumps([asdict(track), history.half_lives, delay, history.labels and asdict(history.labels)])
        )

    def salted(self, key: int) -> int:
        """Make an entity's key differ from its key in every other track, since all tracks share one dict."""
        return (key ^ self._salt) - 2**63

    def key(self, cells: Mapping[str, Any], columns: tuple[str, ...]) -> int | None:
        key = cells[columns[0]] if len(columns) == 1 else joint_key([cells[name] for name in columns])
        return self.salted(key) if key else None

    def values(self, cells: Mapping[str, Any]) -> list[float]:
        return [
            np.nan if (x := cells[column]) is None else x if equals is None else float(x == equals)
            for column, equals in self.track.values
        ]
