"""Dates as the numbers that a learner can use."""

from typing import Any, Self

import numpy as np
import pandas as pd

from imbtk.components.encoders._base import Encoder
from imbtk.data.cells import typed_days
from imbtk.runtime.nodes import DatePart, Feature, Shift


class DatePartsEncoder(Encoder):
    """Turns each date into days from the training data's median, month, day, weekday and, if training has times, the hour.

    Examples
    --------
    >>> from imbtk.encoders import DatePartsEncoder
    >>> DatePartsEncoder().fit_transform([["2024-03-15"], ["2024-03-17"]]).tolist()
    [[-1.0, 3.0, 15.0, 4.0], [1.0, 3.0, 17.0, 6.0]]
    """

    made = "split into days, month, day and weekday"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find each column's median, and whether it has times of day."""
        days = [self._values(column) for column in self._columns(X, fitting=True)]
        self.medians_ = pd.DataFrame(days).median(axis=1).fillna(0).to_numpy()
        self.parts_ = [
            ["days", "month", "day", "weekday", *["hour"] * bool(np.nansum(each % 1))] for each in days
        ]
        return self

    def to_nodes(self, inputs: list[Feature]) -> list[Feature]:
        return [
            Shift(days, float(median)) if part == "days" else DatePart(days, part)
            for days, median, parts in zip(inputs, self.medians_, self.parts_, strict=True)
            for part in parts
        ]

    def _values(self, column: Any) -> np.ndarray:
        return typed_days(pd.Series(column))

    def _outputs(self, names: list[str]) -> list[str]:
        return [f"{name} ({part})" for name, parts in zip(names, self.parts_, strict=True) for part in parts]
