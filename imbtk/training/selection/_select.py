"""Tunes a recipe on folds, and sets its threshold and calibration out of fold."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from imbtk.components.splitters import for_few_periods
from imbtk.core.errors import InputError, Note
from imbtk.data.schema import Rows
from imbtk.metrics import Scored, guaranteed_threshold
from imbtk.runtime.model import Model, TrainingRowIndex
from imbtk.runtime.tasks import Decision
from imbtk.training.execution import Backend
from imbtk.training.fitting import FoldFitter, TunedRecipe, check_fit
from imbtk.training.recipe import THRESHOLD, Recipe
from imbtk.training.selection._auto import portfolio, select_blend
from imbtk.training.selection._blending import (
    Candidate,
    blend_scores,
    linear_beside,
    wants_linear,
    weighed,
    weights_in_words,
)
from imbtk.training.selection._certification import certification_split, independent_units
from imbtk.training.selection._problems import tune_each
from imbtk.training.tuning import Budget, Observer, Tuned
from imbtk.training.validation import Fold, make_folds


@dataclass
class Selection:
    #: The recipe as it was before selecting.
    asked: Recipe
    tuned_recipe: TunedRecipe
    tuned: Tuned
    #: These rows served for selection, so their figures are optimistic.
    out_of_fold: Scored
    notes: list[Note]
    warnings: list[Note]
    #: The rows to assemble on; None for all.
    subset: np.ndarray | None = None
    #: The one model that the threshold is for, if it was set after the fit; under a floor, the seconds of that.
    fitted_model: Model | None = None
    fit_seconds: float = 0.0

    @property
    def best_params(self) -> dict[str, Any]:
        """What was tuned or pinned."""
        return {**self.tuned_recipe.recipe.pinned, **self.tuned_recipe.recipe.found}

    def model(self, backend: Backend) -> Model:
        return self.fitted_model or self.assemble(backend)

    def assemble(self, backend: Backend) -> Model:
        """A new fit, on that backend's rows."""
        return backend.assemble(self.tuned_recipe, self.subset)


def check_recipe(recipe: Recipe, fitter: FoldFitter, subset: np.ndarray | None = None) -> list[Fold]:
    """The recipe's folds of these rows, or the reason why it cannot work on them. Fits no classifier."""
    objective = recipe.objective
    fitter.task.check_objective(objective)
    if not recipe.threshold_is_free:
        fitter.task.require("pinned threshold")
    if (objective.confidence or objective.column) and not recipe.threshold_is_free:
        raise InputError(
            f"{objective.text} decides which rows are flagged, so the threshold cannot be pinned or limited."
        )
    if objective.confidence:
        subset = certification_split(objective, fitter.rows, subset)[0]
    splitter = _splitter(recipe, fitter, subset)[0]
    sees_table = recipe.slots["splitter"].component.declaration.table
    folds = make_folds(splitter, fitter.rows, fitter.schema.labels, subset, sees_table=sees_table)
    check_fit(recipe, fitter.problems, folds)
    if recipe.declaration.selects:
        portfolio(recipe, fitter, folds)
    return folds


def _splitter(recipe: Recipe, fitter: FoldFitter, subset: np.ndarray | None) -> tuple[Any, list[Any]]:
    splitter = recipe.build("splitter", {}, random_state=fitter.seed)
    if "splitter.n_splits" in recipe.pinned:
        return splitter, []
    return for_few_periods(splitter, fitter.rows, subset, fitter.seed)


def select(
    recipe: Recipe,
    backend: Backend,
    budget: Budget,
    subset: np.ndarray | None = None,
    observer: Observer | None = None,
    extra_negatives: Callable[[Model, Scored], tuple[Rows, np.ndarray] | None] | None = None,
) -> Selection:
    """Settle the recipe on the backend's rows, or on the `subset` of them.

    Where those are a sample, `extra_negatives` gives further negatives with the fitted model's scores. They replace the
    out-of-fold ones.
    """
    fitter, objective, task = backend.fitter, recipe.objective, backend.fitter.task
    folds = check_recipe(recipe, fitter, subset)
    positions = np.concatenate([fold.test for fold in folds])
    candidates, tuned, notes = _candidates(recipe, backend, folds, budget, observer or Observer())
    backend.forget()
    members = [each.member for each in candidates]
    is_blend = bool(members[0].calibrations) or members[0].recipe.problem is None
    score = blend_scores(candidates, fitter) if is_blend else candidates[0].scores[0]
    notes = [*recipe.notes, *notes, *_splitter(recipe, fitter, subset)[1]]
    warnings = task.size_warnings(
        fitter.rows.take(np.union1d(folds[-1].train, folds[-1].test), features=False)
    )

    def decided(tested: Rows, score: np.ndarray) -> Selection:
        scale = "probability" if is_blend else recipe.scale
        decision, scored, remarks, cautions = task.fit_decision(
            objective, tested, score, scale, recipe.threshold_range()
        )
        tuned_recipe = _deciding(
            TunedRecipe(replace(recipe, found=tuned.params), members, is_blend, decision), decision
        )
        return Selection(recipe, tuned_recipe, tuned, scored, notes + remarks, warnings + cautions, subset)

    selection = decided(tested := fitter.rows.take(positions, features=False), score)
    if objective.confidence:
        _certify(selection, backend)
    elif extra_negatives and "threshold" not in task.unsupported:
        model = selection.assemble(backend)
        if negatives := extra_negatives(model, selection.out_of_fold):
            selection = decided(*_with_negatives(tested, score, *negatives))
        tuned_recipe = selection.tuned_recipe
        selection.fitted_model = replace(
            model, recipe=tuned_recipe.recipe.to_dict(), **vars(tuned_recipe.decision)
        )
    if failed := [trial for trial in tuned.trials if trial.state == "failed"]:
        text = f"{len(failed)} of {len(tuned.trials)} trials failed. The first: {failed[0].reason}"
        selection.warnings.append(Note("trials-failed", text))
    return selection


def _candidates(
    recipe: Recipe, backend: Backend, folds: list[Fold], budget: Budget, observer: Observer
) -> tuple[list[Candidate], Tuned, list[Note]]:
    """The model's members with their out-of-fold scores. One recipe for one problem is no blend, and is not weighed."""
    if recipe.declaration.selects:
        return select_blend(recipe, backend, folds, budget, observer)
    candidate, tuned, notes = tune_each(recipe, backend, folds, budget, observer)
    candidates = [
        candidate,
        *([linear_beside(candidate.member, backend, folds)] if wants_linear(recipe) else []),
    ]
    if sum(len(each.scores) for each in candidates) > 1:
        candidates = weighed(candidates, backend.fitter, np.concatenate([fold.test for fold in folds]))
    if wants_linear(recipe):
        text = f"With free text, the score is a probability, blended from: {weights_in_words(candidates)}."
        notes.append(Note("blend", text))
    return candidates, tuned, notes


def _deciding(tuned_recipe: TunedRecipe, decision: Decision) -> TunedRecipe:
    """With this decision, whose threshold the recipe also records."""
    found = {
        **tuned_recipe.recipe.found,
        **({} if decision.threshold is None else {THRESHOLD: decision.threshold}),
    }
    return replace(tuned_recipe, recipe=replace(tuned_recipe.recipe, found=found), decision=decision)


def _with_negatives(
    tested: Rows, score: np.ndarray, extra_negatives: Rows, own: np.ndarray
) -> tuple[Rows, np.ndarray]:
    """The tested positives, and `extra_negatives`, which weigh as much as the tested ones did."""
    positive, arrays = tested.y == 1, {}
    for name in ("y", "amount", "weight", "sampling_weight"):
        if (old := getattr(tested, name)) is not None:
            new = getattr(extra_negatives, name)
            if name in ("weight", "sampling_weight"):
                new = new * old[~positive].sum() / new.sum()
            arrays[name] = np.append(old[positive], new)
    return Rows(None, **arrays), np.append(score[positive], own)


def _certify(selection: Selection, backend: Backend) -> None:
    """Fit the model, and only then set its threshold: out-of-fold scores are other models', and were tuned on."""
    rows, tuned_recipe, pilot = backend.fitter.rows, selection.tuned_recipe, selection.out_of_fold
    objective = tuned_recipe.recipe.objective
    learned, certifying = certification_split(objective, rows, selection.subset)
    started = perf_counter()
    model = backend.assemble(tuned_recipe, learned)
    selection.fit_seconds = perf_counter() - started
    unseen = rows.take(certifying)
    scored = replace(model.scored(unseen), groups=independent_units(unseen))
    threshold, guarantee = guaranteed_threshold(objective, scored, pilot)

    selection.tuned_recipe = _deciding(tuned_recipe, replace(tuned_recipe.decision, threshold=threshold))
    selection.out_of_fold = replace(pilot, flagged=pilot.score > threshold)
    selection.fitted_model = replace(
        model,
        threshold=threshold,
        recipe=selection.tuned_recipe.recipe.to_dict(),
        training_rows=TrainingRowIndex.of(rows, np.concatenate([learned, certifying])),
        guarantee=asdict(guarantee),
    )
    (selection.notes if guarantee.met else selection.warnings).append(guarantee.sentence())
    if (n_learned := int(rows.y[learned].sum())) < guarantee.n_positive:
        text = (
            f"Certifying {objective.text} took {guarantee.n_positive:,} positives, and left the model only "
            f"{n_learned:,} to learn from."
        )
        selection.warnings.append(Note("few-left-to-learn", text))
