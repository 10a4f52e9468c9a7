"""The steps from each stored format to the next. They work on descriptions, and never on today's classes."""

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


def recipe_to_2(recipe: dict[str, Any]) -> dict[str, Any]:
    """A recipe says by which rules columns become features, unless by today's."""
    return recipe | {"encoding": 1}
