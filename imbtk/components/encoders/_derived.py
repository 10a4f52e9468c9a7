"""Columns made of two or three others, as the search for pairs names them; and usual values by category."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from imbtk.components.encoders._crossfit import Part
from imbtk.components.encoders._target import keys_of
from imbtk.data.schema import Block, Columns
from imbtk.runtime.nodes import Cross, Difference, Feature, Input, InputValues, Logarithm, look_up

#: A column among the numbers and dates, in that order, or among the categories.
Position = int


class Inputs(NamedTuple):
    """The columns that can be combined."""

    measures: list[tuple[Block, int]]
    categories: list[tuple[Block, int]]
    values: InputValues

    @classmethod
    def of(cls, X: Columns, coded: Sequence[Position] = ()) -> "Inputs":
        """The measures at `coded` count as categories too, after the others."""

        def of_kinds(*kinds: str) -> list[tuple[Block, int]]:
            return [
                (b, j) for kind in kinds for b in X.blocks if b.kind == kind for j in range(len(b.columns))
            ]

        measures = of_kinds("number", "date")
        return cls(measures, of_kinds("category") + [measures[at] for at in coded], InputValues(X))

    def measure(self, at: Position) -> np.ndarray:
        return _input(*self.measures[at])(self.values)

    def category(self, at: Position) -> np.ndarray:
        return self.category_input(at)(self.values)

    def category_input(self, at: Position) -> Feature:
        return _input(*self.categories[at])


def _input(block: Block, j: int) -> Feature:
    return Input(block.places[j])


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

    def feature(self, inputs: Inputs) -> Feature:
        """Before any usual value is taken out."""
        if self.crossed:
            return reduce(Cross, map(inputs.category_input, self.crossed))
        sides = [_input(*inputs.measures[at]) for at in self.parents]
        if self.floors:
            sides = [Logarithm(side, floor) for side, floor in zip(sides, self.floors, strict=True)]
        return reduce(Difference, sides)

    def values(self, inputs: Inputs) -> np.ndarray:
        return self.feature(inputs)(inputs.values)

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
