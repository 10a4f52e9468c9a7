"""`ImbalancedClassifier`: select, then assemble, with no MLflow."""

from imbtk.estimator._classifier import ImbalancedClassifier
