"""Runs a sampler so that weights, groups and times follow their rows."""

from typing import Any

import numpy as np
from scipy import sparse

from imbtk.data.schema import Rows


def resample(sampler: Any, rows: Rows) -> Rows:
    """A synthetic row gets the mean weight of its class, and has no group or time."""
    X, y = sampler.fit_resample(rows.X, rows.y)
    y = np.asarray(y, dtype=np.int8)
    X = X.tocsr().astype(np.float32) if sparse.issparse(X) else np.ascontiguousarray(X, dtype=np.float32)
    if len(np.unique(y)) < 2:
        raise ValueError("it left only one class")
    picked = getattr(sampler, "sample_indices_", None)
    if picked is not None and len(picked) == len(y):
        sources = rows.take(np.asarray(picked))
        return Rows(X=X, y=y, hashes=None, weight=sources.weight, groups=sources.groups, time=sources.time)
    weight = None if rows.weight is None else _weights_by_value(rows, rows.weight, X, y)
    return Rows(X=X, y=y, hashes=None, weight=weight, groups=None, time=None)


def _weights_by_value(rows: Rows, weight: np.ndarray, X: Any, y: np.ndarray) -> np.ndarray:
    """Samplers that make rows do not say which ones they kept, so the kept ones are found by their values."""
    waiting: dict[bytes, list[float]] = {}
    for i in reversed(range(len(rows))):
        waiting.setdefault(_key(rows.X, rows.y, i), []).append(weight[i])
    means = [weight[rows.y == label].mean() for label in (0, 1)]
    return np.array(
        [left.pop() if (left := waiting.get(_key(X, y, i))) else means[y[i]] for i in range(len(y))]
    )


def _key(X: Any, y: np.ndarray, i: int) -> bytes:
    if sparse.issparse(X):
        span = slice(X.indptr[i], X.indptr[i + 1])
        return y[i].tobytes() + X.indices[span].astype(np.int64).tobytes() + X.data[span].tobytes()
    return y[i].tobytes() + X[i].tobytes()
