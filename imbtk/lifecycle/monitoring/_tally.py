"""What is kept of some scored rows. Tallies add up, so a table can be read in pieces of any size."""

import math
from collections import Counter
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from imbtk.metrics import Scored
from imbtk.runtime.model import Model, score_sums

#: A tally keeps this many groups, as a sample that is chosen by their hashes, and this many new categories.
_MOST_GROUPS, _MOST_NEW = 2_000, 100


@dataclass(frozen=True, eq=False)
class Tally:
    n_rows: int
    #: (columns, bins), as in the profile. Here and below, a row counts for its weight.
    counts: np.ndarray
    #: The rows in each bin of probability.
    levels: np.ndarray
    flagged: float
    #: The confusion matrix, with each row's probabilities in place of its label.
    expected: np.ndarray
    #: The rows of each group, by hash; None without groups.
    groups: pd.Series | None
    #: Only labelled rows are kept one by one, for the metrics that rank them.
    labelled: tuple[Scored, ...]
    #: The rows that are predicted as each class.
    predicted: np.ndarray
    #: The sum of the squared weights.
    squares: float
    #: The sums of the powers 0, 1 and 2 of the known times.
    moments: np.ndarray
    #: The `score_sums` of the rows without a label.
    unlabelled: np.ndarray

    def __add__(self, other: "Tally") -> "Tally":
        sums: dict[str, Any] = {
            item.name: getattr(self, item.name) + getattr(other, item.name)
            for item in fields(self)
            if item.name != "groups"
        }
        both = self.groups is not None and other.groups is not None
        return Tally(**sums, groups=_lowest(pd.concat([self.groups, other.groups])) if both else None)

    @classmethod
    def of(
        cls,
        model: Model,
        scored: Scored,
        weight: np.ndarray,
        counts: np.ndarray,
        cuts: np.ndarray,
        time: np.ndarray,
    ) -> "Tally":
        """Tally scored rows. `scored.y` is -1 where there is no label. The labelled rows keep their own weights."""
        binary, expected = model.as_binary(scored), replace(scored, weight=weight).expected_confusion()
        return cls(
            len(scored.y),
            counts,
            np.bincount(np.searchsorted(cuts, binary.probability), weight, len(cuts) + 1),
            float(weight @ binary.flagged),
            expected,
            None if scored.groups is None else _lowest(pd.Series(1, scored.groups)),
            (scored.take(scored.y >= 0),) if (scored.y >= 0).any() else (),
            np.bincount(scored.flagged, weight, len(expected)),
            float(weight @ weight),
            np.array([(time[~np.isnan(time)] ** power).sum() for power in range(3)]),
            score_sums(model, scored.take(scored.y < 0)),
        )

    @property
    def size(self) -> float:
        """The total weight, or 1 if that is zero."""
        return float(self.levels.sum()) or 1.0

    @property
    def spread(self) -> float:
        """The standard deviation of the times; 0 if they are not known."""
        _, mean, square = self.moments / (self.moments[0] or 1)
        return math.sqrt(max(square - mean**2, 0))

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
