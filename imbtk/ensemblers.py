"""imbtk's own ensemblers: classifiers over a learner."""

from imbtk.components.ensemblers import (
    AdditiveClassifier,
    BaggingRUSBoostClassifier,
    HistoryRUSBoostClassifier,
    SelfPacedClassifier,
    SingleClassifier,
    UnderBaggingClassifier,
)

__all__ = [
    "AdditiveClassifier",
    "BaggingRUSBoostClassifier",
    "HistoryRUSBoostClassifier",
    "SelfPacedClassifier",
    "SingleClassifier",
    "UnderBaggingClassifier",
]
