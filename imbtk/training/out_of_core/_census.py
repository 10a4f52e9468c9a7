"""The first pass: it counts the labels, measures the text, and finds where to cut the times or the groups."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError
from imbtk.data.cells import Cells, listing
from imbtk.data.io import Picked, Table, is_index_name, joined
from imbtk.data.schema import Keys
from imbtk.training.execution import Piece, Sums
from imbtk.training.out_of_core._memory import column_bytes, of_any_length
from imbtk.training.out_of_core._scan import Scan

_MOST_LABELS, _MOST_BINS = 5_000, 20_000
_EXPONENTS = range(-40, 1000)


@dataclass(frozen=True)
class LabelCounts:
    """How often each label occurs, and in which row it first does. None stands for a missing label."""

    column: str
    counts: Counter[Any]
    places: dict[Any, int]

    @classmethod
    def of(cls, table: Table, column: str) -> "LabelCounts":
        cells, places = Cells.of(table.values(table.position(column))), table.places()
        counts = dict(cells.counted()) | {None: (cells.codes < 0).sum()}
        # Codes are given in order of appearance, so their running maximum rises at each first row.
        first = np.searchsorted(np.maximum.accumulate(cells.codes), np.arange(len(cells.values)))
        return cls(column, +Counter(counts), dict(zip(cells.values, places[first].tolist(), strict=True)))

    def __post_init__(self) -> None:
        if len(self.counts) > _MOST_LABELS:
            raise InputError(
                f"Column {self.column!r} has over {_MOST_LABELS:,} labels, such as {listing(list(self.counts)[:3])}. "
                "Name the label's column with `target=`."
            )

    def __add__(self, other: "LabelCounts") -> "LabelCounts":
        return LabelCounts(self.column, self.counts + other.counts, other.places | self.places)

    def table(self, like: Table) -> tuple[Table, np.ndarray]:
        """Make a table that has each label once, and give how often each occurs."""
        values = {self.column: pd.Series(list(self.counts), dtype=object)}
        places = np.array([self.places.get(value, 0) for value in self.counts], np.int64)
        return joined(like, [Picked(values, places)]), np.array(list(self.counts.values()), np.int64)


@dataclass(frozen=True, eq=False)
class Spread:
    """A histogram whose bin width is the smallest power of two that gives few enough bins.

    That width depends only on the values, and not on how they are cut into pieces.
    """

    values: np.ndarray
    counts: np.ndarray
    exponent: int

    @classmethod
    def of(cls, values: np.ndarray, counts: np.ndarray, exponent: int = _EXPONENTS[0]) -> "Spread":
        order = np.argsort(values)
        values, counts = values[order], counts[order]

        def starts(exponent: int) -> np.ndarray:
            return np.flatnonzero(np.diff(np.floor(np.ldexp(values, -exponent)), prepend=-np.inf))

        lowest = exponent - _EXPONENTS[0]
        found = bisect_left(_EXPONENTS, True, lowest, key=lambda e: len(starts(e)) <= _MOST_BINS)
        at = starts(exponent := _EXPONENTS[found])
        edges = np.ldexp(np.floor(np.ldexp(values[at], -exponent)), exponent)
        return cls(edges, np.add.reduceat(counts, at), exponent)

    def __add__(self, other: "Spread") -> "Spread":
        values, counts = np.append(self.values, other.values), np.append(self.counts, other.counts)
        return Spread.of(values, counts, max(self.exponent, other.exponent))

    def cut(self, fraction: float) -> float:
        """Find the edge with about that fraction of the rows below it. If possible, it leaves rows on both sides."""
        at = np.searchsorted(np.cumsum(self.counts) - self.counts / 2, fraction * self.counts.sum())
        return float(self.values[min(max(at, 1), len(self.values) - 1)])


@dataclass(frozen=True)
class Census:
    labels: LabelCounts
    #: The number of rows in each partition.
    sizes: Counter[int]
    #: The histogram of the times or, if there are none, of the groups' hashes.
    spread: Spread | None
    #: The size of each text column, over all rows.
    n_bytes: Counter[str]


def take_census(scan: Scan, keys: Keys) -> Census:
    measured = [name for name in of_any_length(scan.head) if not is_index_name(name)]
    return Census(*scan.run("Counting", partial(_count, keys, measured), [*keys.names, *measured]))


def ordering(keys: Keys, table: Table) -> np.ndarray | None:
    """The times or the groups' hashes by which the holdout is chosen; None if it goes by the rows' own hashes."""
    values = keys.values(table, "time" if keys.name("time") else "group")
    return None if values is None else values.astype(np.float64)


def _count(keys: Keys, measured: list[str], piece: Piece) -> Sums:
    table, spread = piece.table, None
    if (keys.name("time") or keys.name("group")) and (labelled := keys.has_label(table)).any():
        values: Any = ordering(keys, table if labelled.all() else table.take(labelled))
        spread = Spread.of(values, np.ones(len(values), np.int64))
    labels = LabelCounts.of(table, keys.target.name)
    return labels, Counter({piece.part: len(table)}), spread, column_bytes(table, measured)
