"""Makes the history columns of a whole table."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError, Note
from imbtk.data.cells import date_part, listing
from imbtk.data.history._definition import OUTCOME_COLUMNS, OUTCOMES, PAST, ROWS, History, Track
from imbtk.data.history._events import (
    IDENTITY,
    LABEL,
    TIME,
    InMemory,
    Opened,
    TableSummary,
    as_number,
    joint_key,
    options_for,
    read_events,
    related_tables,
    times,
)
from imbtk.data.history._lengths import length_in_words, time_in_words, unit_of
from imbtk.data.io import ReadOptions, Table, advising_own_options, is_index_name, read_table
from imbtk.data.schema import Column, Keys, quantities, value_hash

#: Given a table's name and key columns, returns its events, or one partition of them. The index has the row numbers.
EventsOf = Callable[[str, tuple[str, ...]], pd.DataFrame]


def keys_of(events: pd.DataFrame, key: Sequence[str]) -> np.ndarray:
    return joint_key([events[name].to_numpy() for name in key])


def counted_once(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Join tables of events. An event that is in two of them counts once, with a label if either has one."""
    events, *others = tables
    for other in others:
        if IDENTITY in events and len(other) and len(events):
            # Equal rows of one table are separate events, so the first is matched with the first, and so on.
            ours, theirs = (
                pd.MultiIndex.from_arrays([t[IDENTITY], t[TIME], t.groupby([IDENTITY, TIME]).cumcount()])
                for t in (events, other)
            )
            if LABEL in events:
                their_labels = np.append(other[LABEL].to_numpy(), np.nan)[theirs.get_indexer(ours)]
                events = events.assign(**{LABEL: np.where(events[LABEL].isna(), their_labels, events[LABEL])})
            other = other[~theirs.isin(ours)]
        events = pd.concat([events, other], ignore_index=True)
    return events


def kernel_rows(
    track: Track, events: pd.DataFrame, positions: np.ndarray, chosen: np.ndarray, n_values: int
) -> np.ndarray:
    """Lay out the `chosen` events for the kernel: the position of each one's key, its time, and its values."""
    rows = np.empty((len(chosen), 2 + n_values))
    rows[:, 0], rows[:, 1] = positions[chosen], events[TIME].to_numpy()[chosen]
    for at, (column, equals) in enumerate(track.values[:n_values]):
        values = events[LABEL if track.labels else column].to_numpy()[chosen]
        rows[:, 2 + at] = values if equals is None else np.where(np.isnan(values), np.nan, values == equals)
    return rows


def updates_of(history: History, track: Track, events: pd.DataFrame) -> tuple[pd.Index, np.ndarray]:
    """Return the distinct keys of the events, and the events as the kernel's updates, in order of time."""
    keys = keys_of(events, track.by)
    positions, distinct = pd.factorize(keys)
    chosen = np.flatnonzero((keys != 0) & (events[LABEL].notna().to_numpy() if track.labels else True))
    if history.source(track.table).clock is None and len(chosen) > (distinct != 0).sum():
        raise InputError(
            f"The related table {track.table!r} has no time column, so it is a lookup table, but it has several "
            f"rows for one {' and '.join(track.by)}. Keep one row for each, or add a column {history.clock.name!r}."
        )
    chosen = chosen[np.argsort(events[TIME].to_numpy()[chosen], kind="stable")]
    updates = kernel_rows(track, events, positions, chosen, len(track.values))
    updates[:, 1] += history.label_delay * track.labels
    return pd.Index(distinct), updates


def _features(history: History, track: Track, rows: pd.DataFrame, events: pd.DataFrame) -> np.ndarray:
    """Compute one track's features for the `rows`. The result has one row for each feature."""
    from imbtk.data.history._kernel import summary_width, sweep  # importing Numba is slow

    distinct, updates = updates_of(history, track, events)
    keys, order = keys_of(rows, track.key), np.argsort(rows[TIME].to_numpy(), kind="stable")
    # Keys that have no events share a summary that stays empty.
    positions = np.where(keys == 0, -1, distinct.get_indexer(keys) % (len(distinct) + 1))
    queries = kernel_rows(track, rows, positions, order, len(track.values) * track.compares)
    summaries = np.zeros((len(distinct) + 1, summary_width(len(track.values), len(history.half_lives))))
    out, settings = np.empty((len(track.features), len(rows)), np.float32), history.settings(track)
    codes = [category_codes(history.category(track, feature)) for feature in track.features]
    for start in range(0, len(rows), step := 1 + 2**18 // len(track.features)):
        part = np.empty((len(chunk := queries[start : start + step]), len(out)))
        updates = updates[sweep(summaries, updates, chunk, track.plan, settings, part) :]
        for at, known in enumerate(codes):
            if known:
                part[:, at] = pd.Series(part[:, at]).map(known)
        out[:, order[start : start + step]] = part.T
    return out


def category_codes(column: Column | None) -> dict[float, int]:
    """Map the number that the kernel has for each category to the category's position in the column."""
    hashes = [value_hash(category, column.keep_case) for category in column.categories] if column else []
    return {float(as_number(each)): code for code, each in enumerate(hashes)}


def _next_outcomes(history: History, rows: pd.DataFrame, outcomes: pd.DataFrame) -> np.ndarray:
    """For each row, the time to the first outcome within its horizon, and a number that identifies that outcome.

    Where each entity has its own clock, the time is infinite if the horizon runs past the entity's last row.
    """
    assert history.outcomes
    key = [column.name for column in history.outcomes.source.keys]
    ours, theirs = (
        pd.DataFrame({"key": keys_of(t, key), "time": t[TIME].to_numpy()}).sort_values("time")
        for t in (rows, outcomes)
    )
    theirs = theirs[theirs["key"] != 0].assign(at=lambda t: t["time"])
    met = pd.merge_asof(ours, theirs, on="time", by="key", direction="forward", allow_exact_matches=False)
    met = met.set_axis(ours.index).sort_index()
    lead = (met["at"] - met["time"]).to_numpy()
    names = as_number(pd.util.hash_pandas_object(met[["key", "at"]], index=False).to_numpy())
    found = np.where(lead <= history.outcomes.horizon, [lead / unit_of(history.clock), names], np.nan)
    if history.own_clocks:
        left = met.groupby("key")["time"].transform("max") - met["time"]
        found[0, np.isnan(lead) & (left < history.outcomes.horizon)] = np.inf
    return found


@dataclass(frozen=True)
class Step:
    """Makes the history columns from one set of tables. It can work on one partition of their entities at a time."""

    history: History
    tables: tuple[str, ...]
    #: The columns that identify an event, if the rows and a past may share some.
    identity: Keys | None = None
    #: Rows after the first of these times are left out. Those after the second get no label from the outcomes.
    latest: float = np.inf
    labelled_until: float = np.inf

    def events(self, name: str, table: Table, options: ReadOptions) -> pd.DataFrame:
        source = self.history.source(name)
        events = read_events(self.history, source, table, options)
        if self.identity and source.name == ROWS:
            events[IDENTITY] = replace(self.identity, options=options).hashes(table)
        return events

    def keys(self, name: str) -> set[tuple[str, ...]]:
        """The sets of entity columns by which this table's events are looked up."""
        history, source = self.history, self.history.source(name)
        keys = {track.by for track in history.tracks if track.table == source.name}
        if name == ROWS:
            keys |= {track.key for track in history.tracks}
        if history.outcomes and OUTCOMES in self.tables and name in (ROWS, OUTCOMES):
            keys.add(tuple(column.name for column in history.outcomes.source.keys))
        return keys

    @property
    def groups(self) -> list[tuple[tuple[str, ...], type]]:
        """The names in each group of `columns`, and their type."""
        tracks = [(tuple(f.name for f in track.features), np.float32) for track in self.history.tracks]
        return [*tracks, *[(tuple(OUTCOME_COLUMNS), np.float64)] * (OUTCOMES in self.tables)]

    def makes(self, names: Collection[str]) -> bool:
        """Whether the step makes any of these columns."""
        return not {*self.history.names, OUTCOMES in self.tables and self.history.target}.isdisjoint(names)

    def all_events(self, events_of: EventsOf, track: Track) -> pd.DataFrame:
        names = [name for name in self.tables if self.history.source(name).name == track.table]
        return counted_once([events_of(name, track.by) for name in names])

    def columns(self, events_of: EventsOf) -> Iterator[tuple[pd.Index, list[str], np.ndarray]]:
        """Yield each group of columns: the numbers of its rows, its names, and one array of values for each name."""
        history, last = self.history, None
        for track in history.tracks:
            rows = events_of(ROWS, track.key)
            if last != (last := (track.table, track.by)):
                events = self.all_events(events_of, track)
            yield rows.index, [f.name for f in track.features], _features(history, track, rows, events)
        if OUTCOMES in self.tables:
            (key,) = self.keys(OUTCOMES)
            rows = events_of(ROWS, key)
            yield rows.index, [*OUTCOME_COLUMNS], _next_outcomes(history, rows, events_of(OUTCOMES, key))

    def added(self, table: Table, options: ReadOptions, columns: dict[str, Any]) -> Table:
        """Add `columns` to the rows, or to a piece of them. Also add the hour, the weekday and a label from outcomes."""
        history, time = self.history, times(table, self.history.clock, options)
        for track in history.tracks:
            for feature in track.features:
                if column := history.category(track, feature):
                    codes = np.nan_to_num(columns[feature.name], nan=-1).astype(int)
                    columns[feature.name] = pd.array(np.array([*column.categories, None])[codes], "str")
        days = time / unit_of(history.clock)
        if history.calendar and history.clock.zones:
            days = quantities(table, history.clock, options, local=True)
        for part, name in history.calendar_names.items():
            columns[name] = date_part(days, part).astype(np.float32)
        if OUTCOMES in self.tables:
            lead = columns[next(iter(OUTCOME_COLUMNS))]
            unknown = (time > self.labelled_until) | np.isinf(lead)
            columns[str(history.target)] = pd.arrays.IntegerArray(np.isfinite(lead).astype(np.int8), unknown)
        return self.due(table.with_columns(columns), options)

    def due(self, table: Table, options: ReadOptions) -> Table:
        """Keep the rows whose label is due."""
        due = self.latest == np.inf or times(table, self.history.clock, options) <= self.latest
        return table if np.all(due) else table.take(due)

    def in_memory(self, opened: Mapping[str, Opened]) -> Table:
        events = cache(lambda name: self.events(name, opened[name].head, opened[name].options))
        columns: dict[str, Any] = {}
        for _, names, values in self.columns(lambda name, _: events(name)):
            columns.update(zip(names, values, strict=True))
        return self.added(opened[ROWS].head, opened[ROWS].options, columns)


def shared_identity(
    history: History, opened: Mapping[str, Opened], spans: Sequence[TableSummary]
) -> Keys | None:
    """The columns that identify an event, or None if the rows and the past do not overlap in time.

    They are its id and entities, or else all the columns that the tables share, except the label.
    """
    ordered = sorted(spans, key=lambda span: span.first)
    if all(earlier.last < later.first for earlier, later in pairwise(ordered)):
        return None
    heads = [each.head for name, each in opened.items() if name.startswith((ROWS, PAST)) and len(each.head)]
    made = {heads[0].find(name) for name in (history.target, *history.names, *OUTCOME_COLUMNS) if name}
    names = [name for at, name in enumerate(heads[0].columns) if at not in made and not is_index_name(name)]
    names = [name for name in names if all(head.find(name) is not None for head in heads)]
    ids = [name for name in names if history.id and heads[0].find(name) == heads[0].find(history.id)]
    return Keys.of_columns(heads[0], [*ids, *history.entities] if ids else names, opened[ROWS].options)


def check_related(history: History, given: Collection[str]) -> None:
    if absent := [name for name in history.related if name not in given]:
        raise InputError(
            f"This model reads the related {'table' if len(absent) == 1 else 'tables'} {listing(absent)}. Give "
            f"each with `related=`, as {absent[0]}=FILE if the file has another name."
        )


def _scoring_tables(history: History, head: Table, past: Any, related: Any, outcomes: Any) -> dict[str, Any]:
    """Return the other tables that scoring needs, by name. `past` may be a tuple of several tables."""
    check_related(history, given := related_tables(related))
    if past is None and history.needs_past and not history.own_clocks:
        raise InputError(
            f"This model needs the earlier events of each {' and '.join(history.entities)}. Give them with `past=`, "
            "such as the table that it was trained on. If there are no earlier events, give the new rows as `past=` too."
        )
    tables = {name: given[name] for name in history.related}
    if past is not None and history.needs_past:
        pasts = past if isinstance(past, tuple) else [past]
        tables |= {PAST + "=" * at: each for at, each in enumerate(pasts)}
    if history.outcomes and head.find(history.target) is None:
        outcomes = given.get(history.outcomes.name) if outcomes is None else outcomes
        tables |= {} if outcomes is None else {OUTCOMES: outcomes}
    return tables


def check_columns(history: History, opened: dict[str, Opened]) -> None:
    """Refuse a table that lacks a column. A table in memory first gets the columns that it implies."""
    for name, each in opened.items():
        source, table = history.source(name), each.head
        needed = [column.name for column in (source.clock, *source.keys, *source.columns) if column]
        needed += [str(history.target)] * (name.startswith(PAST) and history.uses_labels and len(table) > 0)
        if isinstance(each, InMemory):
            opened[name] = replace(each, head=(table := table.with_implied(needed)))
        if absent := [column for column in needed if table.find(column) is None]:
            option = name.rstrip("=") if "=" in name else "related"
            given = "" if name == ROWS else f", given with `{option}=`,"
            raise InputError(
                f"{table.name}{given} lacks {listing(absent)}, which the history needs.{table.suggestion(absent[0])}"
            )


def scoring_step(
    history: History,
    opened: dict[str, Opened],
    open_all: Callable[..., Any],
    past: Any,
    related: Any,
    outcomes: Any,
) -> tuple[Step | None, list[Note]]:
    """Return the step for the `opened` rows, and warnings if earlier events or labels seem to be missing.

    The other tables that the step needs are added to `opened`. There is no step if the rows have its columns already.
    """
    head, is_alone = opened[ROWS].head, past is None and outcomes is None and not related_tables(related)
    if is_alone and all(head.find(name) is not None for name in history.names):
        return None, []
    opened |= open_all(_scoring_tables(history, head, past, related, outcomes))
    check_columns(history, opened)
    clock, warnings = history.clock, []
    spans = [TableSummary.of(each, clock) for name, each in opened.items() if name.startswith((ROWS, PAST))]
    rows, past_end = spans[0], max((span.last for span in spans[1:]), default=-np.inf)
    if history.own_clocks and len(spans) == 1 and history.needs_past:
        past_end = history.start
    if np.isfinite(past_end) and np.inf > rows.first - past_end > history.longest_pause:
        text = (
            f"The known past ends at {time_in_words(past_end, clock)}, which is "
            f"{length_in_words(rows.first - past_end, clock)} before the first new row. The model assumes that nothing "
            "happened in that time, so its scores may be wrong. Give the events in between with `past=`."
        )
        warnings.append(Note("stale-past", text))
    unlabelled = history.uses_labels and head.find(history.target) is None
    if unlabelled and rows.last - max(rows.first, past_end) > history.label_delay + history.longest_pause:
        text = (
            f"The new rows span {length_in_words(rows.last - rows.first, clock)}, but have no column "
            f"{history.target!r}. The later ones are scored without the labels that were due by then, so their "
            "scores may be worse. Add that column, and leave it empty where the label is not known."
        )
        warnings.append(Note("labels-not-given", text))
    latest = np.inf
    if history.outcomes and OUTCOMES in opened:
        last = TableSummary.of(opened[OUTCOMES], history.outcomes.source.clock).last
        latest = np.inf if history.own_clocks else max(last, rows.last) - history.outcomes.horizon
    step = Step(history, tuple(opened), shared_identity(history, opened, spans), labelled_until=latest)
    return step, warnings


def open_in_memory(tables: Mapping[str, Any], options: ReadOptions) -> dict[str, Opened]:
    opened: dict[str, Opened] = {}
    for name, given in tables.items():
        source, own = options_for(name, given, options)
        with advising_own_options(given):
            opened[name] = InMemory(read_table(source, own), own)
    return opened


def unused_tables(past: Any, related: Any, outcomes: Any = None) -> list[Note]:
    """Warn of each of these tables that is given to a model without history."""
    given = {"past": past, "related": related_tables(related) or None, "outcomes": outcomes}
    text = "This model was trained without `entity=`, so it makes no use of `{}=`."
    return [Note("history-unused", text.format(name)) for name in given if given[name] is not None]


def add_history(
    history: History | None, table: Table, options: ReadOptions, past: Any, related: Any
) -> tuple[Table, list[Note]]:
    """Add the history columns to new rows in memory. Also return warnings."""
    if history is None:
        return table, unused_tables(past, related)
    opened, open_all = open_in_memory({ROWS: table}, options), partial(open_in_memory, options=options)
    step, warnings = scoring_step(replace(history, outcomes=None), opened, open_all, past, related, None)
    return step.in_memory(opened) if step else table, warnings
