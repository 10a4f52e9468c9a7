"""imbtk's own splitters."""

from imbtk.components.splitters import BalancedGroupKFold, ExpandingWindowSplit, UnderBaggingKFold

__all__ = ["BalancedGroupKFold", "ExpandingWindowSplit", "UnderBaggingKFold"]
