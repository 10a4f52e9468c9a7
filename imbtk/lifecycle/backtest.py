"""Replays a table: at the start of each period, trains on what was known then, and scores the periods that follow.

Each model makes its own history columns. Their half-lives, and which of them are kept, are learned from the training
rows, so columns that were made once for the whole table would tell the early models about later rows.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import FitError, InputError, Note
from imbtk.data.cells import Period, counted, key
from imbtk.data.history import (
    OUTCOMES,
    PAST,
    ROWS,
    InMemory,
    local_time,
    on_clock,
    parse_time,
    time_in_words,
    times,
    training_step,
    unit_of,
)
from imbtk.data.schema import ENCODING, read_training, with_costs
from imbtk.metrics import FEW_POSITIVES, Objective, Scored
from imbtk.runtime.model import Model
from imbtk.training.datasets import Fitted, TrainingJob, TrainingOptions, at_prevalence, with_history
from imbtk.training.out_of_core import InPieces, open_tables
from imbtk.training.recipe import RecipeConfig, resolve_recipe

#: Every model also scores this many later periods, which shows its decay. The first model scores all of them.
MOST_AGE = 8


@dataclass
class ScoredPeriod:
    number: int
    name: str
    #: The period's bounds, in the units of the history's time.
    start: float
    end: float
    #: The positions of its scored rows in `Replay.data`.
    rows: np.ndarray
    n_training_rows: int = 0
    #: Each model's scores for its rows, by the model's age in periods. The oldest model is first.
    by_age: dict[int, Scored] = field(default_factory=dict)


class Replay:
    """The tables, which are read once, and the labelled rows among them."""

    def __init__(
        self, source: Any, options: TrainingOptions, config: RecipeConfig, objective: Objective
    ) -> None:
        options.events.check(options.roles.time)
        self.opened = open_tables({ROWS: source, **options.events.tables}, options.reading, options.resources)
        for each in self.opened.values():
            if isinstance(each, InPieces):
                raise each.scan.refuse(
                    "A backtest needs every row in memory. Give it fewer rows, as with `query=`"
                )
        step, roles, self.notes = training_step(
            self.opened, options.for_recipes([config]).roles, options.events
        )
        self.clock, self.delay, self.config = step.history.clock, step.history.label_delay, config
        self.times = {
            name: times(each.head, step.history.source(name).clock, each.options)
            for name, each in self.opened.items()
        }
        # This step makes the labels, and leaves out the rows that are not due. Reading a table needs one feature.
        tables = tuple(name for name in (ROWS, OUTCOMES) if name in self.opened)
        due = replace(step, history=step.history.only(step.history.names[:1]), tables=tables).in_memory(
            self.opened
        )
        data = with_costs(read_training(due, roles, options.reading), objective.column, options.reading)
        self.data, labels = at_prevalence(data, options.true_prevalence), data.schema.labels
        resolve_recipe(config, data)  # refuse a misspelt option now, and not in every period
        #: Where the rows of `data` are in the table.
        self.positions = np.flatnonzero(self.times[ROWS] <= step.latest)[
            labels.encode(due, due.position(str(roles.target)))[0] >= 0
        ]
        self.notes += [note for note in self.data.notes if note.code != "columns-left-out"]
        self.warnings: list[Note] = []
        # The rarer label of the early rows need not be the table's.
        if roles.positive is None and not roles.multiclass:
            options = replace(options, roles=replace(options.roles, positive=labels.positive))
        self.options, self.objective = replace(options, evaluated=False), objective

    def run(self, every: Period, start: Any) -> tuple[list[ScoredPeriod], Fitted]:
        """Train and score each period in turn. Return the scored periods and the last fit."""
        (periods, numbers), fitted, first = self._periods(every, start), None, 0
        for at, period in enumerate(periods):
            self.options.resources.advance("Backtesting", at, len(periods))
            try:
                fitted, n_rows = self._train(period.start)
            except (InputError, FitError) as error:
                text = f"No model can be trained on what was known at {period.name}"
                if fitted is None and (start is not None or period is periods[-1]):
                    later = " A later `start=` has more rows before it." * (start is not None)
                    raise type(error)(f"{text}: {error}{later}") from error
                instead = "that period is not scored" if fitted is None else "the model before it is kept"
                self.warnings.append(Note("period-not-trained", f"{text}, so {instead}: {error}"))
                if fitted is None:
                    first += 1
                    continue
            ahead = [each for each in periods[at:] if at == first or each.number - period.number <= MOST_AGE]
            chosen = np.flatnonzero((numbers >= period.number) & (numbers <= ahead[-1].number))
            scored = self._score(fitted.final, chosen, period.start, ahead[-1].end)
            period.n_training_rows = n_rows
            for each in ahead:
                each.by_age[each.number - period.number] = scored.take(numbers[chosen] == each.number)
        self.options.resources.advance("Backtesting", len(periods), len(periods))
        assert fitted
        return periods[first:], fitted

    def _periods(self, every: Period, start: Any) -> tuple[list[ScoredPeriod], np.ndarray]:
        """The periods that have rows to score, and each labelled row's period, which is NaN if it is not scored."""
        every.check(self.clock.name, self.clock.kind)
        rows, time, first = self.data.rows, self.times[ROWS][self.positions], -np.inf
        if start is not None:
            first = parse_time(start, self.clock, "start")
            every = every.starting_at(local_time(first, self.clock) / unit_of(self.clock))
            if first <= time.min():
                began = time_in_words(time.min(), self.clock)
                raise InputError(
                    f"The labelled rows begin at {began}, so none is before `start={start!r}` to train on."
                )
        numbers = every.numbers(local_time(time, self.clock) / unit_of(self.clock))
        periods: list[ScoredPeriod] = []
        numbers[time < first] = np.nan
        if rows.groups is not None:
            group_known = pd.Series(time + self.delay).groupby(rows.groups).transform("min").to_numpy()
        n_grouped = 0
        for number in np.unique(numbers[~np.isnan(numbers)]).astype(int).tolist():
            bounds = on_clock(np.array([every.start(number), every.start(number + 1)]), self.clock)
            begin, end = np.maximum(local_time(bounds, self.clock, inverse=True), first).tolist()
            if start is None and not periods:
                known = np.bincount(rows.y[time + self.delay < begin], minlength=1)
                if known.sum() - known.max() < FEW_POSITIVES:
                    continue
            if rows.groups is not None:
                numbers[seen := (numbers == number) & (group_known < begin)] = np.nan
                n_grouped += int(seen.sum())
            if number in numbers:
                periods.append(
                    ScoredPeriod(number, every.name(number), begin, end, np.flatnonzero(numbers == number))
                )
        if n_grouped:
            text = (
                f"Not scored: {counted(n_grouped, 'row')} whose group the model had been trained on. For a card or a "
                "patient whose later rows are to be scored too, use `entity=` in place of `group=`."
            )
            if not periods:
                raise InputError(text)
            self.notes.append(Note("groups-across-periods", text))
        if not periods:
            raise InputError(
                f"No labelled row of {self.data.table.name} is at or after `start={start!r}`."
                if start is not None
                else f"No period of {self.data.table.name} has {FEW_POSITIVES} rows of the rare class whose label was "
                "known before it. Use a shorter `every=`, or give `start=` to begin with fewer."
            )
        return periods, numbers

    def _between(self, name: str, start: float, end: float) -> InMemory:
        table, time = self.opened[name], self.times[name]
        return InMemory(table.head.take((start <= time) & (time < end)), table.options)

    def _train(self, start: float) -> tuple[Fitted, int]:
        """Train as `train` would have just before `start`. Later outcomes change no label that was due by then."""
        known = {name: self._between(name, -np.inf, start) for name in self.opened if name != OUTCOMES}
        rows, past = known.pop(ROWS), known.pop(PAST, None)
        as_of: Any = start - 1e-12 * max(abs(start), self.delay, 1)
        if self.clock.kind == "date":
            as_of = pd.Timestamp(int(start) - 1000, unit="us", tz="UTC")
        events = replace(
            self.options.events, as_of=as_of, past=past, related=known, outcomes=self.opened.get(OUTCOMES)
        )
        options = replace(
            self.options, events=events, resources=replace(self.options.resources, progress=None)
        )
        job = TrainingJob.read(rows, options, ENCODING, self.objective, lambda: None, [self.config])
        job.check(recipe := resolve_recipe(self.config, job.dataset.labelled))
        with job.backend() as backend:
            return job.fit(recipe, backend, options.budget), len(job.rows)

    def _score(self, model: Model, chosen: np.ndarray, start: float, end: float) -> Scored:
        """Score the `chosen` rows of `data`, which lie from `start` to `end`."""
        schema, reading, time = model.schema, self.options.reading, self.times[ROWS]
        table: Any = self._between(ROWS, start, end).head
        if history := schema.history:
            if history.labels and history.labels.classes:  # a class may first appear after the training rows
                schema = replace(
                    schema, history=replace(history, labels=replace(history.labels, others="skipped"))
                )
            past = self._between(ROWS, -np.inf, start), *filter(None, [self.opened.get(PAST)])
            related = {name: self.opened[name] for name in history.related}
            table = with_history(schema, table, reading, self.options.resources, past, related)[0]
        table = table.take(
            np.searchsorted(np.flatnonzero((start <= time) & (time < end)), self.positions[chosen])
        )
        scored = model.scored(
            replace(self.data.rows.take(chosen, features=False), X=schema.transform(table, reading))
        )
        if (labels := self.data.schema.labels).classes:
            codes = labels.codes(labels.keep_case)
            places = np.array([codes[key(label, labels.keep_case)] for label in schema.labels.classes])
            probability = np.zeros((len(chosen), len(labels.classes)))
            probability[:, places] = scored.probability
            scored = replace(scored, probability=probability, flagged=places[scored.flagged])
        return replace(scored, score=scored.probability)  # unlike a score, it means the same for every model
