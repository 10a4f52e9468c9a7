"""`ImbalancedClassifier`: select, then assemble, with no MLflow. And `HistoryFeatures`."""

from imbtk.api.estimator._classifier import ImbalancedClassifier
from imbtk.api.estimator._history import HistoryFeatures
from imbtk.components.base import publish

publish("imbtk", HistoryFeatures, ImbalancedClassifier)
