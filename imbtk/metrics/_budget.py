"""A budget of alerts in each period, as in `top=100/1d`."""

from typing import Any

import numpy as np
import pandas as pd


def period_top(
    score: np.ndarray, period: np.ndarray, n: float, entity: Any = None, size: Any = None
) -> np.ndarray:
    """Which rows are among the `n` highest scores of their period. Of equal scores, the earlier row comes first.

    An `entity` takes one place in a period, with its highest row. A row of a sample takes `size` places.
    The top of several pieces' tops is that of the whole.
    """
    order = np.argsort(-score, kind="stable")
    if entity is not None:
        order = order[~pd.DataFrame({"period": period[order], "entity": entity[order]}).duplicated()]
    places = np.ones(len(order)) if size is None else size[order]
    taken = pd.Series(places).groupby(period[order]).cumsum().to_numpy()
    chosen = np.zeros(len(score), bool)
    chosen[order[taken - places / 2 < n]] = True
    return chosen
