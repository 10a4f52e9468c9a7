"""Tunes a recipe for each of its task's problems."""

from collections.abc import Sequence
from dataclasses import replace
from time import monotonic

import numpy as np

from imbtk.core.errors import Note
from imbtk.data.cells import listing, tidy
from imbtk.runtime.tasks import OF_CLASS
from imbtk.training.execution import Backend
from imbtk.training.fitting import Member
from imbtk.training.recipe import Recipe
from imbtk.training.selection._blending import Candidate
from imbtk.training.tuning import Budget, Observer, Trial, Tuned, tune
from imbtk.training.validation import Fold


def tune_each(
    recipe: Recipe, backend: Backend, folds: Sequence[Fold], budget: Budget, observer: Observer
) -> tuple[Candidate, Tuned, list[Note]]:
    """One study after another. The trials of problem k are numbered from k times the budget."""
    problems, objective = (
        backend.fitter.problems,
        backend.fitter.task.problem_objective(recipe.objective),
    )
    deadline, total, untuned = monotonic() + (budget.timeout or np.inf), Tuned({}, []), []
    params, common = [], {key: value for key, value in recipe.found.items() if not key.startswith(OF_CLASS)}
    for number, (rows, labels, prefix) in enumerate(problems):
        if number:
            backend.forget()
        own_budget = replace(
            budget, timeout=budget.timeout and max(1e-3, (deadline - monotonic()) / (len(problems) - number))
        )
        if budget.n_trials and not all(0 < rows.y[fold.test].sum() < len(fold.test) for fold in folds):
            own_budget = replace(budget, n_trials=0)
            untuned.append(labels.positive)
        spelled = (prefix, tidy(prefix))  # imbtk 0.2 normalised the label
        found = {
            key.removeprefix(p): v for p in spelled for key, v in recipe.found.items() if key.startswith(p)
        }
        own = replace(recipe, problem=number, found=common | found, objective=objective)
        first, is_last = number * budget.n_trials, number == len(problems) - 1
        tuned = tune(
            own, backend, folds, own_budget, _shifted(observer, first, np.inf if is_last else budget.n_trials)
        )
        params.append(tuned.params)
        total.params |= {prefix + key: value for key, value in tuned.params.items()}
        total.scores += tuned.scores
        total.trials += [_numbered(trial, first) for trial in tuned.trials]
        total.study = None if prefix else tuned.study
    text = f"Some folds have no row of {listing(untuned)} to judge a trial by, so those models are not tuned."
    notes = [Note("class-not-tuned", text)] * bool(untuned)
    return Candidate(Member(recipe.label, recipe, params), total.scores), total, notes


def _shifted(observer: Observer, first: int, count: float) -> Observer:
    """For the study whose trials have `count` numbers from `first`."""
    own = [_numbered(trial, -first) for trial in observer.earlier if 0 <= trial.number - first < count]
    return replace(observer, on_trial=lambda trial: observer.on_trial(_numbered(trial, first)), earlier=own)


def _numbered(trial: Trial, shift: int) -> Trial:
    return replace(trial, number=trial.number + shift)
