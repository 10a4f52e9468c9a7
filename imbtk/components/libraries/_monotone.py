"""Gives other libraries' learners a direction for each column, and refuses settings under which they would not keep it."""

from typing import Any

from imbtk.components.learners import MonotoneLogisticRegression
from imbtk.core.errors import InputError


def monotone_lightgbm(learner: Any, directions: tuple[int, ...]) -> Any:
    _require(learner, linear_tree=False, linear_trees=False, zero_as_missing=False)
    return learner.set_params(monotone_constraints=directions)


def monotone_xgboost(learner: Any, directions: tuple[int, ...]) -> Any:
    _require(learner, booster="gbtree", missing=float("nan"))
    return learner.set_params(monotone_constraints=directions)


def monotone_logistic(learner: Any, directions: tuple[int, ...]) -> Any:
    _require(learner, l1_ratio=0)
    if getattr(learner, "penalty", None) != "deprecated":
        _require(learner, penalty="l2")
    kept = {name: getattr(learner, name) for name in ("C", "class_weight", "fit_intercept", "max_iter")}
    return MonotoneLogisticRegression(directions, **kept)


def _require(learner: Any, **usual: Any) -> None:
    for name, value in learner.get_params().items():
        if name in usual and value not in (None, usual[name]) and value == value:  # NaN differs from itself
            raise InputError(
                f"With learner.{name}={value!r}, the learner cannot keep the directions of `increasing=` and "
                "`decreasing=`. Leave that parameter out."
            )
