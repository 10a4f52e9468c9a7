"""Chooses the holdout from the rows' hashes, so that it depends on neither a seed nor the rows' order."""

import numpy as np

from imbtk.components.base import moments, nearest_cuts, separate_groups
from imbtk.core.errors import InputError
from imbtk.metrics import rarity

# A set of copies that would fill a quarter of one fold in five, or half of its positives, is a common
# value rather than a repeated record. It will recur in new data, and whichever side got it would be skewed.
LARGE_FRACTION_OF_ROWS = 0.05
LARGE_FRACTION_OF_POSITIVES = 0.1
#: In a small table a few copies pass those shares, yet are still a repeated record.
ALWAYS_TOGETHER = 20
#: Of this many distinct times or fewer, the last is held out, whatever its share.
FEW_PERIODS = 3


def copy_sets(hashes: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each row's unit, numbered by first appearance. Copies share one, unless their set is very large."""
    _, first, of_row = np.unique(hashes, return_index=True, return_inverse=True)
    rows = np.arange(len(hashes))
    leader = np.where(_very_large(of_row, _positive(_strata(y)))[of_row], rows, first[of_row])
    return (np.cumsum(leader == rows) - 1)[leader]


def split_holdout(
    hashes: np.ndarray,
    y: np.ndarray,
    fraction: float,
    groups: np.ndarray | None = None,
    time: np.ndarray | None = None,
    known: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The training rows and the holdout's, both ascending. `y` numbers the classes, and `groups` are hashes too.

    The holdout is the lowest-hashed `fraction` of each class, in whole groups if there are any, or the latest
    `fraction` by `time`. With both, the rows of a group on the side that did not get it are in neither part.
    Nor are the earlier rows whose label became `known` only once the holdout had begun.
    The caller checks that each part has enough positives: a cut in time is never moved to find some.
    """
    if not 0 < fraction < 1:
        raise InputError(f"The holdout must be a share between 0 and 1; got {fraction!r}.")
    stratum = _strata(y)
    positive = _positive(stratum)
    if time is not None:
        moment = moments(time)
        if (last := moment.max()) == 0:
            raise InputError(
                "Every row has the same time, so none can be held out as later. Leave out `time=`."
            )
        held = moment >= (last if last < FEW_PERIODS else nearest_cuts(moment, np.array([1 - fraction]))[0])
        train = ~held if known is None else ~held & (known < time[held].min())
        if groups is not None:
            keys, group = np.unique(groups, return_inverse=True)
            train, held = separate_groups(train, held, group, keys, positive)
        return np.flatnonzero(train), np.flatnonzero(held)

    unit = np.unique(hashes if groups is None else groups, return_inverse=True)[1]
    divided = _very_large(unit, positive)[unit] if groups is None else np.zeros(len(unit), dtype=bool)
    held = np.empty(len(unit), dtype=bool)
    held[~divided] = _lowest_units(unit[~divided], stratum[~divided], fraction)
    held[divided] = _in_proportion((stratum.max(initial=0) + 1) * unit[divided] + stratum[divided], fraction)
    return np.flatnonzero(~held), np.flatnonzero(held)


def _strata(y: np.ndarray) -> np.ndarray:
    """The order in which the classes are dealt: the positive one first or, of more than two, the rarest."""
    y = np.asarray(y)
    return rarity(y) if y.max(initial=0) > 1 else (y != 1).astype(np.intp)


def _positive(stratum: np.ndarray) -> np.ndarray:
    """Of more than two classes, all but the commonest."""
    return stratum < stratum.max(initial=1)


def _very_large(unit: np.ndarray, positive: np.ndarray) -> np.ndarray:
    sizes = np.bincount(unit)
    positives = np.bincount(unit[positive], minlength=len(sizes))
    return (sizes > max(ALWAYS_TOGETHER, LARGE_FRACTION_OF_ROWS * len(unit))) | (
        positives > max(ALWAYS_TOGETHER, LARGE_FRACTION_OF_POSITIVES * positive.sum())
    )


def _lowest_units(unit: np.ndarray, stratum: np.ndarray, fraction: float) -> np.ndarray:
    """The rows held out when whole units are taken, lowest number first, up to `fraction` of each class."""
    held = np.zeros(unit.max(initial=-1) + 1, dtype=bool)
    decided = held.copy()
    # A unit with both labels is decided with the positives, and its negatives count towards their share.
    for rows in (stratum == number for number in np.unique(stratum)):
        counts = np.bincount(unit[rows], minlength=len(held))
        free = np.flatnonzero((counts > 0) & ~decided)
        if len(free) == 0:
            continue
        n_held, n_kept = counts[held].sum(), counts[decided & ~held].sum()
        wanted = fraction * counts.sum() - n_held
        # A unit of over twice the share would swamp the holdout, however low its hash.
        fitting = free[counts[free] <= max(2 * fraction * counts.sum(), counts[free].min())]
        taken = int(np.searchsorted(np.cumsum(counts[fitting]) - counts[fitting] / 2, wanted))
        # Both sides get some of the class if they can; training comes first.
        taken = min(max(taken, int(n_held == 0)), len(free) - int(n_kept == 0))
        held[fitting[:taken]], decided[free] = True, True
    return held[unit]


def _in_proportion(kind: np.ndarray, fraction: float) -> np.ndarray:
    """`fraction` of the rows of each kind, evenly spaced, so that rows added at the end move no earlier one."""
    held = np.empty(len(kind), dtype=bool)
    for value in np.unique(kind):
        rows = np.flatnonzero(kind == value)
        held[rows] = np.diff(np.floor(np.arange(len(rows) + 1) * fraction + 0.5)) > 0
    return held
