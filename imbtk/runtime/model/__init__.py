"""The fitted model, which scores."""

from imbtk.runtime.model._changes import Watch, largest_move, span
from imbtk.runtime.model._display import metric_table, short, summary_html
from imbtk.runtime.model._label_bias import label_bias, label_weights, score_sums
from imbtk.runtime.model._model import FEW_ROWS, Model, check_reasons, check_thresholds
from imbtk.runtime.model._profile import (
    MISSING,
    N_BINS,
    N_CUTS,
    N_VALUES,
    NEW,
    Profile,
    bins,
    column_values,
    watched,
    weighted_shares,
)
from imbtk.runtime.model._training_rows import TrainingRowIndex, occurrences
