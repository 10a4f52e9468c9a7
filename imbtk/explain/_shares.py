"""How the effect of what was made from several columns is shared among them, row by row."""

from typing import Any

import numpy as np
import pandas as pd

from imbtk.data.io import row_blocks
from imbtk.data.schema import Columns
from imbtk.explain._origins import Parents, derived_parents
from imbtk.explain._parts import row_sums

_CELLS_AT_ONCE = 2**22


def derived_shares(pairs: Any, X: Columns, made_up: Columns) -> dict[Parents, np.ndarray]:
    """By how far a derived column is from its mean when one parent takes its usual values instead."""
    X, made_up = (Columns(tuple(b for b in rows.blocks if b.kind != "text")) for rows in (X, made_up))
    groups, n_numbers = derived_parents(pairs, X), len(pairs.numbers_)
    # Of a cross's two numbers, the lift speaks for both.
    judged = [j for j in (*range(n_numbers), *range(n_numbers, len(groups), 2)) if len(groups[j]) > 1]
    if not judged:
        return {}
    own, moves = pairs.transform(X).blocks[-1].values.astype(np.float64), {}
    for place in {place for j in judged for place in groups[j]}:
        swaps, moves[place] = [(place, made_up[k : k + 1]) for k in range(len(made_up))], np.empty(own.shape)
        for rows in row_blocks(len(X), len(swaps) * X.row_cells, _CELLS_AT_ONCE):
            others = pairs.transform(X[rows].swapped(swaps)).blocks[-1].values
            moves[place][rows] = _move(own[rows], others.reshape(len(swaps), -1, own.shape[1]))
    shares: dict[Parents, np.ndarray] = {}
    for j in judged:
        found = normalised(np.column_stack([moves[place][:, j] for place in groups[j]]))
        shares[groups[j]] = shares.get(groups[j], 0) + found
    return shares


def _move(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A gap is the doing of the parent whose usual values would fill it."""
    n_known = (~np.isnan(others)).sum(axis=0)
    total = sum(np.nan_to_num(own - other) for other in others)
    return np.where(np.isnan(own), n_known, np.abs(total) / np.maximum(n_known, 1))


def text_shares(words: pd.DataFrame, places: Parents, effect: np.ndarray) -> np.ndarray:
    """By how far each column's words push the way of the effect or, where none does, by how far they push."""
    pushes = np.zeros((len(effect), len(places)))
    np.add.at(pushes, (words["row"], np.searchsorted(places, words["column"])), words["weight"])
    along = np.maximum(pushes * np.sign(effect)[:, None], 0)
    return np.where(along.any(axis=1, keepdims=True), along, np.abs(pushes))


def normalised(shares: np.ndarray) -> np.ndarray:
    """Rows that sum to 1; equal shares where all are zero."""
    shares = np.where(shares.any(axis=1, keepdims=True), shares, 1)
    return shares / row_sums(shares)[:, None]
