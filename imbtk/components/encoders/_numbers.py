"""Numbers in a form that loses nothing as float32, which is what learners take."""

from typing import Any, Self

import numpy as np

from imbtk.components.encoders._base import Encoder
from imbtk.runtime.nodes import Feature, Quantile, Shift

_SAMPLE_ROWS, _N_KNOTS = 4096, 256
#: A column is blurred if this share of its distinct values would fall together with a neighbour.
_MERGED_FRACTION = 0.01


class RecentringEncoder(Encoder):
    """Subtract each column's median, so that values such as 900000001 and 900000002 stay distinct as float32.

    If values would still merge, as in a column with several far-apart ranges, they are replaced by their quantiles.

    Examples
    --------
    >>> from imbtk.encoders import RecentringEncoder
    >>> RecentringEncoder().fit_transform([[900000001], [900000002], [900000004]]).ravel().tolist()
    [-1.0, 0.0, 2.0]
    """

    made = "with large values that lie close together had the median subtracted, to keep them distinct"

    def takes(self, X: Any) -> np.ndarray:
        """Tell a recipe to encode only the columns whose values would merge as float32."""
        return _blurred(_sorted_sample(np.asarray(X, np.float64)))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find each column's median or its quantiles."""
        sample = _sorted_sample(np.column_stack(self._columns(X, fitting=True)).astype(np.float64))
        present = [column[~np.isnan(column)] for column in sample.T]
        self.medians_ = np.array([column[len(column) // 2] if len(column) else 0 for column in present])
        self.knots_ = [
            np.unique(np.quantile(column, np.linspace(0, 1, _N_KNOTS), method="nearest")) if blurred else None
            for column, blurred in zip(present, _blurred(sample - self.medians_), strict=True)
        ]
        return self

    def to_nodes(self, inputs: list[Feature]) -> list[Feature]:
        columns = zip(inputs, self.medians_, self.knots_, strict=True)
        return [
            Shift(x, float(median)) if knots is None else Quantile(x, knots) for x, median, knots in columns
        ]


def _sorted_sample(X: np.ndarray) -> np.ndarray:
    return np.sort(X[:: 1 + len(X) // _SAMPLE_ROWS], axis=0)


def _blurred(ordered: np.ndarray) -> np.ndarray:
    distinct, kept = (
        (np.diff(values, axis=0) > 0).sum(axis=0) for values in (ordered, ordered.astype(np.float32))
    )
    return kept < (1 - _MERGED_FRACTION) * distinct
