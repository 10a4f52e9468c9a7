"""Folds of consecutive rows."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np


class BlockedKFold:
    """Cuts the table, in its own order, into blocks with equal numbers of positive rows.

    Where neighbouring rows are alike, as in a sensor's log, shuffled folds score rows whose near copies
    were trained on.

    Parameters
    ----------
    n_splits : int
    gap : int
        This many rows on each side of the scored block are not trained on.
    """

    def __init__(self, n_splits: int = 5, gap: int = 0) -> None:
        self.n_splits = n_splits
        self.gap = gap

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: np.ndarray, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        rows, positive = np.arange(len(y)), np.flatnonzero(y == 1)
        if not 2 <= self.n_splits <= len(positive):
            raise ValueError(f"n_splits must be from 2 to {len(positive)}; got {self.n_splits}.")
        cuts = [
            (left[-1] + right[0] + 1) // 2
            for left, right in pairwise(np.array_split(positive, self.n_splits))
        ]
        for start, stop in pairwise([0, *cuts, len(y)]):
            yield rows[(rows < start - self.gap) | (rows >= stop + self.gap)], rows[start:stop]
