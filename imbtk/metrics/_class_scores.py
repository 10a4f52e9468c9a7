"""Rows of many classes as a model scored them, and their metrics."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from imbtk.metrics._metrics import Confusion, Ranking
from imbtk.metrics._objectives import Objective
from imbtk.metrics._scored import Scored

_LEAST_PROBABILITY = 1e-15


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.nan)


def _hits(matrix: np.ndarray) -> np.ndarray:
    return np.diagonal(matrix, axis1=-2, axis2=-1)


def recalls(matrix: np.ndarray) -> np.ndarray:
    """From (..., true class, predicted class). NaN for a class without rows."""
    return _ratio(_hits(matrix), matrix.sum(axis=-1))


def precisions(matrix: np.ndarray) -> np.ndarray:
    """NaN for a class that is never predicted."""
    return _ratio(_hits(matrix), matrix.sum(axis=-2))


def f1_scores(matrix: np.ndarray) -> np.ndarray:
    """NaN for a class that is neither there nor predicted."""
    return _ratio(2 * _hits(matrix), matrix.sum(axis=-1) + matrix.sum(axis=-2))


def known_mean(values: np.ndarray) -> np.ndarray:
    """The mean over the classes for which the metric exists."""
    return _ratio(np.nansum(values, axis=-1), (~np.isnan(values)).sum(axis=-1))


def _g_mean(matrix: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.exp(known_mean(np.log(recalls(matrix))))


#: What depends on the decisions. Each can be an objective.
CLASS_RATES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "balanced_accuracy": lambda matrix: known_mean(recalls(matrix)),
    "macro_f1": lambda matrix: known_mean(f1_scores(matrix)),
    "g_mean": _g_mean,
}
CLASS_METRICS = (*CLASS_RATES, "macro_average_precision", "log_loss")


@dataclass(frozen=True)
class ClassScores(Scored):
    """`y` and `flagged` number the true and the predicted class. `score` and `probability` are (rows, classes)."""

    reweighted = True

    @classmethod
    def of(cls, scored: Scored) -> "ClassScores":
        """Restore the type of scored rows of many classes, after they were joined or split as a plain `Scored`."""
        return cls(**{item.name: getattr(scored, item.name) for item in fields(Scored)})

    @property
    def n_classes(self) -> int:
        return self.probability.shape[1]

    def strata(self) -> np.ndarray:
        return rarity(self.y)

    def matrix(self, counts: np.ndarray | None = None, weighted: bool = True) -> np.ndarray:
        """The confusion matrix, with a row for each true class."""
        n, weight = self.n_classes, self._weight(counts) if weighted else self.count
        return np.bincount(self.cells(), weight, n * n).reshape(n, n).astype(float)

    def cells(self) -> np.ndarray:
        return self.y.astype(np.intp) * self.n_classes + self.flagged

    def by_class(self) -> dict[str, np.ndarray]:
        matrix = self.matrix()
        return {
            "recall": recalls(matrix),
            "precision": precisions(matrix),
            "f1": f1_scores(matrix),
            "average_precision": self._average_precisions(self.weights()),
        }

    def _average_precisions(self, weight: np.ndarray) -> np.ndarray:
        return np.array([own._tally(weight)[0].average_precision() for own in self.each])

    def metrics(self, counts: np.ndarray | None = None) -> dict[str, float]:
        """All of CLASS_METRICS. A mean leaves out the classes that have no rows."""
        matrix, weight = self.matrix(counts), self._weight(counts)
        return {
            **{name: float(rate(matrix)) for name, rate in CLASS_RATES.items()},
            "macro_average_precision": float(known_mean(self._average_precisions(weight))),
            "log_loss": float((weight * self._surprise).sum() / (weight.sum() or np.nan)),
        }

    def value(self, objective: Objective, counts: np.ndarray | None = None) -> float:
        return float(CLASS_RATES[objective.kind](self.matrix(counts)))

    @cached_property
    def each(self) -> list[Scored]:
        """Every class against the rest."""
        return [
            Scored(
                1 * (self.y == code), p, p, self.flagged == code, self.weight, self.groups, count=self.count
            )
            for code, p in enumerate(self.probability.T)
        ]

    def against(self, usual: int) -> Scored:
        """As two classes: a row is flagged when it is predicted as any other than `usual`."""
        y, other = np.where(self.y < 0, -1, self.y != usual), 1 - self.probability[:, usual]
        return Scored(y, other, other, self.flagged != usual, self.weight, self.groups)

    def ranking(self) -> Ranking:
        raise TypeError("Many classes have no single ranking; see `each`.")

    def _tally(self, weight: np.ndarray) -> tuple[Ranking, Confusion]:
        raise TypeError("Many classes have no single ranking; see `each`.")

    @cached_property
    def _surprise(self) -> np.ndarray:
        return -np.log(np.maximum(self.probability[np.arange(len(self.y)), self.y], _LEAST_PROBABILITY))


def rarity(y: np.ndarray) -> np.ndarray:
    """For each row, the place of its class among those present, from 0 for the rarest."""
    _, of_row, sizes = np.unique(y, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(sizes, kind="stable"))[of_row]
