"""How good the probabilities are: the calibration curve and the decision curve."""

from typing import NamedTuple

import numpy as np

from imbtk.metrics import Ranking, Scored

_Z = 1.96


class Reliability(NamedTuple):
    """One entry for each bin of rows. `low` and `high` bound the observed rate, by Wilson's interval."""

    predicted: np.ndarray
    observed: np.ndarray
    low: np.ndarray
    high: np.ndarray


def reliability(scored: Scored) -> Reliability:
    """With many classes, it is of the probability of the predicted class, and of whether that class is right."""
    if scored.probability.ndim == 2:
        chance = scored.probability[np.arange(len(scored.y)), scored.flagged]
        scored = Scored(1 * (scored.y == scored.flagged), chance, chance, chance > 0.5, scored.weight)
    order, sizes, weight = np.argsort(scored.probability), scored.sizes(), scored.weights()
    n_bins = int(np.clip(sizes[scored.y == 1].sum() // 4, 3, 10))
    # Bins of equal row counts would put nearly every positive in the last one.
    ordered = scored.probability[order]
    mass = np.cumsum(np.sqrt(ordered) * sizes[order])
    edges = ordered[np.searchsorted(mass, mass[-1] * np.arange(1, n_bins) / n_bins)]
    place = np.searchsorted(edges, scored.probability)
    terms = weight, scored.squared_weights(), weight * scored.probability, weight * (scored.y == 1)
    sums = np.array([np.bincount(place, term) for term in terms])
    total, squares, predicted, positives = sums[:, sums[0] > 0]
    rate, n = np.clip(positives / total, 0, 1), total**2 / squares
    centre = (rate + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * np.sqrt(rate * (1 - rate) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return Reliability(predicted / total, rate, centre - half, centre + half)


def net_benefit(scored: Scored, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(TP − FP · t / (1 − t)) / N when the rows with a probability above t are flagged, and when all rows are."""
    c = Ranking.of(scored.y, scored.probability, scored.weight).confusion_at(thresholds)
    odds, n = thresholds / (1 - thresholds), sum(c)
    return (c.tp - odds * c.fp) / n, (c.tp + c.fn - odds * (c.fp + c.tn)) / n
