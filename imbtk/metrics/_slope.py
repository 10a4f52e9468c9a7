"""The calibration slope: the coefficient of a logistic regression of the labels on the predicted log-odds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from imbtk.metrics._calibration import EDGE

_MOST_STEPS, _TOLERANCE = 200, 1e-6


@dataclass(frozen=True)
class CalibrationLine:
    """logit P(y = 1) = intercept + slope · z, where z is the logit of the predicted probability."""

    y: np.ndarray
    z: np.ndarray
    intercept: float
    slope: float

    @classmethod
    def fit(cls, y: np.ndarray, probability: np.ndarray, weight: np.ndarray) -> "CalibrationLine":
        """Maximise the likelihood. The slope is NaN unless the probabilities of the two classes overlap."""
        z = logit(np.clip(probability, EDGE, 1 - EDGE, dtype=float))
        positive, negative = (z[(y == label) & (weight > 0)] for label in (1, 0))
        if (
            len(positive)
            and len(negative)
            and positive.min() < negative.max()
            and negative.min() < positive.max()
        ):
            line, ends = cls(y, z, 0.0, 1.0), np.array([z.min(), z.max()])
            for _ in range(_MOST_STEPS):
                step = line._newton_step(weight)
                if not (move := np.abs(step[0] + step[1] * ends).max()) > _TOLERANCE:
                    return cls(y, z, line.intercept + step[0], line.slope + step[1])
                # A step that is shortened in this way cannot overshoot, so no line search is needed.
                line = cls(
                    y, z, *np.add([line.intercept, line.slope], np.multiply(step, np.log1p(move) / move))
                )
        return cls(y, z, np.nan, np.nan)

    def resampled_slope(self, weight: np.ndarray) -> float:
        """The slope under a resample's weights. One Newton step from this fit stands in for a new fit."""
        return float(self.slope + self._newton_step(weight)[1])

    def _newton_step(self, weight: np.ndarray) -> tuple[float, float]:
        # The result of a matrix product could depend on the number of threads.
        r, rz, v, vz, vzz = np.einsum("ij,j->i", self._derivatives, weight).tolist()
        determinant = (v * vzz - vz**2) or np.nan
        return (vzz * r - vz * rz) / determinant, (v * rz - vz * r) / determinant

    @cached_property
    def _derivatives(self) -> np.ndarray:
        """Each row's terms in the gradient and in the Hessian of the log-likelihood."""
        z, fitted = self.z, expit(self.intercept + self.slope * self.z)
        residual, variance = self.y - fitted, fitted * (1 - fitted)
        return np.array([residual, residual * z, variance, variance * z, variance * z * z])
