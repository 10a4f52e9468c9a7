"""Logistic regression in which some weights have a given sign."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.utils import compute_class_weight

from imbtk.components.base import BinaryClassifier, check_directions, check_number
from imbtk.runtime.nodes import Linear, Link, Node, chain


@dataclass(eq=False, repr=False)
class MonotoneLogisticRegression(BinaryClassifier):
    """Minimises the same loss as scikit-learn's `LogisticRegression` with an L2 penalty, within bounds on the weights."""

    monotonic_cst: Any = None
    C: float = 1.0
    class_weight: Any = None
    fit_intercept: bool = True
    max_iter: int = 1000

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        from scipy.optimize import minimize  # scoring does not wait for it

        X, y, weight = self._check_training(X, y, sample_weight)
        X, penalty = X.astype(np.float64), 0 if np.inf == self.C else 1 / check_number("C", self.C, 1e-300)
        y, weight = y.astype(int), np.ones(len(y)) if weight is None else weight
        of_class = compute_class_weight(self.class_weight, classes=np.arange(2), y=y, sample_weight=weight)
        weight = weight * of_class[y]

        def mean_loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
            slopes, z = theta[:-1], X @ theta[:-1] + theta[-1]
            residual = weight * (expit(z) - y)
            loss = weight @ (np.logaddexp(0, z) - y * z) + penalty * slopes @ slopes / 2
            gradient = np.append(residual @ X + penalty * slopes, residual.sum())
            return loss / weight.sum(), gradient / weight.sum()

        signs = {-1: (None, 0), 0: (None, None), 1: (0, None)}
        bounds = [signs[direction] for direction in check_directions(self.monotonic_cst, X.shape[1])]
        bounds.append((None, None) if self.fit_intercept else (0, 0))
        options = {"maxiter": self.max_iter, "ftol": 1e-12, "gtol": 1e-6}
        theta = minimize(mean_loss, np.zeros(len(bounds)), jac=True, bounds=bounds, options=options).x
        self.coef_, self.intercept_ = theta[:-1], float(theta[-1])
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        second = self.to_nodes()(self._check_query(X))
        return np.column_stack([1 - second, second])

    def to_nodes(self) -> Node:
        return chain(Linear(self.coef_, self.intercept_), Link("logistic"))
