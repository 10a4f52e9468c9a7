"""Settles what a recipe leaves open: its parameters, a blend's members, the threshold."""

from imbtk.selection._leaderboard import CONTROL, Placing, candidates, common_objective, ranked
from imbtk.selection._nested import make_outer_folds, nested_scores
from imbtk.selection._select import Selection, check_recipe, floor_warnings, select
