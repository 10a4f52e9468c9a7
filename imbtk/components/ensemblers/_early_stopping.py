"""Fits LightGBM and XGBoost on a small balanced draw: early stopping, and leaves that fit the draw."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from imbtk.core.errors import Note, warn

_LIGHTGBM_LEAF_ROWS = 20


def boosting_library(learner: Any) -> str | None:
    """The library of a learner that can stop early, found without importing either."""
    packages = {cls.__module__.partition(".")[0] for cls in type(learner).__mro__}
    params = learner.get_params()
    # DART rescales its earlier trees and a forest has no rounds, so neither can be cut short.
    if "lightgbm" in packages and params.get("boosting_type") not in ("dart", "rf"):
        return "lightgbm"
    if (
        "xgboost" in packages
        and params.get("booster") in (None, "gbtree")
        and "XGBRF" not in type(learner).__name__
    ):
        return "xgboost"
    return None


def with_fitting_leaves(learner: Any, n_rows: int) -> Any:
    """LightGBM's default of 20 rows in a leaf becomes a tenth of a small draw. Other values are kept."""
    leaf_rows = learner.get_params(deep=False).get("min_child_samples")
    if leaf_rows == _LIGHTGBM_LEAF_ROWS:
        return clone(learner).set_params(min_child_samples=min(leaf_rows, max(1, n_rows // 10)))
    if leaf_rows is not None and 2 * leaf_rows > n_rows:
        text = (
            f"With min_child_samples={leaf_rows}, members that have {n_rows} rows cannot split, and score "
            f"every row alike. Use {n_rows // 2} or less."
        )
        warn(Note("members-cannot-split", text), stacklevel=3)
    return learner


def fit_stopping(
    learner: Any,
    X: Any,
    y: np.ndarray,
    weight: np.ndarray | None,
    fold: tuple[np.ndarray, np.ndarray],
    patience: int,
    metric: str,
) -> int:
    """Fit on the fold's first part until `metric` stops improving on its second. Gives the rounds kept."""
    train, test = fold
    fit = partial(learner.fit, X[train], y[train], sample_weight=None if weight is None else weight[train])
    test_weights = None if weight is None else [weight[test]]
    if boosting_library(learner) == "xgboost":
        learner.set_params(early_stopping_rounds=patience, eval_metric=metric)
        fit(eval_set=[(X[test], y[test])], sample_weight_eval_set=test_weights, verbose=False)
        return int(learner.best_iteration) + 1

    from lightgbm import early_stopping

    learner.set_params(metric="binary_logloss" if metric == "logloss" else metric)
    stop = [early_stopping(patience, verbose=False)]
    fit(eval_X=X[test], eval_y=y[test], eval_sample_weight=test_weights, callbacks=stop)
    return int(learner.best_iteration_)
