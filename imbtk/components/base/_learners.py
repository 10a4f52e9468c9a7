"""Seeding and fitting a learner, and reading its probability."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import has_fit_parameter


def member_seeds(random_state: Any, count: int) -> list[int]:
    """One seed for each member, fixed before any is fitted, so that the order of fitting cannot matter."""
    return check_random_state(random_state).randint(2**31 - 1, size=count).tolist()


def seeded_clone(estimator: Any, seed: int, n_jobs: int | None = 1) -> Any:
    """An unfitted copy with every `random_state` in it set, on one thread so that pools never nest."""
    copy = clone(estimator)
    values = {"random_state": seed, "n_jobs": n_jobs}
    params = copy.get_params()
    wanted = {name: values[last] for name in params if (last := name.rpartition("__")[2]) in values}
    # In scikit-learn an unset n_jobs already means one thread, and some of its learners deprecate it.
    if type(copy).__module__.startswith("sklearn.linear_model"):
        wanted.pop("n_jobs", None)
    return copy.set_params(**wanted)


def fit_weighted(
    learner: Any, X: Any, y: np.ndarray, weight: np.ndarray | None, seed: int, **extra: Any
) -> Any:
    """Fit on labels 0 and 1. A learner that takes no weights gets rows drawn in proportion to them."""
    if weight is None:
        return learner.fit(X, y, **extra)
    if has_fit_parameter(learner, "sample_weight"):
        return learner.fit(X, y, sample_weight=weight, **extra)
    rng = np.random.default_rng(seed)
    drawn = []
    for label in (0, 1):
        rows = np.flatnonzero(y == label)
        total = weight[rows].sum()
        size = max(1, round(len(y) * total / weight.sum()))
        drawn.append(rng.choice(rows, size, p=weight[rows] / total))
    rows = np.concatenate(drawn)
    by_row = {name: values[rows] for name, values in extra.items() if name in ("groups", "time", "known")}
    return learner.fit(X[rows], y[rows], **by_row)
