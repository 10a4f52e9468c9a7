"""Columns made of two or three others. Each is plain data: its operation, its parents, and what it learned."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from imbtk.data.schema._typed import Block, Columns

#: A column among the numbers and dates, in that order, or among the categories.
Position = int
#: Irrational, so that different pairs of whole numbers give different crosses.
SPREAD = 1e3 * np.pi
#: Logarithms are rounded to 1 / this. Their last digit varies by library, and would show in a difference near 0.
LOG_STEPS = 2.0**32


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

    def values(self, inputs: Any) -> Any:
        """Before any usual value is taken out. `inputs` gives columns, as `Inputs` does, or one row's values."""
        if self.crossed:
            first, *others = map(inputs.category, self.crossed)
            for other in others:
                first = first * SPREAD + np.where(other == other, other, -0.5)
            return first
        sides = [inputs.measure(at) for at in self.parents]
        if self.floors:
            logs = (np.log(np.maximum(x, 0) + floor) for x, floor in zip(sides, self.floors, strict=True))
            sides = [np.rint(x * LOG_STEPS) / LOG_STEPS for x in logs]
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
