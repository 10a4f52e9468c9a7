"""One-hot encoding of one category column."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from imbtk.runtime.nodes._columns import look_up

#: Only the commonest levels get a column each. If there are more, one further column holds each level's rank.
MAX_ONE_HOT = 64


@dataclass(frozen=True)
class Levels:
    """The codes that one category column had in the fitted rows, the commonest first."""

    column: int
    codes: np.ndarray
    had_missing: bool

    @classmethod
    def of(cls, column: int, values: np.ndarray) -> "Levels":
        present = values[~np.isnan(values)]
        codes, counts = np.unique(present, return_counts=True)
        return cls(column, codes[np.argsort(-counts, kind="stable")], len(present) < len(values))

    def ranks(self, values: np.ndarray) -> np.ndarray:
        """Each value's position among the levels. A missing or unseen value comes after the last."""
        order = np.argsort(self.codes)
        return np.append(order, len(order))[look_up(self.codes[order], values)]

    @property
    def hot(self) -> range:
        """The ranks that get a column. Two levels with no missing values need only a column for the rarer one."""
        if len(self.codes) == 2 and not self.had_missing:
            return range(1, 2)
        return range(min(len(self.codes), MAX_ONE_HOT)) or range(1, 2)

    @property
    def width(self) -> int:
        return len(self.hot) + (len(self.codes) > MAX_ONE_HOT)

    def write(self, ranks: np.ndarray, block: np.ndarray) -> None:
        block[:] = 0
        rows = np.flatnonzero((ranks >= self.hot.start) & (ranks < min(self.hot.stop, len(self.codes))))
        block[rows, ranks[rows] - self.hot.start] = 1
        if len(self.codes) > MAX_ONE_HOT:
            block[:, -1] = ranks / len(self.codes)

    def nearest(self, block: np.ndarray) -> np.ndarray:
        """The rank that is closest to each row, for rows that a sampler has interpolated."""
        hot = block[:, : len(self.hot)]
        rest: Any = len(self.codes)
        if rest > MAX_ONE_HOT:
            rest = np.clip(np.rint(block[:, -1] * rest), MAX_ONE_HOT, rest).astype(np.intp)
        return np.where(hot.max(axis=1) >= 1 - hot.sum(axis=1), hot.argmax(axis=1) + self.hot.start, rest)
