"""What is kept of some scored rows. Tallies add up, so a table can be read in pieces of any size."""

from collections import Counter
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from imbtk.metrics import ClassScores, Scored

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
    #: tp, fp, fn and tn, with each row's probability in place of its label.
    expected: np.ndarray
    #: The rows of each group, by hash; None without groups.
    groups: pd.Series | None
    #: Only labelled rows are kept one by one, for the metrics that rank them.
    labelled: tuple[Scored, ...]
    #: Of many classes, the rows predicted as each. `expected` is then a confusion matrix.
    predicted: Any = 0

    def __add__(self, other: "Tally") -> "Tally":
        sums: dict[str, Any] = {
            item.name: getattr(self, item.name) + getattr(other, item.name)
            for item in fields(self)
            if item.name != "groups"
        }
        both = self.groups is not None and other.groups is not None
        return Tally(**sums, groups=_lowest(pd.concat([self.groups, other.groups])) if both else None)

    @classmethod
    def of(cls, scored: Scored, counts: np.ndarray, cuts: np.ndarray) -> "Tally":
        """`scored.y` is -1 where there is no label."""
        p, flagged, weight = scored.probability, scored.flagged, scored.weights()
        (fn, tp), (tn, fp) = (np.bincount(flagged, weight * chance, minlength=2) for chance in (p, 1 - p))
        return cls(
            len(p),
            counts,
            np.bincount(np.searchsorted(cuts, p), minlength=len(cuts) + 1),
            int(flagged.sum()),
            np.array([tp, fp, fn, tn]),
            None if scored.groups is None else _lowest(pd.Series(1, scored.groups)),
            (scored.take(scored.y >= 0),) if (scored.y >= 0).any() else (),
        )

    @classmethod
    def of_classes(cls, scored: ClassScores, in_two: Scored, counts: np.ndarray, cuts: np.ndarray) -> "Tally":
        n, weight = scored.n_classes, 1 if scored.weight is None else scored.weight
        return replace(
            cls.of(in_two, counts, cuts),
            expected=np.array([np.bincount(scored.flagged, weight * p, n) for p in scored.probability.T]),
            labelled=(scored.take(scored.y >= 0),) if (scored.y >= 0).any() else (),
            predicted=np.bincount(scored.flagged, minlength=n),
        )

    def group_size(self, otherwise: float) -> float:
        """The size of an average row's group."""
        if self.groups is None:
            return min(otherwise, self.n_rows)
        return float((self.groups.astype(float) ** 2).sum() / self.groups.sum())

    def scored(self) -> Scored | None:
        """The labelled rows."""
        if not self.labelled:
            return None
        parts = {item.name: [getattr(part, item.name) for part in self.labelled] for item in fields(Scored)}
        joined: dict[str, Any] = {
            name: np.concatenate(own) for name, own in parts.items() if all(p is not None for p in own)
        }
        return type(self.labelled[0])(**joined)


def _lowest(sizes: pd.Series) -> pd.Series:
    return sizes.groupby(level=0).sum().iloc[:_MOST_GROUPS]


def commonest(counts: Counter[str]) -> Counter[str]:
    return Counter(dict(counts.most_common(_MOST_NEW)))
