"""The steps from a dataset to a model, which `train`, `compare` and `ImbalancedClassifier` share."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from imbtk.core.errors import InputError, Note
from imbtk.data.io import advising_own_options, options_beside
from imbtk.data.schema import Labels, Rows
from imbtk.metrics import Objective, Scored
from imbtk.runtime.model import Model, TrainingRowIndex
from imbtk.runtime.tasks import task_of
from imbtk.training.datasets._dataset import Dataset, InMemoryDataset
from imbtk.training.datasets._history import for_training, with_history, with_room_for_folds
from imbtk.training.datasets._open import scoring_dataset, training_dataset
from imbtk.training.datasets._options import TrainingOptions
from imbtk.training.datasets._prevalence import at_prevalence
from imbtk.training.datasets._schemes import Holdout, NestedCV, Scheme, TestData
from imbtk.training.datasets._splitter_table import for_splitter
from imbtk.training.datasets._useful import with_useful_history
from imbtk.training.execution import Backend, open_backend
from imbtk.training.fitting import FoldFitter
from imbtk.training.recipe import THRESHOLD, Recipe, RecipeConfig
from imbtk.training.selection import Selection, check_nested, make_outer_folds, select
from imbtk.training.tuning import Budget, Observer
from imbtk.training.validation import (
    data_cautions,
    holdout_gap,
    profiled,
    with_background,
    with_repeats_told_apart,
)


@dataclass
class Fitted:
    selection: Selection
    #: The model that was evaluated.
    model: Model
    #: The model to keep: that one or its refit, with a profile of its training rows.
    final: Model
    #: The scores of all the evaluated rows, and of those that are in memory. Often they are the same object.
    scored: Scored
    sampled: Scored
    notes: list[Note]
    warnings: list[Note]

    @property
    def best_params(self) -> dict[str, Any]:
        """What was tuned or pinned, with the threshold of the model to keep."""
        threshold = self.final.threshold
        return self.selection.best_params | ({} if threshold is None else {THRESHOLD: threshold})


class TrainingJob:
    """A dataset that is split for training, and the way in which its models are evaluated."""

    def __init__(self, dataset: Dataset, options: TrainingOptions, in_fit: bool = False) -> None:
        """`in_fit` is for an estimator's `fit`, which holds no rows out, and whose messages suggest other remedies."""
        if not dataset.streamed:  # a streamed dataset has done this already
            dataset.labelled = with_repeats_told_apart(dataset.labelled)
        data = dataset.labelled = at_prevalence(dataset.labelled, options.true_prevalence)
        self.dataset, self.options, self.progress = dataset, options, options.resources.advance
        self.notes: list[Note] = list(data.notes)
        self.warnings: list[Note] = list(data.warnings)
        #: Where the training rows and the holdout's are in `dataset.labelled`.
        self.positions, self.held = dataset.split()
        self.rows = data.rows if len(self.positions) == len(data.rows) else data.rows.take(self.positions)
        self.fitter = FoldFitter(self.rows, data.schema, int(options.seed))
        self.scheme = Scheme(data.table) if in_fit or not options.evaluated else self._scheme(self.held)
        notes, warnings = data_cautions(data, self.positions, in_fit)
        self.notes += notes
        self.warnings += warnings

    @classmethod
    def read(
        cls,
        source: Any,
        options: TrainingOptions,
        encoding: int,
        objective: Objective,
        refusal: Callable[[], str | None],
        configs: Sequence[RecipeConfig],
        in_fit: bool = False,
    ) -> "TrainingJob":
        """Read, check and split a source. `refusal` gives the reason why the job cannot work out of core, if any."""
        options.check(objective)
        options = options.for_recipes(configs)
        source, options, history, notes = for_training(source, options)
        dataset = training_dataset(source, options, encoding, objective, refusal)
        objective.check_budget(dataset.schema.time_column, options.prevalence)
        dataset.labelled.notes[:0] = notes
        dataset = with_room_for_folds(dataset, options)
        if history:
            by_labels = options.outer_folds is None and not objective.confidence
            dataset = with_useful_history(dataset, history, by_labels)
        return cls(dataset, options, in_fit)

    def describe(self) -> dict[str, Any]:
        return self.dataset.describe(len(self.positions))

    def check(self, recipe: Recipe) -> None:
        """Refuse a recipe that cannot work on these rows."""
        check_nested(recipe, self.fitter, self.scheme.folds)

    def every_row(self, recipe: Recipe | None = None) -> str:
        """Return a sentence that suggests scoring every row by cross-validation, or nothing if that would fail too."""
        options, data = self.options, self.dataset.labelled
        if self.dataset.streamed or (options.outer_folds is not None and not options.comparing):
            return ""
        given = [f"`{name}=`" for name in ("holdout", "test_data") if getattr(options, name) is not None]
        without = " and ".join(given + ["`refit=`"] * options.refit)
        fitter = FoldFitter(data.rows, data.schema, self.fitter.seed)
        for n_folds in (5, 6, 3, 2):
            with suppress(InputError):
                folds = make_outer_folds(fitter, n_folds)
                if recipe:
                    check_nested(recipe, fitter, folds)
                option = options.every_row if options.comparing else f"`outer_folds={n_folds}`"
                return f" Running with {option}{f' in place of {without}' * bool(without)} scores every row instead."
        return ""

    def backend(self, fitter: FoldFitter | None = None) -> AbstractContextManager[Backend]:
        resources = self.options.resources
        return open_backend(fitter or self.fitter, resources.jobs, resources.scheduler)

    def fit(
        self, recipe: Recipe, backend: Backend, budget: Budget, observer: Observer | None = None
    ) -> Fitted:
        """Select, assemble, score the unseen rows once, refit if that was asked for, and profile."""
        selection = select(recipe, backend, budget, observer=observer)
        model = self._completed(selection.model, self.rows)
        sampled = self.scheme.score(model, selection, backend, budget)
        scoring = self.scheme.score_all(model, sampled)
        if self.options.prevalence is not None and (scored := scoring.scored) is not sampled:
            factors = np.bincount(sampled.y, sampled.weight) / np.bincount(scored.y, scored.weight)
            scoring = replace(scoring, scored=scored.with_class_weights(factors))
        if self.options.refit:
            final = self._refit(selection, sampled)
        else:
            final = profiled(model, self.rows, self.scheme.usual_scores(selection, sampled))
        final.settings = {"seed": self.fitter.seed}
        if self.options.prevalence is not None:
            final.settings["prevalence"] = self.options.true_prevalence
        made = model.encoding_notes()
        cautions = [note for note in made if note.code == "encoder-warning"]
        notes = [*self.notes, *scoring.notes, *(n for n in made if n not in cautions), *selection.notes]
        warnings = [*self.warnings, *cautions, *scoring.warnings, *selection.warnings]
        return Fitted(selection, model, final, scoring.scored, sampled, notes, warnings)

    def _completed(self, model: Model, rows: Rows) -> Model:
        """Add the background for reasons, and whether the training rows are only a sample of the table."""
        index = replace(model.training_rows, sampled=self.dataset.sampled)
        return with_background(replace(model, training_rows=index), rows)

    def _refit(self, selection: Selection, sampled: Scored) -> Model:
        self.progress("Refitting", 0, 1)
        rows = self.dataset.labelled.rows
        with self.backend(FoldFitter(rows, self.fitter.schema, self.fitter.seed)) as backend:
            refit = selection.refitted(backend, self.positions, self.held, sampled.score)
        held = refit.out_of_fold.take(np.arange(len(selection.tested), len(refit.tested)))
        return profiled(self._completed(refit.model, rows), rows, self.scheme.usual_scores(refit, held))

    def _scheme(self, held: np.ndarray) -> Scheme:
        if (n_folds := self.options.outer_folds) is not None:
            folds = make_outer_folds(self.fitter, n_folds, self.options.comparing)
            on_fold = partial(self.progress, "Outer folds")
            return NestedCV(self.dataset.labelled.table, n_folds, folds=folds, on_fold=on_fold)
        with advising_own_options(self.options.test_data):
            return self._holdout(held) if self.options.test_data is None else self._test_data()

    def _holdout(self, held: np.ndarray) -> Holdout:
        data, labels = self.dataset.labelled, self.dataset.schema.labels
        self.notes += holdout_gap(data, self.positions, held)
        unseen, count = data.rows.take(held), f" The table has {int(data.rows.y.sum())} positives in all."
        if task_of(labels).absent_class(unseen.y):
            larger = " Use a larger `holdout=`." if min(np.bincount(data.rows.y)) > 2 else " Collect more."
            _check_classes(unseen, labels, "The holdout would have", count + larger + self.every_row())
        _check_classes(unseen, labels, "The holdout would have")
        smaller = f"{count} Use a smaller `holdout=`."
        _check_classes(self.rows, labels, "The training part would have", smaller)
        return Holdout(data.table.take(held), self.options.fraction, unseen=unseen, dataset=self.dataset)

    def _test_data(self) -> TestData:
        schema, first = self.dataset.schema, self.options.reading
        source, reading = options_beside(self.options.test_data, first, self.dataset.head.line(0))
        if schema.history:
            events, resources = self.options.events, self.options.resources
            given = events.past, events.related, events.outcomes, first
            source, warnings = with_history(schema, source, reading, resources, *given)
            self.warnings += warnings
        dataset = scoring_dataset(source, schema, reading, self.options.resources)
        if not dataset.streamed:
            dataset = InMemoryDataset(for_splitter(dataset.labelled, self.options.table_splitter, reading))
        test = at_prevalence(dataset.labelled, self.options.true_prevalence)
        if not dataset.streamed:
            trained = TrainingRowIndex.of(self.rows, self.positions, self.dataset.sampled)
            self.notes += test.notes
            self.warnings += [*test.warnings, *trained.overlap(trained.shared(test.rows), dataset.name)]
        _check_classes(test.rows, schema.labels, f"{dataset.name} has")
        return TestData(test.table, dataset.digest, unseen=test.rows, dataset=dataset)


def _check_classes(rows: Rows, labels: Labels, subject: str, advice: str = "") -> None:
    for label in task_of(labels).absent_class(rows.y):
        raise InputError(f"{subject} no row of the class {label!r}.{advice}")
    if not len(rows):
        raise InputError(f"{subject} no rows. Use another `holdout=`.")
