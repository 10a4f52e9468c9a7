"""Scores new rows piece by piece, and tallies them by period."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from operator import add

import numpy as np

from imbtk.errors import InputError
from imbtk.io import ReadOptions, Table, row_blocks
from imbtk.model import Model, Profile
from imbtk.monitoring._labels import LateLabels
from imbtk.monitoring._periods import Every
from imbtk.monitoring._tally import Tally, commonest
from imbtk.schema import Column, Incoming, named_column, quantities
from imbtk.validation import probability_cuts

_MOST_PERIODS = 1_000


@dataclass
class Stream:
    """Feed it tables with `read`. `time` names the column by which `every` parts the rows."""

    model: Model
    profile: Profile
    options: ReadOptions
    every: Every | None = None
    time: str | None = None
    labels: LateLabels | None = None

    name: str = ""
    #: By period; under None, the rows that have none.
    tallies: dict[float | None, Tally] = field(default_factory=dict)
    #: By the column's place.
    new_categories: dict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    #: How many of the labelled rows the model was trained on.
    n_trained_on: int = 0
    notes: list[str] = field(default_factory=list)
    _clock: Column | None = None

    def __post_init__(self) -> None:
        schema = self.model.schema
        if self.time is not None and self.every is None:
            raise InputError("`time=` names the column for `every=`, which is not given.")
        self.time = self.time or schema.roles.time
        if self.every is not None and self.time is None:
            dates = [column.name for column in schema.columns if column.kind == "date"]
            raise InputError(
                "`every=` needs to know when each row arose, and the model has no time column. Name one"
                + (f", as in `time={dates[0]!r}`." if dates else " with `time=`.")
            )
        self.cuts = probability_cuts(self.model.calibration.probability(self.profile.scores))

    def read(self, tables: Iterable[Table]) -> "Stream":
        for table in tables:
            self.name = table.name
            self._note(table.notes)
            # A frame in memory comes whole, and its typed copy need not.
            for rows in row_blocks(len(table), 1, 200_000):
                self._add(table if rows.stop - rows.start == len(table) else table.take(rows))
        if not self.tallies:
            raise InputError(f"{self.name or 'The data'} has no rows.")
        if self.every is not None and None in self.tallies:
            self.notes.append(
                f"{self.tallies[None].n_rows:,} rows have no {self.time!r}, and so are in no period."
            )
        return self

    @property
    def total(self) -> Tally:
        return reduce(add, self.tallies.values())

    @property
    def periods(self) -> dict[str, Tally]:
        numbers = sorted(number for number in self.tallies if number is not None)
        return {self.every.name(number): self.tallies[number] for number in numbers} if self.every else {}

    def _add(self, table: Table) -> None:
        model = self.model
        incoming = Incoming(model.schema, table, self.options)
        y = incoming.labels() if self.labels is None else self.labels.of(table)
        rows = incoming.rows(y, hashed=y is not None)
        if (seen := model.lineage.seen_rows(rows)) is not None:
            self.n_trained_on += int(seen[rows.y >= 0].sum())
        scored = model.scored(rows)

        new = incoming.new_categories()
        for place, found in new.items():
            self.new_categories[place] = commonest(self.new_categories[place] + found.counts)
        numbers, part = np.unique(self._periods(table), return_inverse=True)
        keys = [None if np.isnan(number) else number for number in numbers.tolist()]
        if len({*keys, *self.tallies}) > _MOST_PERIODS:
            raise InputError(
                f"That makes over {_MOST_PERIODS:,} periods of {self.time!r}. Give a longer `every=`."
            )
        counts = self.profile.count(rows.X, {place: found.rows for place, found in new.items()}, part)
        members = np.split(np.argsort(part, kind="stable"), np.cumsum(np.bincount(part))[:-1])
        for key, chosen, own in zip(keys, members, counts, strict=True):
            tally = Tally.of(scored.take(chosen), own, self.cuts)
            self.tallies[key] = self.tallies[key] + tally if key in self.tallies else tally

    def _periods(self, table: Table) -> np.ndarray:
        if self.every is None or self.time is None:
            return np.full(len(table), np.nan)
        if self._clock is None:
            self._clock = named_column(self.model.schema, table, self.time, "time", self.options)
        time = quantities(table, self._clock, self.options)
        self.every.check(self._clock.name, self._clock.kind)
        return self.every.numbers(time)

    def _note(self, notes: Iterable[str]) -> None:
        self.notes += [note for note in notes if note not in self.notes]
