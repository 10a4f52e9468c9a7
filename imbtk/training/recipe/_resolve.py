"""From what the user asked for to a recipe: fills in the defaults, and refuses what cannot work."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from imbtk.components.base import check_number
from imbtk.components.encoders import FEW_VALUES
from imbtk.core.contract import COLUMN_TYPES, METHODS, Range
from imbtk.core.errors import InputError, Note
from imbtk.core.registry import component_of, find, suggestion
from imbtk.data.cells import listing
from imbtk.data.schema import Labelled, Rows
from imbtk.metrics import Objective
from imbtk.runtime.storage import NOT_STORED
from imbtk.runtime.tasks import OF_CLASS, BinaryTask, task_of
from imbtk.training.recipe._config import SLOTS, RecipeConfig, encoded_columns, is_encoder_slot, split_key
from imbtk.training.recipe._directions import with_directions
from imbtk.training.recipe._recipe import PAIRS, PER_MEMBER, RUNNERS_UP, THRESHOLD, WIRING, Recipe, Slot

_WIDE = 400
#: The declared ranges of imbtk 0.1 and 0.2, where they have changed since.
_EARLIER_RANGES = {
    "imbtk:bagging_rusboost": {"ensembler.max_depth": Range(2, 10), "ensembler.n_estimators": Range(5, 20)},
    "imbtk:rusboost": {"ensembler.max_depth": Range(2, 10)},
}


def resolve_recipe(recipe_config: RecipeConfig, data: Labelled | None = None) -> Recipe:
    """The default splitter, the encoders and an extractor's image shape follow the `data`."""
    slots = {kind: _slot(kind, given) for kind, given in recipe_config.slots.items() if not _is_none(given)}
    pinned = dict(recipe_config.pinned)
    notes: list[Note] = []
    _choose_ensembler(slots, pinned, notes)
    _lift_nested(slots, pinned)
    ensembler = slots["ensembler"].component
    if "learner" not in slots and ensembler.declaration.learner:
        slots["learner"] = _slot("learner", ensembler.declaration.learner)
    if "splitter" not in slots:
        slots["splitter"] = _slot("splitter", default_splitter(data.rows if data else None))
    for kind, name in _default_encoders(data, encoded_columns(slots)).items() if data else ():
        if not (kind == "category" and ensembler.declaration.by_column):
            slots.setdefault(f"{kind}_encoder", _slot(f"{kind}_encoder", name))
    slots = {kind: slots[kind] for kind in (*SLOTS, *sorted(slots)) if kind in slots}

    for kind, slot in slots.items():
        pinned = _changed_params(kind, slot) | pinned
    image_shape = data and data.table.image_shape
    if image_shape and "extractor" in slots and "image_shape" in slots["extractor"].defaults():
        pinned.setdefault("extractor.image_shape", image_shape)
    search = dict(recipe_config.search)
    if ensembler.declaration.votes:  # δ is the recipe's one threshold
        for section in (pinned, search):
            if "ensembler.threshold" in section:
                section.setdefault(THRESHOLD, section.pop("ensembler.threshold"))
    task = task_of(data.schema.labels) if data else None
    recipe = Recipe(
        slots,
        Objective.parse(recipe_config.objective or (task or BinaryTask).default_objective),
        {key: value.item() if isinstance(value, np.generic) else value for key, value in pinned.items()},
        {key: _range(key, values, slots) for key, values in search.items()},
        task.own_parameters(recipe_config.found) if task else recipe_config.found,
    )
    _check_combination(recipe)
    if ensembler.declaration.by_column:
        _check_by_column(recipe, data)
    for key in dict.fromkeys([*recipe.pinned, *recipe.search, *recipe.found]):
        notes += _check_key(recipe, key)
    recipe = replace(recipe, notes=tuple(notes))
    if not data:
        return recipe
    recipe = _as_it_began(recipe) if data.schema.encoding < 3 else _for_wide_table(recipe, data.rows)
    return with_directions(recipe, recipe_config, data)


def _as_it_began(recipe: Recipe) -> Recipe:
    """Give a run that an earlier release began the ranges that it had then. With others it could not be resumed."""
    earlier = _EARLIER_RANGES.get(recipe.slots["ensembler"].component.qualified_name, {})
    return replace(
        recipe, search={k: v for k, v in earlier.items() if k in recipe.space()} | {**recipe.search}
    )


def _for_wide_table(recipe: Recipe, rows: Rows) -> Recipe:
    """Start with larger leaves. A boosted tree sees few rows, and among so many columns one separates those by chance."""
    key, numbers, n_rare = "learner.min_leaf_weight", rows.X.block("number"), int(np.bincount(rows.y).min())
    is_open = (
        recipe.declaration.votes and key in recipe.space() and key not in (*recipe.found, *recipe.search)
    )
    if (
        not is_open
        or "extractor" in recipe.slots
        or rows.X.sparse
        or not numbers
        or len(numbers.places) < _WIDE
    ):
        return recipe
    # Columns with few values, such as a fingerprint's bits, offer few chances.
    sample = np.sort(numbers.read(slice(None, None, 1 + len(rows) // 200)), axis=0)
    n_columns = int(((np.diff(sample, axis=0) > 0).sum(axis=0) > FEW_VALUES).sum())
    if n_columns < max(_WIDE, n_rare):
        return recipe
    size = float(np.clip(n_rare // 5, 2, 15))
    text = (
        f"The table has {n_columns:,} columns of numbers and only {n_rare:,} rows of the rare class, so the trees start "
        f"with at least {size:.0f} rows in a leaf, to fit less noise. To change that, give `pinned={{'{key}': 2}}`."
    )
    return replace(recipe, found={**recipe.found, key: size}, notes=(*recipe.notes, Note("wide-table", text)))


def column_encoders(configs: Iterable[RecipeConfig]) -> tuple[tuple[str, str | None], ...]:
    """As `Roles.encoded` has them."""
    found: dict[str, str | None] = {}
    for config in configs:
        for column in encoded_columns(config.slots):
            if not _is_none(given := config.slots[f"{column}_encoder"]):
                kind = _slot(f"{column}_encoder", given).component.declaration.encodes
                kinds = {each or "text" for each in (kind, found.setdefault(column, kind))}
                if len(kinds) > 1:
                    raise InputError(
                        f"One encoder reads {column!r} as {min(kinds)}, and another as {max(kinds)}."
                    )
    return tuple(found.items())


def table_splitter(configs: Iterable[RecipeConfig]) -> Any:
    """The first of their splitters that declares that it sees the table, if any does."""
    for config in configs:
        given = config.slots.get("splitter", "none")
        if not _is_none(given) and _slot("splitter", given).component.declaration.table:
            pinned = {key: value for key, value in config.pinned.items() if str(key).startswith("splitter.")}
            return resolve_recipe(RecipeConfig({"splitter": given}, pinned=pinned)).build("splitter", {})
    return None


def default_splitter(rows: Rows | None) -> str:
    if rows is not None and rows.time is not None:
        return "imbtk:time"
    return "imbtk:stratified" if rows is None or rows.groups is None else "imbtk:group"


def _default_encoders(data: Labelled, encoded: list[str]) -> dict[str, str]:
    """For each type of column that needs one. Categories with few values are one-hot encoded as it is."""
    names = {
        "category": "imbtk:target_rate",
        "text": "imbtk:ngrams",
        "date": "imbtk:date_parts",
        "number": "imbtk:recentre",
    }
    taken = {data.table.columns[at] for name in encoded if (at := data.table.find(name)) is not None}
    inputs = (column for column in data.schema.input_columns if column.name not in taken)
    return {c.kind: names[c.kind] for c in inputs if c.kind != "category" or len(c.categories) > FEW_VALUES}


def _is_none(given: Any) -> bool:
    return isinstance(given, str) and given.strip().lower() == "none"


def _slot(name: str, given: Any) -> Slot:
    column_type, _, kind = name.rpartition("_")
    if isinstance(given, type):
        raise InputError(f"The {kind} must be a name or an object, such as {given.__name__}(), not a class.")
    slot = Slot(find(kind, given)) if isinstance(given, str) else Slot(component_of(kind, given), given)
    if not hasattr(
        slot.component.cls, needed := "transform" if "transform" in METHODS[kind] else METHODS[kind][0]
    ):
        raise InputError(f"{given!r} cannot be the {kind}: it has no method {needed}.")
    if column_type in COLUMN_TYPES and (encodes := slot.component.declaration.encodes) not in (
        None,
        column_type,
    ):
        raise InputError(
            f"The encoder {slot.component.name} is for {encodes} columns, not {column_type} ones."
        )
    return slot


def _choose_ensembler(slots: dict[str, Slot], pinned: dict[str, Any], notes: list[Note]) -> None:
    if "splitter" in slots and slots["splitter"].component.qualified_name == "imbtk:under_bagging":
        if "ensembler" in slots and slots["ensembler"].component.qualified_name != "imbtk:under_bagging":
            raise InputError(
                "The splitter under_bagging is a way to train, and stands for the ensembler under_bagging; "
                f"it cannot be used with the ensembler {slots['ensembler'].component.name}."
            )
        splitter = slots.pop("splitter")
        slots.setdefault("ensembler", _slot("ensembler", "imbtk:under_bagging"))
        if splitter.prototype is not None:
            pinned.setdefault("ensembler.n_estimators", splitter.prototype.get_n_splits())
        if "splitter.n_splits" in pinned:
            pinned.setdefault("ensembler.n_estimators", pinned.pop("splitter.n_splits"))
        text = (
            "The folds of under_bagging never have the real class ratio, so they fit the members of the "
            "under_bagging ensembler, and ordinary folds measure the result."
        )
        notes.append(Note("under-bagging-splitter", text))
    if "ensembler" not in slots:
        slots["ensembler"] = _slot(
            "ensembler", "imbtk:single" if "sampler" in slots else "imbtk:bagging_rusboost"
        )
        if "sampler" in slots:
            text = "The ensembler is single, because a rebalancing one would hide the sampler's effect."
            notes.append(Note("ensembler-for-sampler", text))


def _lift_nested(slots: dict[str, Slot], pinned: dict[str, Any]) -> None:
    """A learner or extractor inside an ensembler object fills its own slot."""
    ensembler = slots["ensembler"]
    if ensembler.prototype is None:
        return
    bare = clone(ensembler.prototype)
    for param, kind in (("estimator", "learner"), ("extractor", "extractor")):
        if (inner := getattr(bare, param, None)) is not None:
            if kind in slots:
                raise InputError(f"The {kind} is given twice: by itself, and as the ensembler's {param}.")
            slots[kind] = _slot(kind, inner)
            bare.set_params(**{param: None})
            if kind == "extractor":
                pinned[PER_MEMBER] = True
    slots["ensembler"] = Slot(ensembler.component, bare)


def _changed_params(kind: str, slot: Slot) -> dict[str, Any]:
    """What the user set on an object is pinned."""
    if slot.prototype is None:
        return {}
    usual = slot.component.default_params()
    in_signature = {p.name: p.default for p in inspect.signature(slot.component.cls).parameters.values()}
    return {
        f"{kind}.{name}": value
        for name, value in slot.defaults().items()
        if name not in WIRING and repr(value) not in (repr(usual[name]), repr(in_signature.get(name)))
    }


def _range(key: str, given: Any, slots: Mapping[str, Slot]) -> Range:
    """A range from its mapping, from `(low, high)`, or from a list of choices."""
    if isinstance(given, tuple) and len(given) == 2:
        given = {"low": given[0], "high": given[1]}
    values = Range.parse(key, {"choices": given} if isinstance(given, list) else given)
    if key == THRESHOLD and values.choices:
        raise InputError("The threshold is swept exactly, so its range needs a low and a high end.")
    kind, name = split_key(key)
    default = slots[kind].defaults().get(name) if kind in slots else None
    if values.whole and not values.choices and isinstance(default, float):  # 0..1 for λ is not just 0 or 1
        return replace(values, low=float(values.low), high=float(values.high))
    return values


def _check_combination(recipe: Recipe) -> None:
    for slot in recipe.slots.values():
        for kind, reason in slot.component.declaration.refuses.items():
            if kind in recipe.slots:
                own = slot.component
                raise InputError(f"The {own.kind} {own.name} takes no {kind}: {reason.rstrip('.')}.")
    ensembler = recipe.slots["ensembler"]
    if "learner" in recipe.slots and "estimator" not in ensembler.defaults():
        raise InputError(f"The ensembler {ensembler.component.name} takes no learner: it has its own.")
    if recipe.per_member and not ("extractor" in recipe.slots and "extractor" in ensembler.defaults()):
        raise InputError(
            f"{PER_MEMBER} needs an extractor, and an ensembler that takes one: bagging_rusboost."
        )
    check_number(PAIRS, recipe.n_pairs, 0, whole=True)
    listed = {**recipe.found, **recipe.pinned}.get(RUNNERS_UP) or []
    if RUNNERS_UP in recipe.search or not (
        isinstance(listed, list) and all(isinstance(x, Mapping) for x in listed)
    ):
        raise InputError(f"{RUNNERS_UP} cannot be searched, and must be a list of settings or [] for none.")
    if PAIRS in recipe.search:
        raise InputError(f"{PAIRS} cannot be searched: only the pairs that help are kept, up to that number.")
    if THRESHOLD in recipe.pinned:
        low, value = -1 if recipe.declaration.votes else 0, recipe.pinned[THRESHOLD]
        if type(value) not in (int, float) or not low <= value <= 1:
            raise InputError(
                f"The threshold of {recipe.label} must be a number from {low} to 1; got {value!r}."
            )


def _check_by_column(recipe: Recipe, data: Labelled | None) -> None:
    """Refuse whatever would hide a column's own values from an ensembler that shows a function of them."""
    subject = f"The ensembler {recipe.slots['ensembler'].component.name} has one function for each column's own values"
    if texts := [
        column.name for column in (data.schema.input_columns if data else ()) if column.kind == "text"
    ]:
        raise InputError(
            f"{subject}, so it takes no free text. Leave out {listing(texts)} with `drop=`, or use `categorical=` "
            "if the same texts recur."
        )
    for name, slot in recipe.slots.items():
        if is_encoder_slot(name) and slot.component.qualified_name not in (
            "imbtk:date_parts",
            "imbtk:recentre",
        ):
            setting = {name.removesuffix("_encoder"): "none"}
            raise InputError(
                f"{subject}, so it takes no encoder {slot.component.name}. Use `encoders={setting}`."
            )
    if recipe.n_pairs:
        raise InputError(f"{subject}, so it takes no pairs of columns. Use `pinned={{'{PAIRS}': 0}}`.")


def _check_key(recipe: Recipe, key: str) -> list[Note]:
    """Refuse a parameter that no component has. Gives a note where that cannot be told."""
    kind, name = split_key(str(key))
    if NOT_STORED in repr([recipe.pinned.get(key), recipe.search.get(key), recipe.found.get(key)]):
        raise InputError(
            f"{key} was an object, which a recipe file cannot hold. Give it again with `pinned=`."
        )
    if recipe.declaration.selects and kind == "ensembler":
        return []
    if kind.startswith(OF_CLASS) and key not in recipe.pinned and key not in recipe.search:
        return []
    known = recipe.keys()
    if kind == "splitter" and key in recipe.search:
        raise InputError(f"{key} cannot be searched: all trials are scored on the same folds.")
    if key in known:
        return []
    own = [candidate for candidate in known if candidate.startswith(f"{kind}.")]
    if kind in recipe.slots and name not in WIRING:
        component = recipe.slots[kind].component
        names = [split_key(candidate)[1] for candidate in own]
        if component.open_ended and not suggestion(name, names, cutoff=0.8):
            text = f"{key} is not a named parameter of {component.name}; it is passed on unchecked."
            return [Note("unchecked-parameter", text)]
    slots = ", ".join(recipe.slots)
    listing = f"The {kind} has {', '.join(own)}." if own else f"Keys start with {slots}, or are threshold."
    raise InputError(
        f"The recipe {recipe.label} has no parameter {key!r}.{suggestion(str(key), known)} {listing}"
    )
