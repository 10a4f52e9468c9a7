"""YAML, in which recipes and the values of parameters are written."""

import re
from collections.abc import Mapping
from typing import Any

import yaml

from imbtk.core.errors import InputError

MAX_DEPTH = 50
MAX_VALUES = 50_000
_TOO_DEEP = f"it is nested over {MAX_DEPTH} levels deep, which is the limit"
_TOO_LARGE = f"it holds over {MAX_VALUES:,} values, with each alias written out, which is the limit"


def check_extent(root: Any) -> None:
    """Refuse YAML nodes or Python values that are too deep or too many to walk through, or to print."""
    pending, count = [(root, 0)], 0
    while pending:
        value, depth = pending.pop()
        value = value.value if isinstance(value, yaml.Node) else value
        count += 1 + (len(value) // 100 if isinstance(value, str) else 0)
        if depth > MAX_DEPTH or count > MAX_VALUES:
            raise InputError(_TOO_DEEP if depth > MAX_DEPTH else _TOO_LARGE)
        value = [*value, *value.values()] if isinstance(value, Mapping) else value
        for item in value if isinstance(value, list | tuple) else ():
            # A YAML mapping is a list of pairs, which do not count as a level of their own.
            is_pair = isinstance(root, yaml.Node) and isinstance(item, tuple)
            pending += [(part, depth + 1) for part in (item if is_pair else [item])]


class _Loader(yaml.SafeLoader):
    """YAML 1.1 alone would read 1e-3, -.5 and inf as text."""


class _LimitedLoader(_Loader):
    """Limits the depth and the size, since PyYAML recurses for each level and copies what an alias merges."""

    _depth = _count = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._depth, self._count = self._depth + 1, self._count + 1
        if self._depth > MAX_DEPTH + 1 or self._count > MAX_VALUES:
            raise InputError(_TOO_LARGE if self._count > MAX_VALUES else _TOO_DEEP)
        node = super().compose_node(parent, index)
        self._depth -= 1
        if parent is None:
            check_extent(node)
        return node


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"[-+]?((\d+\.?\d*|\.\d+)[eE][-+]?\d+|\.\d+|inf)$"),
    list("-+.0123456789i"),
)


def load_yaml(text: str, limited: bool = True) -> Any:
    """Raises ValueError for what is not YAML, and its subclass InputError for what is past a limit."""
    try:
        return yaml.load(text, _LimitedLoader if limited else _Loader)
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error


def dump_recipe(recipe: Mapping[str, Any]) -> str:
    """The text of a recipe file, from `Recipe.to_dict()`."""
    return yaml.safe_dump(dict(recipe), sort_keys=False, allow_unicode=True)
