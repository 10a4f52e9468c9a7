"""Fits recipes on many classes: one against the rest for each, or one learner for all."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any

import numpy as np
from scipy import sparse

from imbtk.components.base import seeded_clone
from imbtk.data.schema import against_rest
from imbtk.runtime.nodes import Opaque, Select, Stack, chain
from imbtk.training.fitting._workspace import Workspace, blaming
from imbtk.training.recipe import Recipe
from imbtk.training.validation import Fold


@dataclass
class ClassWorkspace(Workspace):
    """Rows of many classes. Its own `fit` gives a recipe's learner all of them at once."""

    _each: list[Workspace] = field(default_factory=list, repr=False)

    def __post_init__(self) -> None:
        for code in range(len(self.schema.labels.classes)):
            rows, labels = against_rest(self.rows, self.schema.labels, code)
            self._each.append(Workspace(rows, replace(self.schema, labels=labels), self.seed))

    @property
    def each(self) -> list[Workspace]:
        """For each class, the same rows with that class as the positive one."""
        return self._each

    def _fit(self, recipe: Recipe, params: Mapping[str, Any], fold: Fold, n_jobs: int) -> Any:
        branches, matrices, known = [], list[Any](), set[bytes]()
        for workspace in self.each:
            steps, rows, _ = workspace.encode(recipe, params, fold)
            if sparse.issparse(X := rows.X):  # no encoder learns from the labels of such a matrix
                break
            if len(new := _new_columns(X, known)):
                branches.append(chain(*steps, Select(new)))
                matrices.append(X[:, new])
        else:
            steps, X = [Stack(branches)], np.hstack(matrices)
        learner = seeded_clone(recipe.build("learner", params), self.seed, 1)
        with blaming(f"The learner {recipe.slots['learner'].component.name} failed to fit"):
            learner.fit(X, self.rows.y[fold.train].astype(int), sample_weight=rows.weight)
        return steps, Opaque(learner, "probabilities"), X


def _new_columns(X: Any, known: set[bytes]) -> np.ndarray:
    """The places of the columns that no earlier class has made too. They join the `known` ones."""
    if sparse.issparse(X):
        return np.empty(0, np.intp)
    digests = [sha256(np.ascontiguousarray(column).data).digest() for column in X.T]
    new = np.flatnonzero([digest not in known for digest in digests])
    known.update(digests)
    return new
