"""`ImbalancedClassifier`: select, then assemble, with no MLflow."""

from imbtk.api.estimator._classifier import ImbalancedClassifier
