"""How much of the work a trial does. A few members, or a part of the rows, rank settings nearly as the whole does."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from imbtk.data.schema import Rows
from imbtk.training.recipe import Recipe
from imbtk.training.tuning._trial import Trial
from imbtk.training.validation import Fold

_TRIAL_MEMBERS, _USUAL_MEMBERS = 3, 15
#: With so many positives in a fold, the order of the trials is clear, and each fit is slow.
_MANY_POSITIVES = 1000
#: The screening step has one in so many rows, and one trial in so many goes on from there.
_ROWS_FOR_ONE, TRIALS_FOR_ONE = 3, 6
#: One runner-up joins the best trial for every so many trials, up to a limit.
_TRIALS_FOR_A_RUNNER_UP, _MOST_RUNNERS_UP = 6, 4


class Steps(NamedTuple):
    """The fits of one trial."""

    #: At most one fit on a sample of the rows, which only decides whether the trial goes on.
    screening: list[Fold]
    folds: list[Fold]

    @classmethod
    def of(cls, recipe: Recipe, rows: Rows, folds: Sequence[Fold]) -> "Steps":
        first, screening = folds[0], []
        is_large = rows.y[first.test].sum() >= _MANY_POSITIVES
        if is_large and rows.y[sample := first.train[::_ROWS_FOR_ONE]].sum() >= _MANY_POSITIVES / 2:
            screening = [replace(first, train=sample, reference=sample[:0], n_members=1)]
        if recipe.fits_some_members:
            n_members = 2 if is_large else _TRIAL_MEMBERS
            folds = [replace(fold, reference=fold.reference[:0], n_members=n_members) for fold in folds]
        return cls(screening, list(folds))

    @property
    def n_members(self) -> int | None:
        return self.folds[0].n_members

    @property
    def final_work(self) -> float:
        """The work of scoring the folds after the study, as a multiple of one trial's. Whole trials leave none."""
        return _USUAL_MEMBERS / self.n_members if self.n_members else 0

    def runners_up(self, recipe: Recipe, ranked: Sequence[Trial], n_trials: int) -> list[dict[str, Any]]:
        """The settings that add members to the best trial's. With few positives, any of them may be the true best."""
        if self.n_members != _TRIAL_MEMBERS:
            return []
        count, keys = min(n_trials // _TRIALS_FOR_A_RUNNER_UP, _MOST_RUNNERS_UP), recipe.member_keys()
        return [
            {key: trial.params[key] for key in keys if key in trial.params}
            for trial in ranked[1 : 1 + count]
            if keys
        ]
