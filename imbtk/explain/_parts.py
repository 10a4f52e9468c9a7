"""The parts that a scorer is made of. Each one's output is its `base` plus the sum of its `effects`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from imbtk.components.trees import TreeSum, expected_value, shapley_values

#: Nearer to the base than this, a quotient of differences is mostly rounding.
_NEAR = 1e-9


class Part(Protocol):
    @property
    def base(self) -> float: ...

    def effects(self, X: Any) -> np.ndarray:
        """(rows, players)."""


class Players(NamedTuple):
    """Who gets the credit for each column of a matrix: one of the user's columns, or several together."""

    of_column: np.ndarray
    n: int

    def summed(self, by_column: Any) -> np.ndarray:
        width = len(self.of_column)
        owners = sparse.csr_array((np.ones(width), self.of_column, np.arange(width + 1)), (width, self.n))
        return dense(by_column @ owners)


def dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def row_sums(effects: np.ndarray) -> np.ndarray:
    # NumPy's order of adding follows the layout, which a single row does not share with many.
    return np.ascontiguousarray(effects).sum(axis=1)


@dataclass
class Trees:
    forest: TreeSum
    #: The columns of X that `forest` numbers from 0.
    used: np.ndarray
    players: Players

    @cached_property
    def base(self) -> float:
        return expected_value(self.forest)

    def effects(self, X: Any) -> np.ndarray:
        of_column, n = self.players
        return shapley_values(self.forest, dense(X[:, self.used]), of_column[self.used], n)


@dataclass
class Linear:
    weights: np.ndarray
    intercept: float
    means: np.ndarray
    players: Players

    @property
    def base(self) -> float:
        return float(self.intercept + (self.weights * self.means).sum())

    def effects(self, X: Any) -> np.ndarray:
        return self.players.summed((dense(X) - self.means) * self.weights)


@dataclass
class Waves:
    """The margin of `kernel_svm`, by its gradient integrated along the straight line from the means."""

    machine: Any
    means: np.ndarray
    players: Players

    @cached_property
    def _start(self) -> np.ndarray:
        return self.machine.squashed(self.means) @ self.machine.frequencies_ + self.machine.phases_

    @property
    def base(self) -> float:
        return float(np.sin(self._start) @ self.machine.amplitudes_ + self.machine.intercept_)

    def effects(self, X: Any) -> np.ndarray:
        step = self.machine.squashed(dense(X)) - self.machine.squashed(self.means)
        half = step @ self.machine.frequencies_ / 2
        mean_slopes = np.cos(self._start + half) * np.sinc(half / np.pi) * self.machine.amplitudes_
        return self.players.summed(step * (mean_slopes @ self.machine.frequencies_.T))


@dataclass
class Boosted:
    """The log-odds of LightGBM or XGBoost, by their own TreeSHAP."""

    #: Gives a column for each of X, and then the base.
    contributions: Callable[[Any], Any]
    base: float
    players: Players

    def effects(self, X: Any) -> np.ndarray:
        return self.players.summed(self.contributions(X)[:, :-1])


@dataclass
class Sum:
    parts: Sequence[Part]
    weights: Sequence[float]
    n_players: int
    offset: float = 0.0

    @cached_property
    def base(self) -> float:
        return self.offset + sum(w * part.base for w, part in zip(self.weights, self.parts, strict=True))

    def effects(self, X: Any) -> np.ndarray:
        total = np.zeros((X.shape[0], self.n_players))
        for weight, part in zip(self.weights, self.parts, strict=True):
            total += weight * part.effects(X)
        return total


@dataclass
class Rescaled:
    """A rising function of a part. A row's effects share one factor, so they keep their signs and proportions."""

    part: Part
    function: Callable[[np.ndarray], np.ndarray]

    @cached_property
    def base(self) -> float:
        return float(self.function(np.array([self.part.base]))[0])

    def effects(self, X: Any) -> np.ndarray:
        effects, start = self.part.effects(X), self.part.base
        step = row_sums(effects)
        step = np.where(np.abs(step) < _NEAR, _NEAR, step)
        return effects * ((self.function(start + step) - self.base) / step)[:, None]


@dataclass
class Staged:
    """A part that takes what these stages make of typed columns."""

    stages: Sequence[Any]
    part: Part

    @property
    def base(self) -> float:
        return self.part.base

    def effects(self, X: Any) -> np.ndarray:
        return self.part.effects(transformed(self.stages, X))


def transformed(stages: Sequence[Any], X: Any) -> Any:
    for stage in stages:
        X = stage.transform(X)
    return X
