"""imbtk's own ensemblers: classifiers over a learner."""

from imbtk.ensemblers._bagging import BaggingRUSBoostClassifier
from imbtk.ensemblers._rusboost import HistoryRUSBoostClassifier
from imbtk.ensemblers._self_paced import SelfPacedClassifier
from imbtk.ensemblers._single import SingleClassifier
from imbtk.ensemblers._under_bagging import UnderBaggingClassifier

__all__ = [
    "BaggingRUSBoostClassifier",
    "HistoryRUSBoostClassifier",
    "SelfPacedClassifier",
    "SingleClassifier",
    "UnderBaggingClassifier",
]
