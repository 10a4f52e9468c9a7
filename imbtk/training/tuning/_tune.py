"""Tunes a recipe. Optuna is slow to import, so that waits until a trial runs."""

from collections.abc import Sequence
from dataclasses import replace

from imbtk.training.execution import Backend
from imbtk.training.fitting import FoldScores
from imbtk.training.recipe import Recipe
from imbtk.training.tuning._fidelity import Steps
from imbtk.training.tuning._types import Budget, Observer, Tuned
from imbtk.training.validation import Fold


def tune(
    recipe: Recipe, backend: Backend, folds: Sequence[Fold], budget: Budget, observer: Observer
) -> Tuned:
    """The best parameters with their out-of-fold scores. With no trials, those are the starting parameters."""
    tuned = Tuned(recipe.start(), [])
    # The objective at a fixed threshold depends on the scale of the scores, and so needs the whole ensemble. So does
    # a study that an earlier release began, since a few members could not compete with its finished trials.
    is_whole = not recipe.threshold_is_free or backend.fitter.schema.encoding < 3
    steps = Steps.whole(folds) if is_whole else Steps.of(recipe, backend.fitter.problems, folds)
    if budget.n_trials:
        from imbtk.training.tuning._study import run_study

        tuned = run_study(recipe, backend, steps, budget, observer)
    results: list[FoldScores] = []
    remaining = [] if tuned.scores else steps.final
    observer.on_fit(0, len(remaining) + 1)
    for result in backend.score([(recipe, tuned.params, fold) for fold in remaining]):
        results.append(result)
        observer.on_fit(len(results), len(remaining) + 1)
    return replace(tuned, scores=tuned.scores or [FoldScores.joined(results)])
