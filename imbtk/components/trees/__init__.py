"""The compiled kernels that bin columns, grow trees and route rows."""

from imbtk.components.trees._binning import Bins, bin_columns
from imbtk.components.trees._growth import (
    MAX_DEPTH,
    Growth,
    Nodes,
    Scratch,
    empty_nodes,
    grow,
    grow_tree,
    growth_of,
    scratch_for,
)
from imbtk.components.trees._routing import Tiles, export_trees, leaf_values_of_tiles, tiles_of
from imbtk.components.trees._shapley import TreeSum, expected_value, node_counts, shapley_values
from imbtk.components.trees._steps import StepRules, StepSample, boost_steps
