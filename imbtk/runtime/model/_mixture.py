"""What turns typed columns into a probability for each of many classes, before the last calibration."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from imbtk.metrics import Calibration
from imbtk.runtime.model._pipeline import Pipeline

_ROWS_AT_ONCE = 50_000


@dataclass
class OneVsRest:
    """A pipeline and a calibration for each class."""

    pipelines: list[Pipeline]
    calibrations: list[Calibration]

    def score(self, X: Any) -> np.ndarray:
        return self.combine([pipeline.score(X) for pipeline in self.pipelines])

    def combine(self, scores: list[Any]) -> np.ndarray:
        parts = zip(self.calibrations, scores, strict=True)
        return np.stack([calibration.probability(score) for calibration, score in parts], axis=-1)


@dataclass
class Joint:
    """One learner for all classes. Encoders see two, so it gets what each class's encoders made of the columns."""

    #: The stages of each class that adds any column, and the places of those columns in what the stages give.
    branches: list[list[Any]]
    columns: list[np.ndarray]
    learner: Any

    def score(self, X: Any) -> np.ndarray:
        blocks = (X[start : start + _ROWS_AT_ONCE] for start in range(0, X.shape[0], _ROWS_AT_ONCE))
        return np.vstack([np.empty((0, len(self.learner.classes_))), *map(self._score, blocks)])

    def _score(self, X: Any) -> np.ndarray:
        matrices = []
        for stages in self.branches:
            matrix = X
            for stage in stages:
                matrix = stage.transform(matrix)
            matrices.append(matrix)
        return self.learner.predict_proba(self.joined(matrices))

    def joined(self, matrices: list[Any]) -> Any:
        if sparse.issparse(matrices[0]):
            return matrices[0]
        return np.hstack([matrix[:, own] for matrix, own in zip(matrices, self.columns, strict=True)])


@dataclass
class Mixture:
    """The weighted mean of its members' probabilities: (rows, classes)."""

    names: list[str]
    members: list[OneVsRest | Joint]
    shares: list[float]

    def score(self, X: Any) -> np.ndarray:
        return self.combine([member.score(X) for member in self.members])

    def combine(self, scores: list[np.ndarray]) -> Any:
        return sum(share * score for share, score in zip(self.shares, scores, strict=True))
