"""imbtk's own splitters."""

from imbtk.components.base import publish
from imbtk.components.splitters._group import BalancedGroupKFold
from imbtk.components.splitters._kinds import for_few_periods, stratifies, stratifies_groups
from imbtk.components.splitters._time import ExpandingWindowSplit
from imbtk.components.splitters._under_bagging import UnderBaggingKFold

publish("imbtk.splitters", BalancedGroupKFold, ExpandingWindowSplit, UnderBaggingKFold)
