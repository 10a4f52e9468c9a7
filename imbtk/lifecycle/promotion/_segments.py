"""Compares a candidate with the champion in each segment."""

import math

import numpy as np

from imbtk.core.errors import Note
from imbtk.lifecycle.promotion._paired import PairedScores, PromotionData
from imbtk.lifecycle.segments import SegmentColumns, add_breakdown, break_down, ranked_rows
from imbtk.metrics import Objective, Scored, Swaps, permutation_p_value
from imbtk.runtime.model import Model


def add_segments(
    paired: PairedScores, data: PromotionData, champion: Model | None, objective: Objective, confidence: float
) -> None:
    """Add the segments of both models and of `segment=`, and warn of those in which the candidate is worse."""
    model, table = paired.model, paired.table
    assert table is not None
    columns = SegmentColumns.of(
        data.segment, table, data.options, model.schema, [*filter(None, [champion]), model]
    )
    add_breakdown(paired, break_down(model, columns, paired.candidate, table), columns)
    if not (paired.champion and paired.segments):
        return
    for segment, (*_, rows) in zip(paired.segments, columns.split(columns.read(table)), strict=True):
        segment["champion"] = paired.champion.take(rows).metrics()

    (ours, first), theirs = ranked_rows(paired.candidate, objective), paired.champion.alerts(objective)
    measures = [objective]
    if objective.minimum or objective.period:  # one of the two can be traded for the other
        measures = [Objective.parse("precision>=1"), Objective.parse("recall>=1")]
    level = (1 - confidence) / (len(paired.segments) * len(measures))  # Bonferroni's correction
    for column, value, rows in columns.split(columns.read(table.take(first))):
        candidate, before = ours.take(rows), theirs.take(rows)
        for measure in measures:
            if _clearly_worse(measure, candidate, before, level, model.task.swaps):
                name, sign = ("cost per row", -1) if measure.kind == "cost" else (measure.measure, 1)
                now, was = (sign * each.value(measure) for each in (candidate, before))
                text = (
                    f"The candidate is clearly worse than the champion where {column!r} is {value!r}: "
                    f"its {name} is {now:.3g}, against {was:.3g}."
                )
                paired.warnings.append(Note("worse-in-segment", text))


def _clearly_worse(
    objective: Objective, candidate: Scored, champion: Scored, level: float, swaps: Swaps
) -> bool:
    """A short permutation test settles most segments, and a long one the rest."""
    return len(np.unique(candidate.y)) > 1 and all(
        permutation_p_value(objective, champion, candidate, 0.0, n, swaps) <= max(level, 20 / (n + 1))
        for n in (199, math.ceil(20 / level))
    )
