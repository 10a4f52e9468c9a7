"""Adds one round's synthetic minority rows."""

from typing import Any

import numpy as np
from imblearn.over_sampling import SMOTE

from imbtk.errors import InputError
from imbtk_baselines._booster import Rows, check_number


def check_smote(oversampling: float, k_neighbors: int | None, n_minority: int) -> None:
    check_number("oversampling", oversampling, 0)
    if n_minority < 2:
        raise InputError(f"SMOTE needs at least 2 minority rows; got {n_minority}.")
    if k_neighbors is not None:
        check_number(
            f"With {n_minority} minority rows, k_neighbors", k_neighbors, 1, n_minority - 1, whole=True
        )


def with_smote_rows(rows: Rows, oversampling: float, k_neighbors: int | None, seed: int) -> Rows:
    neighbours = k_neighbors or min(5, int(rows[1].sum()) - 1)
    return with_synthetic_rows(rows, oversampling, SMOTE(k_neighbors=neighbours, random_state=seed))


def with_synthetic_rows(rows: Rows, oversampling: float, sampler: Any) -> Rows:
    """Append `oversampling` new rows for each minority row. Each has the minority's mean weight."""
    X, y, weight = rows
    n_new = round(oversampling * y.sum())
    if n_new == 0:
        return rows
    # The sampler insists on two classes, but makes its rows from the minority alone.
    given = np.r_[np.flatnonzero(y), np.argmin(y)]
    sampler.set_params(sampling_strategy={1: int(y.sum()) + n_new})
    new = sampler.fit_resample(X[given], y[given])[0][len(given) :]
    new_weight = np.full(n_new, weight[y == 1].mean())
    return np.vstack([X, new.astype(X.dtype)]), np.r_[y, np.ones(n_new, dtype=int)], np.r_[weight, new_weight]
