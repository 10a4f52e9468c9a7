"""Metrics, objectives, thresholds, calibration and intervals: arrays in, numbers out. Label 1 is positive."""

from imbtk.decision._calibration import Calibration
from imbtk.decision._intervals import FEW_POSITIVES, Evaluation, bootstrap, evaluate_scores
from imbtk.decision._metrics import METRICS, RATES, Confusion, Ranking, metrics_at
from imbtk.decision._objectives import Objective, OperatingPoint

__all__ = [
    "FEW_POSITIVES",
    "METRICS",
    "RATES",
    "Calibration",
    "Confusion",
    "Evaluation",
    "Objective",
    "OperatingPoint",
    "Ranking",
    "bootstrap",
    "evaluate_scores",
    "metrics_at",
]
