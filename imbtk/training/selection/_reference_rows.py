"""Rows that no fit learns from, so that the folds' models and the final one can be compared on them.

The final model has learned from more rows, and so scores on another scale. Only rows of the common class are left out,
since a model loses little without those. A fold's model scores the ones that belong to its training part. So it knows
their group and their period as well as the final model does, and the two differ in nothing but their training rows.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from imbtk.data.schema import Rows
from imbtk.training.validation import Fold

#: The fraction that is spared would hold so many of the rare rows, within these limits.
_AS_IF_RARE, _LEAST_FRACTION, _MOST_FRACTION = 75, 0.03, 0.15
#: With fewer, the comparison would add more noise than it removes.
_FEWEST, _PLENTY = 50, 2000


def reference_rows(rows: Rows, subset: np.ndarray) -> np.ndarray:
    """Which of the rows are spared. They are chosen within `subset` by their hash, so copies go together."""
    spared, counts = np.zeros(len(rows), bool), np.bincount(rows.y[subset])
    n_rare = len(subset) - counts.max()
    if 2 * n_rare > counts.max():
        return spared
    common = subset[rows.y[subset] == counts.argmax()]
    keys = common if rows.hashes is None else rows.hashes[common]
    # In a sample, each common row stands for several, so fewer of them score as high as the rare rows do.
    each = 1 if rows.sampling_weight is None else rows.sampling_weight[common].mean()
    fraction = np.clip(_AS_IF_RARE * each / max(n_rare, 1), _LEAST_FRACTION, _MOST_FRACTION)
    chosen = pd.util.hash_array(keys) < fraction * 2.0**64
    spared[common] = chosen & (len(pd.unique(keys[chosen])) >= _FEWEST)
    return spared


def sparing(folds: Sequence[Fold], spared: np.ndarray, deciding: np.ndarray) -> list[Fold]:
    """The folds without the spared rows in their training parts. Each deciding fold scores equally many of those."""
    own = [fold.train[spared[fold.train]] for fold in folds]
    n = min(max(_PLENTY, spared.sum() // deciding.sum()), *map(len, compress(own, deciding)))
    return [
        Fold(fold.train[~spared[fold.train]], fold.test, np.roll(rows, -number * n)[: n * decides])
        for number, (fold, rows, decides) in enumerate(zip(folds, own, deciding, strict=True))
    ]
