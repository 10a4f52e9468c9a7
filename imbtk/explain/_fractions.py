"""Divides the effect of a feature among the columns that it was made from, row by row."""

from typing import Any

import numpy as np
import pandas as pd

from imbtk.data.schema import Columns
from imbtk.explain._parts import row_sums
from imbtk.runtime.nodes import Feature, InputValues

#: Places among the input columns, in order.
Parents = tuple[int, ...]


def derived_fractions(features: list[Feature], X: Columns, synthetic: Columns) -> dict[Parents, np.ndarray]:
    """Each column's fraction of a derived feature, by how far the feature moves when that column takes typical values."""
    given, usual, fractions = InputValues(X), InputValues(synthetic), dict[Parents, Any]()
    for feature in features:
        inputs = {place: given[place] for place in feature.parents}
        own = _values(feature, inputs)
        moves = [_move(own, _values(feature, inputs | {place: usual[place][:, None]})) for place in inputs]
        fractions[feature.parents] = fractions.get(feature.parents, 0) + normalised(np.column_stack(moves))
    return fractions


def _values(feature: Feature, inputs: dict[int, np.ndarray]) -> np.ndarray:
    """The feature's values as the learner gets them. Of a category's two numbers, only the first is used."""
    with np.errstate(over="ignore"):
        values = np.asarray(feature(inputs)[..., 0] if feature.n_outputs > 1 else feature(inputs), np.float32)
    return np.where(np.isinf(values), np.nan, values).astype(np.float64)


def _move(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The mean distance from the other values. A missing value counts for the column whose typical values would fill it."""
    n_known = (~np.isnan(others)).sum(axis=0)
    total = sum(np.nan_to_num(own - other) for other in others)
    return np.where(np.isnan(own), n_known, np.abs(total) / np.maximum(n_known, 1))


def text_fractions(words: pd.DataFrame, places: Parents, effect: np.ndarray) -> np.ndarray:
    """Each text column's fraction, by the weight of its words in the effect's direction, or else in either direction."""
    pushes = np.zeros((len(effect), len(places)))
    np.add.at(pushes, (words["row"], np.searchsorted(places, words["column"])), words["weight"])
    along = np.maximum(pushes * np.sign(effect)[:, None], 0)
    return np.where(along.any(axis=1, keepdims=True), along, np.abs(pushes))


def normalised(fractions: np.ndarray) -> np.ndarray:
    """Scale each row to a sum of 1. A row of zeros becomes equal fractions."""
    fractions = np.where(fractions.any(axis=1, keepdims=True), fractions, 1)
    return fractions / row_sums(fractions)[:, None]


def adding_up(effects: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Correct each row's effects for rounding, so that they add up to its total. An effect of zero stays zero."""
    sizes = np.abs(effects)
    return effects + sizes * ((totals - row_sums(effects)) / np.maximum(row_sums(sizes), 1e-300))[:, None]
