"""Shapley values of any scorer, estimated from a few orders of the user's columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from imbtk.data.io import row_blocks
from imbtk.data.schema import Columns

#: A row is scored about twice this often, but from no fewer synthetic rows than `_FEWEST_STARTS`.
_STEPS, _FEWEST_STARTS = 512, 4
_CELLS_AT_ONCE = 2**22


@dataclass
class Sampled:
    """Turns a synthetic row into the real one, column by column, and counts each change in the score for that column.

    Each synthetic row has one order, walked both ways, which is exact for interactions of two columns. The rows
    and the orders are the same for every real row, so a row's effects do not depend on the other rows.
    """

    score: Callable[[Columns], np.ndarray]
    synthetic: Columns
    n_inputs: int
    n_groups: int

    @cached_property
    def _starts(self) -> Columns:
        return self.synthetic[: max(_FEWEST_STARTS, _STEPS // self.n_inputs)]

    @cached_property
    def start_scores(self) -> np.ndarray:
        """A row may have several scores, and its effects then have one more axis."""
        return self.score(self._starts)

    @property
    def base(self) -> float:
        return float(self.start_scores.mean())

    def effects(self, X: Columns) -> np.ndarray:
        several = self.start_scores.shape[1:]
        total, rng = np.zeros((len(X), self.n_groups, *several)), np.random.default_rng(0)
        for k, first_score in enumerate(self.start_scores):
            order, start = rng.permutation(self.n_inputs), self._starts[k : k + 1]
            # Where a row is like the synthetic one, as in most of a sparse matrix, there is no step to score.
            differs = self._differs(X, start)
            for way in (order, order[::-1]):
                row, step = np.nonzero(differs[:, way])
                scores, turn = np.empty((len(row), *several)), np.argsort(way)
                for some in row_blocks(len(row), X.row_cells, _CELLS_AT_ONCE):
                    scores[some] = self.score(_partly(X[row[some]], start, turn, step[some]))
                before = np.roll(scores, 1, axis=0)
                before[np.diff(row, prepend=-1) > 0] = first_score
                total[row, way[step]] += scores - before
        return total / (2 * len(self._starts))

    def _differs(self, X: Columns, start: Columns) -> np.ndarray:
        if X.sparse:
            return X.blocks[0].read().toarray() != 0
        differs = np.empty((len(X), self.n_inputs), bool)
        for own, other in zip(X.blocks, start.blocks, strict=True):
            differs[:, own.places] = own.read() != other.read()
        return differs


def _partly(X: Columns, start: Columns, turn: np.ndarray, step: np.ndarray) -> Columns:
    """Each row with its own values in the columns whose turn has come by its `step`, and `start`'s in the others."""
    blocks = []
    for own, other in zip(X.blocks, start.blocks, strict=True):
        values = own.read()
        if sparse.issparse(values):  # its synthetic row is empty
            values = values.copy()
            values.data[turn[values.indices] > np.repeat(step, np.diff(values.indptr))] = 0
            values.eliminate_zeros()
        else:
            values = np.where(turn[own.places] <= step[:, None], values, other.read())
        blocks.append(replace(own, values=values, rows=None, new=None if own.new is None else own.written()))
    return Columns(tuple(blocks))
