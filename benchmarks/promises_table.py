"""One row of the table that promises.py prints: a promise, what was measured, and whether it holds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Check:
    promise: str
    mode: str
    #: One value for each run, such as a ratio, or whether the run warned. Their mean is held to the target.
    values: Sequence[float]
    least: float = -np.inf
    most: float = np.inf

    @property
    def mean(self) -> float:
        return float(np.mean(self.values))

    @property
    def error(self) -> float:
        """The standard error of the mean over the runs."""
        return float(np.std(self.values, ddof=1) / np.sqrt(len(self.values))) if len(self.values) > 1 else 0.0

    @property
    def holds(self) -> bool:
        """Whether the mean is within two standard errors of the target."""
        return self.least - 2 * self.error <= self.mean <= self.most + 2 * self.error
