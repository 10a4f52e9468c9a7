"""Bagging on roughly balanced draws."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_random_state


class RoughlyBalancedBagging(ClassifierMixin, BaseEstimator):
    """Each member gets a bootstrap of the positive rows, and on average as many negative rows.

    The number of negative rows is negative binomial, as if a fair coin chose each row's class, so the
    members differ more than those of exactly balanced bagging.

    Parameters
    ----------
    estimator : classifier, optional
        A decision tree unless given.
    n_estimators : int
    random_state : int, optional
    """

    def __init__(
        self, estimator: Any = None, n_estimators: int = 30, random_state: int | None = None
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.random_state = random_state

    def fit(self, X: Any, y: np.ndarray) -> Self:
        rng = check_random_state(self.random_state)
        positive, negative = np.flatnonzero(y == 1), np.flatnonzero(y == 0)
        self.classes_, self.estimators_ = np.unique(y), []
        for _ in range(self.n_estimators):
            n_negative = max(1, rng.negative_binomial(len(positive), 0.5))
            rows = np.concatenate([rng.choice(positive, len(positive)), rng.choice(negative, n_negative)])
            member = DecisionTreeClassifier() if self.estimator is None else clone(self.estimator)
            if "random_state" in member.get_params():
                member.set_params(random_state=rng.randint(2**31 - 1))
            self.estimators_.append(member.fit(X[rows], y[rows]))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        votes = [
            member.predict_proba(X)[:, 1] if hasattr(member, "predict_proba") else member.predict(X)
            for member in self.estimators_
        ]
        positive = np.mean(votes, axis=0)
        return np.column_stack([1 - positive, positive])

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
