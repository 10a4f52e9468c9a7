"""Ways to divide rows: by time, by group, and by undersampling."""

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from imbtk.core.errors import InputError


def moments(time: np.ndarray) -> np.ndarray:
    """Each row's rank among the distinct times."""
    if missing := int(pd.isna(time).sum()):
        raise InputError(f"time is missing in {missing} rows. Give every row a time, or leave those out.")
    return np.unique(time, return_inverse=True)[1]


def nearest_cuts(moment: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """For each fraction, the first moment after the cut that most nearly leaves that fraction of the rows before it."""
    sizes = np.bincount(moment)
    cuts = np.searchsorted(np.cumsum(sizes) - sizes / 2, fractions * len(moment))
    return np.clip(cuts, 1, max(1, len(sizes) - 1))


def hashed_groups(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group number, and each group's hash."""
    names, group = np.unique(groups, return_inverse=True)
    return group, pd.util.hash_array(names if names.dtype.kind in "iuf" else names.astype(object))


def separate_groups(
    train: np.ndarray, test: np.ndarray, group: np.ndarray, keys: np.ndarray, positive: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Narrow two row masks until no group is in both: the half with the lower `keys` goes to the test side.

    Half keeps the two sides in the ratio that was asked for. It is taken apart for groups with and without
    positives on either side, which keeps the class ratio and leaves positives on both.
    """

    def in_groups(rows: np.ndarray) -> np.ndarray:
        return np.bincount(group[rows], minlength=len(keys)) > 0

    early, late = in_groups(train), in_groups(test)
    early_positive, late_positive = in_groups(train & positive), in_groups(test & positive)
    tested = late & ~early
    for before, after in ((False, False), (True, False), (False, True), (True, True)):
        alike = np.flatnonzero(early & late & (early_positive == before) & (late_positive == after))
        odd_one = after and not (before and (tested & late_positive).any())
        tested[alike[np.argsort(keys[alike], kind="stable")][: (len(alike) + odd_one) // 2]] = True
    return train & ~tested[group], test & tested[group]


def undersample(classes: list[np.ndarray], seed: int) -> np.ndarray:
    """All rows of the rarest class and as many of each other: those that `RandomUnderSampler` keeps."""
    rng, rarest = check_random_state(seed), min(classes, key=len)
    return np.concatenate(
        [rows if rows is rarest else rng.choice(rows, len(rarest), replace=False) for rows in classes]
    )
