"""Tunes a recipe on folds, fits it, and sets that model's threshold and calibration out of fold."""

from dataclasses import asdict, dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from imbtk.components.splitters import for_few_periods
from imbtk.core.errors import InputError, Note
from imbtk.data.schema import Rows
from imbtk.metrics import Scored, guaranteed_threshold, rescaled
from imbtk.runtime.model import Model, TrainingRowIndex
from imbtk.runtime.nodes import in_blocks
from imbtk.training.execution import Backend
from imbtk.training.fitting import FoldFitter, TunedRecipe, blaming, check_fit
from imbtk.training.recipe import RUNNER_UP_MEMBERS, RUNNERS_UP, Recipe, default_splitter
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
from imbtk.training.selection._needed_folds import deciding_folds, needed_folds, with_one_search
from imbtk.training.selection._problems import tune_each
from imbtk.training.selection._reference_rows import reference_rows, sparing
from imbtk.training.tuning import Budget, Observer, Tuned
from imbtk.training.validation import Fold, make_folds, pinned_folds


@dataclass
class Selection:
    #: The recipe as it was before selecting.
    asked: Recipe
    tuned_recipe: TunedRecipe
    tuned: Tuned
    model: Model
    #: On the model's scale. These rows served for selection, so their figures are optimistic.
    out_of_fold: Scored
    #: The positions of those rows, and of the reference rows, which the model did not learn from.
    tested: np.ndarray
    spared: np.ndarray
    fit_seconds: float
    notes: list[Note]
    warnings: list[Note]

    @property
    def best_params(self) -> dict[str, Any]:
        """What was pinned, and the best trial's parameters."""
        params = {**self.tuned_recipe.recipe.pinned, **self.tuned_recipe.recipe.found}
        return {key: value for key, value in params.items() if not key.endswith(RUNNERS_UP)}

    def refitted(
        self, backend: Backend, own: np.ndarray, held: np.ndarray, held_scores: np.ndarray
    ) -> "Selection":
        """Fitted again on that backend's rows, among which this selection's are at `own`.

        The model's scores of the rows at `held` serve as one more fold.
        """
        rows, spared = backend.fitter.rows, own[self.spared]
        tested, reference = np.append(own[self.tested], held), self.model.scores(rows.X[spared])
        scores = np.concatenate([self.out_of_fold.score, held_scores, reference])
        return _fitted(
            self.asked,
            self.tuned_recipe,
            self.tuned,
            backend,
            np.arange(len(rows)),
            Fold(np.delete(np.arange(len(rows)), spared), spared[:0], spared),
            tested,
            spared,
            scores,
        )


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


def _needed(recipe: Recipe, fitter: FoldFitter, folds: list[Fold]) -> tuple[list[Fold], list[Note]]:
    """All folds are used where the user has set them, and in a run that an earlier release began."""
    splitter, is_pinned = recipe.slots["splitter"], any(key.startswith("splitter.") for key in recipe.pinned)
    is_default = splitter.component.qualified_name == default_splitter(fitter.rows)
    if is_pinned or splitter.prototype is not None or not is_default or fitter.schema.encoding < 3:
        return folds, []
    needed = needed_folds(folds, fitter.rows)
    text = (
        f"Cross-validation used {len(needed)} of its {len(folds)} folds, because that gives enough rows to tune and to "
        f"set the threshold. To use all folds, give {pinned_folds(len(folds))}."
    )
    return needed, [Note("fewer-folds", text)] * (len(needed) < len(folds))


def select(
    recipe: Recipe,
    backend: Backend,
    budget: Budget,
    subset: np.ndarray | None = None,
    observer: Observer | None = None,
) -> Selection:
    """Tune the recipe and fit it, on the backend's rows or on the `subset` of them."""
    fitter, objective = backend.fitter, recipe.objective
    folds = check_recipe(recipe, fitter, subset)
    learned, certifying = np.arange(len(fitter.rows)) if subset is None else subset, None
    if objective.confidence:
        learned, certifying = certification_split(objective, fitter.rows, subset)
    warnings = fitter.task.size_warnings(fitter.rows.take(learned, features=False))
    folds, fold_notes = _needed(recipe, fitter, folds)
    spared, deciding = reference_rows(fitter.rows, learned), deciding_folds(folds, fitter.rows)
    folds = with_one_search(sparing(folds, spared, deciding))
    candidates, tuned, notes = _candidates(recipe, backend, folds, budget, observer or Observer())
    backend.forget()
    members = [each.member for each in candidates]
    is_blend = bool(members[0].calibrations) or members[0].recipe.problem is None
    tested = np.concatenate([fold.test for fold in folds])
    scores = blend_scores(candidates, fitter) if is_blend else candidates[0].scores[0]
    early = np.flatnonzero(np.repeat(~deciding, [len(fold.test) for fold in folds]))
    selection = _fitted(
        recipe,
        TunedRecipe(replace(recipe, found=tuned.params), members, is_blend),
        tuned,
        backend,
        learned,
        Fold(learned[~spared[learned]], learned[:0], np.flatnonzero(spared), folds[0].searched),
        np.delete(tested, early),
        np.concatenate([fold.reference for fold in folds]),
        np.delete(scores, early, axis=0),
    )
    selection.notes[:0] = [*recipe.notes, *notes, *_splitter(recipe, fitter, subset)[1], *fold_notes]
    selection.warnings[:0] = warnings
    if certifying is not None:
        _certify(selection, fitter.rows, learned, certifying)
    if failed := [trial for trial in tuned.trials if trial.state == "failed"]:
        text = f"{len(failed)} of {len(tuned.trials)} trials failed. The first: {failed[0].reason}"
        selection.warnings.append(Note("trials-failed", text))
    return selection


def _fitted(
    asked: Recipe,
    tuned_recipe: TunedRecipe,
    tuned: Tuned,
    backend: Backend,
    learned: np.ndarray,
    whole: Fold,
    tested: np.ndarray,
    reference: np.ndarray,
    scores: np.ndarray,
) -> Selection:
    """Fit on `whole`, a fold of the `learned` rows. Other models gave the `scores` of the `tested` and `reference` rows."""
    rows, task, started = backend.fitter.rows, backend.fitter.task, perf_counter()
    scorer = backend.assemble(tuned_recipe, whole)
    seconds, scale = perf_counter() - started, "probability" if tuned_recipe.is_blend else asked.scale
    scores, theirs = np.split(scores, [len(tested)])
    if len(reference):
        with blaming(f"The recipe {asked.label} failed to predict"):
            scores = rescaled(scores, theirs, in_blocks(scorer, rows.X[reference]), scale)
    decision, scored, notes, warnings = task.fit_decision(
        asked.objective, rows.take(tested, features=False), scores, scale, asked.threshold_range()
    )
    tuned_recipe = tuned_recipe.with_threshold(decision.threshold)
    model = tuned_recipe.model(scorer, decision, backend.fitter, learned)
    return Selection(
        asked, tuned_recipe, tuned, model, scored, tested, whole.reference, seconds, notes, warnings
    )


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
    if n_settings := max(len(recipe.runners_up(params)) for params in candidate.member.params):
        text = (
            f"The ensemble has {RUNNER_UP_MEMBERS * n_settings} more members than n_estimators says. They have the "
            "settings of the next best trials, since a mix usually ranks new rows better. To leave them out, give "
            f"`pinned={{'{RUNNERS_UP}': []}}`."
        )
        notes.append(Note("runners-up", text))
    if wants_linear(recipe):
        text = f"With free text, the score is a probability, blended from: {weights_in_words(candidates)}."
        notes.append(Note("blend", text))
    return candidates, tuned, notes


def _certify(selection: Selection, rows: Rows, learned: np.ndarray, certifying: np.ndarray) -> None:
    """Set the threshold on the model's own scores: out-of-fold scores are other models', and were tuned on."""
    objective, pilot, unseen = selection.asked.objective, selection.out_of_fold, rows.take(certifying)
    scored = replace(selection.model.scored(unseen), groups=independent_units(unseen))
    threshold, guarantee = guaranteed_threshold(objective, scored, pilot)

    selection.tuned_recipe = selection.tuned_recipe.with_threshold(threshold)
    selection.out_of_fold = replace(pilot, flagged=pilot.score > threshold)
    selection.model = replace(
        selection.model,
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
