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
    #: What missing each row would cost, where the objective takes that from a column.
    amount: np.ndarray | None = None
    #: In a sample, how many of the table's rows each stands for. `weight` has this as a factor.
    sampling_weight: np.ndarray | None = None
    #: When each row's label became known, in the unit of `time`. None if labels have no delay.
    known: np.ndarray | None = None
    #: Each row's entity of the first kind. Unlike a group, it may be on both sides of a split.
    entity: np.ndarray | None = None
    #: The hashes of the rows' values, if rows that are equal by chance have been given `hashes` of their own.
    value_hashes: np.ndarray | None = None
    #: Where outcomes make the label: the time to a positive row's outcome, and a number that names that outcome.
    lead: np.ndarray | None = None
    outcome: np.ndarray | None = None
    #: For a splitter that sees the table. Indexing chooses rows, and `frame()` gives them.
    table: Any = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def units(self) -> np.ndarray | None:
        """The units that a bootstrap resamples whole: the groups, or else the entities."""
        return self.entity if self.groups is None else self.groups

    def context(self, method: Callable[..., Any], **more: Any) -> dict[str, Any]:
        """Those of `groups`, `time`, `known` and `more` that are not None and that `method` takes."""
        offered = {"groups": self.groups, "time": self.time, "known": self.known, **more}
        taken = inspect.signature(method).parameters
        return {name: value for name, value in offered.items() if value is not None and name in taken}

    def take(self, indices: Any, features: bool = True) -> "Rows":
        """The chosen rows, by position or mask. Without `features`, X is None, which avoids copying it."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        if not features:
            arrays["X"] = None
        taken: dict[str, Any] = {k: None if array is None else array[indices] for k, array in arrays.items()}
        return Rows(**taken)
