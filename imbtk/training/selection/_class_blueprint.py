"""A recipe for many classes with nothing left open, and its members' scores on folds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from imbtk.metrics import Calibration
from imbtk.runtime.model import Lineage, MulticlassModel
from imbtk.runtime.nodes import Blend, Chain, Stack, calibrated, chain
from imbtk.training.execution import Backend
from imbtk.training.fitting import Blueprint, ClassWorkspace
from imbtk.training.recipe import Recipe
from imbtk.training.validation import Fold

_N_PROBES = 16


class ClassBackends:
    """One for each class against the rest, and one for the learners that take all classes at once."""

    def __init__(self, backend: Backend) -> None:
        given = backend.workspace
        self.workspace = ClassWorkspace(given.rows, given.schema, given.seed)
        self.joint = Backend(self.workspace, backend.n_jobs)
        self.each = [Backend(workspace, backend.n_jobs) for workspace in self.workspace.each]


@dataclass
class ClassMember:
    name: str
    recipe: Recipe
    #: Whether its learner takes all classes at once.
    joint: bool = False
    #: For each class; empty if it is joint.
    params: list[dict[str, Any]] = field(default_factory=list)
    calibrations: list[Calibration] = field(default_factory=list)
    share: float = 1.0

    def out_of_fold(self, backends: ClassBackends, folds: Sequence[Fold]) -> np.ndarray:
        """The untuned member's probabilities: (the folds' test rows, classes)."""
        params = self.recipe.start()
        if self.joint:
            return fold_scores(backends.joint, self.recipe, params, folds)
        self.params = [params] * len(backends.each)
        scores = [fold_scores(backend, self.recipe, params, folds) for backend in backends.each]
        return self.calibrated(scores, backends, folds)

    def calibrated(
        self, scores: list[np.ndarray], backends: ClassBackends, folds: Sequence[Fold]
    ) -> np.ndarray:
        """Fit each class's calibration to its out-of-fold scores, and give their probabilities."""
        tested = backends.workspace.rows.take(np.concatenate([fold.test for fold in folds]), features=False)
        self.calibrations = [
            Calibration.fit(1 * (tested.y == code), own, self.recipe.scale, tested.weight)
            for code, own in enumerate(scores)
        ]
        return np.column_stack([c.probability(s) for c, s in zip(self.calibrations, scores, strict=True)])

    def fit(self, backends: ClassBackends, whole: Fold) -> Chain:
        if self.joint:
            learned: Any = backends.joint.fit([(self.recipe, self.recipe.start(), whole)])[0]
            return learned
        classes = zip(backends.each, self.params, strict=True)
        pipelines = [own.fit([(self.recipe, params, whole)])[0] for own, params in classes]
        return chain(Stack([*map(calibrated, pipelines, self.calibrations)]))


def fold_scores(
    backend: Backend, recipe: Recipe, params: dict[str, Any], folds: Sequence[Fold]
) -> np.ndarray:
    return np.concatenate([done.scores for done in backend.score([(recipe, params, fold) for fold in folds])])


@dataclass(frozen=True)
class ClassBlueprint(Blueprint):
    #: Of `ClassMember`s; a `ClassCalibration`; and the confusion matrix.
    members: Any
    calibration: Any
    out_of_fold: Any
    offsets: np.ndarray

    def assemble(self, backend: Backend, subset: np.ndarray | None = None) -> MulticlassModel:
        backends, rows, schema = ClassBackends(backend), backend.workspace.rows, backend.workspace.schema
        whole = Fold(np.arange(len(rows)) if subset is None else subset, np.empty(0, int))
        mixture = chain(
            Blend(
                [m.fit(backends, whole) for m in self.members],
                [m.share for m in self.members],
                names=[m.name for m in self.members],
            )
        )
        return MulticlassModel(
            schema,
            mixture,
            self.calibration,
            None,
            self.recipe.to_dict(),
            self.components(),
            self.out_of_fold,
            Lineage.of(rows, whole.train),
            schema.probes(_N_PROBES),
            offsets=self.offsets,
        )
