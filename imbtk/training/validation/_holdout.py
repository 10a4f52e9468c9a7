"""Chooses the holdout from the rows' hashes, so that it depends on neither a seed nor the rows' order."""

import numpy as np

from imbtk.components.base import moments, nearest_cuts, separate_groups
from imbtk.core.errors import InputError
from imbtk.metrics import rarity

# A set of equal rows above either fraction is a common value, and not a repeated record. It will recur in new data,
# and would skew whichever side got all of it, so it is divided.
LARGE_FRACTION_OF_ROWS = 0.05
LARGE_FRACTION_OF_POSITIVES = 0.1
#: Up to this many copies always stay together, though in a small table they exceed those fractions.
ALWAYS_TOGETHER = 20
#: With this many distinct times or fewer, the last time is held out, however many rows it has.
FEW_PERIODS = 3


def copy_sets(hashes: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Number the sets of equal rows by first appearance. In a very large set, each row gets a number of its own."""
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
    """Return the sorted positions of the training rows and of the holdout. `y` numbers the classes. `groups` are hashes.

    The holdout is `fraction` of each class: the rows, or whole groups, with the lowest hashes. With `time`, it is the
    latest rows. A group with rows before and after that cut goes to one side, and its other rows are in neither part.
    Earlier rows whose label became `known` only after the cut are in neither part too.

    The caller checks that each part has enough positives, since a cut in time is never moved to find some.
    """
    if not 0 < fraction < 1:
        raise InputError(f"The holdout must be a fraction between 0 and 1; got {fraction!r}.")
    stratum = _strata(y)
    positive = _positive(stratum)
    if time is not None:
        moment = moments(time)
        if (last := moment.max()) == 0:
            raise InputError("Every row has the same time, so no later ones can be held out. Omit `time=`.")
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
    """Number the classes in the order in which they are split: the positive one first or, of more than two, the rarest."""
    y = np.asarray(y)
    return rarity(y) if y.max(initial=0) > 1 else (y != 1).astype(np.intp)


def _positive(stratum: np.ndarray) -> np.ndarray:
    """Which rows are positive. With more than two classes, those of all but the commonest class."""
    return stratum < stratum.max(initial=1)


def _very_large(unit: np.ndarray, positive: np.ndarray) -> np.ndarray:
    sizes = np.bincount(unit)
    positives = np.bincount(unit[positive], minlength=len(sizes))
    many_rows = sizes > max(ALWAYS_TOGETHER, LARGE_FRACTION_OF_ROWS * len(unit))
    return many_rows | (positives > max(ALWAYS_TOGETHER, LARGE_FRACTION_OF_POSITIVES * positive.sum()))


def _lowest_units(unit: np.ndarray, stratum: np.ndarray, fraction: float) -> np.ndarray:
    """Hold out whole units, the lowest number first, until they make up `fraction` of each class."""
    held = np.zeros(unit.max(initial=-1) + 1, dtype=bool)
    decided = held.copy()
    # A unit with both labels is decided with the positives, and its negatives count towards their fraction.
    for rows in (stratum == number for number in np.unique(stratum)):
        counts = np.bincount(unit[rows], minlength=len(held))
        free = np.flatnonzero((counts > 0) & ~decided)
        if len(free) == 0:
            continue
        n_held, n_kept = counts[held].sum(), counts[decided & ~held].sum()
        wanted = fraction * counts.sum() - n_held
        # A unit of over twice the fraction would dominate the holdout, so it is skipped however low its hash is.
        fitting = free[counts[free] <= max(2 * fraction * counts.sum(), counts[free].min())]
        taken = int(np.searchsorted(np.cumsum(counts[fitting]) - counts[fitting] / 2, wanted))
        # Both sides get some of the class if they can; training comes first.
        taken = min(max(taken, int(n_held == 0)), len(free) - int(n_kept == 0))
        held[fitting[:taken]], decided[free] = True, True
    return held[unit]


def _in_proportion(kind: np.ndarray, fraction: float) -> np.ndarray:
    """Hold out `fraction` of each kind of row, evenly spaced, so that adding rows at the end moves no earlier one."""
    held = np.empty(len(kind), dtype=bool)
    for value in np.unique(kind):
        rows = np.flatnonzero(kind == value)
        held[rows] = np.diff(np.floor(np.arange(len(rows) + 1) * fraction + 0.5)) > 0
    return held
