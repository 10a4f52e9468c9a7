"""Settles what a recipe leaves open: its parameters, a blend's members, the threshold."""

from imbtk.selection._select import (
    Fit,
    Nested,
    check_recipe,
    fit_model,
    floor_warnings,
    make_outer_folds,
    nested_scores,
)
