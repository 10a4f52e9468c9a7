"""Which of a splitter's folds are worth fitting. With many positives, one fold is as precise as is needed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from imbtk.data.schema import Rows
from imbtk.training.validation import Fold

#: These give a recall to within 0.01 and the mean probability to within 2%, as one standard error.
_ENOUGH_RARE, _ENOUGH_ROWS = 1000, 20_000
#: An early fold decides only while the later ones have scored fewer rare rows than this.
_LIKE_THE_LARGEST, _RARE_TO_DECIDE = 0.75, 60


def needed_folds(folds: Sequence[Fold], rows: Rows) -> list[Fold]:
    """The last of the folds, as many as score enough rows. In time there are two at least, since periods differ."""
    rarest = np.argmin(np.bincount(rows.y))
    # In a sample, precision is limited by the few common rows that score as high as the rare ones.
    each = 1 if rows.sampling_weight is None else np.mean(rows.sampling_weight[rows.y != rarest])
    for count in range(1 if rows.time is None else 2, len(folds)):
        tested = np.concatenate([fold.test for fold in folds[-count:]])
        rare = tested[rows.y[tested] == rarest]
        n_rare = len(pd.unique(rare if rows.groups is None else rows.groups[rare]))
        if n_rare >= _ENOUGH_RARE * max(each, 1) and len(tested) >= _ENOUGH_ROWS:
            return list(folds[-count:])
    return list(folds)


def deciding_folds(folds: Sequence[Fold], rows: Rows) -> np.ndarray:
    """Which folds set the threshold and the calibration. Of folds in time, those most like the final fit."""
    if rows.time is None:
        return np.ones(len(folds), bool)
    sizes = np.array([len(fold.train) for fold in folds])
    rarest = np.argmin(np.bincount(rows.y))
    n_rare = np.array([(rows.y[fold.test] == rarest).sum() for fold in folds])
    in_larger_folds = (sizes > sizes[:, None]) @ n_rare
    return (sizes >= _LIKE_THE_LARGEST * sizes.max()) | (in_larger_folds < _RARE_TO_DECIDE)


def with_one_search(folds: Sequence[Fold]) -> list[Fold]:
    """If most training rows are scored in no fold, one search for pairs on those serves every fit."""
    shared = reduce(lambda a, b: a[np.isin(a, b, kind="table")], (fold.train for fold in folds))
    if 3 * len(shared) < 2 * max(len(fold.train) for fold in folds) or len(shared) < _ENOUGH_ROWS:
        return list(folds)
    searched = Fold(shared, shared[:0])
    return [replace(fold, searched=searched) for fold in folds]
