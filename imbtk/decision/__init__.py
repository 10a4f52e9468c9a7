"""Metrics, objectives, thresholds, calibration and intervals: arrays in, numbers out. Label 1 is positive."""

from imbtk.decision._calibration import EDGE, Calibration
from imbtk.decision._class_evaluation import ClassEvaluation
from imbtk.decision._class_fitting import ClassCalibration, class_offsets, decide, mixture_shares
from imbtk.decision._class_scores import (
    CLASS_METRICS,
    CLASS_RATES,
    ClassScores,
    check_class_objective,
    known_mean,
    precisions,
    rarity,
    recalls,
)
from imbtk.decision._floors import (
    Guarantee,
    effective_count,
    guaranteed_threshold,
    plain_floor_note,
    successes_needed,
)
from imbtk.decision._fold_means import bootstrap_fold_means, mean_metrics
from imbtk.decision._folded import Folded
from imbtk.decision._intervals import FEW_POSITIVES, Evaluation, bootstrap_values, interval
from imbtk.decision._metrics import METRICS, RATES, Confusion, Ranking
from imbtk.decision._objectives import Objective, OperatingPoint
from imbtk.decision._operating import operating_point
from imbtk.decision._permutation import permutation_p_value
from imbtk.decision._pooled import N_BATCHES, Pool, coarse_marks
from imbtk.decision._scored import Scored
