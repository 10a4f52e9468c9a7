"""Labelled rows as arrays."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Rows:
    """Features and labels, with what splitting needs to know of each row.

    `X` is `Columns` until a stage makes a matrix of it. `y` is 1 for the positive class.
    `hashes` identify rows and `groups` their groups. Dates in `time` are days since 1970.
    """

    X: Any
    y: np.ndarray
    hashes: np.ndarray | None = None
    weight: np.ndarray | None = None
    groups: np.ndarray | None = None
    time: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    def context(self, method: Callable[..., Any], **more: Any) -> dict[str, Any]:
        """The groups, the times and `more`, as far as they are there and `method` takes them."""
        offered, taken = (
            {"groups": self.groups, "time": self.time, **more},
            inspect.signature(method).parameters,
        )
        return {name: value for name, value in offered.items() if value is not None and name in taken}

    def take(self, indices: Any) -> "Rows":
        """The chosen rows, by position or mask."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return Rows(**{name: array[indices] for name, array in arrays.items() if array is not None})
