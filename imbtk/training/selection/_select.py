"""Tunes a recipe on folds, and sets its threshold and calibration out of fold."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from imbtk.core.errors import InputError
from imbtk.data.schema import Rows
from imbtk.metrics import (
    Calibration,
    Objective,
    OperatingPoint,
    Scored,
    guaranteed_threshold,
    operating_point,
    plain_floor_note,
)
from imbtk.runtime.model import Lineage, Model
from imbtk.training.execution import Backend
from imbtk.training.fitting import Blueprint, Member, Workspace, check_fit
from imbtk.training.recipe import THRESHOLD, Recipe
from imbtk.training.selection._aside import independent_units, set_aside
from imbtk.training.selection._auto import portfolio, select_blend
from imbtk.training.selection._blending import wants_linear, with_linear
from imbtk.training.selection._class_blueprint import ClassBlueprint
from imbtk.training.selection._classes import check_class_recipe, select_classes
from imbtk.training.tuning import Budget, Observer, Tuned, tune
from imbtk.training.validation import Fold, for_few_periods, make_folds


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
    #: The rows to assemble on; None for all.
    subset: np.ndarray | None = None
    #: The one model that the threshold is for, if it was set after the fit; under a floor, the seconds of that.
    vouched: Model | None = None
    fit_seconds: float = 0.0

    @property
    def best_params(self) -> dict[str, Any]:
        """What was tuned or pinned."""
        return {**self.blueprint.recipe.pinned, **self.blueprint.recipe.found}

    def model(self, backend: Backend) -> Model:
        return self.vouched or self.assemble(backend)

    def assemble(self, backend: Backend) -> Model:
        """A new fit, on that backend's rows."""
        if isinstance(self.blueprint, ClassBlueprint):
            return self.blueprint.assemble(backend, self.subset)
        return backend.assemble(self.blueprint, self.subset)


def check_recipe(recipe: Recipe, workspace: Workspace, subset: np.ndarray | None = None) -> list[Fold]:
    """The recipe's folds of these rows, or the reason why it cannot work on them. Fits nothing."""
    if workspace.schema.labels.classes:
        splitter = _splitter(recipe, workspace, subset)[0]
        folds = make_folds(splitter, workspace.rows, workspace.schema.labels, subset)
        check_class_recipe(recipe, workspace, folds)
        return folds
    objective = recipe.objective
    if (objective.confidence or objective.column) and not recipe.threshold_is_free:
        raise InputError(
            f"{objective.text} decides which rows are flagged, so the threshold cannot be pinned or limited."
        )
    if objective.confidence:
        subset = set_aside(objective, workspace.rows, subset)[0]
    splitter = _splitter(recipe, workspace, subset)[0]
    folds = make_folds(splitter, workspace.rows, workspace.schema.labels, subset)
    check_fit(recipe, workspace.rows, workspace.schema.labels, folds)
    if recipe.declaration.selects:
        portfolio(recipe, workspace, folds)
    return folds


def _splitter(recipe: Recipe, workspace: Workspace, subset: np.ndarray | None) -> tuple[Any, list[Any]]:
    splitter = recipe.build("splitter", {}, random_state=workspace.seed)
    if "splitter.n_splits" in recipe.pinned:
        return splitter, []
    return for_few_periods(splitter, workspace.rows, subset, workspace.seed)


def select(
    recipe: Recipe,
    backend: Backend,
    budget: Budget,
    subset: np.ndarray | None = None,
    observer: Observer | None = None,
    fresh: Callable[[Model, Scored], tuple[Rows, np.ndarray] | None] | None = None,
) -> Selection:
    """Settle the recipe on the backend's rows, or on the `subset` of them.

    Where those are a sample, `fresh` gives further negatives with the fitted model's scores. They replace the
    out-of-fold ones.
    """
    rows, objective, observer = backend.workspace.rows, recipe.objective, observer or Observer()
    folds = check_recipe(recipe, backend.workspace, subset)
    if backend.workspace.schema.labels.classes:
        return Selection(recipe, *select_classes(recipe, backend, folds, budget, observer), subset)
    if recipe.declaration.selects:
        members, tuned, notes = select_blend(recipe, backend, folds, budget, observer)
    else:
        tuned = tune(recipe, backend, folds, budget, observer)
        members, notes = [Member(recipe.label, recipe, tuned.params)], []
        if wants_linear(recipe):
            members, tuned, notes = with_linear(recipe, tuned, backend, folds)
    backend.forget()
    notes += _splitter(recipe, backend.workspace, subset)[1]
    scale = "probability" if members[0].calibration else recipe.scale

    tested = rows.take(np.concatenate([fold.test for fold in folds]), features=False)

    def decide(tested: Rows, score: np.ndarray) -> tuple[OperatingPoint, Scored, Blueprint]:
        point = operating_point(objective, tested, score, scale, recipe.threshold_range())
        calibration = Calibration.fit(tested.y, score, scale, tested.weight, tested.stands_for)
        probability = calibration.probability(score)
        flagged = objective.flags(score, point.threshold, probability, tested.amount)
        scored = Scored(tested.y, score, probability, flagged, tested.weight, tested.groups, tested.amount)
        found = tuned.params | {THRESHOLD: point.threshold}
        return point, scored, Blueprint(replace(recipe, found=found), members, calibration, scored.ranking())

    point, out_of_fold, blueprint = decide(tested, np.concatenate(tuned.scores))
    model = None
    if fresh and not objective.confidence:
        model = backend.assemble(blueprint, subset)
        if negatives := fresh(model, out_of_fold):
            point, out_of_fold, blueprint = decide(*_with_negatives(tested, out_of_fold.score, *negatives))
            decision: Any = {"calibration": blueprint.calibration, "out_of_fold": blueprint.out_of_fold}
            model = replace(model, threshold=point.threshold, recipe=blueprint.recipe.to_dict(), **decision)
    selection = Selection(recipe, blueprint, tuned, out_of_fold, [*recipe.notes, *notes], [], subset, model)
    if objective.confidence:
        _vouch(selection, backend)
    elif point.reachable is not None:
        selection.warnings += floor_warnings(objective, point)
    elif objective.floor:
        selection.notes.append(plain_floor_note(objective, out_of_fold))
    elif objective.column:
        selection.notes.append(
            f"A row is flagged when its probability times its {objective.column!r} exceeds the expected cost of a "
            "false alarm. The threshold serves only rows with no value there."
        )
    if failed := [trial for trial in tuned.trials if trial.state == "failed"]:
        first = failed[0].reason
        selection.warnings.append(f"{len(failed)} of {len(tuned.trials)} trials failed. The first: {first}")
    return selection


def _with_negatives(tested: Rows, score: np.ndarray, fresh: Rows, own: np.ndarray) -> tuple[Rows, np.ndarray]:
    """The tested positives, and the `fresh` negatives, which weigh as much as the tested ones did."""
    positive, arrays = tested.y == 1, {}
    for name in ("y", "amount", "weight", "stands_for"):
        if (old := getattr(tested, name)) is not None:
            new = getattr(fresh, name)
            if name in ("weight", "stands_for"):
                new = new * old[~positive].sum() / new.sum()
            arrays[name] = np.append(old[positive], new)
    return Rows(None, **arrays), np.append(score[positive], own)


def _vouch(selection: Selection, backend: Backend) -> None:
    """Fit the model, and only then set its threshold: out-of-fold scores are other models', and were tuned on."""
    rows, blueprint, pilot = backend.workspace.rows, selection.blueprint, selection.out_of_fold
    objective = blueprint.recipe.objective
    learned, aside = set_aside(objective, rows, selection.subset)
    started = perf_counter()
    model = backend.assemble(blueprint, learned)
    selection.fit_seconds = perf_counter() - started
    unseen = rows.take(aside)
    scored = replace(model.scored(unseen), groups=independent_units(unseen))
    threshold, guarantee = guaranteed_threshold(objective, scored, pilot)

    recipe = replace(blueprint.recipe, found={**blueprint.recipe.found, THRESHOLD: threshold})
    selection.blueprint = replace(blueprint, recipe=recipe)
    selection.out_of_fold = replace(pilot, flagged=pilot.score > threshold)
    selection.vouched = replace(
        model,
        threshold=threshold,
        recipe=recipe.to_dict(),
        lineage=Lineage.of(rows, np.concatenate([learned, aside])),
        guarantee=asdict(guarantee),
    )
    (selection.notes if guarantee.met else selection.warnings).append(guarantee.sentence())
    if (n_learned := int(rows.y[learned].sum())) < guarantee.n_positive:
        selection.warnings.append(
            f"Vouching for {objective.text} took {guarantee.n_positive:,} positives, and left the model only "
            f"{n_learned:,} to learn from."
        )


def floor_warnings(objective: Objective, point: OperatingPoint) -> list[str]:
    if point.reachable is None:
        return []
    return [
        f"No threshold reaches {objective.text} on the out-of-fold scores. "
        f"The best {objective.kind} that can be reached is {point.reachable:.3f}, and the threshold is set for it."
    ]
