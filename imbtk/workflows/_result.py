"""What the workflows return."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np

#: Called with the stage of a job, the steps done in it, and their number.
Progress = Callable[[str, int, int], None]
#: Marks a field that only Python callers get.
NOT_IN_JSON = {"json": False}


def no_progress(stage: str, done: int, total: int) -> None:
    """The default for `progress`."""


@dataclass
class Result:
    """Its fields are those of the command's JSON, and can be read as attributes or by key."""

    def __getitem__(self, name: str) -> Any:
        if name not in {item.name for item in fields(self)}:
            raise KeyError(name)
        return getattr(self, name)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values; a figure that is not a number is None."""
        return plain(self)


def plain(value: Any) -> Any:
    if is_dataclass(value):
        shown = [item for item in fields(value) if item.metadata.get("json", True)]
        return {
            item.name: plain(getattr(value, item.name))
            for item in shown
            if not (item.metadata.get("optional") and getattr(value, item.name) is None)
        }
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
