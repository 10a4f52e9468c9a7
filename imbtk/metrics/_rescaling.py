"""Brings one model's scores to the scale of another, from rows that both have scored. It needs no labels."""

import numpy as np
from scipy.special import expit, logit

from imbtk.metrics._calibration import EDGE

#: The outermost quantile is the mean of so many scores. Each further one takes three times as many.
_OUTERMOST, _GROWTH = 8, 3
_LEAST_SLOPE = 1e-3
#: In log-odds. A model that moves negatives further down has learned more, and has fewer positives among them.
_MOST_DOWN = 1.0


def rescaled(scores: np.ndarray, own: np.ndarray, wanted: np.ndarray, scale: str) -> np.ndarray:
    """`scores` under the increasing map that gives `own` the quantiles of `wanted`.

    The map is linear in the log-odds between a few quantiles. Each column has its own.
    """
    if len(own) < 4 * _OUTERMOST:
        return scores
    if scores.ndim == 2:
        columns = zip(scores.T, own.T, wanted.T, strict=True)
        return np.column_stack([rescaled(*column, scale) for column in columns])
    if scale == "vote":
        return 2 * rescaled((1 + scores) / 2, (1 + own) / 2, (1 + wanted) / 2, "probability") - 1
    # A forest gives exact zeros, which belong one step below its next score and not infinitely far.
    inner = np.minimum(own, 1 - own)
    edge = max(EDGE, inner[inner > 0].min(initial=0.02) / 2)
    z, source, target = (logit((np.clip(u, 0, 1) + edge) / (1 + 2 * edge)) for u in (scores, own, wanted))
    knots, values = _block_means(source), _block_means(target)
    knots, block = np.unique(knots.round(9), return_inverse=True)
    values = np.bincount(block, values) / np.bincount(block)
    shifts = np.maximum(values + _LEAST_SLOPE * (knots - knots.mean()) - knots, -_MOST_DOWN)
    # Scores beyond the last quantile are mostly of another class. A model that sets the classes further apart moves the
    # rows of `own` away from them, and they do not follow.
    if len(above := z[z > knots[-1]]):
        knots, shifts = np.append(knots, np.median(above)), np.append(shifts, max(shifts[-1], 0))
    if len(below := z[z < knots[0]]):
        knots, shifts = np.append(np.median(below), knots), np.append(min(shifts[0], 0), shifts)
    return np.clip(expit(z + np.interp(z, knots, shifts)) * (1 + 2 * edge) - edge, 0, 1)


def _block_means(values: np.ndarray) -> np.ndarray:
    """Of the sorted values, in blocks that grow from both ends toward the middle."""
    n = len(values)
    ends = _OUTERMOST * _GROWTH ** np.arange(20)
    ends = ends[ends <= n / 3]
    return np.array([block.mean() for block in np.split(np.sort(values), [*ends, *(n - ends[::-1])])])
