"""imbtk's own learners."""

from imbtk.learners._tree import HistogramTreeClassifier

__all__ = ["HistogramTreeClassifier"]
