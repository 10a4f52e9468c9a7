"""The ensembler that adds nothing."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from imbtk.components.base import (
    Ensembler,
    describe,
    fit_weighted,
    member_seeds,
    positive_probability,
    seeded_clone,
)
from imbtk.core.registry import create
from imbtk.runtime.nodes import Node


@dataclass(eq=False, repr=False)
class SingleClassifier(Ensembler):
    """One learner without any resampling of its own. Use it to see what a sampler adds.

    Parameters
    ----------
    estimator : classifier, optional
        The learner. The default is LightGBM.
    n_jobs : int, optional
        The number of the learner's threads.
    random_state : int, optional
        The learner's seed.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from imbtk.ensemblers import SingleClassifier
    >>> SingleClassifier(LogisticRegression()).fit([[0], [1], [5], [6]], [0, 0, 1, 1]).predict([[7]])
    array([1])
    """

    estimator: Any = None
    n_jobs: int | None = None
    random_state: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the learner."""
        X, positive, weight = self._check_training(X, y, sample_weight)
        (seed,) = member_seeds(self.random_state, 1)
        learner = create("learner", "lightgbm") if self.estimator is None else self.estimator
        learner = seeded_clone(learner, seed, self.n_jobs or 1)
        self.estimator_ = fit_weighted(learner, X, positive.astype(int), weight, seed)
        if learner.get_params().get("n_jobs") not in (None, 1):
            # Forests add up their trees in the order in which threads finish, which moves the last digits.
            learner.set_params(n_jobs=1)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The learner's probabilities."""
        X = self._check_query(X)
        probability = positive_probability(self.estimator_, X)
        return np.column_stack([1 - probability, probability])

    def to_nodes(self) -> Node:
        return describe(self.estimator_)
