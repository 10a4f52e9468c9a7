"""`ImbalancedClassifier`: select, then assemble, with no MLflow."""

from imbtk.api.estimator._classifier import ImbalancedClassifier
from imbtk.components.base import publish

publish("imbtk", ImbalancedClassifier)
