"""imbtk's own learners."""

from imbtk.components.learners import (
    ClassWeightedKNeighborsClassifier,
    HistogramTreeClassifier,
    KernelSVMClassifier,
)

__all__ = ["ClassWeightedKNeighborsClassifier", "HistogramTreeClassifier", "KernelSVMClassifier"]
