"""Predicted probabilities beside observed rates."""

from typing import NamedTuple

import numpy as np

from imbtk.decision import Scored

_Z = 1.96


class Reliability(NamedTuple):
    """One entry for each bin of rows. `low` and `high` bound the observed rate, by Wilson's interval."""

    predicted: np.ndarray
    observed: np.ndarray
    low: np.ndarray
    high: np.ndarray


def reliability(scored: Scored) -> Reliability:
    weight = np.ones(len(scored.y)) if scored.weight is None else scored.weight.astype(float)
    n_bins = int(np.clip((scored.y == 1).sum() // 4, 3, 10))
    # Bins of equal row counts would put nearly every positive in the last one.
    ordered = np.sort(scored.probability)
    mass = np.cumsum(np.sqrt(ordered))
    edges = ordered[np.searchsorted(mass, mass[-1] * np.arange(1, n_bins) / n_bins)]
    place = np.searchsorted(edges, scored.probability)
    sums = np.array([np.bincount(place, weight * v) for v in (1, weight, scored.probability, scored.y == 1)])
    total, squares, predicted, positives = sums[:, sums[0] > 0]
    rate, n = np.clip(positives / total, 0, 1), total**2 / squares
    centre = (rate + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * np.sqrt(rate * (1 - rate) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return Reliability(predicted / total, rate, centre - half, centre + half)
