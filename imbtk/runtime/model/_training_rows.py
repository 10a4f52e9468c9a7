"""Which rows a model was trained on."""

from dataclasses import dataclass

import numpy as np

from imbtk.core.errors import Note
from imbtk.data.schema import Rows


@dataclass(frozen=True)
class TrainingRowIndex:
    """Which rows a model was trained on, as hashes."""

    rows: np.ndarray
    groups: np.ndarray | None
    last_time: float | None
    #: Whether the rows are a sample of a table's training part, with more than their share of the positives.
    sampled: bool = False

    @classmethod
    def of(cls, rows: Rows, subset: np.ndarray) -> "TrainingRowIndex":
        return cls(
            np.empty(0, np.uint64) if rows.hashes is None else np.unique(rows.hashes[subset]),
            None if rows.groups is None else np.unique(rows.groups[subset]),
            None if rows.time is None else float(rows.time[subset].max()),
            rows.sampling_weight is not None and bool((rows.sampling_weight > 1).any()),
        )

    def seen_rows(self, rows: Rows) -> np.ndarray | None:
        """Which rows were trained on; None when the columns that identify a row are not all there."""
        return None if rows.hashes is None else _among(rows.hashes, self.rows)

    def seen_groups(self, rows: Rows) -> np.ndarray | None:
        return None if rows.groups is None or self.groups is None else _among(rows.groups, self.groups)

    def training_side(self, rows: Rows) -> np.ndarray:
        """Of a table that shares rows with a sample: those that the split would have given to training.

        Leaving out only the sampled rows would take the positives and leave their negatives. The holdout had
        the latest times or the lowest hashes, so this goes by those.
        """
        seen = self.seen_rows(rows) if self.sampled else None
        known = rows.y >= 0
        if (
            seen is None
            or rows.hashes is None
            or not (np.bincount(rows.y[known], seen[known] - 0.01) > 0).any()
        ):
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
        ways = (
            "are in the sample that the model learned from" if self.sampled else "are also training rows",
            "are in groups that are trained on",
            "are from before the end of the training data",
        )
        return [
            Note(
                "overlap-with-training",
                f"{count:,} of the {shared[0]:,} rows of {name} {what}, which flatters the model.",
            )
            for what, count in zip(ways, shared[1:], strict=True)
            if count
        ]


def _among(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """`known` is sorted. `np.isin` would sort it again for each piece of a table."""
    return np.searchsorted(known, hashes, "right") > np.searchsorted(known, hashes)
