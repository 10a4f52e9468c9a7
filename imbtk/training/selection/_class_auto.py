"""`auto` for many classes: learners that take them all at once, beside recipes that take one against the rest."""

from collections.abc import Sequence
from time import monotonic

import numpy as np

from imbtk.core.errors import ImbtkError, InputError
from imbtk.core.registry import suggestion
from imbtk.training.fitting import ClassWorkspace, check_fit
from imbtk.training.recipe import Recipe, Spec, resolve_recipe
from imbtk.training.selection._auto import MEMBERS, _from_plugins, _of_member
from imbtk.training.selection._blending import LINEAR, single
from imbtk.training.selection._class_blueprint import ClassBackends, ClassMember
from imbtk.training.validation import Fold

_BOOSTED = {"min_child_samples": 10, "colsample_bytree": 0.7, "reg_lambda": 1.0, "num_leaves": 16}
_JOINT = {
    "lightgbm": single("lightgbm", **_BOOSTED),
    "extra_trees": single("extra_trees", criterion="entropy", n_estimators=150, max_features=0.4),
    "random_forest": single("random_forest", criterion="entropy", n_estimators=100),
}
#: In the order of fitting: when time runs out, the last ones are left out.
_PORTFOLIO = {
    "bagging_rusboost": Spec({"ensembler": "imbtk:bagging_rusboost"}),
    **_JOINT,
    "logistic": LINEAR,
}
#: A forest's size grows with its rows times its classes. Beyond this many, there is none unless it is named.
_MOST_FOREST_CELLS = 150_000


def class_portfolio(
    recipe: Recipe, workspace: ClassWorkspace, folds: Sequence[Fold]
) -> tuple[list[ClassMember], list[str]]:
    """The members that can work on these rows, and a note on each of the others."""
    if recipe.slots["ensembler"].prototype is not None:
        raise InputError('Give ensembler="auto" by name; one ImbalancedClassifier cannot hold another.')
    specs, named = _from_plugins() | _PORTFOLIO, recipe.pinned.get(MEMBERS)
    names = [name.strip() for name in named.split(",")] if isinstance(named, str) else list(named or ())
    if not names:
        large = len(folds[-1].train) * len(workspace.each) > _MOST_FOREST_CELLS
        names = [n for n in _PORTFOLIO | specs if not (large and n in ("extra_trees", "random_forest"))]
    keys = [key for key in recipe.pinned if key.startswith("ensembler.") and key != MEMBERS]
    for name in (*names, *(key.split(".")[1] for key in keys)):
        if name not in specs:
            raise InputError(
                f"With many classes, auto has no member {name!r}.{suggestion(name, specs)} Its members are "
                f"{', '.join(specs)}."
            )
    members, notes = [], []
    for name in names:
        spec = recipe.encoding_spec(specs[name])
        member = resolve_recipe(spec.overridden({}, None, _of_member(name, recipe.pinned), {}))
        try:
            for own in workspace.each:
                check_fit(member, own.rows, own.schema.labels, folds)
        except InputError as error:
            if named:
                raise
            notes.append(f"auto leaves out {name}: {error}")
        else:
            members.append(ClassMember(name, member, joint=name in _JOINT))
    return members, notes


def score_portfolio(
    recipe: Recipe, backends: ClassBackends, folds: Sequence[Fold], timeout: float | None
) -> tuple[list[tuple[ClassMember, np.ndarray]], list[str]]:
    """Each member that works, with its out-of-fold probabilities; and notes."""
    started, scored, errors = monotonic(), list[tuple[ClassMember, np.ndarray]](), []
    members, notes = class_portfolio(recipe, backends.workspace, folds)
    for member in members:
        # Another member is taken to last as long as the earlier ones did, and each needs one more fit at the end.
        spent = (monotonic() - started) * (1 + 1.4 / len(folds))
        if scored and timeout and spent * (1 + 1 / len(scored)) > timeout:
            notes.append(f"auto leaves out {member.name}: there is no time for it.")
            continue
        try:
            scored.append((member, member.out_of_fold(backends, folds)))
        except ImbtkError as error:
            errors.append(error)
            notes.append(f"auto leaves out {member.name}: {error}")
    if not scored:
        raise errors[0] if errors else InputError(" ".join(notes))
    return scored, notes
