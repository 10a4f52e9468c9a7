"""Nodes that put other nodes together."""

from collections.abc import Callable, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np

from imbtk.data.schema import Schema
from imbtk.runtime.nodes._base import Node
from imbtk.runtime.nodes._columns import Feature, Input
from imbtk.runtime.nodes._encoded import Encoded, OpaqueEncoder
from imbtk.runtime.nodes._forest import Forest
from imbtk.runtime.nodes._preprocessor import MatrixPreprocessor
from imbtk.runtime.nodes._scores import Link, LogOdds
from imbtk.runtime.nodes._trees import Trees

_ROWS_AT_ONCE, _ROWS_PER_THREAD, _CELLS_AT_ONCE = 100_000, 8192, 2**25


class Chain(Node, name="chain"):
    """Each step takes what the one before it gave."""

    steps: list[Any]

    def __call__(self, X: Any) -> Any:
        for step in self.steps:
            X = step(X)
        return X

    def split(self) -> tuple[list[Any], list[Any]]:
        """The steps that work on typed columns, and those from the one that makes a matrix of them."""
        n_typed = next(i for i, step in enumerate(self.steps) if not isinstance(step, Encoded))
        return self.steps[:n_typed], self.steps[n_typed:]

    def pipelines(self) -> tuple[list[Encoded], list["Chain"]]:
        """The steps that a blend's members share, and the members. A single recipe is its own member."""
        shared, (first, *_) = self.split()
        return ([], [self]) if isinstance(first, MatrixPreprocessor) else (shared, first.parts)


class Sum(Node, name="sum"):
    """(Σ weight · part + offset) / divisor. A separate divisor gives a mean the same last digits as in its library."""

    parts: list[Any]
    weights: list[float]
    offset: float = 0.0
    divisor: Any = 1.0
    #: The rows are shared among so many threads. Without it, trees take the number from joblib's `parallel_config`.
    n_jobs: int | None = None

    def __call__(self, X: Any) -> Any:
        walk = self._in_one_walk if isinstance(X, np.ndarray) else None
        score = walk or self.of_parts
        if (self.n_jobs or walk) and X.shape[0] > _ROWS_PER_THREAD:
            return in_blocks(score, X, _ROWS_PER_THREAD, self.n_jobs)
        return score(X)

    @cached_property
    def _in_one_walk(self) -> Chain | None:
        return in_one_walk(self)

    def of_parts(self, X: Any) -> Any:
        total = 0.0
        for weight, part in zip(self.weights, self.parts, strict=True):
            total = total + weight * part(X)
        return (total + self.offset) / self.divisor


class Blend(Sum, name="blend"):
    """The weighted sum of several fitted recipes, each of which starts from typed columns."""

    names: Sequence[str] = ()


class Stack(Node, name="stack"):
    """The parts' outputs, side by side."""

    parts: list[Any]

    def __call__(self, X: Any) -> np.ndarray:
        return np.column_stack([part(X) for part in self.parts])


def chain(*steps: Any) -> Chain:
    """One chain of the steps, with any chain among them written out."""
    return Chain([each for step in steps for each in (step.steps if isinstance(step, Chain) else [step])])


def in_one_walk(whole: Node) -> Chain | None:
    """The same function as one `Forest` and a step that combines its sums; None unless only trees read the matrix."""
    trees = [node for node in whole.walk() if isinstance(node, Trees)]
    if len({(node.value.dtype, node.value.shape[1:]) for node in trees}) != 1 or not all(
        isinstance(node, Chain | Sum | Stack | Trees | Link | LogOdds) for node in whole.walk()
    ):
        return None
    places = iter(range(len(trees)))

    def on_sums(node: Node) -> Any:
        match node:
            case Trees():
                return itemgetter(next(places))
            case Chain(steps):
                return Chain([on_sums(step) for step in steps])
            case Sum(parts) | Stack(parts):
                combined = node.replaced(parts=[on_sums(part) for part in parts])
                return combined.of_parts if isinstance(combined, Sum) else combined
        return node

    return Chain([Forest(trees), on_sums(whole)])


def matrix_features(schema: Schema, steps: Sequence[Node]) -> list[Feature | None]:
    """What each column holds in the matrix that these encoders and preprocessors give, before any scaling.

    It is None for a column that says whether a value is missing, and for all but the first of a category's one-hot columns.
    """
    encoded = [step for step in steps if isinstance(step, Encoded)]
    dropped = {place for step in encoded for place in step.dropped}
    widths = [1] * schema.sparse_width or [len(column.features) for column in schema.input_columns]
    features: list[Any] = [
        Input(at) for at, width in enumerate(widths) if at not in dropped for _ in range(width)
    ]
    features += [feature for step in encoded for feature in step.features for _ in range(feature.n_outputs)]
    for step in steps:
        if isinstance(step, MatrixPreprocessor):
            sources = step.sources()
            first = set(np.unique(sources, return_index=True)[1].tolist())
            features = [features[source] if j in first else None for j, source in enumerate(sources)]
    return features


def calibrated(scorer: Node, calibration: Any) -> Chain:
    """From a score of two classes to its probability."""
    return chain(scorer, LogOdds(calibration), Link("logistic"))


def mean(parts: Sequence[Node], weights: Any = None, n_jobs: int | None = None) -> Sum:
    """The plain mean or, with weights that add up to 1, the weighted one. Trees become one node, which is quicker."""
    divisor = len(parts) if weights is None else 1
    weights = [1.0] * len(parts) if weights is None else np.asarray(weights).tolist()
    if len(trees := [part for part in parts if isinstance(part, Trees)]) == len(parts):
        parts, weights = [Trees.joined(trees, weights)], [1.0]
    return Sum(list(parts), weights, divisor=divisor, n_jobs=n_jobs)


def in_blocks(
    score: Callable[[Any], Any], X: Any, size: int = _ROWS_AT_ONCE, n_jobs: int | None = 1
) -> np.ndarray:
    """Score at least one row, a block at a time, which bounds the memory."""
    if isinstance(score, Node) and X.shape[0] > 256:
        width = max((node.width for node in score.walk() if isinstance(node, OpaqueEncoder)), default=1)
        size = min(size, max(256, _CELLS_AT_ONCE // width))
    blocks = [X[start : start + size] for start in range(0, X.shape[0], size)]
    if n_jobs == 1:
        return np.concatenate([score(block) for block in blocks])
    from joblib import Parallel, delayed  # scoring a few rows does not wait for it

    return np.concatenate(Parallel(n_jobs, require="sharedmem")(map(delayed(score), blocks)))
