"""Every stored format's number, and the steps from each to the next. They work on descriptions, never on classes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from imbtk.core.errors import InputError, ModelError, TrackingError
from imbtk.runtime.storage._yaml import dump_recipe

Description = dict[str, Any]


def model_to_2(model: dict[str, Any]) -> dict[str, Any]:
    """In format 2, a pipeline lists its stages, the probes are a dict, the recipe is YAML and the schema has `encoding`."""
    objects = model["objects"]
    scorer = objects["scorer"]
    for pipeline in scorer["params"].get("members", [scorer]):
        params = pipeline["params"]
        params["stages"] = list(filter(None, map(params.pop, ("encoder", "extractor", "recoder"))))
    objects["profile"] = None
    objects["probes"] = {"type": "dict", "items": [["matrix", objects["probes"]]]}
    model = {"settings": {}, "guarantee": None} | model
    return model | {"recipe": dump_recipe(model["recipe"]), "schema": model["schema"] | {"encoding": 1}}


def model_to_3(model: dict[str, Any]) -> dict[str, Any]:
    """In format 3, the scorer is made of nodes. An older scorer is marked, so that loading converts its components."""
    objects = model["objects"]
    objects["scorer"] = {"type": "components", "scorer": objects["scorer"]}
    objects["training_rows"] = objects.pop("lineage")
    for column in model["schema"]["columns"]:
        column["fit_metadata"] = column.pop("beside", False)
    return model


def recipe_to_2(recipe: dict[str, Any]) -> dict[str, Any]:
    """In format 2, `encoding` says which release's rules turn columns into features."""
    return recipe | {"encoding": 1}


def recipe_to_3(recipe: dict[str, Any]) -> dict[str, Any]:
    """Format 3 has no `encoding`. Encoding 1 made no columns from pairs, which is now an ordinary setting."""
    encoding, pinned = recipe.get("encoding", 2), recipe.get("pinned", {})
    if type(encoding) is not int or encoding not in (1, 2):
        return recipe  # The reader refuses it.
    if encoding == 1 and isinstance(pinned, Mapping):
        recipe = recipe | {"pinned": {"pairs": 0, **pinned}}
    return {key: value for key, value in recipe.items() if key != "encoding"}


@dataclass
class Format:
    """One stored format and its migrations. Appending a migration raises the format's number."""

    error: type[Exception]
    #: The first turns a description of format 1 into one of format 2, and so on.
    migrations: list[Callable[[Description], Description]] = field(default_factory=list)

    @property
    def number(self) -> int:
        return 1 + len(self.migrations)

    def stamped(self, description: Mapping[str, Any]) -> Description:
        return {"format": self.number, **description}

    def current(self, stored: Mapping[str, Any], what: str) -> Description:
        """Migrate a description to today's format, and drop its number. `what` names it in an error."""
        description = dict(stored)
        number = description.pop("format", None)
        if type(number) is not int or not 1 <= number <= self.number:
            raise self.error(
                f"{what} has format {number!r}, and this imbtk reads formats up to {self.number}. Upgrade imbtk."
            )
        for migrate in self.migrations[number - 1 :]:
            description = migrate(description)
        return description


MODEL = Format(ModelError, [model_to_2, model_to_3])
RECIPE = Format(InputError, [recipe_to_2, recipe_to_3])
TRIAL = Format(InputError)
CONTENDER = Format(InputError)
UNLOGGED = Format(InputError)
DECISION = Format(TrackingError)
