"""Scores events one at a time, and remembers them.

A store holds the raw events, labels and related rows in one journal, and each process keeps the `State` that follows from
it in memory. So a restart, a second server and a new version of the model all do the same thing: they read the journal,
from the past or from their last snapshot on.
"""

import json
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from functools import cached_property, partial
from hashlib import sha256
from io import BytesIO
from itertools import chain, repeat
from math import inf
from typing import Any

import numpy as np
import pandas as pd
from pyarrow import parquet

from imbtk.core.errors import ImbtkError, InputError, Note, redacted, warn
from imbtk.data.cells import counted, key, listing, spelling
from imbtk.data.history import PAST, LiveHistory, related_tables
from imbtk.data.io import Table, read_table, table_bytes
from imbtk.runtime.model import Model
from imbtk.runtime.requests import JSON_TYPES, READING_PARAMS, Record, answer, cell, checked_label
from imbtk.serving._state import State
from imbtk.serving._stores import Entry, open_store

#: An answer for each event, and the positions of the events that had not been sent before.
_Answers = tuple[list[Record], list[int]]


class Stream:
    """Scores events in the order in which they happen. `Model.stream` makes one, and threads may share it."""

    def __init__(
        self, model: Model, past: Any = None, related: Any = (), state: str | os.PathLike[str] | None = None
    ) -> None:
        self._model, self._lock, self._store = model, threading.Lock(), open_store(state)
        self._live = LiveHistory(model.history) if model.history else None
        self._where, self._id = redacted(str(state)), model.schema.roles.id
        self._id_keeps_case = any(column.keep_case for column in model.schema.columns if column.role == "id")
        given = related_tables(related) | ({} if past is None else {PAST: past})
        try:
            self._open({name: read_table(source) for name, source in given.items()})
        except self._store.error as error:
            raise self._unusable(error) from error

    def predict_one(self, event: Mapping[str, Any]) -> dict[str, Any]:
        """Score an event from the earlier ones, and then remember it. The answer is like that of `Model.predict_one`.

        An event whose id is known gets its first answer again. A label in the event counts once its delay has passed.
        """
        return self.predict_rows([event], {})[0][0]

    def add(self, name: str, row: Mapping[str, Any]) -> None:
        """Add a row to the related table `name`. It counts for events that are later than it."""
        self.add_rows(name, [row], self._model.history.related if self._model.history else ())

    def label(self, id: Any, value: Any) -> None:
        """Give an earlier event its label.

        The label counts from the event's time plus the label delay, or from the latest event's time if that is later.
        """
        self.label_rows([(id, value)])

    def predict_rows(self, events: Sequence[Any], options: Record, keep: bool = True) -> _Answers:
        """Score several events and, with `keep`, remember them. If one is refused, none is remembered."""
        if self._live and (given := [name for name in READING_PARAMS if name in options]):
            raise InputError(
                f"A model with history takes no `{given[0]}=`. Send plain numbers, ISO dates and null for a missing value."
            )
        return self._commit(self._score, list(map(_plain, events)), options, keep=keep)

    def add_rows(self, name: str, rows: Sequence[Any], known: Sequence[str]) -> None:
        if name not in known:
            raise InputError(f"The model has no related table {name!r}. It reads {listing(known) or 'none'}.")
        self._commit(self._add, name, list(map(_plain, rows)))

    def label_rows(self, labels: Sequence[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
        """Take pairs of an id and a label. Return them with each id spelled as its event spelled it."""
        checked = [checked_label(self._model.schema, *map(_plain_value, pair)) for pair in labels]
        return self._commit(self._label, checked)

    def _commit(self, step: Callable[..., Any], *arguments: Any, keep: bool = True) -> Any:
        """Call `step` on the latest state, and store the entries that it applied. If the store refuses them, undo them.

        `step` returns those entries and a result. Its last argument says whether to look for ids in the store.
        """
        with self._lock:
            try:
                # Few ids are sent twice, so a step looks them up only after the store has refused one.
                for look_up in chain([False], repeat(True)):
                    self._catch_up()
                    entries, result = step(*arguments, look_up)
                    if not (entries and keep):
                        break
                    if (last := self._store.append(entries)) is not None:
                        # If another process wrote first, the next call applies its entries and ours in their order.
                        if (before := last - len(entries)) == self._state.position:
                            self._state.keep(last)
                        elif before < self._state.position:
                            warn(
                                Note(
                                    "state-lost",
                                    "The store has lost events that it had accepted, so scores may be wrong.",
                                )
                            )
                            self._restore()
                        break
                    self._state.undo()
                return result
            except self._store.error as error:
                raise self._unusable(error) from error
            finally:
                self._state.undo()

    def _score(self, rows: list[Record], options: Record, look_up: bool) -> tuple[list[Entry], _Answers]:
        answers: list[Record] = []
        entries: list[Entry] = []
        new, ready, named = [], [], dict[str | None, Record]()
        for at, row in enumerate(rows):
            name = self._name("event", cell(row, self._id))
            if name and look_up and name not in named and (stored := self._store.find(name)):
                named[name] = stored[-1]
            if not name or name not in named:
                kind = "event of the past" if name in self._past_rows else "event"
                named[name] = {}  # the answer, once all rows have been scored together
                ready.append(row | self._apply(at, kind, row, None))
                entries.append((name, kind, row, name and named[name]))
                new.append(at)
            answers.append(named[name])
        for at, made in zip(new, answer(self._model, ready, options) if new else [], strict=True):
            answers[at].update(made)
        return entries, (list(map(dict, answers)), new)

    def _add(self, name: str, rows: list[Record], _: bool) -> tuple[list[Entry], None]:
        for at, row in enumerate(rows):
            self._apply(at, "related", row, name)
        return [(None, "related", row, name) for row in rows], None

    def _label(self, labels: list[tuple[Any, Any]], _: bool) -> tuple[list[Entry], Any]:
        schema, made, spelled = self._model.schema, dict[str, Entry](), []
        for at, (id, value) in enumerate(labels):
            name, row = str(self._name("label", id)), self._event(id)
            earlier = (made.get(name) or self._store.find(name) or [cell(row, schema.roles.target)])[-1]
            if (code := schema.labels.code(earlier)) < 0:
                self._apply(at, "label", row, value)
                made[name] = (name, "label", row, value)
            elif code != schema.labels.code(value):
                raise InputError(f"Event {id!r} has the label {earlier!r} already, which cannot be changed.")
            spelled.append((cell(row, self._id), value))
        return list(made.values()), spelled

    def _apply(self, at: int, kind: str, row: Record, detail: Any) -> Record:
        try:
            return self._state.apply(kind, row, detail)
        except InputError as error:
            raise InputError(f"Row {at + 1} is refused. {error}" if at else str(error)) from error

    def _open(self, given: dict[str, Table]) -> None:
        """Build the first state. A store that has events keeps the tables that it began with, since they follow those."""
        history, store = self._model.history, self._store
        needed = [*history.related, *[PAST] * history.needs_past] if history else []
        wanted = {PAST, *needed, *given} - (set() if store.after(0) else set(given))
        stored = {name: content for name in wanted if (content := store.get(name))}
        if unread := [given[name].name for name in given if name in stored]:
            text = f"{listing(unread)} was not used, because the stored events follow the tables of the first start."
            warn(Note("past-not-read", f"{text} To start again from these tables, name a new `state=`."))
        self._tables = given | {k: read_table(parquet.read_table(BytesIO(v))) for k, v in stored.items()}
        optional = [PAST] if history and history.own_clocks else []  # a new entity starts its own clock
        if absent := [name.rstrip("=") for name in needed if name not in [*self._tables, *optional]]:
            text = f"No earlier events were given for {listing(absent)}, so scores may be wrong until enough have come."
            warn(Note("no-past", f"{text} Give them with `past=` or `related=`."))
        used = sorted(name for name in needed if name in self._tables)
        self._snapshot = sha256(json.dumps([history and history.describe(), used]).encode()).hexdigest()
        self._restore()
        for name in given.keys() - stored.keys():
            store.put(name, partial(_as_parquet, given[name]), inf)
        self._catch_up()

    def _restore(self) -> None:
        if snapshot := self._store.get(self._snapshot):
            self._state = State.of_snapshot(self._live, snapshot)
        elif self._live:
            related = {name: table for name, table in self._tables.items() if name != PAST}
            by_key, clock = self._live.start(self._tables.get(PAST), related)
            self._state = State(self._live, by_key, -inf if self._live.history.own_clocks else clock)
        else:
            self._state = State(None)
        self._next_snapshot = self._state.next_snapshot()

    def _catch_up(self) -> None:
        refusals = []
        while entries := self._store.after(self._state.position):
            if entries[0][0] > self._state.position + 1 and self._store.get(self._snapshot):
                self._restore()  # another process has trimmed entries that this one had not read
            for position, content in entries:
                if position > self._state.position:
                    try:
                        self._state.apply(*content)
                    except InputError as error:
                        refusals.append(str(error))
                    self._state.keep(position)
        if refusals:
            text = f"This model cannot read {counted(len(refusals), 'stored row')}, which its history leaves out."
            warn(Note("stored-rows-unreadable", f"{text} The first cause: {refusals[0]}"))
        if self._state.position >= self._next_snapshot:
            self._save()

    def _save(self) -> None:
        first_needed = self._state.expire()
        self._store.put(self._snapshot, self._state.snapshot, self._state.position)
        if first_needed:
            self._store.trim(first_needed)
        self._next_snapshot = self._state.next_snapshot()

    def _unusable(self, error: Exception) -> ImbtkError:
        return ImbtkError(f"The state in {self._where} cannot be used: {error}")

    def _name(self, kind: str, id: Any) -> str | None:
        text = "" if id is None or id != id else key(id, self._id_keeps_case)
        return f"{kind} {text!a}" if text else None

    def _event(self, id: Any) -> Record:
        if (at := self._past_rows.get(name := self._name("event", id))) is not None:
            past = self._tables[PAST].take([at])
            return _plain({column: past.column(column).iloc[0] for column in past.columns})
        if entry := self._store.find(str(name)):
            return entry[1]
        raise InputError(f"No event has the id {id!r}. It was never sent, or it has expired.")

    @cached_property
    def _past_rows(self) -> dict[str | None, int]:
        past, id = self._tables.get(PAST), self._id
        ids = past.column(id).dropna() if past is not None and id and past.find(id) is not None else {}
        return {name: at for at, value in ids.items() if (name := self._name("event", value))}


def _as_parquet(table: Table) -> bytes:
    return table_bytes(pd.DataFrame({name: table.as_stored(name) for name in table.columns}), ".parquet")


def _plain(row: Any) -> Record:
    """Convert a row to the JSON values that the journal holds, so that replaying it gives the same state."""
    if not isinstance(row, dict | Mapping | pd.Series):
        raise InputError(f"A stream takes each row as a dict of values; got {type(row).__name__}.")
    return {str(name): v if type(v) in JSON_TYPES else _plain_value(v) for name, v in row.items()}


def _plain_value(value: Any) -> Any:
    if pd.isna(value) is True:
        return None
    if isinstance(value, timedelta | np.timedelta64):
        return pd.Timedelta(value).isoformat()
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    return value if type(value) in {*JSON_TYPES, list, dict} else spelling(value, keep_zone=True)
