"""What making folds needs to know of the built-in splitters."""

from typing import Any

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedKFold

from imbtk.components.splitters._group import BalancedGroupKFold
from imbtk.components.splitters._time import ExpandingWindowSplit
from imbtk.core.errors import Note
from imbtk.data.schema import Rows


def stratifies_groups(splitter: Any) -> bool:
    return isinstance(splitter, BalancedGroupKFold)


def stratifies(splitter: Any) -> bool:
    return isinstance(splitter, StratifiedKFold | RepeatedStratifiedKFold) or stratifies_groups(splitter)


def for_few_periods(
    splitter: Any, rows: Rows, subset: np.ndarray | None, seed: int
) -> tuple[Any, list[Note]]:
    """The splitter or, if it wants more periods than the rows have, the nearest that can work, with a note."""
    if rows.time is None or type(splitter) is not ExpandingWindowSplit:
        return splitter, []
    time, y = (values if subset is None else values[subset] for values in (rows.time, rows.y))
    periods = np.unique(time)
    known = time if rows.known is None else rows.known if subset is None else rows.known[subset]
    testable = periods[periods > known.min()]
    if len(testable) >= splitter.n_splits:
        return splitter, []
    if len(periods) == 1:
        within = (
            StratifiedKFold(splitter.n_splits, shuffle=True, random_state=seed)
            if rows.groups is None
            else BalancedGroupKFold(splitter.n_splits, random_state=seed)
        )
        text = "The training rows are all from one period, so their folds are drawn at random within it."
        return within, [Note("few-periods", text)]
    complete = np.intersect1d(time[y == 1], time[y != 1])
    n_splits = max(1, int((complete > known[np.isin(time, complete)].min(initial=np.inf)).sum()))
    text = f"The training rows are from only {len(periods)} periods, so the number of folds is {n_splits}."
    return ExpandingWindowSplit(n_splits), [Note("few-periods", text)]
