"""Warns if a model flags a different fraction of unseen rows than its threshold was set for."""

import numpy as np
import pandas as pd

from imbtk.core.errors import Note
from imbtk.metrics import Scored

_LEAST_Z, _LEAST_RATIO = 3, 1.5


def flag_rate_warnings(out_of_fold: Scored, unseen: Scored) -> list[Note]:
    sides = out_of_fold, unseen
    expected, found = (float(_fractions(side) @ side.flagged) for side in sides)
    both = np.average([expected, found], weights=[len(side.y) for side in sides])
    # A few large groups or weights make a rate far less certain than its number of rows suggests.
    variance = both * (1 - both) * sum((_fractions(side) ** 2).sum() for side in sides)
    noise = np.sqrt(variance * max(map(_design_effect, sides)))
    low, high = sorted((expected, found))
    if high - low <= _LEAST_Z * noise or high <= _LEAST_RATIO * low:
        return []
    text = (
        f"The model flags {found:.1%} of the unseen rows, but {expected:.1%} in cross-validation. "
        "Its threshold may not suit new rows, so check it on more data with imbtk evaluate."
    )
    return [Note("flag-rate-shift", text)]


def _fractions(side: Scored) -> np.ndarray:
    weight = np.ones(len(side.y)) if side.weight is None or not side.weight.any() else side.weight
    return weight / weight.sum()


def _design_effect(side: Scored) -> float:
    """The factor by which the rate's variance grows because the rows of a group tend to get the same decision."""
    residual = _fractions(side) * (side.flagged - _fractions(side) @ side.flagged)
    if side.groups is None or not residual.any():
        return 1.0
    return max(1.0, (np.bincount(pd.factorize(side.groups)[0], residual) ** 2).sum() / (residual**2).sum())
