"""imbtk's own learners."""

from imbtk.learners._kernel_svm import KernelSVMClassifier
from imbtk.learners._tree import HistogramTreeClassifier
from imbtk.learners._weighted_knn import ClassWeightedKNeighborsClassifier

__all__ = ["ClassWeightedKNeighborsClassifier", "HistogramTreeClassifier", "KernelSVMClassifier"]
