"""What the built-in components share."""

from imbtk.components.base._checks import check_choice, check_directions, check_number, count_rows, row_values
from imbtk.components.base._classifier import BinaryClassifier, Ensembler
from imbtk.components.base._describe import agree, class_describer, describe, described, describer
from imbtk.components.base._directions import direction_of
from imbtk.components.base._learners import fit_weighted, member_seeds, seeded_clone
from imbtk.components.base._public import publish
from imbtk.components.base._subsets import hashed_groups, moments, nearest_cuts, separate_groups, undersample
from imbtk.runtime.nodes import positive_probability
