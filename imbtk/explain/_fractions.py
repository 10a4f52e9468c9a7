"""How the effect of what was made from several columns is shared among them, row by row."""

from typing import Any

import numpy as np
import pandas as pd

from imbtk.data.schema import Columns
from imbtk.explain._parts import row_sums
from imbtk.runtime.nodes import Feature, InputValues

#: Places among the input columns, in order.
Parents = tuple[int, ...]


def derived_fractions(features: list[Feature], X: Columns, made_up: Columns) -> dict[Parents, np.ndarray]:
    """By how far a derived column is from its mean when one parent takes its usual values instead."""
    given, usual, shares = InputValues(X), InputValues(made_up), dict[Parents, Any]()
    for feature in features:
        inputs = {place: given[place] for place in feature.parents}
        own = _values(feature, inputs)
        moves = [_move(own, _values(feature, inputs | {place: usual[place][:, None]})) for place in inputs]
        shares[feature.parents] = shares.get(feature.parents, 0) + normalised(np.column_stack(moves))
    return shares


def _values(feature: Feature, inputs: dict[int, np.ndarray]) -> np.ndarray:
    """As the learner gets them. Of a category's two numbers, the first speaks for both."""
    with np.errstate(over="ignore"):
        values = np.asarray(feature(inputs)[..., 0] if feature.n_outputs > 1 else feature(inputs), np.float32)
    return np.where(np.isinf(values), np.nan, values).astype(np.float64)


def _move(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A gap is the doing of the parent whose usual values would fill it."""
    n_known = (~np.isnan(others)).sum(axis=0)
    total = sum(np.nan_to_num(own - other) for other in others)
    return np.where(np.isnan(own), n_known, np.abs(total) / np.maximum(n_known, 1))


def text_fractions(words: pd.DataFrame, places: Parents, effect: np.ndarray) -> np.ndarray:
    """By how far each column's words push the way of the effect or, where none does, by how far they push."""
    pushes = np.zeros((len(effect), len(places)))
    np.add.at(pushes, (words["row"], np.searchsorted(places, words["column"])), words["weight"])
    along = np.maximum(pushes * np.sign(effect)[:, None], 0)
    return np.where(along.any(axis=1, keepdims=True), along, np.abs(pushes))


def normalised(shares: np.ndarray) -> np.ndarray:
    """Rows that sum to 1; equal shares where all are zero."""
    shares = np.where(shares.any(axis=1, keepdims=True), shares, 1)
    return shares / row_sums(shares)[:, None]
