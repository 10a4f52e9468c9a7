"""What a row is set against."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from imbtk.components.trees import node_counts
from imbtk.data.io import row_blocks
from imbtk.data.schema import Columns, Schema
from imbtk.explain._exact import Dissection, NoExactForm
from imbtk.explain._origins import origins
from imbtk.explain._parts import Players, dense, transformed

_N_MADE_UP = 16
_CELLS_AT_ONCE = 2**22


def background_of(scorer: Any, schema: Schema, X: Columns) -> dict[str, Any]:
    """What a model stores of usual rows, such as X, to set a row against. It holds none of them."""
    pipelines: list[dict[str, Any] | None] = []
    shared = getattr(scorer, "stages", ()) if hasattr(scorer, "members") else ()
    staged = None
    for member, whole in zip(getattr(scorer, "members", [scorer]), whole_pipelines(scorer), strict=True):
        if origins(whole.stages, X[:1]) is None:
            pipelines.append(None)
            continue
        staged = transformed(shared, X) if staged is None else staged
        pipelines.append(_usual(member.ensembler, transformed(member.stages, staged)))
    return {"made_up": made_up_rows(schema, X), "pipelines": pipelines}


def _usual(ensembler: Any, matrix: Any) -> dict[str, Any] | None:
    width = matrix.shape[1]
    dissection = Dissection(Players(np.arange(width), width), matrix, column_means(matrix))
    try:
        dissection.part(ensembler)
    except NoExactForm:
        return None
    counts = [
        sum(
            node_counts(trees.forest, dense(matrix[rows][:, trees.used]))
            for rows in row_blocks(matrix.shape[0], len(trees.used), _CELLS_AT_ONCE)
        )
        for trees in dissection.trees
    ]
    smallest = np.min_scalar_type(matrix.shape[0])
    return {"means": dissection.means, "counts": np.hstack([[], *counts]).astype(smallest)}


def whole_pipelines(scorer: Any) -> list[Any]:
    """Each with all its stages, also those that a blend shares."""
    if not hasattr(scorer, "members"):
        return [scorer]
    return [replace(member, stages=[*scorer.stages, *member.stages]) for member in scorer.members]


def column_means(matrix: Any) -> np.ndarray:
    return np.asarray(matrix.astype(np.float64).mean(axis=0)).ravel()


def made_up_rows(schema: Schema, X: Columns | None = None) -> dict[str, Any]:
    """Rows as `Schema.typed` takes them: each column's quantiles in X, in an order of its own, and no text."""
    if schema.sparse:
        return {"number": sparse.csr_matrix((1, schema.sparse_width), dtype=np.float32)}
    if X is None:
        values = schema.probes(_N_MADE_UP)
    else:
        rng = np.random.default_rng(0)
        ranks = ((np.arange(_N_MADE_UP) + 0.5) / _N_MADE_UP * len(X)).astype(int)
        values = {b.kind: rng.permuted(np.sort(b.read(), axis=0)[ranks], axis=0) for b in X.blocks}
    return values | ({"text": np.full(values["text"].shape, "", object)} if "text" in values else {})
