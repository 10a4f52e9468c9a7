"""Nested cross-validation: selecting and assembling inside each outer fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from imbtk.decision import Scored
from imbtk.errors import InputError
from imbtk.execution import Backend
from imbtk.fitting import Workspace
from imbtk.recipe import Recipe, default_splitter
from imbtk.registry import find
from imbtk.selection._select import select
from imbtk.tuning import Budget
from imbtk.validation import Fold, for_few_periods, make_folds


@dataclass
class Nested:
    """Every outer fold's test rows, scored by a model whose tuning and threshold never saw them."""

    #: The score is the calibrated probability, which, unlike the raw score, means the same in every fold.
    scored: Scored
    fold: np.ndarray
    fit_seconds: float
    predict_seconds: float


def make_outer_folds(workspace: Workspace, n_folds: int, or_fewer: bool = False) -> list[Fold]:
    """Folds by the default splitter for these rows, whatever splitter a recipe tunes with; `or_fewer` for few periods."""
    if n_folds < 2:
        raise InputError(f"`outer_folds=` must be 2 or more; got {n_folds}.")
    rows = workspace.rows
    component = find("splitter", default_splitter(rows))
    seed = {"random_state": workspace.seed} if "random_state" in component.default_params() else {}
    splitter = component.create(n_splits=n_folds, **seed)
    if or_fewer:
        splitter = for_few_periods(splitter, rows, None, workspace.seed)[0]
    return make_folds(splitter, rows, workspace.schema.labels, option="`outer_folds=%s`")


def nested_scores(
    recipe: Recipe, backend: Backend, budget: Budget, folds: Sequence[Fold], on_fold: Any = None
) -> Nested:
    """Run the whole procedure inside each fold. `on_fold` gets the folds done, and their number."""
    rows = backend.workspace.rows
    parts, seconds = [], []
    for fold in folds:
        selection = select(recipe, backend, budget, fold.train)
        started = perf_counter()
        model = selection.model(backend)
        fitted = perf_counter()
        parts.append(model.scored(rows.take(fold.test)))
        seconds.append((selection.fit_seconds + fitted - started, perf_counter() - fitted))
        if on_fold:
            on_fold(len(parts), len(folds))
    tested = rows.take(np.concatenate([fold.test for fold in folds]))
    probability, flagged = (
        np.concatenate([getattr(p, name) for p in parts]) for name in ("probability", "flagged")
    )
    return Nested(
        Scored(tested.y, probability, probability, flagged, tested.weight, tested.groups, tested.amount),
        np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds]),
        *np.mean(seconds, axis=0).tolist(),
    )
