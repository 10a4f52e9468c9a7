"""The compiled kernels that bin columns, grow trees and route rows."""

from imbtk.trees._binning import Bins, bin_columns
from imbtk.trees._compile import compiled, inner
from imbtk.trees._growth import (
    MAX_DEPTH,
    Growth,
    Nodes,
    Room,
    empty_nodes,
    grow,
    grow_tree,
    growth_of,
    room_for,
)
from imbtk.trees._routing import Tiles, compiled_shares, export_trees, shares_of_tiles, tiles_of
from imbtk.trees._shapley import TreeSum, expected_value, node_counts, shapley_values
