"""Nested cross-validation: selecting and assembling inside each outer fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from imbtk.components.splitters import for_few_periods
from imbtk.core.errors import InputError
from imbtk.core.registry import find
from imbtk.metrics import Scored
from imbtk.runtime.tasks import Task
from imbtk.training.execution import Backend
from imbtk.training.fitting import FoldFitter
from imbtk.training.recipe import Recipe, default_splitter
from imbtk.training.selection._select import check_recipe, select
from imbtk.training.tuning import Budget
from imbtk.training.validation import Fold, make_folds, pinned_folds

_PREDICTED = ("score", "probability", "flagged")


@dataclass
class Nested:
    """Every outer fold's test rows, scored by a model whose tuning and threshold never saw them."""

    task: Task
    #: Each fold's rows, as that fold's model scored them.
    parts: list[Scored]
    fit_seconds: float
    predict_seconds: float

    @property
    def scored(self) -> Scored:
        """All folds' rows. The score is the calibrated probability, which means the same in every fold."""
        joined = Scored.joined(self.parts)
        return replace(joined, score=joined.probability)

    def stored(self) -> dict[str, np.ndarray]:
        """What the rows and the folds do not tell."""
        seconds = np.array([self.fit_seconds, self.predict_seconds])
        return {name: getattr(Scored.joined(self.parts), name) for name in _PREDICTED} | {"seconds": seconds}

    @classmethod
    def restored(
        cls, stored: Mapping[str, np.ndarray], fitter: FoldFitter, folds: Sequence[Fold]
    ) -> "Nested":
        ends, parts = np.cumsum([len(fold.test) for fold in folds]), []
        rows, kind = fitter.rows, fitter.task.scored_type
        for fold, end in zip(folds, ends, strict=True):
            own = rows.take(fold.test, features=False)
            predicted = {name: stored[name][end - len(own.y) : end] for name in _PREDICTED}
            parts.append(kind.of_rows(own, **predicted))
        return cls(fitter.task, parts, *stored["seconds"].tolist())

    def by_fold(self, n_folds: int | None = None) -> Scored:
        """`scored`, or its first folds, for an evaluation that agrees with the leaderboard on the ranking."""
        parts = self.parts[:n_folds]
        return self.task.joined_folds(replace(self, parts=parts).scored, parts)


def make_outer_folds(fitter: FoldFitter, n_folds: int, or_fewer: bool = False, repeat: int = 0) -> list[Fold]:
    """Folds by the default splitter for these rows, whatever splitter a recipe tunes with; `or_fewer` for few periods."""
    if n_folds < 2:
        raise InputError(f"`outer_folds=` must be 2 or more; got {n_folds}.")
    rows = fitter.rows
    component = find("splitter", default_splitter(rows))
    # Not the seed plus the repeat, or runs with neighbouring seeds would share folds.
    state = int(np.random.SeedSequence([fitter.seed, repeat]).generate_state(1)[0]) if repeat else fitter.seed
    seed = {"random_state": state} if "random_state" in component.default_params() else {}
    splitter = component.create(n_splits=n_folds, **seed)
    if or_fewer:
        splitter = for_few_periods(splitter, rows, None, fitter.seed)[0]
    return make_folds(splitter, rows, fitter.schema.labels, option=_outer_option)


def _outer_option(n: int) -> str:
    """For a class of n rows. The folds inside each outer one share n − 1 of them, and are five unless pinned."""
    return f"`outer_folds={n}`" + f" with {pinned_folds(n - 1)}" * (n <= 5) if n > 2 else ""


def check_nested(recipe: Recipe, fitter: FoldFitter, folds: Sequence[Fold]) -> None:
    """Refuse a recipe that cannot work inside every fold. The hardest is first, so that its way out serves for all."""
    for fold in sorted(folds, key=lambda fold: np.bincount(fitter.rows.y[fold.train]).min()):
        check_recipe(recipe, fitter, fold.train)
    check_recipe(recipe, fitter)


def repeated_outer_folds(fitter: FoldFitter, n_folds: int, n_repeats: int) -> list[Fold]:
    """The folds of each repeat, one repeat after another."""
    if n_repeats > 1 and fitter.rows.time is not None:
        raise InputError("With `time=`, every repeat would have the same folds. Leave out `repeats=`.")
    return [fold for repeat in range(n_repeats) for fold in make_outer_folds(fitter, n_folds, True, repeat)]


def nested_scores(
    recipe: Recipe, backend: Backend, budget: Budget, folds: Sequence[Fold], on_fold: Any = None
) -> Nested:
    """Run the whole procedure inside each fold. `on_fold` gets the folds done, and their number."""
    rows = backend.fitter.rows
    parts, seconds = [], []
    for fold in folds:
        selection = select(recipe, backend, budget, fold.train)
        started = perf_counter()
        parts.append(selection.model.scored(rows.take(fold.test)))
        seconds.append((selection.fit_seconds, perf_counter() - started))
        if on_fold:
            on_fold(len(parts), len(folds))
    return Nested(backend.fitter.task, parts, *np.mean(seconds, axis=0).tolist())
