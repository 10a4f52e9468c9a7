"""Fits recipes on many classes: one against the rest for each, or one learner for all."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any

import numpy as np
from scipy import sparse

from imbtk.components.base import seeded_clone
from imbtk.data.schema import against_rest
from imbtk.runtime.model import Joint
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

    def fit(self, recipe: Recipe, params: Mapping[str, Any], fold: Fold, n_jobs: int) -> Any:
        joint, matrices, known = Joint([], [], None), list[Any](), set[bytes]()
        for workspace in self.each:
            stages, rows, _ = workspace.encode(recipe, params, fold)
            if len(new := _new_columns(rows.X, known)) or not matrices:
                joint.branches.append(stages)
                joint.columns.append(new)
                matrices.append(rows.X)
            if sparse.issparse(rows.X):  # no encoder learns from the labels of such a matrix
                break
        learner = seeded_clone(recipe.build("learner", params), self.seed, 1)
        with blaming(f"The learner {recipe.slots['learner'].component.name} failed to fit"):
            y = self.rows.y[fold.train].astype(int)
            joint.learner = learner.fit(joint.joined(matrices), y, sample_weight=rows.weight)
        return joint

    def _after_text(self, pipeline: Any, fold: Fold) -> tuple[Any, Any]:
        return pipeline, self.rows.X[fold.test]


def _new_columns(X: Any, known: set[bytes]) -> np.ndarray:
    """The places of the columns that no earlier class has made too. They join the `known` ones."""
    if sparse.issparse(X):
        return np.empty(0, np.intp)
    digests = [sha256(np.ascontiguousarray(column).data).digest() for column in X.T]
    new = np.flatnonzero([digest not in known for digest in digests])
    known.update(digests)
    return new
