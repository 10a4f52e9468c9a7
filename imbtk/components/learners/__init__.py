"""imbtk's own learners."""

from imbtk.components.base import publish
from imbtk.components.learners._kernel_svm import KernelSVMClassifier
from imbtk.components.learners._logistic import MonotoneLogisticRegression
from imbtk.components.learners._tree import HistogramTreeClassifier, weighted_trees
from imbtk.components.learners._weighted_knn import ClassWeightedKNeighborsClassifier

publish("imbtk.learners", ClassWeightedKNeighborsClassifier, HistogramTreeClassifier, KernelSVMClassifier)
