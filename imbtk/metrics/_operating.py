"""From out-of-fold scores to the decisions that serve an objective."""

from typing import Any

import numpy as np

from imbtk.metrics._budget import as_share, timeline_of
from imbtk.metrics._calibration import Calibration
from imbtk.metrics._metrics import Ranking
from imbtk.metrics._objectives import Objective, OperatingPoint
from imbtk.metrics._scored import Scored


def operating_point(
    objective: Objective, rows: Any, score: np.ndarray, scale: str, bounds: tuple[float, float]
) -> OperatingPoint:
    """The best threshold within `bounds` for `Rows`.

    Where costs come from a column, it is the best single threshold, and the value is that of flagging by
    expected cost. Under a budget, the value is that of ranking within each period.
    """
    if objective.period:
        share = as_share(objective, timeline_of(rows, score) or {})
        threshold = share.sweep(Ranking.of(rows.y, score, rows.weight), *bounds).threshold
        return OperatingPoint(
            threshold, Scored.of_rows(rows, score, score, score > threshold).value(objective)
        )
    if objective.column is None:
        return objective.sweep(Ranking.of(rows.y, score, rows.weight), *bounds)
    stake = np.where(rows.y == 1, rows.amount, 1.0) * (1 if rows.weight is None else rows.weight)
    threshold = objective.sweep(Ranking.of(rows.y, score, stake)).threshold
    probability = Calibration.fit(rows.y, score, scale, rows.weight).probability(score)
    flagged = objective.flags(score, threshold, probability, rows.amount)
    scored = Scored(rows.y, score, probability, flagged, rows.weight, amount=rows.amount)
    return OperatingPoint(threshold, scored.value(objective))
