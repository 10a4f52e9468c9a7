"""Chooses a node's split from its histogram, which is laid out as in `_tallies`."""

import numpy as np

from imbtk.runtime.kernels import LANES, as_doubles, filled, inner, load, store, where


@inner
def best_split(
    histogram: np.ndarray,
    places: np.ndarray,
    negative: int,
    positive: int,
    least: float,
    has_missing: bool,
    constrained: bool,
    best: np.ndarray,
) -> tuple[int, int, bool, int, int]:
    """The best of `places` (-1 for none), its cut, where missing values go, and the left child's two weights.

    A split's purity is Σ positive² / weight over both children, which rises as their Gini impurity falls. Of equal
    splits the first wins. `best` is room for each column's highest purity, and for the cut that has it. If
    `constrained`, its third row has each column's direction, and splits that go the other way are passed over.
    """
    n_bins, total = histogram.shape[2] - 1, negative + positive
    top, found, cut, missing_left = positive * np.float64(positive) / total * (1 + 1e-9), -1, 0, False
    for with_missing in range(1 + has_missing):
        for block in range(len(histogram)):
            highest = at = filled(0, np.float64, LANES)
            negatives = load(histogram, (block, 0, n_bins), LANES) * with_missing
            positives = load(histogram, (block, 1, n_bins), LANES) * with_missing
            for b in range(n_bins):
                negatives = negatives + load(histogram, (block, 0, b), LANES)
                positives = positives + load(histogram, (block, 1, b), LANES)
                left, p = as_doubles(negatives + positives), as_doubles(positives)
                right, q = filled(total, np.float64, LANES) - left, filled(positive, np.float64, LANES) - p
                purity = (p * p * right + q * q * left) / (left * right)
                if constrained:
                    rise = (q * left - p * right) * load(best, (2, block * LANES), LANES)
                    purity = where(rise >= 0, purity, 0)
                better = (left >= least) & (right >= least) & (purity > highest)
                highest, at = where(better, purity, highest), where(better, b, at)
            store(best, (0, block * LANES), highest)
            store(best, (1, block * LANES), at)
        for j in range(len(places)):
            if best[0, places[j]] > top:
                top, cut = best[0, places[j]], int(best[1, places[j]])
                found, missing_left = j, with_missing == 1
    if found < 0:
        return -1, 0, False, 0, 0

    block, lane = places[found] // LANES, places[found] % LANES
    left_negative = left_positive = 0
    last, empty = cut, False
    for b in range(n_bins + 1):
        negatives_here, positives_here = histogram[block, 0, b, lane], histogram[block, 1, b, lane]
        if b <= cut or (b == n_bins and missing_left):
            left_negative += negatives_here
            left_positive += positives_here
        empty = negatives_here + positives_here == 0
        last += empty and b == last + 1 and b < n_bins
    # Any cut through the empty bins that follow is as good; the middle one leaves the widest margin.
    cut = last if last + 1 == n_bins else (cut + last) // 2
    if empty:
        missing_left = 2 * (left_negative + left_positive) > total
    return found, cut, missing_left, left_negative, left_positive
