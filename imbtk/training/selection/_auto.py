"""The `auto` ensembler: scores a portfolio of unlike recipes out of fold, and blends them."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from time import monotonic
from typing import Any

import numpy as np

from imbtk.core.errors import ComponentError, ImbtkError, InputError
from imbtk.core.registry import entries, load, suggestion
from imbtk.training.execution import Backend
from imbtk.training.fitting import FoldScores, Member, Workspace, check_fit
from imbtk.training.recipe import Recipe, Spec, resolve_recipe
from imbtk.training.selection._blending import LINEAR, Candidate, settled, single, weighed
from imbtk.training.tuning import Budget, Observer, Tuned, tune
from imbtk.training.validation import Fold

MEMBERS = "ensembler.members"


_SMOOTH = {"min_child_samples": 5, "colsample_bytree": 0.7, "reg_lambda": 1.0}
_SHALLOW = {"min_child_samples": 50, "colsample_bytree": 0.4, "reg_lambda": 20.0, "max_bin": 63}
#: Unbalanced, they are best at sharp borders. Where the classes overlap, the blend has other members.
_KERNELS = {
    "gaussian_svm": single("kernel_svm", balance=0.0),
    "laplace_svm": single("kernel_svm", balance=0.0, kernel="laplace", C=5.0),
}
#: A kernel member stores 4 kB for each column.
_MOST_KERNEL_COLUMNS = 1000
#: In the order of fitting: when time runs out, the last ones are left out. k-NN is no member: it adds
#: nothing measurable to these, and would put the training rows into the model.
_PORTFOLIO = {
    "bagging_rusboost": Spec({"ensembler": "imbtk:bagging_rusboost"}),
    "lightgbm": single("lightgbm"),
    "logistic": LINEAR,
    "smooth_lightgbm": single("lightgbm", extra_trees=True, n_estimators=200, learning_rate=0.06, **_SMOOTH),
    "shallow_lightgbm": single("lightgbm", num_leaves=8, n_estimators=200, learning_rate=0.04, **_SHALLOW),
    "extra_trees": single("extra_trees", criterion="entropy", n_estimators=150),
    **_KERNELS,
    "self_paced": Spec({"ensembler": "imbtk:self_paced"}),
    "under_bagging": Spec({"ensembler": "imbtk:under_bagging"}),
}
#: From this many rows in a fold, the quick members go first, since a fit cannot be stopped once it has begun.
_LARGE, _QUICK = (
    20_000,
    ("shallow_lightgbm", "under_bagging", "logistic", "smooth_lightgbm", "bagging_rusboost"),
)


def portfolio(recipe: Recipe, workspace: Workspace, folds: list[Fold]) -> tuple[dict[str, Recipe], list[str]]:
    """The members that can work on these rows, and a note on each of the others."""
    if recipe.slots["ensembler"].prototype is not None:
        raise InputError('Give ensembler="auto" by name; one ImbalancedClassifier cannot hold another.')
    specs = _PORTFOLIO | _from_plugins()
    named = recipe.pinned.get(MEMBERS)
    names = [name.strip() for name in named.split(",")] if isinstance(named, str) else list(named or specs)
    if not named:
        # The forest's cost grows fastest with the table, and the shallow trees need many rows.
        large = len(folds[-1].train) > _LARGE
        names.remove("extra_trees" if large else "shallow_lightgbm")
        names = list(dict.fromkeys([*_QUICK * large, *names]))
        # A kernel learns from few rows.
        if large or workspace.rows.X.shape[1] > _MOST_KERNEL_COLUMNS:
            names = [name for name in names if name not in _KERNELS]
    keys = [
        key for key in (*recipe.pinned, *recipe.search) if key.startswith("ensembler.") and key != MEMBERS
    ]
    for name in (*names, *(key.split(".")[1] for key in keys)):
        if name not in specs:
            raise InputError(
                f"auto has no member {name!r}.{suggestion(name, specs)} Its members are {', '.join(specs)}, and "
                "their parameters have keys like ensembler.lightgbm.learner.num_leaves."
            )
    members, notes = {}, []
    for name in names:
        search = {key: values.to_dict() for key, values in _of_member(name, recipe.search).items()}
        spec = recipe.encoding_spec(specs[name]).overridden(
            {}, recipe.objective.text, _of_member(name, recipe.pinned), search
        )
        member = resolve_recipe(replace(spec, found=_of_member(name, recipe.found)))
        try:
            check_fit(member, workspace.rows, workspace.schema.labels, folds)
        except InputError as error:
            if named:
                raise
            notes.append(f"auto leaves out {name}: {error}")
        else:
            members[name] = member
    return members, notes


def select_blend(
    recipe: Recipe, backend: Backend, folds: list[Fold], budget: Budget, observer: Observer
) -> tuple[list[Member], Tuned, list[str]]:
    """Score the members untuned, weigh them, and spend the trials on the leading one."""
    deadline = monotonic() + (budget.timeout or np.inf)
    candidates, notes = portfolio(recipe, backend.workspace, folds)
    members = _score_members(candidates, backend, folds, deadline, notes)
    # Shares come before tuning: a tuned member's out-of-fold scores are optimistic, and would win too much.
    members = weighed(members, backend.workspace.rows, folds)
    study = _tune_leader(members, backend, folds, budget, observer, deadline)
    chosen, scores, shares = settled(members, backend.workspace.rows, folds)
    return chosen, replace(study, scores=scores), [*notes, f"auto blends {shares}."]


def _tune_leader(
    members: list[Candidate],
    backend: Backend,
    folds: list[Fold],
    budget: Budget,
    observer: Observer,
    end: float,
) -> Tuned:
    """Tune the member with the largest share. The result joins `members` with half of that share.

    Without trials, what an earlier study found joins in the same way.
    """
    tunable = [m for m in members if (m.recipe.space() if budget.n_trials else m.recipe.found)]
    if not tunable:
        return Tuned({}, [])
    leader = max(tunable, key=lambda member: member.share)
    # Room for one more trial and for the tuned model's refit, each slower than the untuned ones.
    spare = end - monotonic() - _refit_reserve(members) - (3 + len(folds)) * leader.refit_seconds
    if spare <= 0 and not observer.shared:
        return Tuned({}, [])
    study = tune(leader.recipe, backend, folds, replace(budget, timeout=max(spare, 1e-3)), observer)
    if study.params != leader.params:
        leader.share /= 2
        members.append(replace(leader, name=f"tuned {leader.name}", params=study.params, scores=study.scores))
    return replace(
        study, params={f"ensembler.{leader.name}.{key}": value for key, value in study.params.items()}
    )


def _score_members(
    candidates: dict[str, Recipe], backend: Backend, folds: list[Fold], deadline: float, notes: list[str]
) -> list[Candidate]:
    members: list[Candidate] = []
    errors: list[ImbtkError] = []
    for name, recipe in candidates.items():
        # The first member that works is finished whatever the clock says, so that there is a model.
        limit = deadline - _refit_reserve(members) if members else np.inf
        try:
            results = _score_in_time(recipe, backend, folds, limit)
        except ImbtkError as error:
            errors.append(error)
            notes.append(f"auto leaves out {name}: {error}")
            continue
        if results:
            scores = [result.scores for result in results]
            members.append(Candidate(name, recipe, _untuned(recipe), scores, _refit_time(results)))
        else:
            notes.append(f"auto leaves out {name}: there is no time for it.")
    if not members:
        raise errors[0]
    return members


def _score_in_time(recipe: Recipe, backend: Backend, folds: list[Fold], limit: float) -> list[FoldScores]:
    """Every fold's scores, or none once it is clear that the folds and the refit will not end by `limit`."""
    started, done = monotonic(), []
    if started > limit:
        return []
    with closing(backend.score([(recipe, _untuned(recipe), fold) for fold in folds])) as results:
        for result in results:
            done.append(result)
            waves_left = (len(folds) - len(done)) // backend.n_jobs
            ends = monotonic() + waves_left * (result.fit_seconds + result.predict_seconds)
            if ends + _refit_time(done) > limit:
                return []
    return done


def _untuned(recipe: Recipe) -> dict[str, Any]:
    return replace(recipe, found={}).start()


def _refit_time(results: Sequence[FoldScores]) -> float:
    return 1.4 * min(result.fit_seconds for result in results)


def _refit_reserve(members: Sequence[Candidate]) -> float:
    return 1 + sum(member.refit_seconds for member in members)


def _from_plugins() -> dict[str, Spec]:
    specs: dict[str, Spec] = {}
    for kind in ("learner", "ensembler", "sampler", "extractor"):
        for entry in entries(kind):
            try:
                joins = load(entry).declaration.portfolio
            except ComponentError:
                continue  # a broken plugin breaks only itself
            if joins:
                name = entry.qualified_name if entry.name in _PORTFOLIO | specs else entry.name
                specs[name] = Spec({"ensembler": "imbtk:single", kind: entry.qualified_name})
    return specs


def _of_member(name: str, section: Mapping[str, Any]) -> dict[str, Any]:
    prefix = f"ensembler.{name}."
    return {key.removeprefix(prefix): value for key, value in section.items() if key.startswith(prefix)}
