"""Predicted probabilities beside observed rates."""

from typing import NamedTuple

import numpy as np

from imbtk.metrics import Scored

_Z = 1.96


class Reliability(NamedTuple):
    """One entry for each bin of rows. `low` and `high` bound the observed rate, by Wilson's interval."""

    predicted: np.ndarray
    observed: np.ndarray
    low: np.ndarray
    high: np.ndarray


def reliability(scored: Scored) -> Reliability:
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
