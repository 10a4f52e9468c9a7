"""The steps from each stored format to the next. They work on descriptions, and never on today's classes."""

from collections.abc import Mapping
from typing import Any

from imbtk.runtime.storage._yaml import dump_recipe


def model_to_2(model: dict[str, Any]) -> dict[str, Any]:
    """A pipeline lists its stages, the probes say what they are, the recipe is its file's text, and the
    schema names its encoding.
    """
    objects = model["objects"]
    scorer = objects["scorer"]
    for pipeline in scorer["params"].get("members", [scorer]):
        params = pipeline["params"]
        params["stages"] = [
            node for name in ("encoder", "extractor", "recoder") if (node := params.pop(name))
        ]
    objects["profile"] = None
    objects["probes"] = {"type": "dict", "items": [["matrix", objects["probes"]]]}
    model = {"settings": {}, "guarantee": None} | model
    return model | {"recipe": dump_recipe(model["recipe"]), "schema": model["schema"] | {"encoding": 1}}


def model_to_3(model: dict[str, Any]) -> dict[str, Any]:
    """The scorer is made of nodes. An older one is marked: its components are rebuilt, and describe themselves."""
    model["objects"]["scorer"] = {"type": "components", "scorer": model["objects"]["scorer"]}
    return model


def recipe_to_2(recipe: dict[str, Any]) -> dict[str, Any]:
    """A recipe says by which rules columns become features, unless by today's."""
    return recipe | {"encoding": 1}


def recipe_to_3(recipe: dict[str, Any]) -> dict[str, Any]:
    """A recipe has no `encoding`. Encoding 1 made no columns from pairs, which is now an ordinary setting."""
    encoding, pinned = recipe.get("encoding", 2), recipe.get("pinned", {})
    if type(encoding) is not int or encoding not in (1, 2):
        return recipe  # The reader refuses it.
    if encoding == 1 and isinstance(pinned, Mapping):
        recipe = recipe | {"pinned": {"pairs": 0, **pinned}}
    return {key: value for key, value in recipe.items() if key != "encoding"}
