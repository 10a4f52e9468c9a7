"""Folds that train on the past and test on what follows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from imbtk.components.base import (
    check_number,
    count_rows,
    hashed_groups,
    moments,
    nearest_cuts,
    row_values,
    separate_groups,
)
from imbtk.core.errors import InputError


@dataclass(eq=False, repr=False)
class ExpandingWindowSplit(BaseCrossValidator):
    """Cuts time into `n_splits + 1` periods, and tests on each but the first after training on those before.

    The periods have equal numbers of rows, except that equal times stay together, and that a cut moves
    as far as it must for every period to hold every class.

    With `groups`, no group is on both sides of a fold. Of the groups that have rows on both, half keep
    only their training rows and half only their test rows.

    With `known`, the time at which each label became known, a fold trains only on labels that were known before
    its period. The first period is then longer, so that as many rows are left to train on as a fold tests.

    Parameters
    ----------
    n_splits : int
        The number of folds.

    Examples
    --------
    >>> from imbtk.splitters import ExpandingWindowSplit
    >>> year = [2022, 2020, 2021, 2020]
    >>> for train, test in ExpandingWindowSplit(2).split(year, time=year):
    ...     print(train, test)
    [1 3] [2]
    [1 2 3] [0]
    """

    n_splits: int = 5

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return int(check_number("n_splits", self.n_splits, 1, whole=True))

    def split(
        self, X: Any, y: Any = None, groups: Any = None, time: Any = None, known: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Give each fold's train and test indices. Without `time`, the rows are taken to be in order."""
        n_splits, n_rows = self.get_n_splits(), count_rows(X)
        time = np.arange(n_rows) if time is None else row_values("time", time, n_rows)
        moment, fractions = moments(time), np.arange(1, n_splits + 1) / (n_splits + 1)
        due = moment + 1  # the first moment that may learn from the row
        if known is not None:
            due = np.maximum(
                due, np.searchsorted(np.unique(time), row_values("known", known, n_rows), "right")
            )
            later = n_rows - np.cumsum(np.bincount(moment))
            first = np.argmax(n_splits * np.cumsum(np.bincount(due))[1 : len(later) + 1] >= later)
            fractions = np.linspace(1 - later[first] / n_rows, 1, n_splits, endpoint=False)
        y = np.zeros(n_rows, dtype=bool) if y is None else row_values("y", y, n_rows)
        classes = sorted((y == label for label in np.unique(y)), key=np.count_nonzero)
        cuts = _cover_classes(
            nearest_cuts(moment, fractions),
            [np.flatnonzero(np.bincount(moment[rows])) for rows in classes],
            max(int(due[rows].min()) for rows in classes),
        )
        if groups is not None:
            group, keys = hashed_groups(row_values("groups", groups, n_rows))
        for start, end in zip(cuts, [*cuts[1:], n_rows], strict=True):
            train, test = due <= start, (start <= moment) & (moment < end)
            if groups is not None:
                train, test = separate_groups(train, test, group, keys, classes[0])
                if not (train.any() and test.any()):
                    raise InputError(
                        f"With {len(keys)} groups, a fold cannot both follow time and keep groups apart. "
                        "Give finer groups, or split by time or by group alone."
                    )
                keys = ~keys  # the halves swap, so that long-lived groups are both trained on and scored
            yield np.flatnonzero(train), np.flatnonzero(test)


def _cover_classes(wanted: np.ndarray, occurrences: list[np.ndarray], first: int) -> list[int]:
    """Move the cuts until each period has one of every class's `occurrences`, which are sorted moments.

    No cut is before `first`, the moment by which a label of every class is known.
    """
    # From the end backwards: the latest moment at which each period can start.
    latest = [max(int(times[-1]) for times in occurrences) + 1]
    while len(latest) <= len(wanted):
        start = min(int(times[times < latest[0]].max(initial=-1)) for times in occurrences)
        if start < first:
            usable = len(latest) - 1
            way_out = f"Use n_splits={usable} or fewer." if usable > 0 else "No split by time is possible."
            if start > max(times[0] for times in occurrences):
                way_out += " The gap for `label_delay=` takes the other periods, so rows from a longer time would help."
            raise InputError(
                f"n_splits={len(wanted)} needs {len(wanted) + 1} periods that each hold every class, and "
                f"the rows' times allow only {usable + 1}. {way_out}"
            )
        latest.insert(0, start)
    cuts = [0]
    for cut, limit in zip(wanted.tolist(), latest[:-1], strict=True):
        earliest = 1 + max(int(times[np.searchsorted(times, cuts[-1])]) for times in occurrences)
        cuts.append(min(max(cut, earliest, first), limit))
    return cuts[1:]
