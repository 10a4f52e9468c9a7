"""Converts Python values to those that JSON and YAML can hold."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

#: Marks a dataclass field that only Python callers get.
NOT_IN_JSON = {"json": False}
#: Marks one that is left out when it is None.
OPTIONAL = {"optional": True}
#: An object that cannot be stored becomes a dict with only this key. Code that reads values back must refuse it.
NOT_STORED = "not_stored"


def plain(value: Any, finite: bool = True) -> Any:
    """Convert to dicts, lists and single values. With `finite`, which JSON needs, NaN and infinity become None."""
    if is_dataclass(value) and not isinstance(value, type) and not hasattr(value, "get_params"):
        return {
            item.name: plain(getattr(value, item.name))
            for item in fields(value)
            if item.metadata != NOT_IN_JSON
            and not (item.metadata == OPTIONAL and getattr(value, item.name) is None)
        }
    if isinstance(value, Mapping):
        return {plain(key): plain(item, finite) for key, item in value.items()}
    if isinstance(value, list | tuple | range | np.ndarray):
        return [plain(item, finite) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    if finite and isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, int | float | str | None) else {NOT_STORED: repr(value)}
