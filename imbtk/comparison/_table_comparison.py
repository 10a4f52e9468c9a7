"""One table of a comparison: its rows, recipes and folds, and the scoring of each recipe."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from imbtk.comparison._candidates import UNTUNED, Rules, baseline_recipe
from imbtk.comparison._leaderboard import BASELINE, LeaderboardRow, Pair, ranked
from imbtk.core.errors import FitError, ImbtkError, Note
from imbtk.runtime.storage import OPTIONAL
from imbtk.training.datasets import NestedCV, TrainingJob, TrainingOptions
from imbtk.training.execution import Backend
from imbtk.training.out_of_core import refusal
from imbtk.training.recipe import Recipe
from imbtk.training.selection import Nested, check_recipe, nested_scores, repeated_outer_folds
from imbtk.training.tuning import Budget


@dataclass
class TableResult:
    """One of the tables, and how the recipes did on it."""

    name: str
    digest: str
    target: str
    positive_label: Any
    n_rows: int
    #: None for many classes, as is the positive label.
    n_positive: int | None
    #: The number of outer folds in all repeats.
    n_folds: int
    leaderboard: list[LeaderboardRow]
    pairs: list[Pair]
    n_classes: int | None = field(default=None, metadata=OPTIONAL)


class ScoreStore(Protocol):
    """Keeps each recipe's scores on one table, so that a comparison can be resumed."""

    def load(self, entry: LeaderboardRow) -> Mapping[str, np.ndarray] | None: ...

    def save(self, entry: LeaderboardRow) -> None: ...


class TableComparison:
    def __init__(self, source: Any, options: TrainingOptions, rules: Rules) -> None:
        """Read the table, and refuse what cannot work. Nothing is fitted yet."""
        self.job = job = TrainingJob.read(
            source, options, rules.encoding, rules.objective, rules.refusal, rules.recipe_configs
        )
        self.name, self.n_repeats = job.dataset.name, rules.repeats
        self.entries = rules.candidates(job.dataset.labelled)
        if job.dataset.streamed:
            self._keep_streamable()
        #: It has what all the recipes share, such as the objective, even if it does not take part.
        self.baseline = baseline_recipe(next(row.recipe for row in self.entries if row.recipe), job.rows)
        self.entries += [LeaderboardRow(BASELINE, recipe=self.baseline)] * rules.control
        self.pairs: list[Pair] = []
        #: The folds of all repeats, one repeat after another.
        self.outer = repeated_outer_folds(job.fitter, rules.outer_folds, rules.repeats)
        if len(self.outer) < rules.outer_folds:
            text = f"The table's few distinct times allow only {len(self.outer)} of the {rules.outer_folds} outer folds."
            job.notes.append(Note("few-periods", text))
        for fold in self.outer:
            check_recipe(self.baseline, job.fitter, fold.train)

    @property
    def n_steps(self) -> int:
        return len(self.entries) * len(self.outer)

    def run(self, backend: Backend, store: ScoreStore, advance: Callable[[int], None], where: str) -> None:
        """Score and rank the recipes. Each is stored as it ends. `advance` gets the steps done so far."""
        done, waiting = {}, []
        for entry in self.entries:
            if (stored := store.load(entry)) is None:
                waiting.append(entry)
            else:
                entry.nested = Nested.restored(stored, self.job.fitter, self.outer)
            done[entry.name] = len(self.outer) if entry.nested else 0

        def score(entry: LeaderboardRow) -> LeaderboardRow:
            def on_fold(n_folds: int, total: int) -> None:
                if n_folds < total:  # the last step is done once the scores are stored
                    done[entry.name] = n_folds
                    advance(sum(done.values()))

            try:
                if entry.recipe is not None:
                    budget = self._budget(entry)
                    entry.nested = nested_scores(entry.recipe, backend, budget, self.outer, on_fold)
            except ImbtkError as error:
                entry.error = str(error)
            return entry

        with closing(_as_they_end(score, waiting, backend.studies_at_once)) as scored:
            for entry in scored:
                store.save(entry)
                done[entry.name] = len(self.outer)
                advance(sum(done.values()))
        if not any(entry.nested for entry in self.entries):
            raise FitError(f"Every recipe failed{where}. The first: {self.entries[0].error}")
        self.entries, self.pairs = ranked(self.entries, self.baseline.objective, self.outer)

    def choose_winner(self) -> tuple[Recipe, Budget]:
        """Return the best recipe and its budget. If no rows are held out, its metrics will be those that ranked it."""
        best = self.entries[0]
        assert best.recipe is not None and best.nested is not None
        if isinstance(self.job.scheme, NestedCV):
            # One repeat, so that each row is counted once.
            scored = best.nested.by_fold(len(self.outer) // self.n_repeats)
            self.job.scheme = replace(self.job.scheme, scored=scored)
            text = "The winner's metrics are from the folds that chose it, so they are a little optimistic."
            self.job.notes.append(Note("optimistic-winner", text))
        return best.recipe, self._budget(best)

    def result(self) -> TableResult:
        facts = self.job.describe()
        return TableResult(
            name=self.name,
            positive_label=self.job.dataset.schema.labels.positive,
            n_folds=len(self.outer),
            leaderboard=self.entries,
            pairs=self.pairs,
            n_positive=facts.get("n_positive"),
            n_classes=len(facts.get("classes", ())) or None,
            **{name: facts[name] for name in ("digest", "target", "n_rows")},
        )

    def fold_rows(self) -> Iterator[dict[str, Any]]:
        """The metrics of each recipe in each fold."""
        for entry in self.entries:
            for number, part in enumerate(entry.nested.parts if entry.nested else ()):
                repeat, fold = divmod(number, len(self.outer) // self.n_repeats)
                place = {"table": self.name, "recipe": entry.name, "repeat": repeat + 1, "fold": fold + 1}
                yield place | {"objective": entry.fold_values[number], **part.metrics()}

    def _budget(self, entry: LeaderboardRow) -> Budget:
        return UNTUNED if entry.name == BASELINE else self.job.options.budget

    def _keep_streamable(self) -> None:
        unfit = [entry.name for entry in self.entries if entry.recipe and refusal(entry.recipe)]
        self.entries = [entry for entry in self.entries if entry.name not in unfit]
        text = "The recipes were ranked on the sample, which is weighted to represent the table."
        left_out = f" Left out, as they cannot work out of core: {', '.join(unfit)}." if unfit else ""
        self.job.notes.append(Note("ranked-on-sample", text + left_out))


def _as_they_end(
    score: Callable[[LeaderboardRow], LeaderboardRow], entries: Sequence[LeaderboardRow], at_once: int
) -> Generator[LeaderboardRow, None, None]:
    if at_once == 1:
        yield from map(score, entries)
        return
    pool = ThreadPoolExecutor(at_once)
    try:
        yield from (future.result() for future in as_completed([pool.submit(score, e) for e in entries]))
    finally:
        pool.shutdown(cancel_futures=True)
