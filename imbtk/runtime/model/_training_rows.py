"""Which rows a model was trained on."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import gammainc

from imbtk.core.errors import Note
from imbtk.data.schema import Rows

_CLASS_BITS = 12
#: How often new rows that are equal to training rows by chance are taken for those.
_FALSE_ALARM_RATE = 0.001


@dataclass(frozen=True)
class TrainingRowIndex:
    """Which rows a model was trained on, as hashes."""

    rows: np.ndarray
    groups: np.ndarray | None
    last_time: float | None
    #: Whether the rows are a sample of a table's training part, in which positives are over-represented.
    sampled: bool = False
    #: Where rows are equal by chance: each training row's values and class as one number, sorted.
    repeats: np.ndarray | None = None
    #: The rows on which `rethreshold` later set the calibration and the threshold. They count as seen too.
    calibration: "TrainingRowIndex | None" = None

    @classmethod
    def of(cls, rows: Rows, subset: np.ndarray, sampled: bool = False) -> "TrainingRowIndex":
        return cls(
            np.empty(0, np.uint64) if rows.hashes is None else np.sort(pd.unique(rows.hashes[subset])),
            None if rows.groups is None else np.sort(pd.unique(rows.groups[subset])),
            None if rows.time is None else float(rows.time[subset].max()),
            sampled,
            None if rows.value_hashes is None else np.sort(_keys(rows.value_hashes, rows.y)[subset]),
        )

    def seen_rows(self, rows: Rows) -> np.ndarray | None:
        """Which rows were trained on; None when the columns that identify a row are not all there.

        Where rows are equal by chance, one row tells nothing. If the table as a whole clearly holds training rows,
        as many rows of each kind count as training had.
        """
        if rows.hashes is None:
            return None
        seen = _among(rows.hashes, self.rows)
        if self.calibration:
            seen |= np.asarray(self.calibration.seen_rows(rows))
        if self.repeats is not None and len(labelled := np.flatnonzero(rows.y >= 0)):
            keys = _keys(rows.hashes, rows.y)[labelled]
            if _too_alike(self.repeats, keys):
                seen[labelled] |= occurrences(keys) < _count(keys, self.repeats)
        return seen

    def seen_groups(self, rows: Rows) -> np.ndarray | None:
        if rows.groups is None or self.groups is None:
            return None
        later = self.calibration and self.calibration.seen_groups(rows)
        return _among(rows.groups, self.groups) | (False if later is None else later)

    def training_side(self, rows: Rows) -> np.ndarray:
        """If a table shares rows with the training sample, find all its rows that the split would have trained on.

        Leaving out only the sampled rows would take the positives and leave their negatives. The holdout had
        the latest times or the lowest hashes, so this goes by those.
        """
        seen = replace(self, calibration=None).seen_rows(rows) if self.sampled else None
        known = rows.y >= 0
        if seen is None or rows.hashes is None or (np.bincount(rows.y[known], seen[known] - 0.01) <= 0).all():
            return np.zeros(len(rows), bool)
        if rows.time is not None and self.last_time is not None:
            return rows.time <= self.last_time
        if rows.groups is not None and self.groups is not None:
            return rows.groups >= self.groups[0]
        return rows.hashes >= self.rows[0]

    def shared(self, rows: Rows) -> np.ndarray:
        """How many rows there are; and how many are training rows, are in their groups, and are before their end."""
        early = None if rows.time is None or self.last_time is None else rows.time < self.last_time
        ways = self.seen_rows(rows), self.seen_groups(rows), early
        return np.array([len(rows), *(0 if which is None else which.sum() for which in ways)])

    def overlap(self, shared: np.ndarray, name: str) -> list[Note]:
        """A warning for each way in which the rows of the table `name` are not new, given their `shared`."""
        trained = (
            "are in the sample that the model learned from" if self.sampled else "are also training rows"
        )
        ways = (
            "were used to train the model or to set its threshold" if self.calibration else trained,
            "are in groups that the model has seen"
            if self.calibration
            else "are in groups that are trained on",
            "are from before the end of the training data",
        )
        return [
            Note(
                "overlap-with-training",
                f"{count:,} of the {shared[0]:,} rows of {name} {what}, so the metrics may look better than they are.",
            )
            for what, count in zip(ways, shared[1:], strict=True)
            if count
        ]


def occurrences(keys: np.ndarray) -> np.ndarray:
    """For each key, how many equal ones are before it."""
    return pd.Series(keys).groupby(keys, sort=False).cumcount().to_numpy()


def _keys(hashes: np.ndarray, y: np.ndarray) -> np.ndarray:
    return hashes << np.uint64(_CLASS_BITS) | y.astype(np.uint64)


def _too_alike(trained: np.ndarray, new: np.ndarray) -> bool:
    """Whether the two counts of each key agree better than those of independent samples: χ² in its lower tail."""
    keys, total = np.unique(np.append(trained, new), return_counts=True)
    old, y = _count(keys, trained), (keys % 2**_CLASS_BITS).astype(np.intp)
    p = (np.bincount(y, old) / np.maximum(np.bincount(y, total), 1))[y]
    telling = (total > 1) & (p > 0) & (p < 1)
    old, total, p = old[telling], total[telling], p[telling]
    spread = total * p * (1 - p)
    statistic, variance = ((old - total * p) ** 2 / spread).sum(), (2 + 1 / spread - 6 / total).sum()
    # The gamma distribution with the statistic's mean and variance. Each class's p took one degree of freedom.
    mean = len(p) - len(np.unique(y[telling]))
    return bool(mean > 0 and gammainc(mean**2 / variance, statistic * mean / variance) < _FALSE_ALARM_RATE)


def _count(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """`known` is sorted. `np.isin` would sort it again for each piece of a table."""
    return np.searchsorted(known, hashes, "right") - np.searchsorted(known, hashes)


def _among(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    return _count(hashes, known) > 0
