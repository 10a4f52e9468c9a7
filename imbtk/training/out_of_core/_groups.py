"""Finds the groups that have rows on both sides of a cut in time, in memory that does not grow with their number."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from imbtk.data.schema import Keys
from imbtk.training.execution import Piece, Sums
from imbtk.training.out_of_core._scan import Scan

_BYTES = 2**22


@dataclass(frozen=True, eq=False)
class GroupSet:
    """A bit for each group. Groups that share one are taken for each other, so none is ever missed."""

    bits: np.ndarray

    @classmethod
    def of(cls, groups: np.ndarray) -> "GroupSet":
        bits = np.zeros(_BYTES, np.uint8)
        np.bitwise_or.at(bits, *_slots(groups))
        return cls(bits)

    def __add__(self, other: "GroupSet") -> "GroupSet":
        return GroupSet(self.bits | other.bits)

    def has(self, groups: np.ndarray) -> np.ndarray:
        at, bit = _slots(groups)
        return self.bits[at] & bit > 0


def straddling_groups(scan: Scan, keys: Keys, cut: float) -> GroupSet:
    """One pass over the labels, times and groups."""
    early, late = scan.run("Finding the groups' times", partial(_by_side, keys, cut), keys.names)
    return GroupSet(early.bits & late.bits)


def _slots(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (groups // 8 % _BYTES).astype(np.intp), (1 << groups % 8).astype(np.uint8)


def _by_side(keys: Keys, cut: float, piece: Piece) -> Sums:
    if not len(table := piece.table.take(keys.has_label(piece.table))):
        return None
    groups: Any = keys.values(table, "group")
    time: Any = keys.values(table, "time")
    return GroupSet.of(groups[time < cut]), GroupSet.of(groups[time >= cut])
