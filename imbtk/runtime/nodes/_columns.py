"""Nodes that make features from the user's columns.

Each is called with the inputs by their place: whole columns, or the floats of one row. A missing value is NaN. A
category is its position among the known ones, or -2 if it is new, and a date is days since 1970.
"""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from imbtk.data.cells import date_part
from imbtk.runtime.nodes._base import Node

#: Irrational, so that different pairs of whole numbers give different crosses.
CROSS_SPREAD = 1e3 * np.pi
#: Logarithms are rounded to 1 / this. Their last digit varies by library, and would show in a difference near 0.
LOG_STEPS = 2.0**32


class Feature(Node):
    #: Whether its first output was fitted to rise with the chance of a positive. Only training asks, so it is not stored.
    gives_log_odds = False

    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def parents(self) -> tuple[int, ...]:
        """The places of the user's columns that it is made from, in order."""
        return tuple(sorted({node.place for node in self.walk() if isinstance(node, Input)}))


class Input(Feature, name="input"):
    """One of the user's columns, by its place in `Schema.inputs`."""

    place: int
    #: While an encoder that gets their values describes itself, the column's categories. They are not stored.
    categories = None  # type: tuple[str, ...] | None

    def __call__(self, X: Any) -> Any:
        return X[self.place]


class Shift(Feature, name="shift"):
    of: Feature
    origin: float

    def __call__(self, X: Any) -> Any:
        return self.of(X) - self.origin


class Difference(Feature, name="difference"):
    first: Feature
    second: Feature

    def __call__(self, X: Any) -> Any:
        return self.first(X) - self.second(X)


class Logarithm(Feature, name="logarithm"):
    """ln(max(x, 0) + floor), so that a ratio with a zero divisor is harmless."""

    of: Feature
    floor: float

    def __call__(self, X: Any) -> Any:
        return np.rint(np.log(np.maximum(self.of(X), 0) + self.floor) * LOG_STEPS) / LOG_STEPS


class Cross(Feature, name="cross"):
    """One number for each pair of categories."""

    first: Feature
    second: Feature

    def __call__(self, X: Any) -> Any:
        second = self.second(X)
        return self.first(X) * CROSS_SPREAD + np.where(second == second, second, -0.5)


class Quantile(Feature, name="quantile"):
    """From 0 at the first knot to 1 at the last, and linear between them."""

    of: Feature
    knots: np.ndarray

    @cached_property
    def heights(self) -> np.ndarray:
        return np.linspace(0, 1, len(self.knots))

    def __call__(self, X: Any) -> Any:
        return np.interp(self.of(X), self.knots, self.heights)


class Milliseconds(Feature, name="milliseconds"):
    """A date to the nearest millisecond, which is how encoders get it."""

    of: Feature

    def __call__(self, X: Any) -> Any:
        return np.rint(self.of(X) * 86_400_000) / 1000 / 86_400


class DatePart(Feature, name="date_part"):
    of: Feature
    #: "month", "day", "weekday" or "hour".
    part: str

    def __call__(self, X: Any) -> Any:
        return date_part(self.of(X), self.part)


class Lookup(Feature, name="lookup"):
    """A row of `table` for each of the sorted `keys`, and a last one for any other. A missing value is the key −∞."""

    of: Feature
    keys: np.ndarray
    table: np.ndarray

    @property
    def n_outputs(self) -> int:
        return self.table[0].size

    def __call__(self, X: Any) -> Any:
        key = self.of(X)
        if not isinstance(key, float):
            return self.table.take(look_up(self.keys, np.fmax(key, -np.inf)), axis=0)
        at = self.keys.searchsorted(key := key if key == key else -np.inf)
        return self.table[at if at < len(self.keys) and self.keys[at] == key else -1]


def look_up(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value's position among the sorted keys; one past the last if it is not there."""
    if len(values) > max(1000, len(keys)) and (index := pd.Index(keys)).is_unique:
        at = index.get_indexer(values)  # Hashing is several times as fast as searching.
        return np.where(at < 0, len(keys), at)
    at = np.searchsorted(keys, values)
    return np.where(np.append(keys, np.nan)[at] == values, at, len(keys))
