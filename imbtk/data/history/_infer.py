"""Infers the definition of the history columns from the user's options and the training tables."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError, Note
from imbtk.data.cells import Cells, counted, is_missing_mark, key, listing, spelling
from imbtk.data.history._batch import Step, check_columns, shared_identity
from imbtk.data.history._candidates import candidate_tracks
from imbtk.data.history._definition import (
    ALWAYS,
    OUTCOME_COLUMNS,
    OUTCOMES,
    PAST,
    ROWS,
    History,
    Outcomes,
    Source,
)
from imbtk.data.history._events import SAMPLE_SIZE, Opened, TableSummary, related_tables, table_name, times
from imbtk.data.history._lengths import (
    length_in_words,
    local_time,
    on_clock,
    parse_length,
    parse_time,
    rounded,
    time_in_words,
)
from imbtk.data.io import ReadOptions, Table, as_tuple, is_index_name
from imbtk.data.schema import (
    Column,
    Labels,
    Roles,
    TrainingParser,
    describe_column,
    infer_any_labels,
    infer_feature,
    missing_words,
    role_copies,
)

#: The half-lives, as fractions of the time that the training rows span. The last one is for bursts of events.
_SHORTEST, _LONGEST, _FOR_BURSTS = 1 / 256, 1 / 4, 1 / 4096
#: The most columns of one table that get a history, and the most categories of one column that are told apart.
_MOST_COLUMNS, _MOST_CATEGORIES = 50, 500


@dataclass(frozen=True)
class EventOptions:
    """The options for events over time, as the user gave them."""

    entity: Any = ()
    label_delay: Any = None
    as_of: Any = None
    age: str | None = None
    related: Any = ()
    outcomes: Any = None
    horizon: Any = None
    past: Any = None

    @property
    def given(self) -> list[str]:
        """The names of the options that are set."""
        listed = {"entity": as_tuple(self.entity) or None, "related": related_tables(self.related) or None}
        return [name for name, value in (vars(self) | listed).items() if value is not None]

    @property
    def tables(self) -> dict[str, Any]:
        """The related tables, the past and the outcomes, by name."""
        others = ((PAST, self.past), (OUTCOMES, self.outcomes))
        return related_tables(self.related) | {name: table for name, table in others if table is not None}

    def check(self, time: str | None) -> None:
        """Refuse options that contradict each other, or that need another option."""
        given = self.given
        if time is not None and self.age is not None:
            raise InputError(
                "Give `time=` if all rows share a clock, or `age=` if each entity has its own; not both."
            )
        for name in given:
            if name in ("age", "related", "outcomes", "past") and "entity" not in given:
                raise InputError(
                    f"`{name}=` needs `entity=`, the column that says whose events the rows are."
                )
        if time is None and self.age is None:
            text = f"`{given[0]}=` needs `time=` or `age=`, which says which events are earlier."
            instead = " To keep an entity's rows on one side of each split, use `group=`."
            raise InputError(text + instead if "entity" in given else text)
        if ("outcomes" in given) != ("horizon" in given):
            raise InputError("`outcomes=` and `horizon=` make the label together, so give both.")
        if self.age is not None and self.as_of is not None:
            raise InputError("With `age=` each entity has its own clock, so no one time can be `as_of=`.")


def training_step(
    opened: Mapping[str, Opened], roles: Roles, asked: EventOptions, trains: bool = True
) -> tuple[Step, Roles, list[Note]]:
    """Return the step that makes every candidate column, the roles in the table that it gives, and notes.

    If the caller `trains` on that table, the step leaves out the rows whose label is not due yet.
    """
    rows, notes = opened[ROWS], list[Note]()
    # A name in `drop=` may be that of a history column, which does not exist yet.
    dropped = {name for name in roles.drop if ": " in str(name) and rows.head.find(name) is None}
    roles = replace(roles, drop=tuple(name for name in roles.drop if name not in dropped))
    roles, own = _own_source(rows, _with_target(rows.head, roles, asked, notes), asked, notes)
    history = History((own,), (), (), asked.age is not None, (), 0, str(roles.target), roles.id)
    clock, target = history.clock, str(roles.target)
    delay, horizon = _delay_and_horizon(asked, clock)
    # A label that is made from outcomes is in none of the tables that scoring gets, so no column can use it.
    uses_labels = bool(own.keys) and delay is not None and asked.outcomes is None
    check_columns(history, {name: each for name, each in opened.items() if name in (ROWS, PAST)})
    summary = TableSummary.of(rows, clock, _category_columns(own) + [target] * uses_labels, own.keys)
    summaries = [summary, TableSummary.of(opened[PAST], clock)] if PAST in opened else [summary]
    span, pause, half_lives = _time_scales(reduce(add, summaries), clock)
    has_hours = len(_times_of_day(summary, clock)) > 1

    sources = [_with_categories(own, summary)]
    expiries = {ROWS: ALWAYS if asked.age else rounded(2 * span, clock)}
    for name in related_tables(asked.related):
        source = _other_source(name, opened[name], history, notes)
        other = TableSummary.of(opened[name], source.clock, _category_columns(source))
        sources.append(_with_categories(source, other))
        expiry = max(expiries[ROWS], rounded(2 * _time_scales(other, clock)[0], clock))
        expiries[name] = expiry if source.clock else 10 * ALWAYS
        if has_hours and source.clock and not _times_of_day(other, source.clock).any():
            text = (
                f"{opened[name].head.name} has no times of day, so each of its rows is taken to be known for all the "
                "rest of its date. If its rows become known only later in the day, that leaks the future into the "
                "model. In that case, give each row the time at which it became known, such as the next midnight."
            )
            notes.append(Note("related-dates-only", text))
    history = replace(
        history,
        sources=tuple(sources),
        half_lives=half_lives,
        calendar=("hour",) * has_hours + ("weekday",) if own.keys and clock.kind == "date" else (),
        longest_pause=pause,
        start=float(min(each.first for each in summaries)),
        labels=_labels(rows, summary.counts[target], roles) if uses_labels else None,
        label_delay=float(on_clock(delay or 0.0, clock)),
    )
    tracks = candidate_tracks(history, expiries, [] if asked.age else summary.alike())
    history = replace(history, tracks=tuple(tracks))
    if unknown := dropped - {*history.names}:
        raise InputError(
            f"`drop=` names {min(unknown)!r}, which is neither a column of {rows.head.name} nor a history column."
        )
    history, as_of = history.only({*history.names} - dropped), summary.last
    if horizon:
        source = _other_source(OUTCOMES, opened[OUTCOMES], history, [])
        outcomes = Outcomes(table_name(asked.outcomes) or "outcomes", source, float(on_clock(horizon, clock)))
        history = replace(history, outcomes=outcomes)
        as_of = max(as_of, TableSummary.of(opened[OUTCOMES], source.clock).last)
    as_of = as_of if asked.as_of is None else parse_time(asked.as_of, clock, "as_of")
    opened = {name: each for name, each in opened.items() if "=" in name or name in history.related}
    check_columns(history, opened)
    latest = np.inf if history.own_clocks or not trains else as_of - history.label_delay
    if summary.last > latest:
        notes.append(_labels_not_due(rows, history, summary.first, as_of))
    made = dict.fromkeys(history.names, "feature") | (OUTCOME_COLUMNS if history.outcomes else {})
    roles = replace(roles, label_delay=None if history.own_clocks else delay, derived=tuple(made.items()))
    return Step(history, tuple(opened), shared_identity(history, opened, summaries), latest), roles, notes


def _delay_and_horizon(asked: EventOptions, clock: Column) -> tuple[float | None, float | None]:
    """Parse both lengths. The label delay is at least as long as the horizon."""
    delay = None if asked.label_delay is None else parse_length(asked.label_delay, clock.kind, "label_delay")
    if asked.horizon is None:
        return delay, None
    if not (horizon := parse_length(asked.horizon, clock.kind, "horizon")):
        raise InputError("`horizon=` must be longer than zero, or no outcome could fall within it.")
    return max(delay or 0.0, horizon), horizon


def _with_target(head: Table, roles: Roles, asked: EventOptions, notes: list[Note]) -> Roles:
    """Check the table, and name its label: one of its columns, or the one that the outcomes will make."""
    if not len(head):
        raise InputError(f"{head.name} has no rows.")
    if head.sparse:
        raise InputError(f"`{asked.given[0]}=` needs named columns, and {head.name} is a sparse matrix.")
    if asked.outcomes is not None:
        if head.find(target := roles.target or "outcome") is not None:
            raise InputError(
                f"`outcomes=` makes the label, but {head.name} has a column {target!r} already. Give `target=` a new "
                "name and leave the old label out with `drop=`, or use that label without `outcomes=`."
            )
        return replace(roles, target=target, positive=1 if roles.positive is None else roles.positive)
    if roles.target is None:
        text = f"The label is the last column, {head.columns[-1]!r}. To use another column, pass `target=`."
        notes.append(Note("label-is-last-column", text))
    return replace(
        roles, target=head.columns[-1 if roles.target is None else head.position(roles.target, "target")]
    )


def _own_source(opened: Opened, roles: Roles, asked: EventOptions, notes: list[Note]) -> tuple[Roles, Source]:
    """Describe how the training table is read as events, and add the entities to its roles."""
    head, options = opened.head, opened.options
    entities = tuple(head.names(as_tuple(asked.entity), "entity"))
    role = "time" if asked.age is None else "age"
    time, keep_case = head.position(asked.age or roles.time, role), head.names(options.keep_case, "keep_case")
    parser = TrainingParser(head, options, roles={time: role})
    clock = replace(describe_column(parser, time, "time", False), role=role)
    for name, option in ((clock.name, role), (roles.target, "target")):
        if name in entities:
            raise InputError(f"Column {name!r} cannot serve as both `entity=` and `{option}=`.")
    roles = replace(roles, entity=entities, group=roles.group or (entities[0] if asked.age else None))
    taken = [roles.target, roles.id, roles.group, roles.weight, clock.name, *entities]
    taken += [*head.names(roles.drop, "drop"), *head.names(roles.text, "text"), *dict(roles.encoded)]
    named = {at: "id" * (name == roles.id) for name in taken if name and (at := head.find(name)) is not None}
    taken += [head.columns[at] for at in role_copies(head, named)]
    columns = _feature_columns(opened, taken, ("number", "category"), notes) if entities else ()

    def entity_column(name: str) -> Column:
        # R writes a missing entity as NA, and those rows must not share one history.
        values = {"na", *map(key, Cells.of(parser.sample(head.position(name))).values)}
        missing = options.missing + missing_words(values)
        return Column(name, "text", "entity", keep_case=name in keep_case, missing=missing)

    return roles, Source(ROWS, clock, tuple(map(entity_column, entities)), columns)


def _feature_columns(
    opened: Opened, taken: Sequence[str | None], kinds: Sequence[str], notes: list[Note]
) -> tuple[Column, ...]:
    """Find the columns of these kinds that could be features, apart from those that are `taken` by a role."""
    head, options = opened.head, opened.options
    left_out, forced, keep_case = (
        {at for name in names if name is not None and (at := head.find(name)) is not None}
        for names in (taken, head.names(options.categorical), head.names(options.keep_case))
    )
    parser = TrainingParser(head, options, dict.fromkeys(left_out, "dropped"))
    chosen = [at for at, name in enumerate(head.columns) if at not in left_out and not is_index_name(name)]
    found = [infer_feature(parser, at, at in forced, at in keep_case)[0] for at in chosen]
    # They are sorted by name, because a model must not depend on the order of the columns.
    found = sorted((c for c in found if c.width and c.kind in kinds), key=lambda column: column.name)
    if rest := [column.name for column in found[_MOST_COLUMNS:]]:
        text = (
            f"History is made from only the first {_MOST_COLUMNS} columns of {head.name} in alphabetical order, to limit "
            f"time and memory. None is made from {listing(rest)}. To make room for them, leave out other columns."
        )
        notes.append(Note("history-columns-limited", text))

    def for_history(c: Column) -> Column:
        missing = c.missing + ((c.categories[c.missing_code],) if c.missing_code >= 0 else ())
        return replace(c, parts=(), typical=c.typical * c.boolean, missing_code=-1, missing=missing)

    return tuple(map(for_history, found[:_MOST_COLUMNS]))


def _other_source(name: str, opened: Opened, history: History, notes: list[Note]) -> Source:
    """Describe a related table or the outcomes. Its time column is named like that of the rows, or is its only date."""
    head, clock = opened.head, history.clock
    table = f"{head.name}, given with `{OUTCOMES if name == OUTCOMES else 'related='}`,"
    if not (keys := tuple(key for key in history.sources[0].keys if head.find(key.name) is not None)):
        raise InputError(
            f"{table} has none of the entity columns {listing(history.entities)}, so it cannot be matched with the "
            f"rows. Its columns are {listing(head.columns, 25)}."
        )
    if not len(head):
        raise InputError(f"{table} has no rows.")
    describe = partial(describe_column, TrainingParser(head, opened.options))
    dates = [at for at in range(head.n_columns) if describe(at, "dropped", False).kind == "date"]
    if (at := head.find(clock.name)) is None and len(dates) == 1 and clock.kind == "date":
        at = dates[0]
        text = f"{head.name} has no column {clock.name!r}, so its only column of dates, {head.columns[at]!r}, is its time."
        notes.append(Note("related-time", text))
    time = None if at is None else describe(at, "time", False)
    if (time is None and name == OUTCOMES) or (time and time.kind != clock.kind):
        raise InputError(f"{table} needs a column {clock.name!r} that holds {clock.kind}s, as the rows have.")
    if time and {time.zoned, clock.zoned} == {True, False}:
        raise InputError(
            f"Of the rows and {table} only one has times with a zone. Say which zone the others are in, as with "
            "`time_zone='Asia/Tokyo'` or `time_zone='UTC'`."
        )
    if time and history.own_clocks and keys[0].name != history.entities[0]:
        raise InputError(
            f"{table} needs the column {history.entities[0]!r}. With `age=`, each of its values has its own clock, so "
            f"{clock.name!r} alone does not say which rows are earlier."
        )
    if time is None:
        text = (
            f"{head.name} has no column {clock.name!r}, so it is a lookup table, whose values are used for rows of any "
            "time. If they have changed over time, add that column, or they may leak the future into the model."
        )
        notes.append(Note("related-lookup", text))
    taken = [history.target, history.id, *(column.name for column in (time, *keys) if column)]
    kinds = ("number", "category", clock.kind)
    return Source(name, time, keys, () if name == OUTCOMES else _feature_columns(opened, taken, kinds, notes))


def _category_columns(source: Source) -> list[str]:
    return [column.name for column in source.columns if column.kind == "category"]


def _with_categories(source: Source, summary: TableSummary) -> Source:
    """Give each categorical column the commonest categories of the whole table, the commonest first."""

    def commonest(column: Column) -> tuple[str, ...]:
        counts = summary.counts[column.name]
        cells = Cells(np.arange(len(counts)), list(counts), np.array(list(counts.values()), np.int64))
        found = sorted(
            (-sum(n for n, _ in each), spelling(each[0][1]))
            for each in cells.spellings(column.keep_case).values()
            if not column.calls_missing(each[0][1])
        )
        texts = [text for _, text in found if not is_missing_mark(text) or text.lower() in ("na", "none")]
        return tuple(texts[:_MOST_CATEGORIES])

    columns = (replace(c, categories=commonest(c)) if c.kind == "category" else c for c in source.columns)
    return replace(source, columns=tuple(c for c in columns if c.kind != "category" or c.categories))


def _labels(rows: Opened, counts: Counter[Any], roles: Roles) -> Labels:
    """Infer the classes from how often each label occurs."""
    head, options, sizes = rows.head, rows.options, np.array(list(counts.values()), np.int64)
    frame = pd.DataFrame({roles.target: pd.Series(list(counts), dtype=object)})
    distinct = Table(head.name, frame, separator=head.separator)
    keep_case = roles.target in head.names(options.keep_case)
    return infer_any_labels(distinct, 0, roles, keep_case, options.missing, sizes)[0]


def _times_of_day(summary: TableSummary, clock: Column) -> np.ndarray:
    return np.unique(local_time(summary.times, clock) % on_clock(1, clock) if clock.kind == "date" else 0)


def _time_scales(summary: TableSummary, clock: Column) -> tuple[float, float, tuple[float, ...]]:
    """Return the span of the times, the longest usual pause and the half-lives. The outer 1% of times are ignored."""
    inner = summary.times[(cut := len(summary.times) // 100) : len(summary.times) - cut]
    steps = np.diff(inner) if len(inner) > 1 else np.array([on_clock(1.0, clock)])
    span = float(steps.sum())
    # With a half-life far below the step between two times, every earlier event would have no weight.
    step = float(np.median(steps)) if len(summary.times) < SAMPLE_SIZE else 0.0
    shortest, for_bursts = max(span * _SHORTEST, step), max(span * _FOR_BURSTS, step / 4)
    half_lives = [for_bursts, *np.geomspace(shortest, max(span * _LONGEST, 4 * shortest), 3)]
    return span, max(span / 16, 1.5 * float(steps.max())), tuple(rounded(h, clock) for h in half_lives)


def _count_after(latest: float, clock: Column, options: ReadOptions, table: Table) -> tuple[int]:
    return (int((times(table, clock, options) > latest).sum()),)


def _labels_not_due(rows: Opened, history: History, first: float, as_of: float) -> Note:
    """Count the rows whose label cannot have arrived by `as_of`. If that holds even for the `first`, refuse the table."""
    clock, delay, latest = history.clock, history.label_delay, as_of - history.label_delay
    reason = f"The table is taken to have been exported at {time_in_words(as_of, clock)} (`as_of=`)"
    if delay:
        option = "horizon" if history.outcomes and history.outcomes.horizon == delay else "label_delay"
        reason += f", and a label takes {length_in_words(delay, clock)} to arrive (`{option}=`)"
    if first > latest:
        raise InputError(f"No row of {rows.head.name} is early enough to be trained on. {reason}.")
    (n_rows,) = rows.total(partial(_count_after, latest, clock, rows.options), [clock.name])
    use = "serve as history only" if history.entities else "are left out"
    text = f"The {counted(n_rows, 'row')} after {time_in_words(latest, clock)} {use}. {reason}."
    return Note("labels-not-due", text)
