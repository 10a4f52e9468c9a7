"""The `auto` ensembler: scores a portfolio of unlike recipes out of fold, and blends them."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from time import monotonic
from typing import Any

import numpy as np

from imbtk.core.catalog.portfolios import LINEAR
from imbtk.core.errors import ImbtkError, InputError, Note
from imbtk.core.registry import loadable, suggestion
from imbtk.training.execution import Backend
from imbtk.training.fitting import FoldFitter, FoldScores, Member, check_fit
from imbtk.training.recipe import Recipe, is_encoder_slot
from imbtk.training.selection._blending import Candidate, member_recipe, weighed, weights_in_words
from imbtk.training.tuning import Budget, Observer, Tuned, tune
from imbtk.training.validation import Fold

MEMBERS = "ensembler.members"
#: From this many sparse columns of an encoder, they decide the portfolio, unless the table has more of its own.
_WIDE = 256


def portfolio(
    recipe: Recipe, fitter: FoldFitter, folds: list[Fold]
) -> tuple[list[Member], list[Note], set[str]]:
    """The untuned members that can work on these rows, a note on each of the others, and those too slow to tune."""
    if recipe.slots["ensembler"].prototype is not None:
        raise InputError('Give ensembler="auto" by name; one ImbalancedClassifier cannot hold another.')
    for key in (key for key in recipe.search if key.startswith("ensembler.")):
        fitter.task.require("tuned blend", key)
    built_in, usual = _built_in(recipe, fitter, folds[-1])
    plugins, named = _from_plugins(built_in), recipe.pinned.get(MEMBERS)
    known = {**built_in, **plugins}
    names = (
        [name.strip() for name in named.split(",")] if isinstance(named, str) else named or [*usual, *plugins]
    )
    keys = [
        key for key in (*recipe.pinned, *recipe.search) if key.startswith("ensembler.") and key != MEMBERS
    ]
    for name in (*names, *(key.split(".")[1] for key in keys)):
        if name not in known:
            raise InputError(
                f"auto has no member {name!r}.{suggestion(name, known)} For {fitter.task.name}, its members are "
                f"{', '.join(known)}, and their parameters have keys like ensembler.lightgbm.learner.num_leaves."
            )
    members, notes = [], []
    for name in dict.fromkeys(names):
        search = {key: values.to_dict() for key, values in _of_member(name, recipe.search).items()}
        pinned, found = _of_member(name, recipe.pinned), _of_member(name, recipe.found)
        own = member_recipe(recipe, known[name], pinned=pinned, search=search, found=found)
        try:
            check_fit(own, fitter.problems, folds)
        except InputError as error:
            if named:
                raise
            notes.append(_left_out(name, error))
        else:
            members.append(Member(name, own, [replace(own, found={}).start()] * len(fitter.problems)))
    slow = {name for name in names if known[name].get("slow") and not _of_member(name, recipe.search)}
    return members, notes, slow


def _built_in(
    recipe: Recipe, fitter: FoldFitter, fold: Fold
) -> tuple[Mapping[str, Mapping[str, Any]], list[str]]:
    """The task's portfolio. Only fitting shows what an encoder from elsewhere gives, and the members use that fit again."""
    n_rows, n_columns = len(fold.train), fitter.rows.X.shape[1]
    encoders = [slot for name, slot in recipe.slots.items() if is_encoder_slot(name)]
    if any(slot.component.distribution != "imbtk" or slot.prototype is not None for slot in encoders):
        width = fitter.sparse_width(member_recipe(recipe, LINEAR), fold)
        if width >= max(_WIDE, n_columns):
            return fitter.task.sparse_portfolio(n_rows, n_columns + width)
    return fitter.task.portfolio(n_rows, n_columns)


def select_blend(
    recipe: Recipe, backend: Backend, folds: list[Fold], budget: Budget, observer: Observer
) -> tuple[list[Candidate], Tuned, list[Note]]:
    """Score the members untuned, weigh them, and spend the trials on the leading one."""
    deadline, fitter = monotonic() + (budget.timeout or np.inf), backend.fitter
    members, notes, slow = portfolio(recipe, fitter, folds)
    # Weights come before tuning: a tuned member's out-of-fold scores are optimistic, and would win too much.
    tested = np.concatenate([fold.test for fold in folds])
    candidates, study = (
        weighed(_score_members(members, backend, folds, deadline, notes), fitter, tested),
        Tuned({}, []),
    )
    if "tuned blend" not in fitter.task.unsupported:
        study = _tune_leader(candidates, slow, backend, folds, budget, observer, deadline)
    elif budget.n_trials:
        notes.append(
            Note("blend", f"With {fitter.task.name}, auto blends its members untuned, and runs no trials.")
        )
    return candidates, study, [*notes, Note("blend", f"auto blends {weights_in_words(candidates)}.")]


def _tune_leader(
    candidates: list[Candidate],
    slow: Collection[str],
    backend: Backend,
    folds: list[Fold],
    budget: Budget,
    observer: Observer,
    end: float,
) -> Tuned:
    """Tune the member with the largest weight. The result joins `candidates` with half of that weight.

    A `slow` member is tuned only if no other can be. Without trials, what an earlier study found joins in the same way.
    """
    tunable = [
        c for c in candidates if (c.member.recipe.space() if budget.n_trials else c.member.recipe.found)
    ]
    if not tunable:
        return Tuned({}, [])
    leader = max(tunable, key=lambda each: (each.member.name not in slow, each.member.weight))
    # Room for one more trial and for the tuned model's refit, each slower than the untuned ones.
    spare = end - monotonic() - _refit_reserve(candidates) - (3 + len(folds)) * leader.refit_seconds
    if spare <= 0 and not observer.shared:
        return Tuned({}, [])
    name = leader.member.name
    study = tune(leader.member.recipe, backend, folds, replace(budget, timeout=max(spare, 1e-3)), observer)
    if [study.params] != leader.member.params:
        leader.member = replace(leader.member, weight=leader.member.weight / 2)
        tuned = Candidate(
            replace(leader.member, name=f"tuned {name}", params=[study.params]),
            study.scores,
        )
        candidates.append(tuned.calibrated(backend.fitter, np.concatenate([fold.test for fold in folds])))
    return replace(study, params={f"ensembler.{name}.{key}": value for key, value in study.params.items()})


def _score_members(
    members: list[Member], backend: Backend, folds: list[Fold], deadline: float, notes: list[Note]
) -> list[Candidate]:
    candidates: list[Candidate] = []
    errors: list[ImbtkError] = []
    for member in members:
        # The first member that works is finished whatever the clock says, so that there is a model.
        limit = deadline - _refit_reserve(candidates) if candidates else np.inf
        try:
            if results := _score_in_time(member, backend, folds, limit):
                candidates.append(Candidate.of(member, results))
            else:
                notes.append(_left_out(member.name, "there is no time for it."))
        except ImbtkError as error:
            errors.append(error)
            notes.append(_left_out(member.name, error))
    if not candidates:
        raise errors[0] if errors else InputError(" ".join(notes))
    return candidates


def _score_in_time(member: Member, backend: Backend, folds: list[Fold], limit: float) -> list[FoldScores]:
    """Every fold's scores, or none once it is clear that the folds and the refit will not end by `limit`."""
    tasks, done = [(*fit, fold) for fit in member.fits() for fold in folds], []
    if monotonic() > limit:
        return []
    with closing(backend.score(tasks)) as results:
        for result in results:
            done.append(result)
            waves_left = (len(tasks) - len(done)) // backend.n_jobs
            ends = monotonic() + waves_left * (result.fit_seconds + result.predict_seconds)
            if ends + 1.4 * len(member.fits()) * min(each.fit_seconds for each in done) > limit:
                return []
    return done


def _refit_reserve(candidates: Sequence[Candidate]) -> float:
    return 1 + sum(each.refit_seconds for each in candidates)


def _left_out(name: str, reason: Any) -> Note:
    return Note("member-left-out", f"auto leaves out {name}: {reason}")


def _from_plugins(taken: Collection[str]) -> dict[str, dict[str, str]]:
    recipes: dict[str, dict[str, str]] = {}
    for kind in ("learner", "ensembler", "sampler", "extractor"):
        for entry in loadable(kind):
            if entry.declaration.portfolio:
                name = entry.qualified_name if entry.name in (*taken, *recipes) else entry.name
                recipes[name] = {"ensembler": "imbtk:single", kind: entry.qualified_name}
    return recipes


def _of_member(name: str, section: Mapping[str, Any]) -> dict[str, Any]:
    prefix = f"ensembler.{name}."
    return {key.removeprefix(prefix): value for key, value in section.items() if key.startswith(prefix)}
