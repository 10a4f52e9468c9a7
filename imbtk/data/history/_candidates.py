"""The candidate history features, and their names."""

from collections.abc import Iterator, Sequence
from functools import partial

from imbtk.data.cells import key
from imbtk.data.history._definition import ROWS, Feature, History, Source, Track, Value
from imbtk.data.history._events import as_number
from imbtk.data.history._lengths import length_in_words
from imbtk.data.schema import Labels, value_hash

# Each entry has a statistic, a template for its name, and the half-lives that it is tried with. In a template, {events}
# is the table, {x} is the value, {time} is the unit of time, and {span} is the half-life.
_EACH, _LONGER, _ONCE = (1, 2, 3), (2, 3), (0,)
_ACTIVITY = [
    ("COUNT", "{events} so far", _ONCE),
    ("RECENT_COUNT", "{events}, {span}", (0, *_EACH)),
    ("SINCE_LAST", "{time} since the last {event}", _ONCE),
    ("SINCE_FIRST", "{time} since the first {event}", _ONCE),
]
_LABEL = [
    ("SUM", "count of {x} so far", _ONCE),
    ("RECENT_SUM", "count of {x}, {span}", _EACH),
    ("MEAN", "rate of {x} so far", _ONCE),
    ("RECENT_MEAN", "rate of {x}, {span}", _EACH),
    ("LAST", "last known label was {x}", _ONCE),
    ("SINCE_NONZERO", "{time} since the last known {x}", _ONCE),
]
_NUMBER = [
    ("MEAN", "mean {x} so far", _ONCE),
    ("RECENT_MEAN", "mean {x}, {span}", _EACH),
    ("TREND", "mean {x}, {span}, minus its overall mean", _LONGER),
    ("RECENT_RATIO", "mean {x}, {span}, as a multiple of its overall mean", _LONGER),
    ("RECENT_STEP", "{x} minus its mean, {span}", _LONGER),
    ("MAXIMUM", "highest {x} so far", _ONCE),
    ("MINIMUM", "lowest {x} so far", _ONCE),
    ("PEAK", "highest {x} so far, as a multiple of the mean", _ONCE),
    ("DEVIATION", "standard deviation of {x}", _ONCE),
    ("VARIATION", "coefficient of variation of {x}", _ONCE),
    ("STEP", "{x} minus the last one", _ONCE),
    ("STEP_FROM_FIRST", "{x} minus the first one", _ONCE),
    ("Z_SCORE", "z-score of {x}", _ONCE),
    ("RATIO", "{x} as a multiple of its mean", _ONCE),
]
_CATEGORY = [("CHANGED", "{x} differs from the last one", _ONCE)]
_ONE_CATEGORY = [("RECENT_MEAN", "rate of {x}, {span}", _LONGER)]
_RELATED_NUMBER = [
    ("LAST", "latest {x} in {events}", _ONCE),
    ("RECENT_MEAN", "mean {x} in {events}, {span}", _EACH),
    ("MEAN", "mean {x} in {events} so far", _ONCE),
]
_RELATED_CATEGORY = [("LAST", "latest {x} in {events}", _ONCE)]
_KIND_OF_EVENT = [
    ("RECENT_SUM", "{events} with {x}, {span}", _EACH),
    ("SINCE_NONZERO", "{time} since {events} had {x}", _ONCE),
]
_LOOKUP = [("LAST", "{x} in {events}", _ONCE)]
_DATE = [("SINCE_DATE", "{time} since {x} in {events}", _ONCE)]
#: How many of a column's commonest categories get features of their own, in the rows and in a related table.
_OWN_CATEGORIES, _KINDS_OF_EVENTS = 6, 12
_Family = Sequence[tuple[str, str, Sequence[int]]]


def candidate_tracks(
    history: History, expiries: dict[str, float], alike: Sequence[tuple[str, str]]
) -> Iterator[Track]:
    """Yield the tracks of a definition that has none yet. `expiries` has the expiry of each table's keys.

    Entity columns that are `alike` hold the same things, as a sender and a receiver do. Each gets the other's history too.
    """
    for source in history.sources:
        keys = [(key, key) for key in _keys(source, history.own_clocks)]
        keys += [((ours,), (theirs,)) for ours, theirs in alike if source.name == ROWS]
        for joint, by in keys:
            subject = " and ".join(joint) + f" as {by[0]}" * (by != joint)
            track = partial(Track, source.name, joint, by, expiries[source.name])
            if features := _features(history, source, subject, _families(source)):
                yield track(features)
            if source.name == ROWS and history.labels:
                families = _label_families(history.labels, str(history.target))
                yield track(_features(history, source, subject, families), labels=True)


def _keys(source: Source, own_clocks: bool) -> list[tuple[str, ...]]:
    """The sets of entity columns by which a table's events are summarised."""
    names = tuple(column.name for column in source.keys)
    if source.clock is None:
        return [names]
    # Ages can be compared only within one entity of the first kind. A younger entity's rows may lie in the future.
    within = names[:1] if own_clocks else ()
    keys = [(name,) if name in within else (*within, name) for name in names]
    return keys if source.name == ROWS or names in keys else [*keys, names]


def _families(source: Source) -> Iterator[tuple[_Family, Value | None, str]]:
    own = source.name == ROWS
    yield _ACTIVITY if source.clock else (), None, ""
    for column in source.columns:
        if column.kind == "date" or source.clock is None:
            yield _DATE if column.kind == "date" else _LOOKUP, Value(column.name), column.name
        elif column.kind == "number":
            yield _NUMBER if own else _RELATED_NUMBER, Value(column.name), column.name
        else:
            yield _CATEGORY if own else _RELATED_CATEGORY, Value(column.name), column.name
            for category in column.categories[: _OWN_CATEGORIES if own else _KINDS_OF_EVENTS]:
                value = Value(column.name, float(as_number(value_hash(category, column.keep_case))))
                yield _ONE_CATEGORY if own else _KIND_OF_EVENT, value, f"{column.name} {category}"


def _label_families(labels: Labels, target: str) -> Iterator[tuple[_Family, Value, str]]:
    for code, label in list(enumerate(labels.classes))[:_KINDS_OF_EVENTS] or [(1, labels.positive)]:
        says_nothing = not labels.classes and key(label) in ("1", "yes", "y", "t", "positive")
        yield _LABEL, Value(target, code), target if says_nothing else f"{target} {label}"


def _features(
    history: History, source: Source, subject: str, families: Iterator[tuple[_Family, Value | None, str]]
) -> tuple[Feature, ...]:
    clock, found = history.clock, {}
    events, event = ("events", "event") if source.name == ROWS else (source.name, f"row of {source.name}")
    words = {"events": events, "event": event, "time": "days" if clock.kind == "date" else "time"}
    for family, value, x in families:
        for statistic, name, half_lives in family:
            for at in half_lives:
                length = length_in_words(history.half_lives[at], clock)
                span = f"last {length.removeprefix('1 ') if clock.kind == 'date' else length}"
                text = name.format(x=x, span=span, **words)
                found[text] = Feature(f"{subject}: {text}", statistic, value, at)
    return tuple(found.values())
