"""Any number of scored rows of many classes, in bounded memory."""

from dataclasses import dataclass, replace

import numpy as np

from imbtk.metrics._class_scores import ClassScores
from imbtk.metrics._scored import Scored

#: At most so many rightly predicted rows are kept in all, and as many wrongly predicted ones.
_MOST_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class ClassPool:
    """Each cell of the confusion matrix has its exact totals, and a random sample of its rows.

    So what depends on the decisions is exact. The other metrics, and all intervals, are those of the sample.
    """

    sample: ClassScores
    #: The sample is the rows with the lowest of these, so it does not depend on the pieces.
    draws: np.ndarray
    #: The number of rows in each cell, and their weight.
    totals: np.ndarray

    @classmethod
    def of(cls, scored: Scored, draws: np.ndarray) -> "ClassPool":
        rows = ClassScores.of(scored)
        return cls(rows, draws, np.array([rows.matrix(weighted=False), rows.matrix()]))._thinned()

    def __add__(self, other: "ClassPool") -> "ClassPool":
        sample = ClassScores.of(Scored.joined([self.sample, other.sample]))
        return ClassPool(sample, np.append(self.draws, other.draws), self.totals + other.totals)._thinned()

    def scored(self) -> ClassScores:
        rows, cells = self.sample, self.sample.cells()
        drawn = np.array([rows.matrix(weighted=False), rows.matrix()])
        count, factor = (self.totals / np.where(drawn > 0, drawn, 1)).reshape(2, -1)[:, cells]
        return replace(rows, weight=rows.weights() * factor, count=count)

    def _thinned(self) -> "ClassPool":
        rows, n = self.sample, self.sample.n_classes
        order = np.lexsort([self.draws, rows.cells()])
        cells = rows.cells()[order]
        room = np.where(rows.y == rows.flagged, _MOST_ROWS // n, _MOST_ROWS // (n * (n - 1)))[order]
        kept = order[np.arange(len(cells)) - np.searchsorted(cells, cells) < room]
        return ClassPool(ClassScores.of(rows.take(kept)), self.draws[kept], self.totals)
