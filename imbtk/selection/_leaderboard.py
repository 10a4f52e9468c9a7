"""Which recipes `compare` runs, and how it ranks them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from imbtk.decision import Evaluation, Objective, bootstrap_values, interval
from imbtk.errors import InputError
from imbtk.recipe import ENCODER_SLOTS, Recipe, Spec, resolve_recipe
from imbtk.registry import find
from imbtk.schema import Labelled
from imbtk.selection._nested import Nested
from imbtk.storage import NOT_IN_JSON

CONTROL = "control"
_DEFAULTS = (
    {"ensembler": "imbtk:bagging_rusboost"},
    {"ensembler": "imbtk:self_paced"},
    {"ensembler": "imbtk:under_bagging"},
    {"ensembler": "imbtk:single", "learner": "imbtk:lightgbm"},
    {"ensembler": "imbtk:single", "learner": "imbtk:lightgbm", "sampler": "imbtk:smote"},
    {"ensembler": "imbtk:single", "learner": "imbtk:extra_trees"},
    {"ensembler": "imbtk:single", "learner": "imbtk:logistic"},
)


@dataclass
class Placing:
    """One line of the leaderboard. One that failed has only a name and an error."""

    name: str
    run_id: str | None = None
    error: str | None = None
    rank: int | None = None
    value: float | None = None
    interval: list[float] | None = None
    #: Whether the interval of its difference from the winner includes zero.
    within_noise: bool | None = None
    misses_floor: bool = False
    metrics: dict[str, float] = field(default_factory=dict)
    fold_values: list[float] = field(default_factory=list)
    #: Means over the outer folds, for one model on one fold's rows, without its study.
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    recipe: Recipe | None = field(default=None, repr=False, metadata=NOT_IN_JSON)
    nested: Nested | None = field(default=None, repr=False, metadata=NOT_IN_JSON)


def common_objective(options: Spec, configs: Sequence[tuple[str, Spec]]) -> Objective:
    objectives = {options.objective or spec.objective or "g_mean" for _, spec in configs or [("", Spec())]}
    if len(objectives) > 1:
        raise InputError(
            f"The recipes have different objectives, {sorted(objectives)}. Choose one with `objective=`."
        )
    return Objective.parse(objectives.pop())


def candidates(
    options: Spec,
    configs: Sequence[tuple[str, Spec]],
    vary: Mapping[str, Sequence[Any]],
    data: Labelled | None,
) -> list[Placing]:
    """The recipes to compare, but for the control. `options` is laid over each where it applies."""
    for kind, choices in vary.items():
        if kind not in ("ensembler", "learner", "sampler", "extractor") or not choices:
            raise InputError(
                f"`vary=` takes ensembler, learner, sampler or extractor, with names; got {kind!r}."
            )
        for choice in choices:
            if isinstance(choice, str) and choice.lower() != "none":
                find(kind, choice)  # a misspelt name is bad input, not a recipe that failed
    shared = {kind: given for kind, given in options.slots.items() if kind in ("splitter", *ENCODER_SLOTS)}
    if configs or vary:
        bases = [(name and f"{name}: ", s.overridden(options.slots)) for name, s in configs or [("", Spec())]]
    else:
        own = [options.slots] if options.slots != shared else []
        bases = [("", Spec({**slots, **shared})) for slots in (*own, *_DEFAULTS)]
    objective = common_objective(options, configs).text

    entries: dict[str, Placing] = {}
    used: set[str] = set()
    for (file_name, base), chosen in product(bases, product(*vary.values())):
        varied = dict(zip(vary, chosen, strict=True))
        if "sampler" in vary and "ensembler" not in {**base.slots, **varied}:
            varied["ensembler"] = "imbtk:single"  # also for `none`, so that only the sampler differs
        spec = base.overridden(varied, objective)
        try:
            keys = resolve_recipe(spec, data).keys()
            pinned, search = (
                {k: v for k, v in part.items() if k in keys} for part in (options.pinned, options.search)
            )
            used |= {*pinned, *search}
            recipe = resolve_recipe(spec.overridden({}, None, pinned, search), data)
            entry = Placing(f"{file_name}{recipe.label}", recipe=recipe)
        except InputError as error:
            if len(bases) == 1 and not vary:
                raise
            entry = Placing(file_name + " ".join(f"{k}={v}" for k, v in spec.slots.items()), error=str(error))
        twin = entries.get(entry.name)
        if twin is None or twin.recipe != entry.recipe:
            name = entry.name if twin is None else f"{entry.name} #{len(entries) + 1}"
            entries[name] = replace(entry, name=name)
    if not any(entry.recipe for entry in entries.values()):
        raise InputError(next(iter(entries.values())).error)
    if unused := {*options.pinned, *options.search} - used:
        raise InputError(f"None of the compared recipes has the parameter {sorted(unused)[0]!r}.")
    return list(entries.values())


def ranked(entries: Sequence[Placing], objective: Objective) -> list[Placing]:
    """Best first. A recipe that clearly misses the objective's floor comes after all that do not."""
    done = [(entry, entry.nested) for entry in entries if entry.nested is not None]
    samples = bootstrap_values(objective, [nested.scored for _, nested in done])
    for column, (entry, nested) in enumerate(done):
        scored, folds = nested.scored, np.unique(nested.fold)
        entry.value, entry.interval = scored.value(objective), interval(samples[:, column])
        entry.metrics = scored.metrics()
        entry.fold_values = [scored.take(nested.fold == fold).value(objective) for fold in folds]
        entry.fit_seconds, entry.predict_seconds = nested.fit_seconds, nested.predict_seconds
        if objective.floor:
            intervals = Evaluation.of("nested_cv", scored).intervals
            entry.misses_floor = intervals[objective.kind][1] < objective.level
    order = sorted(range(len(done)), key=lambda i: (done[i][0].misses_floor, -(done[i][0].value or 0.0)))
    for rank, i in enumerate(order, 1):
        low, high = interval(samples[:, order[0]] - samples[:, i])
        done[i][0].rank, done[i][0].within_noise = rank, low <= 0 <= high
    return [done[i][0] for i in order] + [entry for entry in entries if entry.nested is None]
