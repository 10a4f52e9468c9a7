"""The parts that a scorer is made of. Each one's output is its `base` plus the sum of its `effects`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from imbtk.components.trees import TreeSum, expected_value, node_counts, shapley_values
from imbtk.data.io import row_blocks
from imbtk.runtime.nodes import FourierTerms, Trees

#: Nearer to the base than this, a quotient of differences is mostly rounding.
_NEAR = 1e-9
_LEAST_FRACTION = 1e-6
_CELLS_AT_ONCE = 2**22


class Part(Protocol):
    @property
    def base(self) -> float: ...

    def effects(self, X: Any) -> np.ndarray:
        """(rows, groups)."""


class FeatureGroups(NamedTuple):
    """The group that each column of a matrix counts for: one of the user's columns, or several together."""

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
class TreesPart:
    node: Trees
    groups: FeatureGroups
    #: The number of typical rows at each node. Without these counts, a tree that was grown on a balanced sample would
    #: assume that half of all rows are positive.
    counts: Any = ()

    @cached_property
    def forest(self) -> TreeSum:
        trees = self.node.compact[1]
        (left, right), fraction = trees.children(), trees.left_fractions()
        fraction = np.clip(fraction, _LEAST_FRACTION, 1 - _LEAST_FRACTION)
        if len(self.counts):  # the tree's own fractions count as one more row
            fraction = (self.counts[left] + fraction) / (self.counts + 1.0)
        splits = trees.column.astype(np.int64), trees.threshold.astype(np.float64), trees.missing_left
        return TreeSum(trees.roots, *splits, left, right, trees.value.astype(np.float64), fraction)

    @cached_property
    def base(self) -> float:
        return expected_value(self.forest)

    def effects(self, X: Any) -> np.ndarray:
        of_column, n = self.groups
        return shapley_values(self.forest, self.node.used_columns(X), of_column[self.node.compact[0]], n)

    def count(self, X: Any) -> Any:
        """How many of the rows pass through each node."""
        blocks = row_blocks(X.shape[0], len(self.node.compact[0]), _CELLS_AT_ONCE)
        return sum(node_counts(self.forest, self.node.used_columns(X[rows])) for rows in blocks)


@dataclass
class LinearPart:
    weights: np.ndarray
    intercept: float
    means: np.ndarray
    groups: FeatureGroups

    @property
    def base(self) -> float:
        return float(self.intercept + (self.weights * self.means).sum())

    def effects(self, X: Any) -> np.ndarray:
        return self.groups.summed((dense(X) - self.means) * self.weights)


@dataclass
class FourierPart:
    """A sum of sine waves, by its gradient integrated along the straight line from the means."""

    terms: FourierTerms
    means: np.ndarray
    groups: FeatureGroups

    @cached_property
    def _start(self) -> np.ndarray:
        return self.terms.squashed(self.means) @ self.terms.frequencies + self.terms.phases

    @property
    def base(self) -> float:
        return float(np.sin(self._start) @ self.terms.amplitudes + self.terms.intercept)

    def effects(self, X: Any) -> np.ndarray:
        step = self.terms.squashed(dense(X)) - self.terms.squashed(self.means)
        half = step @ self.terms.frequencies / 2
        mean_slopes = np.cos(self._start + half) * np.sinc(half / np.pi) * self.terms.amplitudes
        return self.groups.summed(step * (mean_slopes @ self.terms.frequencies.T))


@dataclass
class SumPart:
    parts: Sequence[Part]
    weights: Sequence[float]
    offset: float = 0.0

    @cached_property
    def base(self) -> float:
        return self.offset + sum(w * part.base for w, part in zip(self.weights, self.parts, strict=True))

    def effects(self, X: Any) -> Any:
        return sum(weight * part.effects(X) for weight, part in zip(self.weights, self.parts, strict=True))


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
    """A part whose input first goes through `steps`."""

    steps: Callable[[Any], Any]
    part: Part

    @property
    def base(self) -> float:
        return self.part.base

    def effects(self, X: Any) -> np.ndarray:
        return self.part.effects(self.steps(X))
