"""What the built-in components share."""

from imbtk.components._checks import check_choice, check_number, count_rows, row_values
from imbtk.components._classifier import BinaryClassifier, Ensembler
from imbtk.components._learners import fit_weighted, member_seeds, positive_probability, seeded_clone
from imbtk.components._parting import hashed_groups, moments, nearest_cuts, separate_groups, undersample
