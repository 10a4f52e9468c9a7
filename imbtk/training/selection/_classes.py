"""Selecting for many classes: tunes each class's model, then mixes, calibrates and sets the offsets out of fold."""

from collections.abc import Sequence
from dataclasses import replace
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from imbtk.core.errors import InputError
from imbtk.data.cells import listing
from imbtk.metrics import (
    ClassCalibration,
    ClassScores,
    check_class_objective,
    class_offsets,
    decide,
    mixture_shares,
)
from imbtk.training.execution import Backend
from imbtk.training.fitting import ClassWorkspace, Workspace, check_fit
from imbtk.training.recipe import OF_CLASS, THRESHOLD, Recipe, resolve_recipe
from imbtk.training.selection._blending import LINEAR, wants_linear
from imbtk.training.selection._class_auto import class_portfolio, score_portfolio
from imbtk.training.selection._class_blueprint import ClassBackends, ClassBlueprint, ClassMember
from imbtk.training.tuning import Budget, Observer, Trial, Tuned, tune
from imbtk.training.validation import Fold, small_class_warnings


class Settled(NamedTuple):
    blueprint: ClassBlueprint
    #: The trials of all classes. Those of class k are numbered from k times the budget.
    tuned: Tuned
    out_of_fold: ClassScores
    notes: list[str]
    warnings: list[str]


def check_class_recipe(recipe: Recipe, workspace: Workspace, folds: Sequence[Fold]) -> None:
    check_class_objective(recipe.objective)
    if not recipe.threshold_is_free:
        raise InputError(
            "A threshold is for two classes, so it cannot be pinned or limited here. Many classes are decided by an "
            "offset for each, which follows `objective=`."
        )
    classes = ClassWorkspace(workspace.rows, workspace.schema, workspace.seed)
    for own in classes.each:
        check_fit(recipe, own.rows, own.schema.labels, folds)
    if recipe.declaration.selects:
        if searched := [key for key in recipe.search if key.startswith("ensembler.")]:
            raise InputError(f"With many classes auto runs no study, so {searched[0]} can only be pinned.")
        class_portfolio(recipe, classes, folds)


def select_classes(
    recipe: Recipe, backend: Backend, folds: Sequence[Fold], budget: Budget, observer: Observer
) -> Settled:
    backends, workspace = ClassBackends(backend), backend.workspace
    if recipe.declaration.selects:
        tuned, (scored, notes) = Tuned({}, []), score_portfolio(recipe, backends, folds, budget.timeout)
        notes += ["With many classes, auto blends its members untuned, and runs no trials."] * bool(
            budget.n_trials
        )
    else:
        member = ClassMember(recipe.label, recipe)
        tuned, notes = _tune_each(member, backends, folds, budget, observer)
        scored = [(member, member.calibrated(tuned.scores, backends, folds))]
        if wants_linear(recipe):
            linear = ClassMember("logistic", resolve_recipe(recipe.encoding_spec(LINEAR)))
            scored.append((linear, linear.out_of_fold(backends, folds)))

    tested = workspace.rows.take(np.concatenate([fold.test for fold in folds]), features=False)
    y, weight, probabilities = tested.y, tested.weight, np.array([own for _, own in scored])
    shares = mixture_shares(y, probabilities, weight)
    members = [replace(m, share=float(share)) for (m, _), share in zip(scored, shares, strict=True) if share]
    if len(scored) > 1:
        ranked = sorted(members, key=lambda member: -member.share)
        notes.append(f"The model blends {', '.join(f'{m.name} {m.share:.0%}' for m in ranked)}.")
    mixed = np.einsum("m,mrk->rk", shares, probabilities)
    calibration = ClassCalibration.fit(y, mixed, weight)
    probability = calibration.probability(mixed)
    offsets = class_offsets(recipe.objective, y, probability, weight)
    out_of_fold = ClassScores(
        y, probability, probability, decide(probability, offsets), weight, tested.groups
    )

    confusion = out_of_fold.matrix(weighted=False)
    blueprint = ClassBlueprint(replace(recipe, found=tuned.params), members, calibration, confusion, offsets)
    learned = workspace.rows.take(np.union1d(folds[-1].train, folds[-1].test), features=False)
    warnings: list[str] = [*small_class_warnings(learned, workspace.schema.labels)]
    if failed := [trial for trial in tuned.trials if trial.state == "failed"]:
        warnings.append(f"{len(failed)} of {len(tuned.trials)} trials failed. The first: {failed[0].reason}")
    return Settled(blueprint, replace(tuned, scores=[]), out_of_fold, [*recipe.notes, *notes], warnings)


def _tune_each(
    member: ClassMember, backends: ClassBackends, folds: Sequence[Fold], budget: Budget, observer: Observer
) -> tuple[Tuned, list[str]]:
    """A study for each class against the rest. The result has an array of scores for each class."""
    recipe, labels = member.recipe, backends.workspace.schema.labels.classes
    deadline, total, untuned = monotonic() + (budget.timeout or np.inf), Tuned({}, []), []
    for code, (label, backend) in enumerate(zip(labels, backends.each, strict=True)):
        y, prefix = backend.workspace.rows.y, f"{OF_CLASS}{label}]."
        own_budget = replace(
            budget, timeout=budget.timeout and max(1e-3, (deadline - monotonic()) / (len(labels) - code))
        )
        if budget.n_trials and not all(0 < y[fold.test].sum() < len(fold.test) for fold in folds):
            own_budget = replace(budget, n_trials=0)
            untuned.append(label)
        own = _of_class(recipe, prefix)
        tuned = tune(own, backend, folds, own_budget, _observer(observer, code * budget.n_trials, budget))
        backend.forget()
        member.params.append(tuned.params)
        total.params |= {prefix + key: value for key, value in tuned.params.items()}
        total.scores.append(np.concatenate(tuned.scores))
        total.trials += [_numbered(trial, code * budget.n_trials) for trial in tuned.trials]
    note = f"Some folds have no row of {listing(untuned)} to judge a trial by, so those models are not tuned."
    return total, [note] * bool(untuned)


def _of_class(recipe: Recipe, prefix: str) -> Recipe:
    """With what an earlier study found for this class. Its own study is for the ranking, as the offsets come later."""
    found: dict[str, Any] = {k: v for k, v in recipe.found.items() if not k.startswith(OF_CLASS)}
    found |= {
        key.removeprefix(prefix): value for key, value in recipe.found.items() if key.startswith(prefix)
    }
    ranking = "average_precision" if recipe.objective.kind == "macro_f1" else "roc_auc"
    search = {key: values for key, values in recipe.search.items() if key != THRESHOLD}
    return replace(recipe, found=found, search=search, objective=recipe.objective.parse(ranking))


def _observer(observer: Observer, first: int, budget: Budget) -> Observer:
    own = [trial for trial in observer.earlier if first <= trial.number < first + budget.n_trials]
    return Observer(
        lambda trial: observer.on_trial(_numbered(trial, first)), [_numbered(trial, -first) for trial in own]
    )


def _numbered(trial: Trial, shift: int) -> Trial:
    return replace(trial, number=trial.number + shift)
