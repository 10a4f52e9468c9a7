"""YAML, in which recipes and the values of parameters are written."""

import re
from collections.abc import Mapping
from typing import Any

import yaml


class _Loader(yaml.SafeLoader):
    """YAML 1.1 alone would read 1e-3, -.5 and inf as text."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"[-+]?((\d+\.?\d*|\.\d+)[eE][-+]?\d+|\.\d+|inf)$"),
    list("-+.0123456789i"),
)


def load_yaml(text: str) -> Any:
    """Raises ValueError for what is not YAML."""
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error


def dump_recipe(recipe: Mapping[str, Any]) -> str:
    """The text of a recipe file, from `Recipe.to_dict()`."""
    return yaml.safe_dump(dict(recipe), sort_keys=False, allow_unicode=True)
