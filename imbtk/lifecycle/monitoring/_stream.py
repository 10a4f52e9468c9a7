"""Scores new rows piece by piece, and tallies them by period."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from imbtk.core.errors import InputError, Note
from imbtk.data.cells import Period
from imbtk.data.io import ReadOptions, Table, row_blocks
from imbtk.data.schema import Column, Incoming, named_column, quantities
from imbtk.lifecycle.monitoring._labels import LateLabels, label_column, read_labels
from imbtk.lifecycle.monitoring._segments import SegmentRows
from imbtk.lifecycle.monitoring._tally import Tally, commonest
from imbtk.lifecycle.segments import SegmentColumns
from imbtk.metrics import Scored
from imbtk.runtime.model import Model, Profile, label_weights
from imbtk.training.execution import Piece, Sums
from imbtk.training.out_of_core import Scan, portable
from imbtk.training.validation import probability_cuts

_MOST_PERIODS = 1_000


@dataclass(frozen=True)
class Seen:
    """What is kept of some rows. Adding two of these gives what would be kept of all their rows."""

    #: A tally for each period. The rows without a period are under None.
    tallies: dict[float | None, Tally] = field(default_factory=dict)
    #: The counts of new categories, by the column's position among the inputs.
    new_categories: dict[int, Counter[str]] = field(default_factory=dict)
    #: How many of the labelled rows the model was trained on.
    n_trained_on: int = 0
    notes: list[Note] = field(default_factory=list)
    #: The column of the periods.
    time: str | None = None
    #: The tallies again, with every row weighted by `weight=`, in case the table is itself the sample.
    weighted: dict[float | None, Tally] = field(default_factory=dict)
    #: The time of the newest row, on the model's clock.
    latest: float = -np.inf
    new_classes: Counter[Any] = field(default_factory=Counter)
    segment_rows: SegmentRows = field(default_factory=SegmentRows)

    def __add__(self, other: "Seen") -> "Seen":
        _check_periods({*self.tallies, *other.tallies}, other.time)
        return Seen(
            _merged(self.tallies, other.tallies, add),
            _merged(self.new_categories, other.new_categories, lambda a, b: commonest(a + b)),
            self.n_trained_on + other.n_trained_on,
            list(dict.fromkeys(self.notes + other.notes)),
            self.time or other.time,
            _merged(self.weighted, other.weighted, add),
            max(self.latest, other.latest),
            commonest(self.new_classes + other.new_classes),
            self.segment_rows + other.segment_rows,
        )

    def new_values(self, place: int, n: int) -> list[str]:
        """A column's most common new categories."""
        return [value for value, _ in self.new_categories.get(place, Counter()).most_common(n)]


@dataclass
class Stream:
    """Scores and tallies the tables given to `read`, or the partitions given to `scan`. `every` divides `time`."""

    model: Model
    profile: Profile
    options: ReadOptions
    every: Period | None = None
    time: str | None = None
    labels: LateLabels | None = None
    weight: str | None = None
    segment: Any = ()

    name: str = ""
    segment_columns: SegmentColumns = field(default_factory=SegmentColumns)
    seen: Seen = field(default_factory=Seen)
    _clock: Column | None = None
    #: The column whose times say how long a stretch the rows cover, and that of the labels if the model has no name for it.
    _span: Column | None = None
    _target: str | None = None

    def __post_init__(self) -> None:
        schema = self.model.schema
        if self.time is not None and self.every is None:
            raise InputError(
                "`time=` names the column that `every=` divides into periods. Give `every=` too."
            )
        self.time = self.time or schema.roles.time
        if self.every is not None and self.time is None:
            dates = [column.name for column in schema.columns if column.kind == "date"]
            raise InputError(
                "`every=` needs each row's time, and the model has no time column. Name one"
                + (f", as in `time={dates[0]!r}`." if dates else " with `time=`.")
            )
        self.cuts = probability_cuts(self.usual_probability)

    def read(self, tables: Iterable[Table]) -> "Stream":
        for table in tables:
            self._begin(table)
            self.seen += Seen(notes=table.notes)
            # A data frame arrives whole, so it is divided to keep its typed copy small.
            for rows in row_blocks(len(table), 1, 200_000):
                self.seen += self._see(table if rows.stop - rows.start == len(table) else table.take(rows))
        return self._ended()

    def scan(self, scan: Scan) -> "Stream":
        """Have the workers read and tally the partitions."""
        self._begin(scan.head)
        self.seen = sum(scan.run("Scoring", replace(self, model=portable(self.model))._on_piece), self.seen)
        return self._ended()

    @property
    def usual_probability(self) -> np.ndarray:
        """The profile's probabilities of being positive or, with many classes, of being outside the most common one."""
        return self.model.task.binary_probability(self.model, self.profile.scores)

    @property
    def total(self) -> Tally:
        return reduce(add, self.seen.tallies.values())

    @property
    def periods(self) -> dict[str, Tally]:
        numbers = sorted(number for number in self.seen.tallies if number is not None)
        return (
            {self.every.name(number): self.seen.tallies[number] for number in numbers} if self.every else {}
        )

    def due(self, scored: Scored) -> Scored:
        """The rows whose label delay had passed by the time of the newest row."""
        delay = self.model.schema.roles.label_delay
        return (
            scored
            if delay is None or scored.time is None
            else scored.take(scored.time + delay <= self.seen.latest)
        )

    def _begin(self, table: Table) -> None:
        schema, first, self.name = self.model.schema, not self.name, table.name
        if self.every is not None and self.time is not None and self._clock is None and len(table):
            self._clock = named_column(schema, table, self.time, "time", self.options)
        span = self.profile.clock or schema.roles.time or self.time
        if span and self._span is None and len(table) and table.find(span) is not None:
            self._span = named_column(schema, table, span, "time", self.options)
        if first:
            self.segment_columns = SegmentColumns.of(self.segment, table, self.options, schema, [self.model])
        if first and self.labels is None:
            self._target, notes = label_column(table, self.model, [self.time, self.weight])
            self.seen += Seen(notes=notes)

    def _ended(self) -> "Stream":
        if not (tallies := self.seen.tallies):
            raise InputError(f"{self.name or 'The data'} has no rows.")
        if self.weight is not None:
            if (labelled := self.total.scored()) is None:
                raise InputError(f"`weight=` is for labelled rows, and no row of {self.name} has a label.")
            # Labelled rows that stand for more than the table holds, or are all of it, make it a sample.
            if len(labelled.y) == self.total.n_rows or labelled.weights().sum() > 1.5 * self.total.n_rows:
                self.seen = replace(self.seen, tallies=self.seen.weighted)
        if self.every is not None and None in tallies:
            text = f"{tallies[None].n_rows:,} rows have no {self.time!r}, and so are in no period."
            self.seen += Seen(notes=[Note("rows-without-time", text)])
        return self

    def _on_piece(self, piece: Piece) -> Sums:
        return (Seen(notes=piece.table.notes) + self._see(piece.table),)

    def _see(self, table: Table) -> Seen:
        model = self.model
        incoming = Incoming(model.schema, table, self.options)
        y, given, new_classes = self._labels(table, incoming)
        rows = incoming.rows(y, hashed=y is not None or model.history is not None)
        known, scored, new = (
            model.training_rows.seen_rows(rows),
            model.scored(rows),
            incoming.new_categories(),
        )
        numbers, part = np.unique(self._periods(table), return_inverse=True)
        keys = [None if np.isnan(number) else number for number in numbers.tolist()]
        _check_periods(keys, self.time)
        members = np.split(np.argsort(part, kind="stable"), np.cumsum(np.bincount(part))[:-1])
        time = (
            quantities(table, self._span, self.options, strict=False)
            if self._span
            else np.full(len(table), np.nan)
        )
        own = scored.weights() if self.profile.weighted else np.ones(len(table))
        scored = replace(scored, weight=scored.weight if given is None else given)

        def tallies(weight: np.ndarray) -> dict[float | None, Tally]:
            counts = self.profile.count(rows.X, {at: found.rows for at, found in new.items()}, part, weight)
            return {
                key: Tally.of(model, scored.take(chosen), weight[chosen], binned, self.cuts, time[chosen])
                for key, chosen, binned in zip(keys, members, counts, strict=True)
            }

        return Seen(
            tallies(own),
            {place: commonest(found.counts) for place, found in new.items()},
            0 if known is None else int(known[rows.y >= 0].sum()),
            time=self.time,
            weighted={} if given is None else tallies(given),
            latest=-np.inf if rows.time is None else rows.time.max(initial=-np.inf),
            new_classes=commonest(new_classes),
            segment_rows=SegmentRows.of(model, self.segment_columns, scored, table),
        )

    def _labels(
        self, table: Table, incoming: Incoming
    ) -> tuple[np.ndarray | None, np.ndarray | None, Counter[Any]]:
        """Each row's label, its `weight=`, and the rows of each new class, as far as there are any."""
        schema, new = self.model.schema, Counter[Any]()
        y, weight = (None, None) if self.labels is None else self.labels.of(table)
        if (
            y is None
            and (position := table.find(self._target) if self._target else incoming.target) is not None
        ):
            y, new = read_labels(schema.labels, table, position)
        if weight is None and self.weight is not None and y is not None:
            weight = label_weights(table, self.weight, self.options, y >= 0)
        return y, weight, new

    def _periods(self, table: Table) -> np.ndarray:
        if self.every is None or self._clock is None:
            return np.full(len(table), np.nan)
        time = quantities(table, self._clock, self.options, local=True)
        self.every.check(self._clock.name, self._clock.kind)
        return self.every.numbers(time)


def _merged(first: dict[Any, Any], second: dict[Any, Any], both: Callable[[Any, Any], Any]) -> dict[Any, Any]:
    return first | {key: both(first[key], own) if key in first else own for key, own in second.items()}


def _check_periods(periods: Collection[Any], time: str | None) -> None:
    if len(periods) > _MOST_PERIODS:
        raise InputError(f"That makes over {_MOST_PERIODS:,} periods of {time!r}. Give a longer `every=`.")
