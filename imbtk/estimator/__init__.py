"""From a recipe and rows to a model, with no MLflow: tuning, the threshold, calibration and the refit."""

from imbtk.estimator._classifier import ImbalancedClassifier
from imbtk.estimator._fitting import (
    Fit,
    Nested,
    check_recipe,
    fit_model,
    floor_warnings,
    nested_scores,
    outer_folds,
)

__all__ = [
    "Fit",
    "ImbalancedClassifier",
    "Nested",
    "check_recipe",
    "fit_model",
    "floor_warnings",
    "nested_scores",
    "outer_folds",
]
