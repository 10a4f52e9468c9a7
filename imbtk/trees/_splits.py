"""Chooses a node's split from its histogram, which has the shape (class, bin, column).

The last bin holds the missing values.
"""

import numpy as np

from imbtk.trees._compile import compiled


@compiled
def _purity(
    left_negative: float, left_positive: float, negative: float, positive: float, least: float
) -> float:
    """Σ positive² / weight over both children, which rises as their Gini impurity falls; 0 if one is small."""
    left, right_positive = left_negative + left_positive, positive - left_positive
    right = negative + positive - left
    purity = (left_positive * left_positive * right + right_positive * right_positive * left) / (left * right)
    return purity if (left >= least) & (right >= least) else 0.0


@compiled
def best_split(
    histogram: np.ndarray, negative: int, positive: int, least: float, has_missing: bool, scratch: np.ndarray
) -> tuple[int, int, bool, int, int]:
    """The best column (-1 for none), its cut, where missing values go, and the left child's two weights."""
    n_bins, width = histogram.shape[1] - 1, histogram.shape[2]
    negatives, positives, best = scratch[0], scratch[1], scratch[2]
    top, column, missing_left = positive * float(positive) / (negative + positive) * (1 + 1e-9), -1, False
    for with_missing in range(1 + has_missing):
        for j in range(width):
            negatives[j] = histogram[0, n_bins, j] * with_missing
            positives[j] = histogram[1, n_bins, j] * with_missing
            best[j] = 0.0
        for b in range(n_bins):
            more_negative, more_positive = histogram[0, b], histogram[1, b]
            for j in range(width):
                negatives[j] += more_negative[j]
                positives[j] += more_positive[j]
                purity = _purity(negatives[j], positives[j], float(negative), float(positive), least)
                best[j] = purity if purity > best[j] else best[j]
        for j in range(width):
            if best[j] > top:
                top, column, missing_left = best[j], j, with_missing == 1
    if column < 0:
        return -1, 0, False, 0, 0

    counts = histogram[:, :, column]
    left_negative, left_positive, cut = counts[0, n_bins] * missing_left, counts[1, n_bins] * missing_left, 0
    for cut in range(n_bins):
        left_negative += counts[0, cut]
        left_positive += counts[1, cut]
        if (
            _purity(float(left_negative), float(left_positive), float(negative), float(positive), least)
            >= top
        ):
            break
    # Any cut through the empty bins that follow is as good; the middle one leaves the widest margin.
    last = cut
    while last + 1 < n_bins and counts[0, last + 1] + counts[1, last + 1] == 0:
        last += 1
    cut = last if last + 1 == n_bins else (cut + last) // 2
    if counts[0, n_bins] + counts[1, n_bins] == 0:
        missing_left = 2 * (left_negative + left_positive) > negative + positive
    return column, cut, missing_left, left_negative, left_positive


@compiled
def merge_at_random_cuts(
    histogram: np.ndarray, rng: np.random.Generator, cuts: np.ndarray, merged: np.ndarray
) -> None:
    """Draw a cut between each column's lowest and highest bin in use, and merge the bins on either side."""
    n_bins, width = histogram.shape[1] - 1, histogram.shape[2]
    lowest, highest = merged[0, 2], merged[1, 2]  # free until the missing values are copied there
    lowest[:], highest[:] = n_bins - 1, 0
    for b in range(n_bins):
        negatives, positives, here = histogram[0, b], histogram[1, b], np.int32(b)
        for j in range(width):
            used = (negatives[j] | positives[j]) != 0
            lowest[j] = min(lowest[j], here) if used else lowest[j]
            highest[j] = here if used else highest[j]
    for j in range(width):
        cuts[j] = lowest[j] + int(rng.random() * max(0, highest[j] - lowest[j]))
    for label in range(2):
        below, above = merged[label, 0], merged[label, 1]
        below[:], above[:] = 0, 0
        for b in range(n_bins):
            weights = histogram[label, b]
            for j in range(width):
                left = weights[j] if b <= cuts[j] else np.int32(0)
                below[j] += left
                above[j] += weights[j] - left
        for j in range(width):
            merged[label, 2, j] = histogram[label, n_bins, j]
