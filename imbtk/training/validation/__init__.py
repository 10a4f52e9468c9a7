"""The folds and the holdout, checks for what would make their metrics mislead, and the profile of the training rows."""

from imbtk.training.validation._flag_rate import flag_rate_warnings
from imbtk.training.validation._folds import Fold, make_folds, pinned_folds
from imbtk.training.validation._holdout import (
    ALWAYS_TOGETHER,
    FEW_PERIODS,
    LARGE_FRACTION_OF_ROWS,
    copy_sets,
    split_holdout,
)
from imbtk.training.validation._label_delay import holdout_gap
from imbtk.training.validation._profiling import group_size, probability_cuts, profiled, with_background
from imbtk.training.validation._random_split import data_cautions
from imbtk.training.validation._repeats import with_repeats_told_apart
from imbtk.training.validation._sample import class_sample
from imbtk.training.validation._shuffling import scoring_budget, shortlist, shuffled_scores
