"""How much each member of a blend counts."""

import numpy as np
from scipy.special import expit

#: The pull toward the prior weights, against a loss that is summed over rows. It decides when positives
#: are few, and fades as they grow.
_PULL = 10.0
#: A member below this weight is not worth its time and size.
_LEAST_FRACTION = 0.02


def blend_weights(
    log_odds: np.ndarray, y: np.ndarray, weight: np.ndarray | None, prior: np.ndarray | None = None
) -> np.ndarray:
    """Shares for the members' calibrated log-odds (members, rows), by a logistic fit with no negative weight.

    The log loss is used whatever the objective: it is far steadier than a metric of a few top rows. The `prior` weights
    are equal unless given.
    """
    from scipy.optimize import minimize  # scoring does not wait for it

    count = len(log_odds)
    prior = np.full(count, 1 / count) if prior is None else prior
    row_weight = np.ones(len(y)) if weight is None else weight / weight.mean()

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        z, away = np.einsum("m,mr->r", theta[:-1], log_odds) + theta[-1], theta[:-1] - prior
        residual = row_weight * (expit(z) - y)
        gradient = np.append(np.einsum("mr,r->m", log_odds, residual) + 2 * _PULL * away, residual.sum())
        return (row_weight * (np.logaddexp(0, z) - y * z)).sum() + _PULL * (away**2).sum(), gradient

    start, bounds = np.append(prior, 0), [(0, None)] * count + [(None, None)]
    shares = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x[:-1] + 1e-9
    shares[shares < min(_LEAST_FRACTION * shares.sum(), shares.max())] = 0
    return shares / shares.sum()
