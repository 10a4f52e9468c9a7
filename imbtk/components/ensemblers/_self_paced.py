"""The self-paced ensemble of Liu et al. (see docs/components.md for the formulas)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from imbtk.components.base import (
    Ensembler,
    check_number,
    describe,
    fit_weighted,
    member_seeds,
    positive_probability,
    seeded_clone,
)
from imbtk.components.learners import HistogramTreeClassifier
from imbtk.runtime.nodes import Node, Opaque, mean


@dataclass(eq=False, repr=False)
class SelfPacedClassifier(Ensembler):
    """An ensemble on balanced samples, whose majority rows are chosen by how hard the earlier members find them.

    Parameters
    ----------
    n_estimators : int
        The number of members.
    n_bins : int
        The number of equally wide bins into which the majority rows are sorted by their difficulty.
    estimator : classifier, optional
        The learner. The default is a deep `HistogramTreeClassifier`.
    random_state : int, optional
        The seed of the random draws.

    Attributes
    ----------
    estimators_ : list
        The members, fitted on the labels 0 and 1 in the order of `classes_`.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from imbtk.ensemblers import SelfPacedClassifier
    >>> X, y = make_classification(1000, weights=[0.95], random_state=0)
    >>> SelfPacedClassifier(n_estimators=10, random_state=0).fit(X, y).predict_proba(X).shape
    (1000, 2)
    """

    n_estimators: int = 100
    n_bins: int = 5
    estimator: Any = None
    random_state: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the members, one after another."""
        check_number("n_estimators", self.n_estimators, 1, whole=True)
        check_number("n_bins", self.n_bins, 1, whole=True)
        X, second, weight = self._check_training(X, y, sample_weight)
        learner = HistogramTreeClassifier() if self.estimator is None else self.estimator
        labels = second.astype(int)
        rare, common = sorted((np.flatnonzero(second), np.flatnonzero(~second)), key=len)
        # The sum of the members' errors. The first draw is uniform, because all rows are then in one bin.
        missed = np.zeros(len(common))
        self.estimators_: list[Any] = []
        for i, seed in enumerate(member_seeds(self.random_state, self.n_estimators)):
            if i > 0:
                missed += np.abs(positive_probability(self.estimators_[-1], X) - labels)[common]
            chances = draw_chances(missed / max(i, 1), pace(i, self.n_estimators), self.n_bins)
            # With replacement, so that a bin of a few hard rows still gets its whole fraction of the sample.
            drawn = np.random.default_rng(seed).choice(common, len(rare), p=chances)
            rows = np.concatenate([rare, drawn])
            weights = None if weight is None else weight[rows]
            self.estimators_.append(
                fit_weighted(seeded_clone(learner, seed), X[rows], labels[rows], weights, seed)
            )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The mean of the members' probabilities. It ranks rows, but it is not calibrated."""
        X = self._check_query(X)
        second = mean([Opaque(member) for member in self.estimators_])(X)
        return np.column_stack([1 - second, second])

    def to_nodes(self) -> Node:
        return mean([describe(member) for member in self.estimators_])


def pace(i: int, n_members: int) -> float:
    """a = tan(π/2 · i/(k − 1)), for the member i of k."""
    return float(np.tan(np.pi / 2 * i / max(n_members - 1, 1)))


def draw_chances(hardness: np.ndarray, a: float, n_bins: int) -> np.ndarray:
    """Each row's chance, such that a bin's fraction of the sample is proportional to 1/(its mean hardness + a)."""
    low, width = hardness.min(), np.ptp(hardness)
    if width == 0:
        return np.full(len(hardness), 1 / len(hardness))
    bins = np.minimum(((hardness - low) / width * n_bins).astype(int), n_bins - 1)
    chances = 1 / (np.bincount(bins, weights=hardness) + a * np.bincount(bins))[bins]
    return chances / chances.sum()
