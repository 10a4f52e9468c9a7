"""What turns typed columns into scores: one fitted recipe, or a blend of several."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from imbtk.metrics import Calibration

_ROWS_AT_ONCE = 100_000


@dataclass
class Pipeline:
    """Fitted transformers, then the ensembler. A sampler has done its work by now, and is not kept."""

    stages: list[Any]
    ensembler: Any
    #: "vote" or "probability", as for `Calibration`.
    scale: str

    def score(self, X: Any) -> np.ndarray:
        parts = [
            self._score(X[start : start + _ROWS_AT_ONCE]) for start in range(0, X.shape[0], _ROWS_AT_ONCE)
        ]
        return np.concatenate([np.empty(0), *parts])

    def _score(self, X: Any) -> np.ndarray:
        for stage in self.stages:
            X = stage.transform(X)
        if self.scale == "vote":
            return np.asarray(self.ensembler.decision_function(X), dtype=np.float64)
        from imbtk.components.base import (
            positive_probability,  # loading a model does not wait for scikit-learn
        )

        return positive_probability(self.ensembler, X)


@dataclass
class Blend:
    """The weighted mean of several pipelines' calibrated log-odds, as a probability."""

    names: list[str]
    members: list[Pipeline]
    calibrations: list[Calibration]
    weights: list[float]
    scale: str = "probability"
    #: The first stages of all members, held and run once.
    stages: Sequence[Any] = ()

    def score(self, X: Any) -> np.ndarray:
        for stage in self.stages:
            X = stage.transform(X)
        return self.combine([member.score(X) for member in self.members])

    def combine(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        parts = zip(self.weights, self.calibrations, scores, strict=True)
        return expit(sum(weight * calibration.log_odds(score) for weight, calibration, score in parts))
