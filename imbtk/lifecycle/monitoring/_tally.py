"""What is kept of some scored rows. Tallies add up, so a table can be read in pieces of any size."""

from collections import Counter
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from imbtk.metrics import Scored

#: The groups with the lowest hashes stand for all, and the commonest new categories are named.
_MOST_GROUPS, _MOST_NEW = 2_000, 100


@dataclass(frozen=True, eq=False)
class Tally:
    n_rows: int
    #: (columns, bins), as in the profile.
    counts: np.ndarray
    #: The rows in each bin of probability.
    levels: np.ndarray
    n_flagged: int
    #: The confusion matrix, with each row's probabilities in place of its label.
    expected: np.ndarray
    #: The rows of each group, by hash; None without groups.
    groups: pd.Series | None
    #: Only labelled rows are kept one by one, for the metrics that rank them.
    labelled: tuple[Scored, ...]
    #: The rows that are predicted as each class.
    predicted: np.ndarray

    def __add__(self, other: "Tally") -> "Tally":
        sums: dict[str, Any] = {
            item.name: getattr(self, item.name) + getattr(other, item.name)
            for item in fields(self)
            if item.name != "groups"
        }
        both = self.groups is not None and other.groups is not None
        return Tally(**sums, groups=_lowest(pd.concat([self.groups, other.groups])) if both else None)

    @classmethod
    def of(cls, scored: Scored, binary: Scored, counts: np.ndarray, cuts: np.ndarray) -> "Tally":
        """`scored.y` is -1 where there is no label. `binary` holds the same rows as positive or not."""
        expected = scored.expected_confusion()
        return cls(
            len(scored.y),
            counts,
            np.bincount(np.searchsorted(cuts, binary.probability), minlength=len(cuts) + 1),
            int(binary.flagged.sum()),
            expected,
            None if scored.groups is None else _lowest(pd.Series(1, scored.groups)),
            (scored.take(scored.y >= 0),) if (scored.y >= 0).any() else (),
            np.bincount(scored.flagged, minlength=len(expected)),
        )

    def group_size(self, otherwise: float) -> float:
        """The size of an average row's group."""
        if self.groups is None:
            return min(otherwise, self.n_rows)
        return float((self.groups.astype(float) ** 2).sum() / self.groups.sum())

    def scored(self) -> Scored | None:
        """The labelled rows."""
        return Scored.joined(self.labelled) if self.labelled else None


def _lowest(sizes: pd.Series) -> pd.Series:
    return sizes.groupby(level=0).sum().iloc[:_MOST_GROUPS]


def commonest(counts: Counter[str]) -> Counter[str]:
    return Counter(dict(counts.most_common(_MOST_NEW)))
