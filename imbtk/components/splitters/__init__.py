"""imbtk's own splitters."""

from imbtk.components.splitters._group import BalancedGroupKFold
from imbtk.components.splitters._time import ExpandingWindowSplit
from imbtk.components.splitters._under_bagging import UnderBaggingKFold
