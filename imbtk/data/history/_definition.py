"""The definition of the history columns, which a model stores. It is plain data, and holds no events."""

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from imbtk.data.history._lengths import unit_of
from imbtk.data.history._statistics import Statistic
from imbtk.data.schema import ClassLabels, Column, Labels

#: The names of the tables that are not related ones. A related table's name has no "=".
ROWS, PAST, OUTCOMES = "data=", "past=", "outcomes="
#: A finite stand-in for infinity. A lookup table's rows have the time -ALWAYS, and its keys never expire.
ALWAYS = 1e300
#: The columns that come with a label made from outcomes, and their roles.
OUTCOME_COLUMNS = {"time to the next outcome": "lead", "next outcome": "outcome"}


class Value(NamedTuple):
    """A column's values or, with `equals`, 1 where they are that and 0 where they are not."""

    column: str
    equals: float | None = None


class Feature(NamedTuple):
    name: str
    statistic: str
    value: Value | None = None
    #: A position in `History.half_lives`.
    half_life: int = 0


@dataclass(frozen=True)
class Source:
    """The columns of one table: its time (None for a lookup table), its entities, and the values that are summarised."""

    name: str
    clock: Column | None
    keys: tuple[Column, ...]
    columns: tuple[Column, ...] = ()


@dataclass(frozen=True)
class Track:
    """A running summary of one table's events for each entity, and the features that are read from it."""

    table: str
    #: The entity columns to match: those of the scored row, and those of the events.
    key: tuple[str, ...]
    by: tuple[str, ...]
    #: A key that has been idle for longer than this is forgotten.
    expiry: float
    features: tuple[Feature, ...]
    #: Whether the events are the labels of the table's rows, each at the time when it is due.
    labels: bool = False

    @cached_property
    def values(self) -> list[Value]:
        return list(dict.fromkeys(feature.value for feature in self.features if feature.value))

    @cached_property
    def plan(self) -> np.ndarray:
        """The features as the kernel takes them: each one's statistic, value and half-life."""
        places: dict[Value | None, int] = {value: at for at, value in enumerate(self.values)}
        rows = [(Statistic[f.statistic], places.get(f.value, 0), f.half_life) for f in self.features]
        return np.array(rows, np.int64)

    @property
    def compares(self) -> bool:
        """Whether a row has values of its own to compare with the summary."""
        return self.table == ROWS and not self.labels


@dataclass(frozen=True)
class Outcomes:
    """A row is positive if an outcome with its key follows it within the horizon."""

    name: str
    source: Source
    horizon: float


@dataclass(frozen=True)
class History:
    """The columns that are made from earlier events. Times and lengths are microseconds, if the time holds dates."""

    #: The table of the rows, and then the related ones.
    sources: tuple[Source, ...]
    tracks: tuple[Track, ...]
    half_lives: tuple[float, ...]
    #: Whether each entity of the first kind has a clock of its own.
    own_clocks: bool
    #: The parts of a row's time that are features.
    calendar: tuple[str, ...]
    #: A longer pause between the past and new rows is unlike any in training.
    longest_pause: float
    target: str | None = None
    id: str | None = None
    labels: Labels | None = None
    label_delay: float = 0.0
    outcomes: Outcomes | None = None
    #: The time of the first event that training had.
    start: float = 0.0

    @cached_property
    def clock(self) -> Column:
        assert self.sources[0].clock
        return self.sources[0].clock

    @property
    def entities(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.sources[0].keys)

    @property
    def related(self) -> tuple[str, ...]:
        return tuple(source.name for source in self.sources[1:])

    @cached_property
    def origins(self) -> dict[str, str]:
        """For each feature, the column that it is about: an entity, or the time."""
        found = {feature.name: track.key[0] for track in self.tracks for feature in track.features}
        return found | dict.fromkeys(self.calendar_names.values(), self.clock.name)

    @cached_property
    def names(self) -> list[str]:
        return list(self.origins)

    @cached_property
    def calendar_names(self) -> dict[str, str]:
        return {part: f"{self.clock.name}: {part}" for part in self.calendar}

    @property
    def columns(self) -> list[str]:
        """The columns that a row needs."""
        own = self.sources[0]
        return [column.name for column in (self.clock, *own.keys, *own.columns)]

    @property
    def needs_past(self) -> bool:
        return any(track.table == ROWS for track in self.tracks)

    @property
    def uses_labels(self) -> bool:
        return any(track.labels for track in self.tracks)

    def rising_with(self, column: str) -> list[str]:
        """The features that a row's own value in this column of numbers enters. Each of them rises with that value."""
        own = (
            f for track in self.tracks if track.compares for f in track.features if f.value == Value(column)
        )
        return [feature.name for feature in own if Statistic[feature.statistic] >= Statistic.STEP]

    def source(self, name: str) -> Source:
        if name == OUTCOMES and self.outcomes:
            return self.outcomes.source
        return self.sources[0] if name.startswith(PAST) else next(s for s in self.sources if s.name == name)

    def category(self, track: Track, feature: Feature) -> Column | None:
        """The column whose categories a feature takes as its values. None if the feature is a number."""
        columns = self.source(track.table).columns if feature.statistic == "LAST" else ()
        return next((c for c in columns if c.categories and feature.value == Value(c.name)), None)

    def settings(self, track: Track) -> np.ndarray:
        """The expiry, the unit of time and the half-lives, as the kernel takes them."""
        return np.array([track.expiry, unit_of(self.clock), *self.half_lives])

    def only(self, names: Collection[str]) -> "History":
        """Keep only these features, and the tables and columns that they need."""
        tracks = [replace(t, features=tuple(f for f in t.features if f.name in names)) for t in self.tracks]
        tracks = [track for track in tracks if track.features]
        read = {(track.table, value.column) for track in tracks for value in track.values}
        sources = tuple(
            replace(source, columns=tuple(c for c in source.columns if (source.name, c.name) in read))
            for source in self.sources
            if source.name in (ROWS, *(track.table for track in tracks))
        )
        calendar = tuple(part for part, name in self.calendar_names.items() if name in names)
        return replace(self, sources=sources, tracks=tuple(tracks), calendar=calendar)

    def describe(self) -> dict[str, Any]:
        """Return the definition as JSON values. The names of the fields are part of the stored format."""
        return json.loads(json.dumps(asdict(self)))

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> "History":
        def source(record: Mapping[str, Any]) -> Source:
            keys, columns = (tuple(Column(**with_tuples(c)) for c in record[k]) for k in ("keys", "columns"))
            return Source(
                record["name"], record["clock"] and Column(**with_tuples(record["clock"])), keys, columns
            )

        def track(record: Mapping[str, Any]) -> Track:
            features = [Feature(name, s, v and Value(*v), h) for name, s, v, h in record["features"]]
            return Track(**with_tuples({**record, "features": features}))

        labels, outcomes = stored["labels"], stored["outcomes"]
        parts: dict[str, Any] = {
            "sources": tuple(map(source, stored["sources"])),
            "tracks": tuple(map(track, stored["tracks"])),
            "labels": labels and (ClassLabels if labels["classes"] else Labels)(**with_tuples(labels)),
            "outcomes": outcomes and Outcomes(**outcomes | {"source": source(outcomes["source"])}),
        }
        return cls(**with_tuples(stored) | parts)


def with_tuples(record: Mapping[str, Any]) -> dict[str, Any]:
    """Turn the lists of a record from JSON back into the tuples that frozen dataclasses hold."""
    return {name: tuple(value) if isinstance(value, list) else value for name, value in record.items()}
