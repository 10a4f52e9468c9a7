"""Settles what a recipe leaves open: its parameters, a blend's members, the threshold."""

from imbtk.training.selection._certification import independent_units
from imbtk.training.selection._nested import (
    Nested,
    check_nested,
    make_outer_folds,
    nested_scores,
    repeated_outer_folds,
)
from imbtk.training.selection._select import Selection, check_recipe, select
