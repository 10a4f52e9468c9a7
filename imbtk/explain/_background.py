"""The summary of typical rows with which an explained row is compared."""

from itertools import takewhile
from typing import Any

import numpy as np
from scipy import sparse

from imbtk.data.schema import Columns, Schema
from imbtk.explain._decompose import Decomposition, NoExactForm
from imbtk.explain._parts import FeatureGroups
from imbtk.runtime.nodes import Chain, Encoded, MatrixPreprocessor, Stack, chain

_N_SYNTHETIC = 16


def background_of(scorer: Chain, schema: Schema, X: Columns) -> dict[str, Any]:
    """Summarise the typical rows X, for the model to store. The summary holds none of those rows."""
    shared, members = scorer.pipelines()
    background = {"made_up": synthetic_rows(schema, X)}
    if scorer(X[:1]).ndim > 1:
        return background | {
            "members": [
                [background_of(own, schema, X) for own in of_each_class(member)] for member in members
            ]
        }
    X = Chain(shared)(X)
    return background | {"pipelines": [_usual(member, X) for member in members]}


def of_each_class(member: Chain) -> list[Chain]:
    """The pipelines of a member that has one for each class; none if a single learner takes all classes."""
    first, *others = member.steps
    return first.parts if isinstance(first, Stack) and not others else []


def split_pipeline(pipeline: Chain) -> tuple[list[Encoded], list[MatrixPreprocessor], Chain]:
    """The steps on typed columns, those that prepare the matrix, and what takes the matrix."""
    typed, rest = pipeline.split()
    preprocessors = list(takewhile(lambda step: isinstance(step, MatrixPreprocessor), rest))
    return typed, preprocessors, Chain(rest[len(preprocessors) :])


def _usual(pipeline: Chain, X: Columns) -> dict[str, Any] | None:
    typed, preprocessors, rest = split_pipeline(pipeline)
    matrix = chain(*typed, *preprocessors)(X)
    width = matrix.shape[1]
    decomposition = Decomposition(FeatureGroups(np.arange(width), width), column_means(matrix))
    try:
        decomposition.decompose(rest)
    except NoExactForm:
        return None
    counts = np.hstack([[], *(trees.count(matrix) for trees in decomposition.trees)])
    return {"means": decomposition.means, "counts": counts.astype(np.min_scalar_type(matrix.shape[0]))}


def column_means(matrix: Any) -> np.ndarray:
    return np.asarray(matrix.astype(np.float64).mean(axis=0)).ravel()


def synthetic_rows(schema: Schema, X: Columns | None = None) -> dict[str, Any]:
    """Make rows for `Schema.typed`, with each column's quantiles in X, shuffled separately. Their text is empty."""
    if schema.sparse:
        return {"number": sparse.csr_matrix((1, schema.sparse_width), dtype=np.float32)}
    if X is None:
        values = schema.probes(_N_SYNTHETIC)
    else:
        rng = np.random.default_rng(0)
        ranks = ((np.arange(_N_SYNTHETIC) + 0.5) / _N_SYNTHETIC * len(X)).astype(int)
        values = {b.kind: rng.permuted(np.sort(b.read(), axis=0)[ranks], axis=0) for b in X.blocks}
    return values | ({"text": np.full(values["text"].shape, "", object)} if "text" in values else {})
