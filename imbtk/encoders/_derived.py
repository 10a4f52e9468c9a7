"""Columns made of two or three others. Each is plain data: its operation, its parents, and what it learned."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from imbtk.encoders._crossfit import Part
from imbtk.encoders._target import keys_of, look_up
from imbtk.schema import Block, Columns

#: A column among the numbers and dates, in that order, or among the categories.
Position = int
#: Irrational, so that different pairs of whole numbers give different crosses.
_SPREAD = 1e3 * np.pi


class Inputs(NamedTuple):
    """The columns that can be combined. Numbers and dates are read one at a time, since there may be many."""

    measures: list[tuple[Block, int]]
    categories: list[tuple[Block, int]]

    @classmethod
    def of(cls, X: Columns, coded: Sequence[Position] = ()) -> "Inputs":
        """The measures at `coded` count as categories too, after the others."""

        def of_kinds(*kinds: str) -> list[tuple[Block, int]]:
            return [
                (b, j) for kind in kinds for b in X.blocks if b.kind == kind for j in range(len(b.columns))
            ]

        measures = of_kinds("number", "date")
        return cls(measures, of_kinds("category") + [measures[at] for at in coded])

    def measure(self, at: Position) -> np.ndarray:
        block, j = self.measures[at]
        return block.column(j).astype(np.float64)

    def category(self, at: Position) -> np.ndarray:
        block, j = self.categories[at]
        values = block.column(j).astype(np.float64)
        return np.where(values == -1, np.nan, values) if block.kind == "category" else values


@dataclass(frozen=True)
class Derived:
    """One of:

    - a measure, or the difference of two: `first` − `second`;
    - the same of logarithms, which is a ratio. `floors` are added first, so that a zero divisor is harmless;
    - either of those less its usual value in the category `within`;
    - a code: the cross of the categories `crossed`, which may be just one.
    """

    first: Position | None = None
    second: Position | None = None
    floors: tuple[float, ...] = ()
    within: Position | None = None
    crossed: tuple[Position, ...] = ()

    @property
    def parents(self) -> list[Position]:
        return [at for at in (self.first, self.second) if at is not None]

    def values(self, inputs: Inputs) -> np.ndarray:
        """Before any usual value is taken out."""
        if self.crossed:
            first, *others = map(inputs.category, self.crossed)
            for other in others:
                first = first * _SPREAD + np.nan_to_num(other, nan=-0.5)
            return first
        sides = [inputs.measure(at) for at in self.parents]
        if self.floors:
            sides = [np.log(np.maximum(x, 0) + floor) for x, floor in zip(sides, self.floors, strict=True)]
        return sides[0] if self.second is None else sides[0] - sides[1]

    def name(self, inputs: Inputs) -> str:
        def named(columns: list[tuple[Block, int]], positions: Sequence[Position]) -> list[str]:
            return [repr(columns[at][0].columns[columns[at][1]].name) for at in positions]

        if self.crossed:
            return " × ".join(named(inputs.categories, self.crossed))
        name = (" / " if self.floors else " - ").join(named(inputs.measures, self.parents))
        return (
            name
            if self.within is None
            else f"{name} against its usual value for the {named(inputs.categories, [self.within])[0]}"
        )


def usual_values(values: np.ndarray, codes: np.ndarray) -> list[np.ndarray]:
    """The codes, and the median of each; the last median is of all rows, for a code that is not listed."""
    medians = pd.Series(values).groupby(keys_of(codes)).median().dropna()
    if medians.empty:
        return [np.zeros(1), np.zeros(2)]
    return [medians.index.to_numpy(), np.append(medians, np.nanmedian(values))]


def deviations(values: np.ndarray, codes: np.ndarray, usual: Sequence[np.ndarray]) -> np.ndarray:
    return values - usual[1][look_up(usual[0], keys_of(codes))]


def crossfit_deviations(values: np.ndarray, codes: np.ndarray, parts: Iterable[Part]) -> np.ndarray:
    """Each row against the other parts' rows. A row alone in its category would otherwise always look usual."""
    out = np.zeros(len(values))
    for taught, encoded in parts:
        if taught.any():
            out[encoded] = deviations(
                values[encoded], codes[encoded], usual_values(values[taught], codes[taught])
            )
    return out
