"""From the options and the training tables to a definition of history."""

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
from imbtk.data.history._events import SAMPLE_SIZE, Opened, Survey, related_tables, table_name, times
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

#: The range of the half-lives, as fractions of the time that the training rows span. Bursts have a shorter one.
_SHORTEST, _LONGEST, _OF_BURSTS = 1 / 256, 1 / 4, 1 / 4096
#: Of each table, so many columns are summed up, and so many categories of a column are told apart.
_MOST_COLUMNS, _MOST_CATEGORIES = 50, 500
_MADE_LABEL = "outcome"


@dataclass(frozen=True)
class EventOptions:
    """What the user says about events over time, as it was given."""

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
        """The names of those that are set."""
        listed = {"entity": as_tuple(self.entity) or None, "related": related_tables(self.related) or None}
        return [name for name, value in (vars(self) | listed).items() if value is not None]

    @property
    def tables(self) -> dict[str, Any]:
        others = {PAST: self.past, OUTCOMES: self.outcomes}
        return related_tables(self.related) | {
            name: each for name, each in others.items() if each is not None
        }

    def check(self, time: str | None) -> None:
        given = self.given
        if time is not None and self.age is not None:
            raise InputError(
                "Give `time=` for a clock that all rows share, or `age=` for one of each entity; not both."
            )
        if "entity" not in given and (
            needy := [n for n in given if n in ("age", "related", "outcomes", "past")]
        ):
            raise InputError(
                f"`{needy[0]}=` needs `entity=`, the column that says whose events the rows are."
            )
        if time is None and self.age is None:
            instead = " To keep an entity's rows on one side of each split, use `group=`." * (
                given[0] == "entity"
            )
            raise InputError(
                f"`{given[0]}=` needs `time=` or `age=`, which says which events are earlier.{instead}"
            )
        if ("outcomes" in given) != ("horizon" in given):
            raise InputError("`outcomes=` and `horizon=` make the label together, so give both.")
        if self.age is not None and self.as_of is not None:
            raise InputError("With `age=` each entity has its own clock, so no one time can be `as_of=`.")


def training_step(
    opened: Mapping[str, Opened], roles: Roles, asked: EventOptions, trains: bool = True
) -> tuple[Step, Roles, list[Note]]:
    """With every feature that may help; the roles of the table that the step gives; and notes on it.

    Only for a caller that `trains` does the step leave out the rows whose label is not due.
    """
    head, notes = opened[ROWS].head, list[Note]()
    unwanted = [name for name in roles.drop if ": " in str(name) and head.find(name) is None]
    roles = replace(roles, drop=tuple(name for name in roles.drop if name not in unwanted))
    roles, own = _own_source(opened[ROWS], roles, asked, notes)
    assert own.clock
    clock, target = own.clock, str(roles.target)
    lengths = {
        name: parse_length(given, clock.kind, name)
        for name in ("label_delay", "horizon")
        if (given := getattr(asked, name)) is not None
    }
    if lengths.get("horizon") == 0:
        raise InputError("`horizon=` must be longer than zero, or no outcome could fall within it.")
    delay = max(lengths.values(), default=None)
    history = History((own,), (), (), asked.age is not None, (), 0, target, roles.id)
    # Labels that are made from outcomes are in no table that scoring is given, so they are no history.
    with_labels = bool(own.keys) and delay is not None and asked.outcomes is None
    categories = [column.name for column in own.columns if column.kind == "category"]
    check_columns(history, {name: each for name, each in opened.items() if name in (ROWS, PAST)})
    spans = [Survey.of(opened[ROWS], clock, categories + [target] * with_labels, own.keys)]
    spans += [Survey.of(opened[PAST], clock)] if PAST in opened else []
    span, pause, half_lives = _time_scales(reduce(add, spans), clock)

    sources, expiries = (
        [_with_categories(own, spans[0])],
        {ROWS: ALWAYS if asked.age else rounded(2 * span, clock)},
    )
    for name in related_tables(asked.related):
        source = _other_source(name, opened[name], own, (target, roles.id), notes)
        survey = Survey.of(
            opened[name], source.clock, [c.name for c in source.columns if c.kind == "category"]
        )
        sources.append(_with_categories(source, survey))
        length = max(expiries[ROWS], rounded(2 * _time_scales(survey, clock)[0], clock))
        expiries[name] = length if source.clock else 10 * ALWAYS
    has_hours = (
        clock.kind == "date" and len(np.unique(local_time(spans[0].times, clock) % on_clock(1, clock))) > 1
    )
    history = replace(
        history,
        sources=tuple(sources),
        half_lives=half_lives,
        calendar=("hour",) * has_hours + ("weekday",) if own.keys and clock.kind == "date" else (),
        longest_pause=pause,
        start=float(min(each.first for each in spans)),
        labels=_labels(head, spans[0].counts[target], roles, opened[ROWS].options) if with_labels else None,
        label_delay=float(on_clock(delay or 0.0, clock)),
    )
    tracks = candidate_tracks(history, expiries, [] if asked.age else spans[0].alike())
    history = replace(history, tracks=tuple(track for track in tracks if track.features))
    for name in sorted({*unwanted} - {*history.names}):
        raise InputError(
            f"`drop=` names {name!r}, which is neither a column of {head.name} nor a history column."
        )
    history = history.only({*history.names} - {*unwanted})
    as_of = spans[0].last
    if asked.outcomes is not None:
        source = _other_source(OUTCOMES, opened[OUTCOMES], own, (), [])
        horizon = float(on_clock(lengths["horizon"], clock))
        history = replace(
            history, outcomes=Outcomes(table_name(asked.outcomes) or "outcomes", source, horizon)
        )
        as_of = max(as_of, Survey.of(opened[OUTCOMES], source.clock).last)
    as_of = as_of if asked.as_of is None else parse_time(asked.as_of, clock, "as_of")
    opened = {name: each for name, each in opened.items() if "=" in name or name in history.related}
    check_columns(history, opened)
    latest = np.inf if history.own_clocks or not trains else as_of - history.label_delay
    notes += _undue_rows(opened[ROWS], history, spans[0], as_of, latest)
    made = dict.fromkeys(history.names, "feature") | (OUTCOME_COLUMNS if history.outcomes else {})
    roles = replace(roles, label_delay=None if history.own_clocks else delay, derived=tuple(made.items()))
    return Step(history, tuple(opened), shared_identity(history, opened, spans), latest), roles, notes


def _own_source(opened: Opened, roles: Roles, asked: EventOptions, notes: list[Note]) -> tuple[Roles, Source]:
    head, options = opened.head, opened.options
    if not len(head):
        raise InputError(f"{head.name} has no rows.")
    if head.sparse:
        raise InputError(
            f"`{asked.given[0]}=` needs a table with named columns, and {head.name} is a sparse matrix."
        )
    if asked.outcomes is not None:
        target = roles.target or _MADE_LABEL
        if head.find(target) is not None:
            raise InputError(
                f"`outcomes=` makes the label, but {head.name} has a column {target!r} already. Give `target=` a new "
                f"name and leave the old label out with `drop=`, or use that label without `outcomes=`."
            )
        roles = replace(roles, target=target, positive=1 if roles.positive is None else roles.positive)
    elif roles.target is None:
        notes.append(
            Note(
                "label-is-last-column",
                f"The label is the last column, {head.columns[-1]!r}. `target=` names another.",
            )
        )
    at = head.n_columns - 1 if roles.target is None else head.find(roles.target)
    if at is not None or asked.outcomes is None:
        roles = replace(
            roles, target=head.columns[head.position(roles.target, "target") if at is None else at]
        )
    entities = tuple(head.names(as_tuple(asked.entity), "entity"))
    role = "time" if asked.age is None else "age"
    at, keep_case = head.position(asked.age or roles.time, role), head.names(options.keep_case, "keep_case")
    parser = TrainingParser(head, options, roles={at: role})
    clock = replace(describe_column(parser, at, "time", False), role=role)
    for name in {clock.name, roles.target} & set(entities):
        raise InputError(
            f"Column {name!r} cannot serve as both `entity=` and `{role if name == clock.name else 'target'}=`."
        )
    roles = replace(roles, entity=entities, group=roles.group or (entities[0] if asked.age else None))
    taken = [roles.target, roles.id, roles.group, roles.weight, clock.name, *entities]
    taken += [*head.names(roles.drop, "drop"), *head.names(roles.text, "text"), *dict(roles.encoded)]
    named = {
        at: "id" if name == roles.id else "" for name in taken if name and (at := head.find(name)) is not None
    }
    taken += [head.columns[at] for at in role_copies(head, named)]
    columns = _columns(opened, taken, ("number", "category"), notes) if entities else ()
    keys = tuple(Column(name, "text", "entity", keep_case=name in keep_case) for name in entities)
    # Rows whose entity R wrote as NA do not share one history.
    seen = ({"na", *map(key, Cells.of(parser.sample(head.position(name))).values)} for name in entities)
    keys = tuple(
        replace(c, missing=options.missing + missing_words(own)) for c, own in zip(keys, seen, strict=True)
    )
    return roles, Source(ROWS, clock, keys, columns)


def _columns(
    opened: Opened, taken: Sequence[str | None], kinds: Sequence[str], notes: list[Note]
) -> tuple[Column, ...]:
    """Those of these kinds that could be features."""
    head, options = opened.head, opened.options
    left_out, forced, keep_case = (
        {head.find(name) for name in names if name is not None}
        for names in (taken, head.names(options.categorical), head.names(options.keep_case))
    )
    parser = TrainingParser(head, options, {at: "dropped" for at in left_out if at is not None})
    chosen = [at for at, name in enumerate(head.columns) if at not in left_out and not is_index_name(name)]
    found = [infer_feature(parser, at, at in forced, at in keep_case)[0] for at in chosen]
    # In order of name, as a model must not depend on the order of the columns.
    found = sorted((c for c in found if c.width and c.kind in kinds), key=lambda column: column.name)
    if rest := [column.name for column in found[_MOST_COLUMNS:]]:
        text = f"History is made from at most {_MOST_COLUMNS} columns of {head.name}, so none is made from {listing(rest)}."
        notes.append(Note("history-columns-limited", text))
    return tuple(
        replace(
            c,
            parts=(),
            typical=c.typical * c.boolean,
            missing_code=-1,
            missing=c.missing + ((c.categories[c.missing_code],) if c.missing_code >= 0 else ()),
        )
        for c in found[:_MOST_COLUMNS]
    )


def _other_source(
    name: str, opened: Opened, own: Source, unread: Sequence[str | None], notes: list[Note]
) -> Source:
    """A related table, or the outcomes. Its time has the name that the rows' has, or else is its only date."""
    head, clock = opened.head, own.clock
    assert clock
    given = "`outcomes=`" if name == OUTCOMES else "`related=`"
    if not (keys := tuple(column for column in own.keys if head.find(column.name) is not None)):
        raise InputError(
            f"{head.name}, given with {given}, has none of the entity columns {listing(c.name for c in own.keys)}, "
            f"so it cannot be matched with the rows. Its columns are {listing(head.columns, 25)}."
        )
    if not len(head):
        raise InputError(f"{head.name}, given with {given}, has no rows.")
    parser = TrainingParser(head, opened.options)
    dates = [
        at for at in range(head.n_columns) if describe_column(parser, at, "dropped", False).kind == "date"
    ]
    if (at := head.find(clock.name)) is None and len(dates) == 1 and clock.kind == "date":
        at = dates[0]
        notes.append(
            Note("related-time", f"The time of {head.name} is taken from its column {head.columns[at]!r}.")
        )
    time = None if at is None else describe_column(parser, at, "time", False)
    if (time is None and name == OUTCOMES) or (time and time.kind != clock.kind):
        raise InputError(
            f"{head.name}, given with {given}, needs a column {clock.name!r} that holds "
            f"{'dates' if clock.kind == 'date' else 'numbers'}, as that of the rows does."
        )
    if time and {time.zoned, clock.zoned} == {True, False}:
        raise InputError(
            f"Of the rows and {head.name}, given with {given}, only one has times with a zone. Say which zone the "
            "others are in, as with `time_zone='Asia/Tokyo'` or `time_zone='UTC'`."
        )
    if time is None:
        text = f"{head.name} has no column {clock.name!r}, so it is a lookup table, whose values hold at all times."
        notes.append(Note("related-lookup", text))
    taken = [*unread, *(column.name for column in (time, *keys) if column)]
    kinds = ("number", "category", *["date"] * (clock.kind == "date"))
    return Source(name, time, keys, () if name == OUTCOMES else _columns(opened, taken, kinds, notes))


def _with_categories(source: Source, survey: Survey) -> Source:
    """Each column with the commonest categories of the whole table, the commonest first."""

    def commonest(column: Column) -> tuple[str, ...]:
        counts = survey.counts[column.name]
        cells = Cells(np.arange(len(counts)), list(counts), np.array(list(counts.values()), np.int64))
        found = sorted(
            (-sum(n for n, _ in each), spelling(each[0][1]))
            for each in cells.spellings(column.keep_case).values()
            if not column.calls_missing(each[0][1])
        )
        return tuple(
            text for _, text in found if not is_missing_mark(text) or text.lower() in ("na", "none")
        )[:_MOST_CATEGORIES]

    columns = (replace(c, categories=commonest(c)) if c.kind == "category" else c for c in source.columns)
    return replace(source, columns=tuple(c for c in columns if c.kind != "category" or c.categories))


def _labels(head: Table, counts: Counter[Any], roles: Roles, options: ReadOptions) -> Labels:
    distinct = Table(
        head.name,
        pd.DataFrame({roles.target: pd.Series(list(counts), dtype=object)}),
        separator=head.separator,
    )
    keep_case = roles.target in head.names(options.keep_case)
    return infer_any_labels(
        distinct, 0, roles, keep_case, options.missing, np.array(list(counts.values()), np.int64)
    )[0]


def _time_scales(survey: Survey, clock: Column) -> tuple[float, float, tuple[float, ...]]:
    """The span of the times, the longest pause that is usual, and the half-lives. A few stray times have no say."""
    inner = survey.times[(cut := len(survey.times) // 100) : len(survey.times) - cut]
    steps = np.diff(inner) if len(inner) > 1 else np.array([on_clock(1.0, clock)])
    span = float(steps.sum())
    # A half-life far below the step between two times would see nothing.
    step = float(np.median(steps)) if len(survey.times) < SAMPLE_SIZE else 0.0
    shortest = max(span * _SHORTEST, step)
    half_lives = [
        max(span * _OF_BURSTS, step / 4),
        *np.geomspace(shortest, max(span * _LONGEST, 4 * shortest), 3),
    ]
    return span, max(span / 16, 1.5 * float(steps.max())), tuple(rounded(h, clock) for h in half_lives)


def _count_after(latest: float, clock: Column, options: ReadOptions, table: Table) -> tuple[int]:
    return (int((times(table, clock, options) > latest).sum()),)


def _undue_rows(opened: Opened, history: History, span: Survey, as_of: float, latest: float) -> list[Note]:
    if span.last <= latest:
        return []
    clock = history.clock
    option = (
        "horizon" if history.outcomes and history.outcomes.horizon == history.label_delay else "label_delay"
    )
    reason = f"are later than {time_in_words(as_of, clock)} (`as_of=`)"
    if history.label_delay:
        reason = (
            f"cannot have had their label by {time_in_words(as_of, clock)} (`as_of=`), as that takes "
            f"{length_in_words(history.label_delay, clock)} (`{option}=`)"
        )
    if span.first > latest:
        raise InputError(f"No row of {opened.head.name} can be trained on, since they {reason}.")
    (n_rows,) = opened.total(partial(_count_after, latest, clock, opened.options), [clock.name])
    use = "serve as history only" if history.entities else "are left out"
    return [
        Note(
            "labels-not-due",
            f"The rows after {time_in_words(latest, clock)} {reason}. Those {counted(n_rows, 'row')} {use}.",
        )
    ]
