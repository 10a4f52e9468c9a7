"""imbtk's own ensemblers: classifiers over a learner."""

from imbtk.ensemblers._bagging import BaggingRUSBoostClassifier
from imbtk.ensemblers._rusboost import HistoryRUSBoostClassifier
from imbtk.ensemblers._single import SingleClassifier

__all__ = ["BaggingRUSBoostClassifier", "HistoryRUSBoostClassifier", "SingleClassifier"]
