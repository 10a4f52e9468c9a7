"""An additive model's nodes as a table of points, in the user's own values."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError
from imbtk.data.schema import Column
from imbtk.runtime.model import Model
from imbtk.runtime.nodes import DatePart, Feature, MatrixPreprocessor, Quantile, Shift, Trees, matrix_features

_FIELDS = ["column", "kind", "lower", "upper", "value", "points", "fraction"]
_DATE_PARTS = {"days": "days since 1970", "weekday": "weekday, Monday is 0"}


def shapes_of(model: Model) -> pd.DataFrame:
    if model.recipe["ensembler"] != "imbtk:additive":
        raise InputError(
            "Only an additive model is a table of points, and this model's ensembler is "
            f"{model.recipe['ensembler'].rpartition(':')[2]}. Train one with `ensembler='additive'`."
        )
    model.task.require("shapes", "A table of points")
    if model.schema.sparse_offsets:
        raise InputError("This model's sparse matrix has numbers that are too long for a table of points.")
    encoders, (preprocessor, trees, _) = model.scorer.split()
    columns = model.schema.input_columns or [Column(name, "number") for name in model.schema.inputs]
    features: list[Any] = matrix_features(model.schema, encoders)
    rows: list[tuple[Any, ...]] = [("", "intercept", np.nan, np.nan, "", trees.value[0], 1.0)]
    functions = sorted(enumerate(_functions(trees)), key=lambda each: features[each[0]].parents)
    for j, function in functions:
        column = columns[features[j].parents[0]]
        part = features[j].part if isinstance(features[j], DatePart) else "days"
        name = f"{column.name} ({_DATE_PARTS.get(part, part)})" if column.kind == "date" else column.name
        rows += [(name, *row) for row in _steps(column, features[j], preprocessor, j, *function)]
    return pd.DataFrame(rows, columns=_FIELDS)


def _functions(trees: Trees) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each column's edges, points and fractions of the training rows. The last step is for missing values."""
    fraction, (left, right), going_left = np.ones(len(trees.column)), trees.children(), trees.left_fractions()
    for at in np.flatnonzero(trees.column >= 0):
        fraction[left[at]], fraction[right[at]] = (
            fraction[at] * going_left[at],
            fraction[at] * (1 - going_left[at]),
        )
    for own in np.split(np.arange(len(fraction)), trees.roots[1:])[1:]:
        leaf = trees.column[own] < 0
        yield np.sort(trees.threshold[own[~leaf]])[:-1], trees.value[own[leaf]], fraction[own[leaf]]


def _steps(
    column: Column,
    feature: Feature,
    preprocessor: MatrixPreprocessor,
    j: int,
    edges: np.ndarray,
    points: np.ndarray,
    fractions: np.ndarray,
) -> Iterator[tuple[Any, ...]]:
    # The preprocessor renumbers categories, and replaces a missing value in a column that had none in training.
    X = np.full((len(column.categories) + 1, preprocessor.n_features_in_), np.nan, np.float32)
    X[:-1, j] = np.arange(len(column.categories))
    values = preprocessor(X)[:, j]
    step = np.where(np.isnan(values), -1, np.searchsorted(edges, values))
    if column.kind == "category":
        for category, at in zip(column.categories, step, strict=False):
            yield "category", np.nan, np.nan, category, points[at], fractions[at] * (at >= 0)
        yield "other", np.nan, np.nan, "", points[step[-1]], 0.0
    else:
        firsts = np.flatnonzero(
            np.diff(points[:-1], prepend=np.nan)
        )  # neighbours with equal points are one step
        bounds = [-np.inf, *_as_written(edges[firsts[1:] - 1], feature, column), np.inf]
        for k, fraction in enumerate(np.add.reduceat(fractions[:-1], firsts)):
            yield "range", bounds[k], bounds[k + 1], "", points[firsts[k]], fraction
    yield "missing", np.nan, np.nan, "", points[step[column.missing_code]], fractions[-1]


def _as_written(edges: np.ndarray, feature: Feature, column: Column) -> np.ndarray:
    """Undo the encoder. The model compares in single precision, so the shortest decimal for each edge serves as well."""
    values = edges.astype(str).astype(float)
    if isinstance(feature, Quantile):
        values = np.interp(values, feature.heights, feature.knots)
    elif isinstance(feature, Shift):
        values += feature.origin
    return values + column.offset if column.kind == "number" else values
