"""Decides whether a row is held out, from that row alone."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError
from imbtk.data.io import Table
from imbtk.data.schema import Keys, Labels
from imbtk.training.execution import Piece, Sums
from imbtk.training.out_of_core._census import Census, ordering
from imbtk.training.out_of_core._scan import Scan
from imbtk.training.validation import ALWAYS_TOGETHER, FEW_PERIODS, LARGE_FRACTION_OF_ROWS

#: A row is in NEITHER part if its group is used on the other side, and IN_GAP if its label arrives after the holdout starts.
TRAINING, HELD, NEITHER, IN_GAP = SIDES = range(4)
_BYTES = 2**22


@dataclass(frozen=True, eq=False)
class GroupSet:
    """A set of groups with one bit for each. Two groups may share a bit, which gives false matches but no misses."""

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
    """Find the groups that have rows on both sides of the cut, in one pass."""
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


def uniform(hashes: np.ndarray, salt: int = 0) -> np.ndarray:
    """Turn hashes into numbers from 0 to 1. Each salt gives an unrelated order."""
    mixed = pd.util.hash_array(hashes.astype(np.uint64, copy=False) ^ np.uint64(2 * salt + 1))
    return (mixed >> np.uint64(11)).astype(np.int64) * 2.0**-53


@dataclass(frozen=True, eq=False)
class Split:
    """As in memory, the holdout is the latest rows, or the groups or the rows with the lowest hashes."""

    keys: Keys
    labels: Labels
    #: None where nothing is held out.
    fraction: float | None
    cut: float
    #: The sorted hashes of the equal rows that are divided: very large sets, and rows that are equal by chance.
    common: np.ndarray
    #: The number of rows before each partition.
    offsets: np.ndarray
    #: The groups that have rows on both sides of the cut, if there are both times and groups.
    straddling: GroupSet | None
    #: How long after its time a row's label is known.
    delay: float

    @classmethod
    def of(
        cls,
        scan: Scan,
        keys: Keys,
        labels: Labels,
        fraction: float | None,
        census: Census,
        head: np.ndarray,
        delay: float,
    ) -> "Split":
        """`head` has the hashes of the first rows."""
        spread, cut, straddling = census.spread, (fraction or 0) * 2.0**64, None
        if fraction and spread and keys.name("time"):
            if len(spread.values) == 1:
                raise InputError(
                    "Every row has the same time, so none can be held out as later. Leave out `time=`."
                )
            cut = spread.values[-1] if len(spread.values) <= FEW_PERIODS else spread.cut(1 - fraction)
            straddling = straddling_groups(scan, keys, cut) if keys.name("group") else None
        elif fraction and spread:
            cut = spread.cut(fraction)
        hashes, copies = np.unique(head, return_counts=True)
        offsets = np.cumsum([0, *(census.sizes[part] for part in range(max(census.sizes)))])
        common = hashes[copies > max(ALWAYS_TOGETHER, LARGE_FRACTION_OF_ROWS * len(head))]
        return cls(keys, labels, fraction, cut, common, offsets, straddling, delay)

    def by_hash(self, hashes: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The rows' sides, where there are neither times nor groups."""
        held = hashes < np.uint64(self.cut)
        if len(self.common):
            divided = self.common.take(np.searchsorted(self.common, hashes), mode="clip") == hashes
            held[divided] = uniform(positions[divided], 2**31) < (self.fraction or 0)
        return held.astype(np.int8)


class Placed:
    """The labelled rows of a piece."""

    def __init__(self, split: Split, piece: Piece) -> None:
        self._split, table = split, piece.table
        y = split.labels.encode(table, table.position(split.keys.target.name))[0]
        self._first = split.offsets[min(piece.part, len(split.offsets) - 1)] + piece.start
        self._kept = None if (y >= 0).all() else np.flatnonzero(y >= 0)
        self.table: Table = table if self._kept is None else table.take(self._kept)
        self.y = y if self._kept is None else y[self._kept]

    @cached_property
    def hashes(self) -> np.ndarray:
        return self._split.keys.hashes(self.table)

    @property
    def positions(self) -> np.ndarray:
        """Each row's position in the whole source, counted from 0."""
        return self._first + (np.arange(len(self.y)) if self._kept is None else self._kept)

    @cached_property
    def sides(self) -> np.ndarray:
        split, keys = self._split, self._split.keys
        if split.fraction is None:
            return np.full(len(self.y), TRAINING, np.int8)
        values: Any = ordering(keys, self.table)
        if values is None:
            return split.by_hash(self.hashes, self.positions)
        if not keys.name("time"):
            return (values < split.cut).astype(np.int8)
        held = values >= split.cut
        sides = held.astype(np.int8)
        if split.straddling is not None:
            groups: Any = keys.values(self.table, "group")
            # Of the groups with rows on both sides, the lower half keeps its later rows, and the other its earlier.
            sides[split.straddling.has(groups) & (held != (groups < np.uint64(2**63)))] = NEITHER
        sides[~held & (values + split.delay >= split.cut)] = IN_GAP
        return sides
