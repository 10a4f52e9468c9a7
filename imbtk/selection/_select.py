"""The procedure: tune on folds, set the threshold and calibration out of fold, then refit once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from imbtk.decision import Calibration, Objective, OperatingPoint, Ranking, Scored
from imbtk.errors import InputError
from imbtk.execution import Backend
from imbtk.fitting import Workspace, check_fit
from imbtk.model import Blend, Lineage, Model, Pipeline
from imbtk.recipe import THRESHOLD, Recipe, default_splitter
from imbtk.registry import find
from imbtk.selection._auto import fit_blend, portfolio
from imbtk.storage import probe_rows
from imbtk.tuning import Budget, Observer, Tuned, tune
from imbtk.validation import Fold, make_folds


@dataclass
class Fit:
    model: Model
    tuned: Tuned
    #: What was tuned or pinned, with keys as for `pinned`.
    best_params: dict[str, Any]
    #: These rows served for selection, so their figures are optimistic.
    out_of_fold: Scored
    refit_seconds: float
    notes: list[str]
    warnings: list[str]


@dataclass
class Nested:
    """Every outer fold's test rows, scored by a model whose tuning and threshold never saw them."""

    #: The score is the calibrated probability, which, unlike the raw score, means the same in every fold.
    scored: Scored
    fold: np.ndarray
    fit_seconds: float
    predict_seconds: float


def check_recipe(recipe: Recipe, workspace: Workspace, subset: np.ndarray | None = None) -> list[Fold]:
    """The recipe's folds of these rows, or the reason why it cannot work on them. Fits nothing."""
    splitter = recipe.build("splitter", {}, random_state=workspace.seed)
    folds = make_folds(splitter, workspace.rows, workspace.schema.labels, subset)
    if recipe.is_auto:
        portfolio(recipe, workspace, folds)
    else:
        check_fit(recipe, workspace, folds)
    return folds


def fit_model(
    recipe: Recipe,
    backend: Backend,
    budget: Budget,
    subset: np.ndarray | None = None,
    observer: Observer | None = None,
) -> Fit:
    """Fit on the backend's rows, or on the `subset` of them."""
    workspace, observer = backend.workspace, observer or Observer()
    rows = workspace.rows
    folds = check_recipe(recipe, workspace, subset)
    whole = Fold(np.arange(len(rows)) if subset is None else subset, np.empty(0, int))
    scorer: Pipeline | Blend
    if recipe.is_auto:
        blended = fit_blend(recipe, backend, folds, whole, budget, observer)
        scorer, tuned, seconds = blended.blend, blended.tuned, blended.refit_seconds
        components, notes = recipe.components() + blended.components, blended.notes
    else:
        tuned = tune(recipe, backend, folds, budget, observer)
        backend.forget()
        started = perf_counter()
        (scorer,) = backend.fit([(recipe, tuned.params, whole)])
        components, notes, seconds = recipe.components(), [], perf_counter() - started
    backend.forget()

    tested, score = np.concatenate([fold.test for fold in folds]), np.concatenate(tuned.scores)
    y, (weight, groups) = (
        rows.y[tested],
        (None if v is None else v[tested] for v in (rows.weight, rows.groups)),
    )
    ranking = Ranking.of(y, score, weight)
    point = recipe.objective.sweep(ranking, *recipe.threshold_range())
    calibration = Calibration.fit(y, score, scorer.scale, weight)
    found = tuned.params | {THRESHOLD: point.threshold}
    model = Model(
        workspace.schema,
        scorer,
        calibration,
        point.threshold,
        replace(recipe, found=found).to_dict(),
        [dict(items) for items in dict.fromkeys(tuple(component.items()) for component in components)],
        ranking,
        Lineage.of(rows, whole.train),
        probe_rows(rows.X, workspace.schema),
    )
    out_of_fold = Scored(y, score, calibration.probability(score), score > point.threshold, weight, groups)
    warnings = floor_warnings(recipe.objective, point)
    if failed := [trial for trial in tuned.trials if trial.state == "failed"]:
        warnings.append(f"{len(failed)} of {len(tuned.trials)} trials failed. The first: {failed[0].reason}")
    return Fit(model, tuned, {**recipe.pinned, **found}, out_of_fold, seconds, notes, warnings)


def floor_warnings(objective: Objective, point: OperatingPoint) -> list[str]:
    if point.reachable is None:
        return []
    return [
        f"No threshold reaches {objective.text} on the out-of-fold scores. "
        f"The best {objective.kind} that can be reached is {point.reachable:.3f}, and the threshold is set for it."
    ]


def make_outer_folds(workspace: Workspace, n_folds: int, subset: np.ndarray | None = None) -> list[Fold]:
    """Folds by the default splitter for these rows, whatever splitter a recipe tunes with."""
    if n_folds < 2:
        raise InputError(f"`outer_folds=` must be 2 or more; got {n_folds}.")
    rows = workspace.rows
    component = find("splitter", default_splitter(rows))
    seed = {"random_state": workspace.seed} if "random_state" in component.default_params() else {}
    splitter = component.create(n_splits=n_folds, **seed)
    return make_folds(splitter, rows, workspace.schema.labels, subset, option="`outer_folds=%s`")


def nested_scores(
    recipe: Recipe,
    backend: Backend,
    budget: Budget,
    folds: Sequence[Fold],
    on_fold: Callable[[int], None] = lambda done: None,
) -> Nested:
    """Run the whole procedure inside each fold."""
    rows = backend.workspace.rows
    parts, fit_seconds, predict_seconds = [], 0.0, 0.0
    for fold in folds:
        fit = fit_model(recipe, backend, budget, fold.train)
        started = perf_counter()
        parts.append(fit.model.scored(rows.take(fold.test)))
        fit_seconds, predict_seconds = (
            fit_seconds + fit.refit_seconds,
            predict_seconds + perf_counter() - started,
        )
        on_fold(len(parts))
    tested = np.concatenate([fold.test for fold in folds])
    probability, flagged = (
        np.concatenate([getattr(p, name) for p in parts]) for name in ("probability", "flagged")
    )
    weight, groups = (None if values is None else values[tested] for values in (rows.weight, rows.groups))
    return Nested(
        Scored(rows.y[tested], probability, probability, flagged, weight, groups),
        np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds]),
        fit_seconds / len(folds),
        predict_seconds / len(folds),
    )
