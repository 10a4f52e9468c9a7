"""The settings that a study tries before it searches: the defaults, then some that each suit a kind of table."""

from typing import Any

from imbtk.training.recipe import Recipe

_LONG = {"ensembler.n_estimators": 5, "ensembler.n_rounds": 100}
_STARTS: dict[str, list[dict[str, Any]]] = {
    "imbtk:bagging_rusboost": [
        # A sharp border: fewer members, which see more negatives and boost for longer.
        _LONG | {"ensembler.max_depth": 11},
        _LONG,
        # Classes that overlap: shallow trees and small steps.
        _LONG | {"ensembler.max_depth": 3, "ensembler.learning_rate": 0.25},
        _LONG | {"ensembler.max_depth": 5, "ensembler.sensitivity": 0.3},
        {"ensembler.learning_rate": 0.15, "ensembler.sensitivity": 0.4},
    ],
}


def starts(recipe: Recipe) -> list[dict[str, Any]]:
    """Values for the searched parameters. One that lies outside its range is left as the recipe starts."""
    space, start = recipe.space(), recipe.start()
    found = [{key: start[key] for key, values in space.items() if start[key] in values}]
    name = recipe.slots["ensembler"].component.qualified_name
    for settings in _STARTS.get(name, []):
        own = found[0] | {key: value for key, value in settings.items() if value in space.get(key, ())}
        found += [own] * (own not in found)
    return found
