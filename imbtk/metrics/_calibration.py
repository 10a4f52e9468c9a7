"""A strictly increasing map from scores to probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

EDGE = 1e-7
_LEAST_SLOPE = 1e-3
#: Beyond this many negative rows, an even sample stands for all but those with the highest scores.
_MOST_NEGATIVES, _HIGHEST_NEGATIVES = 100_000, 10_000
_ROWS_FOR_EACH_FACTOR = 100


@dataclass(frozen=True)
class Calibration:
    """logit p = a·ln u − b·ln(1 − u) + c·u + d, with u the score brought into (0, 1).

    With a, b, c > 0 it keeps the ranking. It holds Platt's map (c) and beta calibration (a, b) as cases.
    """

    #: "vote" for scores in [−1, 1], "probability" for scores in [0, 1].
    scale: str
    slopes: tuple[float, float, float]
    intercept: float

    @classmethod
    def fit(
        cls, y: np.ndarray, scores: np.ndarray, scale: str, weight: np.ndarray | None = None
    ) -> "Calibration":
        from scipy.optimize import minimize  # scoring does not wait for it

        weight, shifts = supported_weights(y, weight, 2)
        n_negative, n_positive = np.bincount(y, weight, 2)
        positive, negative = np.flatnonzero(y == 1), np.flatnonzero(y != 1)
        if len(negative) > _MOST_NEGATIVES:
            negative = negative[np.argsort(scores[negative], kind="stable")]
            # At a low prevalence, the few highest hold much of the probability.
            negative, highest = np.split(negative, [-_HIGHEST_NEGATIVES])
            total = weight[negative].sum()
            marks = (np.arange(_MOST_NEGATIVES) + 0.5) * total / _MOST_NEGATIVES
            negative = negative[np.searchsorted(np.cumsum(weight[negative]), marks)]
            weight[negative] = total / _MOST_NEGATIVES
            negative = np.append(negative, highest)
        rows = np.concatenate([positive, negative])
        terms, weight = np.stack(_terms(scores[rows], scale)), weight[rows] / weight[rows].sum()
        # Platt's softened targets keep the slopes finite when the scores separate the classes.
        target = np.where(y[rows] == 1, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
        centre = (terms * weight).sum(axis=1, keepdims=True)
        spread = np.sqrt(((terms - centre) ** 2 * weight).sum(axis=1)) + 1e-6
        standard = (terms - centre) / spread[:, None]

        def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
            z = (theta[:3, None] * standard).sum(axis=0) + theta[3]
            residual = weight * (expit(z) - target)
            gradient = np.append((standard * residual).sum(axis=1), residual.sum())
            return (weight * (np.logaddexp(0, z) - target * z)).sum(), gradient

        bounds = [*((_LEAST_SLOPE * s, None) for s in spread), (None, None)]
        start = np.append(_LEAST_SLOPE * spread + 0.1, logit((weight * target).sum()))
        theta = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).x
        a, b, c = (theta[:3] / spread).tolist()
        intercept = theta[3] - np.dot([a, b, c], centre[:, 0]) + shifts[1] - shifts[0]
        return cls(scale, (a, b, c), float(intercept))

    def log_odds(self, scores: np.ndarray) -> np.ndarray:
        (a, b, c), terms = self.slopes, _terms(scores, self.scale)
        return a * terms[0] + b * terms[1] + c * terms[2] + self.intercept

    def probability(self, scores: np.ndarray) -> np.ndarray:
        return expit(self.log_odds(scores))


def supported_weights(
    y: np.ndarray, weight: np.ndarray | None, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Weights to fit with, and for each class the logarithm of the factor that was taken out of its weights.

    Where each negative stands for thousands, the few with the highest scores would decide a fit. So the ratio of
    the classes' weights is limited by the lightest class's number of rows. The rest is a known shift of the log-odds.
    """
    if weight is None or not weight.any():
        return np.ones(len(y)), np.zeros(n_classes)
    totals, counts = np.bincount(y, weight, n_classes), np.bincount(y, weight > 0, n_classes)
    means = np.where(counts > 0, totals / np.maximum(counts, 1), weight.max())
    lightest = np.argmin(means)
    removed = means / np.minimum(means / means[lightest], max(1, counts[lightest] / _ROWS_FOR_EACH_FACTOR))
    return weight / removed[y], np.log(removed)


def _terms(scores: np.ndarray, scale: str) -> list[np.ndarray]:
    u = np.minimum(np.maximum(scores if scale == "probability" else (1 + scores) / 2, 0.0), 1.0)
    return [np.log(u + EDGE), -np.log(1 - u + EDGE), u]
