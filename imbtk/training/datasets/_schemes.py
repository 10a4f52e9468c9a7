"""The ways of evaluating a model: on a holdout, on test data, or by nested cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from imbtk.data.io import Table
from imbtk.data.schema import Rows
from imbtk.metrics import Scored
from imbtk.runtime.model import Model
from imbtk.training.datasets._dataset import Dataset
from imbtk.training.execution import Backend
from imbtk.training.out_of_core import Scoring
from imbtk.training.recipe import Recipe
from imbtk.training.selection import Selection, nested_scores, select
from imbtk.training.tuning import Budget
from imbtk.training.validation import Fold


@dataclass
class Scheme:
    """A way of evaluating a model. This base class is an estimator's: it holds no rows out, and uses out-of-fold scores."""

    #: The rows that are scored, as they were written.
    written: Table
    #: For the fingerprint: the fraction that is held out, the test data's digest or the number of outer folds.
    setting: Any = None
    #: The rows that the model never learns from. Of a streamed table, only those in the sample.
    unseen: Rows | None = None
    #: The outer folds, in each of which a recipe is selected anew.
    folds: Sequence[Fold] = ()

    kind = "out_of_fold"

    def score(self, model: Model, selection: Selection, backend: Backend, budget: Budget) -> Scored:
        """The scores of the evaluated rows that are in memory."""
        return selection.out_of_fold

    def score_recipe(self, recipe: Recipe, backend: Backend, budget: Budget) -> Scored:
        """Train another recipe, and score the same rows with it."""
        selection = select(recipe, backend, budget)
        return self.score(selection.model, selection, backend, budget)

    def score_all(self, model: Model, sampled: Scored) -> Scoring:
        """The scores of all the evaluated rows, given what `score` returned."""
        return Scoring(sampled)

    def usual_scores(self, selection: Selection, sampled: Scored) -> Scored:
        """The scores that monitoring should expect of new rows."""
        return selection.out_of_fold


@dataclass(kw_only=True)
class _OnUnseenRows(Scheme):
    unseen: Rows
    #: The table that they are from.
    dataset: Dataset

    def score(self, model: Model, selection: Selection, backend: Backend, budget: Budget) -> Scored:
        return model.scored(self.unseen)

    def usual_scores(self, selection: Selection, sampled: Scored) -> Scored:
        return sampled


class Holdout(_OnUnseenRows):
    kind = "holdout"

    def score_all(self, model: Model, sampled: Scored) -> Scoring:
        return self.dataset.score_holdout(model, sampled)


class TestData(_OnUnseenRows):
    kind = "test_data"

    def score_all(self, model: Model, sampled: Scored) -> Scoring:
        if not self.dataset.streamed:  # its notes and its overlap were known before the fit
            return Scoring(sampled)
        scoring = self.dataset.score(model)
        overlap = model.training_rows.overlap(scoring.shared, self.dataset.name)
        return replace(scoring, warnings=[*overlap, *scoring.warnings])


@dataclass
class NestedCV(Scheme):
    #: Called with the folds that are done, and their number.
    on_fold: Callable[[int, int], None] | None = None
    #: The scores of the outer folds, if a comparison has them already.
    scored: Scored | None = None

    kind = "nested_cv"

    def score(self, model: Model, selection: Selection, backend: Backend, budget: Budget) -> Scored:
        if self.scored:
            return self.scored
        return nested_scores(selection.asked, backend, budget, self.folds, self.on_fold).by_fold()

    def score_recipe(self, recipe: Recipe, backend: Backend, budget: Budget) -> Scored:
        return nested_scores(recipe, backend, budget, self.folds).by_fold()
