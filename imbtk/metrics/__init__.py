"""Metrics, objectives, thresholds, calibration and intervals: arrays in, numbers out. Label 1 is positive."""

from imbtk.metrics._blend_weights import blend_weights
from imbtk.metrics._budget import as_share, period_top, timeline_of
from imbtk.metrics._calibration import EDGE, Calibration
from imbtk.metrics._class_evaluation import ClassEvaluation
from imbtk.metrics._class_fitting import (
    LEAST_CLASS_PROBABILITY,
    ClassCalibration,
    class_offsets,
    decide,
    mixture_weights,
)
from imbtk.metrics._class_pool import ClassPool
from imbtk.metrics._class_scores import (
    CLASS_METRICS,
    CLASS_RATES,
    ClassScores,
    known_mean,
    precisions,
    rarity,
    recalls,
)
from imbtk.metrics._class_swaps import CLASS_SWAPS
from imbtk.metrics._fold_means import Folded, bootstrap_fold_means, mean_metrics
from imbtk.metrics._intervals import FEW_POSITIVES, Evaluation, bootstrap_values, interval
from imbtk.metrics._metrics import METRICS, RATES, Confusion, Ranking
from imbtk.metrics._minimums import (
    Guarantee,
    effective_count,
    guaranteed_threshold,
    plain_minimum_note,
    refutation,
    successes_needed,
)
from imbtk.metrics._objectives import Objective, OperatingPoint, parse_fraction
from imbtk.metrics._operating import operating_point
from imbtk.metrics._outcomes import outcome_metrics
from imbtk.metrics._permutation import SWAPS, SWAPS_AT_MINIMUM, Swaps, permutation_p_value
from imbtk.metrics._pooled import N_BATCHES, Pool, coarse_marks
from imbtk.metrics._rescaling import rescaled
from imbtk.metrics._scored import Scored
