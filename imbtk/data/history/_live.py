"""The history columns of one event at a time."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError
from imbtk.data.cells import listing, text_hash
from imbtk.data.history._batch import (
    Step,
    category_codes,
    check_columns,
    open_in_memory,
    updates_of,
)
from imbtk.data.history._definition import ALWAYS, PAST, ROWS, History, Source, Track
from imbtk.data.history._events import TIME, as_number, joint_key, read_events, related_tables
from imbtk.data.history._lengths import unit_of
from imbtk.data.io import DEFAULT_OPTIONS, read_table
from imbtk.data.schema import CellParser, Column, Unreadable, value_hash

#: By key: the time after which it may be deleted, its summary, and then the updates that are not due yet.
States = Mapping[int, np.ndarray]


class Event(NamedTuple):
    """A record as history reads it. `Event(*json.loads(json.dumps(event)))` serves as well."""

    table: str
    #: On the history's clock. None for a row of a lookup table.
    time: float | None
    #: Those of the states that it reads or changes.
    keys: list[int]
    #: By column: the hashes of its entities, with 0 for a missing one, and its values, with None for a missing one.
    cells: dict[str, Any]


class LiveHistory:
    """Reads and changes the states of keys, and holds none of them. No array is changed in place."""

    def __init__(self, history: History) -> None:
        from imbtk.data.history import _kernel  # loading a model does not wait for the compiler

        self.history, self._kernel, self._parser = history, _kernel, CellParser(DEFAULT_OPTIONS)
        #: How many steps of `Event.time` make a day, or 1 where the time is a number.
        self.unit = unit_of(history.clock)
        self._hash = lru_cache(2**16, typed=True)(value_hash)
        self._tracks = [_LiveTrack(history, track, _kernel.summary_width) for track in history.tracks]
        #: For how long an event can matter, after its time.
        self.memory = history.label_delay + max((track.lifetime for track in self._tracks), default=0.0)
        self._readers = {
            s.name: [(c.name, self._reader(c)) for c in (*s.keys, *s.columns)] for s in history.sources
        }

    def read(self, record: Mapping[str, Any], table: str | None = None) -> Event:
        """An event, or a row of the related `table`. It refuses a record that a file could not hold either."""
        if table is not None and table not in self.history.related:
            raise InputError(
                f"This model reads no related table {table!r}. It reads {listing(self.history.related) or 'none'}."
            )
        source = self.history.source(table or ROWS)
        try:
            time = source.clock and self._quantity(source.clock, record[source.clock.name])
            cells = {name: read(record[name]) for name, read in self._readers[source.name]}
            if source.clock and time is None:
                raise Unreadable
        except (KeyError, TypeError, Unreadable):
            time, cells = self._read_as_table(source, record)
        wanted = [(t, t.track.by) for t in self._tracks if t.track.table == source.name]
        wanted += [(t, t.track.key) for t in self._tracks if table is None]
        keys = dict.fromkeys(each.key(cells, columns) for each, columns in wanted)
        return Event(source.name, time, [key for key in keys if key is not None], cells)

    def score(self, event: Event, states: States) -> tuple[dict[str, Any], dict[int, np.ndarray]]:
        """The event's features, and the states that differ once it is remembered."""
        features: dict[str, Any] = {}
        changed: dict[int, np.ndarray] = {}
        assert event.time is not None
        for each in self._tracks:
            track, key = each.track, each.key(event.cells, each.track.key)
            state = each.empty if key is None else states.get(key, each.empty)
            summary, pending = state[1 : each.end].reshape(1, -1).copy(), each.pending(state)
            query = [
                -1 if key is None else 0,
                event.time,
                *(each.values(event.cells) if track.compares else ()),
            ]
            out = np.empty((1, len(track.features)))
            n_used = self._kernel.sweep(summary, pending, np.array([query]), track.plan, each.settings, out)
            features.update(zip(each.names, out[0].astype(np.float32).tolist(), strict=True))
            for at, categories in each.categories.items():
                features[each.names[at]] = categories.get(out[0, at])
            if n_used and key is not None:
                changed[key] = np.concatenate((state[:1], summary[0], pending[n_used:].ravel()))
        for part, name in self.history.calendar_names.items():
            seconds = round(event.time / 1e6)
            features[name] = float(
                np.float32(seconds % 86_400 / 3600 if part == "hour" else (seconds // 86_400 + 3) % 7)
            )
        return features, self._queue(event, event.time, event.cells, False, states, changed)

    def add(self, event: Event, states: States) -> dict[int, np.ndarray]:
        """Remember an event that is not scored. A row of a lookup table replaces the last one with its key."""
        return self._queue(
            event, -ALWAYS if event.time is None else event.time, event.cells, False, states, {}
        )

    def label(
        self, event: Event, value: Any, states: States, clock: float = -np.inf
    ) -> dict[int, np.ndarray]:
        """Remember an event's label. It counts once its delay has passed, and not before `clock`."""
        history = self.history
        if history.labels is None or event.time is None:
            return {}
        code = history.labels.code(value)
        due = max(event.time + history.label_delay, clock)
        return {} if code < 0 else self._queue(event, due, {str(history.target): code}, True, states, {})

    def start(self, past: Any = None, related: Any = ()) -> tuple[dict[int, np.ndarray], float]:
        """The state of every key after the `past`, and the latest time in that. Later related rows wait in the states."""
        history = self.history
        tables = {name: table for name, table in related_tables(related).items() if name in history.related}
        opened = open_in_memory(tables | ({} if past is None else {PAST: past}), DEFAULT_OPTIONS)
        check_columns(history, opened)
        step = Step(history, tuple(opened))
        events = {name: step.events(name, each.head, each.options) for name, each in opened.items()}
        clock = max(
            (float(e[TIME].max()) for name, e in events.items() if name.startswith(PAST) and len(e)),
            default=-np.inf,
        )
        states: dict[int, np.ndarray] = {}
        for each in self._tracks:
            if any(history.source(name).name == each.track.table for name in events):
                own = step.all_events(lambda name, _: events[name], each.track)
                states |= self._states(each, own, -np.inf if history.own_clocks else clock)
        return states, clock

    def _states(self, each: "_LiveTrack", events: pd.DataFrame, clock: float) -> dict[int, np.ndarray]:
        keys, updates = updates_of(self.history, each.track, events)
        heads = np.zeros((len(keys), each.end))
        heads[:, 0], summaries = -np.inf, np.zeros((len(keys), each.end - 1))
        np.maximum.at(heads[:, 0], updates[:, 0].astype(np.intp), updates[:, 1] + each.lifetime)
        query, no_plan = np.array([[-1, clock]], float), each.track.plan[:0]
        pending = updates[
            self._kernel.sweep(summaries, updates, query, no_plan, each.settings, np.empty((1, 0))) :
        ]
        heads[:, 1:], pending = summaries, pending[np.argsort(pending[:, 0], kind="stable")]
        parts = np.split(pending, np.searchsorted(pending[:, 0], np.arange(1, len(keys))))
        pending[:, 0] = 0
        return {
            each.salted(key): np.concatenate((head, part.ravel()))
            for key, head, part in zip(keys.tolist(), heads, parts, strict=False)
            if key and head[0] >= clock
        }

    def _queue(
        self,
        event: Event,
        time: float,
        cells: Mapping[str, Any],
        labels: bool,
        states: States,
        changed: dict[int, np.ndarray],
    ) -> dict[int, np.ndarray]:
        """Add an update to each state that the event belongs to, behind those that are due no later."""
        for each in self._tracks:
            track = each.track
            if (track.table, track.labels) != (event.table, labels) or (
                key := each.key(event.cells, track.by)
            ) is None:
                continue
            state = changed[key] if key in changed else states.get(key, each.empty)
            state = each.empty if event.time is None else state
            at = each.end + each.step * int(state[each.end + 1 :: each.step].searchsorted(time, "right"))
            changed[key] = np.concatenate((state[:at], (0, time, *each.values(cells)), state[at:]))
            changed[key][0] = max(state[0], time + each.lifetime)
        return changed

    def _reader(self, column: Column) -> Callable[[Any], Any]:
        def category(value: Any) -> float | None:
            return float(as_number(hashed)) if (hashed := self._hash(value, column.keep_case)) else None

        if column.role == "entity":
            return lambda value: self._hash(value, column.keep_case)
        return category if column.kind == "category" else partial(self._quantity, column)

    def _quantity(self, column: Column, value: Any) -> float | None:
        if value is None or value is pd.NA or value != value:
            return None
        if column.kind == "date":
            days = self._parser.date(value, column)
            return float(round(days * unit_of(column))) if days == days else None
        number = self._parser.number(value, column)
        return number if abs(number) < 3e38 else None

    def _read_as_table(
        self, source: Source, record: Mapping[str, Any]
    ) -> tuple[float | None, dict[str, Any]]:
        """The reader of tables knows other spellings of a column's name, and says what is wrong with a cell."""
        table = read_table([dict(record)])
        events = read_events(self.history, source, table, DEFAULT_OPTIONS)
        cells = {name: events[name].tolist()[0] for name, _ in self._readers[source.name]}
        time = float(events[TIME].iloc[0]) if source.clock else None
        return time, {name: cell if cell == cell else None for name, cell in cells.items()}


class _LiveTrack:
    """What is worked out once for a track."""

    def __init__(self, history: History, track: Track, summary_width: Callable[[int, int], int]) -> None:
        self.track, self.settings, self.names = (
            track,
            history.settings(track),
            [f.name for f in track.features],
        )
        self.lifetime = np.inf if track.expiry >= ALWAYS else track.expiry
        #: Where a state's summary ends, and the length of each update after it.
        self.end, self.step = (
            1 + summary_width(len(track.values), len(history.half_lives)),
            2 + len(track.values),
        )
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
        return (key ^ self._salt) - 2**63

    def key(self, cells: Mapping[str, Any], columns: tuple[str, ...]) -> int | None:
        key = joint_key([cells[name] for name in columns])
        return self.salted(key) if key else None

    def pending(self, state: np.ndarray) -> np.ndarray:
        rows = state[self.end :].reshape(-1, self.step)
        return rows if rows.flags.writeable else rows.copy()  # a read-only array would be compiled for

    def values(self, cells: Mapping[str, Any]) -> list[float]:
        found = ((cells[column], equals) for column, equals in self.track.values)
        return [np.nan if x is None else x if equals is None else float(x == equals) for x, equals in found]
