"""What the sampling pass does with each piece."""

from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd

from imbtk.data.io import Picked
from imbtk.training.execution import Piece, Sums
from imbtk.training.out_of_core._scan import Remarks
from imbtk.training.out_of_core._split import SIDES, Placed, Split, uniform

#: A piece of a very long table gives only a few rows, and its overhead exceeds their size. So short pieces are joined.
_SHORT_ROWS, _MOST_SHORT = 50_000, 32


class Drawn(NamedTuple):
    rows: Picked
    hashes: np.ndarray
    #: Each row's side times the number of classes, plus its class.
    cells: np.ndarray
    positions: np.ndarray


@dataclass(frozen=True, eq=False)
class Kept:
    """The drawn rows, in the source's order. If they exceed the `limit`, the draw has failed and they are dropped."""

    pieces: list[Drawn]
    n_rows: int
    limit: float

    def __add__(self, other: "Kept") -> "Kept":
        n_rows, pieces = self.n_rows + other.n_rows, self.pieces + other.pieces
        if n_rows > self.limit:
            return Kept([], n_rows, self.limit)
        n_short = len(list(takewhile(lambda piece: len(piece.cells) < _SHORT_ROWS, reversed(pieces))))
        if n_short > _MOST_SHORT:
            rows, *arrays = zip(*pieces[-n_short:], strict=True)
            pieces[-n_short:] = [Drawn(Picked.together(rows), *map(np.concatenate, arrays))]
        return Kept(pieces, n_rows, self.limit)


@dataclass(frozen=True, eq=False)
class ParseFailures:
    """For each column, the first row that cannot be parsed in the way that the table's first rows were."""

    rows: dict[str, Picked]

    def __add__(self, other: "ParseFailures") -> "ParseFailures":
        return ParseFailures(other.rows | self.rows)


@dataclass(frozen=True, eq=False)
class Draw:
    split: Split
    #: The fraction of each class that is drawn.
    rates: np.ndarray
    seed: int
    limit: float
    by_position: bool
    #: Whether messages name a row by its number in the whole source, because each file has its own line numbers.
    numbered: bool
    #: Long columns that only the rows' hashes need. They are kept without their values.
    blanked: tuple[str, ...] = ()

    def chances(self, rows: Placed) -> np.ndarray:
        """A number from 0 to 1 for each row. The row is drawn if it is below its class's rate."""
        return uniform(rows.positions if self.by_position else rows.hashes, self.seed)

    def __call__(self, piece: Piece) -> Sums:
        """Give the drawn rows, the counts by side and class, sums of hashes for the digest, parse failures and notes."""
        rows, keys = Placed(self.split, piece), self.split.keys
        if not len(rows.y):
            return None

        def pick(chosen: np.ndarray) -> Picked:
            picked = Picked.of(rows.table.take(chosen))
            picked.columns.update(dict.fromkeys(self.blanked, pd.Series(None, range(len(chosen)), "str")))
            return replace(picked, places=rows.positions[chosen] + 1) if self.numbered else picked

        keys.values(rows.table, "weight")  # This refuses a faulty weight, even in a row that is not drawn.
        n_classes = len(self.rates)
        cells = n_classes * rows.sides.astype(np.int16) + rows.y
        chosen = np.flatnonzero(self.chances(rows) < self.rates[rows.y])
        arrays = (each[chosen] for each in (rows.hashes, cells, rows.positions))
        drawn = [Drawn(pick(chosen), *arrays)] if len(chosen) else []
        return (
            Kept(drawn, len(chosen), self.limit),
            np.bincount(cells, minlength=len(SIDES) * n_classes),
            np.array([rows.hashes.sum(), *(rows.hashes[rows.y == c].sum() for c in range(1, n_classes))]),
            ParseFailures({name: pick(np.array([row])) for name, row in keys.unreadable(rows.table).items()}),
            Remarks.of(piece.table.notes),
        )
