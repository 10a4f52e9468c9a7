"""The compiled kernels that bin columns, grow trees and route rows."""

from imbtk.trees._binning import Bins, bin_columns
from imbtk.trees._compile import compiled
from imbtk.trees._growth import MAX_DEPTH, Growth, Nodes, draw_columns, empty_nodes, grow_tree, growth_of
from imbtk.trees._routing import codes_by_column, compiled_shares, export_trees, shares_of_codes
from imbtk.trees._shapley import TreeSum, expected_value, node_counts, shapley_values
