"""One table of a comparison: its rows, recipes and folds, and the scoring of each recipe."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

from imbtk.api._control import UNTUNED, control_recipe
from imbtk.api._many_classes import check_class_job
from imbtk.api._options import Options
from imbtk.api._training_data import TrainingData, read_training_data
from imbtk.comparison import CONTROL, Pair, Placing, candidates, common_objective, ranked
from imbtk.core.errors import FitError, ImbtkError
from imbtk.data.schema import ENCODING
from imbtk.tracking import Contenders, Run
from imbtk.training.execution import Backend
from imbtk.training.out_of_core import Scan, check_passes, open_source, refusal
from imbtk.training.recipe import Recipe, Spec, default_objective
from imbtk.training.selection import Nested, check_recipe, nested_scores, repeated_outer_folds
from imbtk.training.tuning import Budget
from imbtk.training.validation import Fold


@dataclass(frozen=True)
class Rules:
    """What is compared, and on which folds. They are the same for every table."""

    configs: Sequence[tuple[str, Spec]]
    vary: Mapping[str, Sequence[Any]]
    control: bool
    holdout: bool
    outer_folds: int
    repeats: int


@dataclass
class Contest:
    #: Its place among the tables, from 0.
    number: int
    name: str
    training: TrainingData
    entries: list[Placing]
    #: Has what all the recipes share, such as the objective, even if it does not take part.
    control: Recipe
    #: The folds of all repeats, one repeat after another.
    outer: list[Fold]
    n_repeats: int
    #: Whether it is the only table.
    alone: bool = True
    pairs: list[Pair] = field(default_factory=list)

    @classmethod
    def prepared(cls, source: Any, options: Options, rules: Rules) -> "Contest":
        """Reads the table and refuses what cannot work. Fits nothing."""
        configs, vary, asked = rules.configs, rules.vary, options.choices.over(Spec())
        objective = common_objective(asked, configs, default_objective(options.roles.multiclass))
        asked = replace(asked, objective=objective.text)
        check_class_job(options, objective)
        source = open_source(source, options.reading, options.running.resources)
        if isinstance(source, Scan):
            if not rules.holdout:
                check_passes(source, "The outer folds would hold every row. Give `holdout=0.2`")
            named = candidates(asked, configs, vary, None)
            reasons = [reason for entry in named if entry.recipe and (reason := refusal(entry.recipe))]
            # Of the default list, only what cannot work is left out.
            if reasons and (configs or vary or "sampler" in asked.slots or len(reasons) == len(named)):
                check_passes(source, reasons[0])
        every_row = None if rules.holdout else rules.outer_folds
        training = read_training_data(source, options, ENCODING, objective, [], every_row)
        entries = candidates(asked, configs, vary, training.data)
        if training.sample is not None:
            unfit = [entry.name for entry in entries if entry.recipe and refusal(entry.recipe)]
            entries = [entry for entry in entries if entry.name not in unfit]
            training.notes.append(
                "The recipes were ranked on the sample, weighted to stand for the table."
                + f" Left out, as they cannot work in passes: {', '.join(unfit)}." * bool(unfit)
            )
        control = control_recipe(
            next(entry.recipe for entry in entries if entry.recipe), training.workspace.rows
        )
        entries += [Placing(CONTROL, recipe=control)] * rules.control
        outer = repeated_outer_folds(training.workspace, rules.outer_folds, rules.repeats)
        if len(outer) < rules.outer_folds:
            training.notes.append(
                f"The periods allow only {len(outer)} of the {rules.outer_folds} outer folds."
            )
        for fold in outer:
            check_recipe(control, training.workspace, fold.train)
        return cls(0, training.data.table.name, training, entries, control, outer, rules.repeats)

    @property
    def n_steps(self) -> int:
        return len(self.entries) * len(self.outer)

    def budget(self, entry: Placing) -> Budget:
        return UNTUNED if entry.name == CONTROL else self.training.options.budget

    def run(self, backend: Backend, contenders: Contenders, advance: Callable[[int], None]) -> None:
        """Score and rank the recipes. Each is stored as it ends. `advance` gets the steps done so far."""
        rows, done, waiting = self.training.workspace.rows, {entry.name: 0 for entry in self.entries}, []
        for entry in self.entries:
            if (stored := contenders.scores(self.number, entry.name)) is None:
                waiting.append(entry)
            else:
                entry.nested, done[entry.name] = Nested.restored(stored, rows, self.outer), len(self.outer)

        def score(entry: Placing) -> Placing:
            def on_fold(n_folds: int, total: int) -> None:
                if n_folds < total:  # the last step is done once the scores are stored
                    done[entry.name] = n_folds
                    advance(sum(done.values()))

            try:
                if entry.recipe is not None:
                    entry.nested = nested_scores(
                        entry.recipe, backend, self.budget(entry), self.outer, on_fold
                    )
            except ImbtkError as error:
                entry.error = str(error)
            return entry

        with closing(_as_they_end(score, waiting, backend.studies_at_once)) as scored:
            for entry in scored:
                self._store(entry, self._child(entry, contenders))
                done[entry.name] = len(self.outer)
                advance(sum(done.values()))
        if not any(entry.nested for entry in self.entries):
            where = "" if self.alone else f" on {self.name}"
            raise FitError(f"Every recipe failed{where}. The first: {self.entries[0].error}")
        self.entries, self.pairs = ranked(self.entries, self.control.objective, self.outer)
        for entry in self.entries:
            child = self._child(entry, contenders)
            entry.run_id = child.id
            if entry.rank:
                figures = {name: getattr(entry, name) for name in ("rank", "fit_seconds", "predict_seconds")}
                figures |= {"objective": entry.value, "fold_objective": entry.fold_values}
                child.log(metrics=figures | {f"nested_cv_{k}": value for k, value in entry.metrics.items()})

    def fold_rows(self) -> Iterator[dict[str, Any]]:
        """The figures of each recipe in each fold."""
        for entry in self.entries:
            for number, part in enumerate(entry.nested.parts if entry.nested else ()):
                repeat, fold = divmod(number, len(self.outer) // self.n_repeats)
                place = {"table": self.name, "recipe": entry.name, "repeat": repeat + 1, "fold": fold + 1}
                yield place | {"objective": entry.fold_values[number], **part.metrics()}

    def _child(self, entry: Placing, contenders: Contenders) -> Run:
        return contenders.run(
            self.number, entry.name, entry.name if self.alone else f"{entry.name} on {self.name}"
        )

    def _store(self, entry: Placing, child: Run) -> None:
        with child.ending():
            if entry.recipe is None or entry.nested is None:
                child.log(tags={"imbtk.table": self.name, "imbtk.reason": entry.error})
                child.end("FAILED")
                return
            params = {kind: slot.component.qualified_name for kind, slot in entry.recipe.slots.items()}
            child.log(params | dict(entry.recipe.pinned), tags={"imbtk.table": self.name})
            Contenders.finish(child, entry.nested.stored())


def _as_they_end(
    score: Callable[[Placing], Placing], entries: Sequence[Placing], at_once: int
) -> Generator[Placing, None, None]:
    if at_once == 1:
        yield from map(score, entries)
        return
    pool = ThreadPoolExecutor(at_once)
    try:
        yield from (future.result() for future in as_completed([pool.submit(score, e) for e in entries]))
    finally:
        pool.shutdown(cancel_futures=True)
