"""Logistic regression on a sparse matrix that is given as the product of two, and never formed."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

_NEWTON_STEPS = 7


def fit_factored(left: Any, right: Any, y: np.ndarray, C: float) -> np.ndarray:
    """The weight of each column of `left @ right`, then the intercept. Both classes weigh the same.

    A column that leans to one class is penalised less, by the root of its naive Bayes log ratio.
    """
    weight = np.where(y, 0.5 / y.mean(), 0.5 / (1 - y.mean())).astype(np.float32) * np.float32(C)
    sums = [right.T @ (left.T @ rows.astype(np.float32)) + np.float32(0.1) for rows in (y, ~y)]
    scale = np.sqrt(np.abs(np.log(sums[0] / sums[0].sum()) - np.log(sums[1] / sums[1].sum())))
    penalised, curvature = np.append(np.ones(len(scale)), 0), np.empty(len(y), np.float32)

    def forward(theta: np.ndarray) -> np.ndarray:
        return left @ (right @ (theta[:-1].astype(np.float32) * scale)) + np.float32(theta[-1])

    def backward(residual: np.ndarray) -> np.ndarray:
        return np.append(scale * (right.T @ (left.T @ residual)), residual.sum())

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        z = forward(theta)
        p = expit(z)
        curvature[:] = weight * p * (1 - p)
        value = (weight * (np.logaddexp(0, z) - y * z)).sum(dtype=float) + np.square(theta[:-1]).sum() / 2
        return value, backward(weight * (p - y)) + penalised * theta

    def hessian_times(_: np.ndarray, direction: np.ndarray) -> np.ndarray:
        return backward(curvature * forward(direction)) + penalised * direction

    options = {"maxiter": _NEWTON_STEPS, "xtol": 1e-4}
    theta = minimize(
        loss, np.zeros(len(penalised)), jac=True, hessp=hessian_times, method="Newton-CG", options=options
    ).x
    return (theta * np.append(scale, 1)).astype(np.float32)
