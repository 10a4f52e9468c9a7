"""imbtk's own ensemblers: classifiers over a learner."""

from imbtk.components.ensemblers import (
    BaggingRUSBoostClassifier,
    HistoryRUSBoostClassifier,
    SelfPacedClassifier,
    SingleClassifier,
    UnderBaggingClassifier,
)

__all__ = [
    "BaggingRUSBoostClassifier",
    "HistoryRUSBoostClassifier",
    "SelfPacedClassifier",
    "SingleClassifier",
    "UnderBaggingClassifier",
]
