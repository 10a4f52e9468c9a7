"""Settles what a recipe leaves open: its parameters, a blend's members, the threshold."""

from imbtk.selection._across import ranked_across
from imbtk.selection._leaderboard import CONTROL, Pair, Placing, candidates, common_objective, ranked
from imbtk.selection._nested import Nested, make_outer_folds, nested_scores, repeated_outer_folds
from imbtk.selection._select import Selection, check_recipe, floor_warnings, select
