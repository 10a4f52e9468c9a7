"""How much of the work a trial does. A few members, or a part of the rows, rank settings nearly as the whole does."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from imbtk.runtime.tasks import Problem
from imbtk.training.recipe import Recipe
from imbtk.training.tuning._trial import Trial
from imbtk.training.validation import Fold

#: The members that a trial fits, on a small table and on a large one, and those of a usual tuned ensemble.
_TRIAL_MEMBERS, _MEMBERS_IF_LARGE, _USUAL_MEMBERS = 3, 2, 20
#: A table is large if one fold scores so many. The order of the trials is then clear, and each fit is slow.
_MANY_POSITIVES, _MANY_ROWS = 500, 10_000
#: The screening step learns from one in so many rows, or from more if that leaves too few positives.
_SCREENED = 5
_PLENTY_OF_REFERENCE_ROWS = 5000
#: One runner-up joins the best trial for every so many trials, up to a limit.
_TRIALS_FOR_A_RUNNER_UP, _MOST_RUNNERS_UP = 6, 4


class Steps(NamedTuple):
    """The fits of one trial, and those that give the winner's out-of-fold scores."""

    #: At most one fit on a sample of the rows, which only decides whether the trial goes on.
    screening: list[Fold]
    folds: list[Fold]
    final: list[Fold]

    @classmethod
    def whole(cls, folds: Sequence[Fold]) -> "Steps":
        return cls([], same := list(folds), same)

    @classmethod
    def of(cls, recipe: Recipe, problems: Sequence[Problem], folds: Sequence[Fold]) -> "Steps":
        rows, first, steps = problems[recipe.problem or 0].rows, folds[0], cls.whole(folds)
        is_rare = rows.y == (2 * rows.y.sum() < len(rows))  # the positives may be the common class
        is_large = is_rare[first.test].sum() >= _MANY_POSITIVES and len(first.test) >= _MANY_ROWS
        if is_large and (step := min(_SCREENED, is_rare[first.train].sum() // _MANY_POSITIVES)) > 1:
            sample = first.train[::step]
            steps.screening.append(replace(first, train=sample, reference=sample[:0], n_members=1))
        if not recipe.fits_some_members:
            return steps
        few = [replace(fold, n_members=_MEMBERS_IF_LARGE if is_large else _TRIAL_MEMBERS) for fold in folds]
        # Plenty of reference rows bring the scores of a few members to the whole ensemble's scale.
        is_plenty = sum(len(fold.reference) for fold in folds) >= _PLENTY_OF_REFERENCE_ROWS
        if is_large and is_plenty and rows.sampling_weight is None and len(problems) == 1:
            return cls(steps.screening, few, few)
        return steps._replace(folds=[replace(fold, reference=fold.reference[:0]) for fold in few])

    @property
    def final_work(self) -> float:
        """The work of the `final` fits, as a multiple of one trial's. It is 0 if the winner has done them already."""
        return 0 if self.final is self.folds else _USUAL_MEMBERS / (self.folds[0].n_members or 1)

    def runners_up(self, recipe: Recipe, ranked: Sequence[Trial], n_trials: int) -> list[dict[str, Any]]:
        """The settings that add members to the best trial's. With few positives, any of them may be the true best."""
        if self.folds[0].n_members != _TRIAL_MEMBERS:
            return []
        count, keys = min(n_trials // _TRIALS_FOR_A_RUNNER_UP, _MOST_RUNNERS_UP), recipe.member_keys()
        return [
            {key: trial.params[key] for key in keys if key in trial.params}
            for trial in ranked[1 : 1 + count]
            if keys
        ]
