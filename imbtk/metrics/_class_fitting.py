"""From out-of-fold probabilities of many classes to a blend's weights, a calibration and the decision's offsets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from imbtk.metrics._calibration import supported_weights
from imbtk.metrics._class_scores import CLASS_RATES
from imbtk.metrics._objectives import Objective

#: Added to a probability before its logarithm is taken, since a forest gives exact zeros.
LEAST_CLASS_PROBABILITY = 1e-5
#: A class with more rows than this is represented by an even sample of them.
_MOST_OF_A_CLASS = 3_000
#: The pulls toward equal weights and toward no recalibration, against losses that are summed over rows.
_WEIGHT_PULL, _CALIBRATION_PULL = 10.0, 1.0
_LEAST_FRACTION, _LEAST_SLOPE = 0.03, 0.05
#: Decisions are softened over this range of log-probability, so that no offset depends on a single row.
_SOFTNESS = 0.3
#: What moving an offset by 1 must gain, in rows of its class.
_OFFSET_PULL = 0.5
#: A class with fewer rows gets no offset, which would cost the others more than it is known to gain.
_FEWEST_FOR_OFFSET = 3


@dataclass(frozen=True)
class ClassCalibration:
    """p = softmax(slope · ln q + intercepts), for each class's uncalibrated probability q."""

    slope: float
    intercepts: np.ndarray

    @classmethod
    def fit(cls, y: np.ndarray, scores: np.ndarray, weight: np.ndarray | None) -> "ClassCalibration":
        weight, shifts = supported_weights(y, weight, scores.shape[1])
        rows, weight = _sample(y, weight, scores[np.arange(len(y)), y])
        terms, truth = np.log(scores[rows] + LEAST_CLASS_PROBABILITY), np.eye(scores.shape[1])[y[rows]]
        start = np.append(1.0, np.zeros(scores.shape[1]))

        def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
            log_p, away = log_softmax(theta[0] * terms + theta[1:] - shifts, axis=1), theta - start
            residual = weight[:, None] * (np.exp(log_p) - truth)
            gradient = (
                np.append((residual * terms).sum(), residual.sum(axis=0)) + 2 * _CALIBRATION_PULL * away
            )
            return _CALIBRATION_PULL * (away**2).sum() - (weight[:, None] * truth * log_p).sum(), gradient

        bounds = [(_LEAST_SLOPE, None)] + [(None, None)] * scores.shape[1]
        theta = _minimum(loss, start, jac=True, bounds=bounds)
        return cls(float(theta[0]), theta[1:])

    def log_odds(self, scores: np.ndarray) -> np.ndarray:
        return self.slope * np.log(np.maximum(scores, 0) + LEAST_CLASS_PROBABILITY) + self.intercepts

    def probability(self, scores: np.ndarray) -> np.ndarray:
        logits = self.log_odds(scores)
        return softmax(logits, axis=-1) if logits.size else logits


def mixture_weights(y: np.ndarray, members: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    """Shares for probabilities (members, rows, classes), by the log loss with every class counting alike."""
    if len(members) == 1:
        return np.ones(1)
    rows, weight = _sample(y, weight)
    y, prior = y[rows], _prior(y[rows], weight, members.shape[2])
    # A class counts as if it had the typical class's rows, but a row of a tiny class as no more than ten.
    sizes = prior * weight.sum()
    weight = weight * np.minimum(np.exp(np.log(sizes).mean()) / sizes, 10)[y]
    odds = (members[:, rows] + LEAST_CLASS_PROBABILITY) / prior

    def loss(theta: np.ndarray) -> float:
        shares = softmax(theta[1:])
        log_p = log_softmax(theta[0] * np.log(np.einsum("m,mrk->rk", shares, odds)), axis=1)
        pull = _WEIGHT_PULL * len(shares) * ((shares - 1 / len(shares)) ** 2).sum()
        return (pull - (weight * log_p[np.arange(len(y)), y]).sum()) / weight.sum()

    bounds = [(_LEAST_SLOPE, 10)] + [(-8, 8)] * len(members)
    shares = softmax(_minimum(loss, np.append(1.0, np.zeros(len(members))), bounds=bounds)[1:])
    shares[shares < min(_LEAST_FRACTION, shares.max())] = 0
    return shares / shares.sum()


def decide(probability: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The class with the highest ln p + offset."""
    return np.argmax(probability * np.exp(offsets), axis=-1)


def class_offsets(
    objective: Objective, y: np.ndarray, probability: np.ndarray, weight: np.ndarray | None
) -> np.ndarray:
    """The offsets that serve the objective. The lowest is 0.

    They start from −τ ln(prior), where τ = 1 is Bayes' rule for balanced accuracy, and macro F1 has its τ searched.
    Each offset then moves only as far as its class has enough rows to show a gain.
    """
    known = np.bincount(y, minlength=probability.shape[1]) >= _FEWEST_FOR_OFFSET
    if 1 < known.sum() < len(known):
        offsets, own = np.zeros(len(known)), known[y]
        weight = None if weight is None else weight[own]
        offsets[known] = class_offsets(
            objective, known.cumsum()[y[own]] - 1, probability[own][:, known], weight
        )
        return offsets
    rows, weight = _sample(y, weight)
    n_classes, rate = probability.shape[1], CLASS_RATES[objective.kind]
    log_p, by_class = np.log(probability[rows] + 1e-300), np.eye(n_classes)[y[rows]] * weight[:, None]
    rareness = -np.log(_prior(y[rows], weight, n_classes))

    def merit(offsets: np.ndarray) -> float:
        chosen = softmax((log_p + offsets) / _SOFTNESS, axis=1)
        return float(rate(np.einsum("rt,rp->tp", by_class, chosen)))

    powers = np.linspace(0, 1, 11) if objective.kind == "macro_f1" else [1.0]
    start = max((power * rareness for power in powers), key=merit)
    pull = _OFFSET_PULL / n_classes / np.sqrt(np.maximum(np.bincount(y, minlength=n_classes), 1))
    offsets = _minimum(lambda offsets: (pull * (offsets - start) ** 2).sum() - merit(offsets), start)
    return offsets - offsets.min()


def _prior(y: np.ndarray, weight: np.ndarray, n_classes: int) -> np.ndarray:
    """A class that no fold scored counts as half a row."""
    totals = np.bincount(y, weight, n_classes)
    totals[totals == 0] = 0.5
    return totals / totals.sum()


def _sample(
    y: np.ndarray, weight: np.ndarray | None, ease: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Positions, and weights that add up to the number of all rows.

    Given each row's `ease`, a class's hardest rows are all kept, since they hold much of the rare classes' probability.
    """
    weight = np.ones(len(y)) if weight is None else weight / (weight.mean() or 1)
    rows, weights = [], []
    for code in np.unique(y):
        parts = [np.flatnonzero(y == code)]
        if ease is not None and len(parts[0]) > _MOST_OF_A_CLASS:
            parts = np.split(parts[0][np.argsort(ease[parts[0]], kind="stable")], [_MOST_OF_A_CLASS])
        for own in parts:
            rows.append(own[np.linspace(0, len(own) - 1, min(len(own), _MOST_OF_A_CLASS)).astype(np.intp)])
            weights.append(weight[rows[-1]] * weight[own].sum() / (weight[rows[-1]].sum() or 1))
    return np.concatenate(rows), np.concatenate(weights)


def _minimum(loss: Callable[[np.ndarray], Any], start: np.ndarray, **settings: Any) -> np.ndarray:
    from scipy.optimize import minimize  # scoring does not wait for it

    return minimize(loss, start, method="L-BFGS-B", options={"maxiter": 100}, **settings).x
