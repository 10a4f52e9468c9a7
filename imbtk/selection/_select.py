"""Tunes a recipe on folds, and sets its threshold and calibration out of fold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from imbtk.decision import Calibration, Objective, OperatingPoint, Ranking, Scored
from imbtk.execution import Backend
from imbtk.fitting import Blueprint, Member, Workspace, check_fit
from imbtk.recipe import THRESHOLD, Recipe
from imbtk.selection._auto import portfolio, select_blend
from imbtk.tuning import Budget, Observer, Tuned, tune
from imbtk.validation import Fold, make_folds


@dataclass
class Selection:
    #: The recipe as it was before selecting.
    asked: Recipe
    blueprint: Blueprint
    tuned: Tuned
    #: These rows served for selection, so their figures are optimistic.
    out_of_fold: Scored
    notes: list[str]
    warnings: list[str]

    @property
    def best_params(self) -> dict[str, Any]:
        """What was tuned or pinned."""
        return {**self.blueprint.recipe.pinned, **self.blueprint.recipe.found}


def check_recipe(recipe: Recipe, workspace: Workspace, subset: np.ndarray | None = None) -> list[Fold]:
    """The recipe's folds of these rows, or the reason why it cannot work on them. Fits nothing."""
    splitter = recipe.build("splitter", {}, random_state=workspace.seed)
    folds = make_folds(splitter, workspace.rows, workspace.schema.labels, subset)
    check_fit(recipe, workspace.rows, workspace.schema.labels, folds)
    if recipe.declaration.selects:
        portfolio(recipe, workspace, folds)
    return folds


def select(
    recipe: Recipe,
    backend: Backend,
    budget: Budget,
    subset: np.ndarray | None = None,
    observer: Observer | None = None,
) -> Selection:
    """Settle the recipe on the backend's rows, or on the `subset` of them."""
    rows, observer = backend.workspace.rows, observer or Observer()
    folds = check_recipe(recipe, backend.workspace, subset)
    if recipe.declaration.selects:
        members, tuned, notes = select_blend(recipe, backend, folds, budget, observer)
    else:
        tuned = tune(recipe, backend, folds, budget, observer)
        members, notes = [Member(recipe.label, recipe, tuned.params)], []
    backend.forget()

    tested, score = rows.take(np.concatenate([fold.test for fold in folds])), np.concatenate(tuned.scores)
    ranking = Ranking.of(tested.y, score, tested.weight)
    point = recipe.objective.sweep(ranking, *recipe.threshold_range())
    calibration = Calibration.fit(tested.y, score, recipe.scale, tested.weight)
    blueprint = Blueprint(
        replace(recipe, found=tuned.params | {THRESHOLD: point.threshold}), members, calibration, ranking
    )
    out_of_fold = Scored(
        tested.y, score, calibration.probability(score), score > point.threshold, tested.weight, tested.groups
    )
    warnings = floor_warnings(recipe.objective, point)
    if failed := [trial for trial in tuned.trials if trial.state == "failed"]:
        warnings.append(f"{len(failed)} of {len(tuned.trials)} trials failed. The first: {failed[0].reason}")
    return Selection(recipe, blueprint, tuned, out_of_fold, [*recipe.notes, *notes], warnings)


def floor_warnings(objective: Objective, point: OperatingPoint) -> list[str]:
    if point.reachable is None:
        return []
    return [
        f"No threshold reaches {objective.text} on the out-of-fold scores. "
        f"The best {objective.kind} that can be reached is {point.reachable:.3f}, and the threshold is set for it."
    ]
