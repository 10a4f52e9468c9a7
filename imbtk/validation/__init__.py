"""Folds and the holdout."""

from imbtk.validation._folds import Fold, make_folds
from imbtk.validation._holdout import copy_sets, split_holdout
