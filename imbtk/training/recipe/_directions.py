"""The columns with which the probability may only rise or only fall, and the recipes that can promise that."""

from dataclasses import replace

from imbtk.core.errors import InputError, Note
from imbtk.data.cells import listing
from imbtk.data.schema import LEFT_OUT, Column, Labelled
from imbtk.runtime.tasks import task_of
from imbtk.training.recipe._config import DIRECTIONS, RecipeConfig
from imbtk.training.recipe._recipe import Directions, Recipe

_WAYS_OUT = {
    "extractor": "It mixes the columns, so leave out `extractor=`.",
    "ensembler": "Use bagging_rusboost, rusboost, under_bagging, self_paced, single, additive or auto.",
    "learner": "Use tree, lightgbm, xgboost or logistic.",
}


def with_directions(recipe: Recipe, config: RecipeConfig, data: Labelled) -> Recipe:
    """Find the columns that the config names in the table, and refuse those that can have no direction."""
    schema, signs = data.schema, dict[str, int]()
    named = {option: data.table.names(given, option) for option, given in config.directions.items() if given}
    if not named:
        return recipe
    columns = {column.name: column for column in schema.columns}
    for option, names in named.items():
        task_of(schema.labels).require("directions", f"`{option}=`")
        for name in names:
            if name in columns:
                _check_column(columns[name], option, recipe)
            for each in (name, *(schema.history.rising_with(name) if schema.history else ())):
                if signs.setdefault(each, DIRECTIONS[option]) != DIRECTIONS[option]:
                    raise InputError(
                        f"The column {each!r} would have to be both `increasing=` and `decreasing=`. Choose one."
                    )
    by_place = {place: signs[name] for place, name in enumerate(schema.inputs) if name in signs}
    verbs = {"increasing": "lowers", "decreasing": "raises"}
    text = " ".join(
        f"A higher value in {listing(names, 30)} never {verbs[option]} the probability."
        for option, names in named.items()
    )
    if unused := [name for names in named.values() for name in names if name not in schema.inputs]:
        text += f" The model does not use {listing(unused, 30)} as a feature."
    notes = (*recipe.notes, Note("directions", text))
    recipe = replace(recipe, directions=Directions(named, by_place), notes=notes)
    check_directions(recipe)
    return recipe


def _check_column(column: Column, option: str, recipe: Recipe) -> None:
    subject = f"`{option}=` names {column.name!r}"
    if column.role in LEFT_OUT:
        return
    if column.role != "feature":
        raise InputError(
            f"{subject}, which is the {column.role} column. Only a feature can have a direction."
        )
    if column.kind not in ("number", "date"):
        raise InputError(
            f"{subject}, which is read as a {column.kind} column, so its values have no order. Write them as "
            "numbers in the order that you mean, and do not name the column in `categorical=` or `text=`."
        )
    own = {slot.casefold(): slot for slot in recipe.slots}.get(f"{column.name}_encoder".casefold())
    encoder = recipe.slots.get(own or f"{column.kind}_encoder")
    if encoder and not encoder.component.declaration.monotone:
        raise InputError(
            f"{subject}, but its encoder {encoder.component.name} cannot keep a direction. Leave the column to "
            "the default encoder."
        )


def check_directions(recipe: Recipe) -> None:
    """Refuse a recipe whose components cannot keep its directions."""
    if not recipe.directions.named or recipe.declaration.selects:
        return
    kind = "learner" if recipe.declaration.monotone is True and "learner" in recipe.slots else "ensembler"
    kind = "extractor" if "extractor" in recipe.slots else kind
    component = recipe.slots[kind].component
    if kind == "extractor" or component.declaration.monotone in (None, False, True):
        raise InputError(
            f"The {kind} {component.name} cannot keep the directions of `increasing=` and `decreasing=`. "
            + _WAYS_OUT[kind]
        )
    if own := [key for key in recipe.by_position() if "monoton" in key or key.endswith(".mc")]:
        raise InputError(
            f"Give directions with `increasing=` and `decreasing=` or with {own[0]}, not with both."
        )
    recipe.constrained(kind, recipe.build(kind, recipe.start()), ())  # the component may refuse a setting
