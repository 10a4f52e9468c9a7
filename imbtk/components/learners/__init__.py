"""imbtk's own learners."""

from imbtk.components.learners._kernel_svm import KernelSVMClassifier
from imbtk.components.learners._tree import HistogramTreeClassifier
from imbtk.components.learners._weighted_knn import ClassWeightedKNeighborsClassifier
