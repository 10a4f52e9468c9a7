"""Boosting baselines for imbtk."""

from imbtk_baselines._adaboost_rs import AdaBoostRSClassifier
from imbtk_baselines._focalboost import FocalBoostClassifier
from imbtk_baselines._rhsboost import RHSBoostClassifier
from imbtk_baselines._smoteboost import SMOTEBoostClassifier

__all__ = ["AdaBoostRSClassifier", "FocalBoostClassifier", "RHSBoostClassifier", "SMOTEBoostClassifier"]
