"""A budget of alerts in each period, as in `top=100/1d`."""

from typing import Any

import numpy as np
import pandas as pd

from imbtk.data.cells import Period
from imbtk.metrics._metrics import Confusion
from imbtk.metrics._objectives import Objective

#: A timeline has so many of the highest rows, and an even sample of as many others.
_MOST_ROWS = 10_000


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


def within_budget(own: Confusion, inner: Confusion, drawn: Confusion) -> Confusion:
    """A resample's `drawn` counts, with the cut moved until they have the `own` rate of alerts.

    The alerts that come or go are as precise as the last ones: those that the smaller budget `inner` lacks.
    """
    n_alerts = own.tp + own.fp
    precision = (own.tp - inner.tp) / ((n_alerts - inner.tp - inner.fp) or np.inf)
    excess = drawn.tp + drawn.fp - n_alerts * sum(drawn) / (sum(own) or np.inf)
    moved = excess * np.array([-precision, precision - 1, precision, 1 - precision])
    return Confusion(*np.maximum(np.add(drawn, moved), 0))


def timeline_of(rows: Any, score: np.ndarray) -> dict[str, Any] | None:
    """The times and entities of `Rows`, from the highest score down. A model stores them for `as_share`."""
    if rows.time is None:
        return None
    order, times = np.argsort(-score), np.unique(rows.time)
    kept = np.union1d(np.arange(len(order))[:_MOST_ROWS], _evenly(len(order)))
    size, weight = (
        np.cumsum(np.ones(len(order)) if own is None else own[order])[kept]
        for own in (rows.sampling_weight, rows.weight)
    )
    return {
        "times": times[_evenly(len(times))],
        "time": rows.time[order[kept]],
        "entity": None if rows.entity is None else pd.factorize(rows.entity[order[kept]])[0].astype(np.int32),
        "size": np.diff(size, prepend=0).astype(np.float32),
        "share": (weight / weight[-1]).astype(np.float32),
    }


def as_share(budget: Objective, timeline: dict[str, Any]) -> Objective:
    """The objective `top=SHARE` whose threshold raises the budget's alerts in an average period."""
    assert budget.period is not None
    periods = budget.period.numbers(timeline["time"])
    leading = period_top(-np.arange(len(periods)), periods, np.inf, timeline["entity"])
    alerts = np.cumsum(timeline["size"] * leading, dtype=float)
    wanted = budget.level * _count_periods(budget.period, timeline["times"])
    return Objective(budget.text, "top", float(np.interp(wanted, alerts, timeline["share"])))


def _count_periods(period: Period, times: np.ndarray) -> float:
    """Count the periods that hold any of the sorted, distinct times. The first and the last may count in part."""
    numbers, step = np.unique(period.numbers(times)), np.median(np.diff(times)) if len(times) > 1 else np.inf
    (start, second), (last, end) = ([period.start(n), period.start(n + 1)] for n in numbers[[0, -1]])
    before = (times[0] - start) / (second - start) * (step < second - start)
    return len(numbers) - before - max(0, end - times[-1] - step) / (end - last)


def _evenly(n: int) -> np.ndarray:
    return np.linspace(0, n - 1, min(n, _MOST_ROWS)).round().astype(np.intp)
