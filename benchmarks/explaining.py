"""`explain` beside shap.TreeExplainer, on one thread: a row of scoring.py. Needs the extra `benchmark`."""

import warnings
from collections.abc import Callable
from time import perf_counter
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from imbtk.ensemblers import BaggingRUSBoostClassifier
from imbtk.runtime.nodes import Trees

N_ROWS, N_TURNS = 1000, 5


def peer_like(model: Any, X: pd.DataFrame, y: pd.Series) -> tuple[lightgbm.Booster, int, int]:
    """A LightGBM model, its leaves and `model`'s. It has no more of them, in trees of about that size and no deeper."""
    boosters = [node for node in model.scorer.walk() if isinstance(node, Trees)]
    n_leaves = sum(int((booster.column < 0).sum()) for booster in boosters)
    n_trees = sum(len(booster.sizes) for booster in boosters)
    params = {
        "objective": "binary",
        "num_leaves": max(2, round(n_leaves / n_trees)),
        "max_depth": BaggingRUSBoostClassifier().max_depth,
        # Otherwise it has soon fitted every row, and grows no further.
        "learning_rate": 0.01,
        "min_data_in_leaf": 2,
        "num_threads": 1,
        "verbose": -1,
    }
    booster = lightgbm.train(params, lightgbm.Dataset(X, y), 2 * n_trees)
    sizes = np.cumsum([tree["num_leaves"] for tree in booster.dump_model()["tree_info"]])
    kept = int(np.searchsorted(sizes, n_leaves, side="right"))
    return lightgbm.Booster(model_str=booster.model_to_string(kept)), int(sizes[kept - 1]), n_leaves


def explain_row(
    model: Any, X: pd.DataFrame, y: pd.Series, clock: Callable[[], float] = perf_counter
) -> tuple[str, str, float, float, float]:
    """The work, the peer, each one's median seconds, and the largest ratio that meets the target.

    `model` is of the default recipe, and y is boolean. imbtk starts from raw values, and shap from coded ones.
    """
    import shap

    coded = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    booster, peer_leaves, n_leaves = peer_like(model, coded, y)
    explainer = shap.TreeExplainer(booster)
    calls = (model.explain, X.head(N_ROWS)), (explainer.shap_values, coded.head(N_ROWS))
    times = np.zeros((1 + N_TURNS, 2))
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for turn in times:
            for side, (call, rows) in enumerate(calls):
                started = clock()
                call(rows)
                turn[side] = clock() - started
    # The first turn prepares the model.
    ours, theirs = np.median(times[1:], axis=0)
    work = f"`explain` on {N_ROWS:,} rows, {n_leaves:,} leaves"
    return work, f"`shap.TreeExplainer`, LightGBM of {peer_leaves:,} leaves", ours, theirs, 1
