"""imbtk's own splitters."""

from imbtk.splitters._group import BalancedGroupKFold
from imbtk.splitters._time import ExpandingWindowSplit
from imbtk.splitters._under_bagging import UnderBaggingKFold

__all__ = ["BalancedGroupKFold", "ExpandingWindowSplit", "UnderBaggingKFold"]
