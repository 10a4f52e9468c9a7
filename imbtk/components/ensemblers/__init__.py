"""imbtk's own ensemblers: classifiers over a learner."""

from imbtk.components.base import publish
from imbtk.components.ensemblers._additive import AdditiveClassifier
from imbtk.components.ensemblers._bagging import BaggingRUSBoostClassifier
from imbtk.components.ensemblers._rusboost import HistoryRUSBoostClassifier, VotingBooster
from imbtk.components.ensemblers._self_paced import SelfPacedClassifier
from imbtk.components.ensemblers._single import SingleClassifier
from imbtk.components.ensemblers._under_bagging import UnderBaggingClassifier

publish(
    "imbtk.ensemblers",
    AdditiveClassifier,
    BaggingRUSBoostClassifier,
    HistoryRUSBoostClassifier,
    SelfPacedClassifier,
    SingleClassifier,
    UnderBaggingClassifier,
)
