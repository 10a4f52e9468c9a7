"""The metrics of each segment, and the gaps between segments."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from imbtk.core.errors import Note
from imbtk.data.cells import listing, percent
from imbtk.lifecycle.segments._columns import SegmentColumns
from imbtk.lifecycle.segments._results import Breakdown, Gap, Segment
from imbtk.metrics import FEW_POSITIVES, Objective, Scored
from imbtk.runtime.model import Model

_GAP_METRICS = (
    "recall",
    "specificity",
    "precision",
    "flagged_rate",
    "roc_auc",
    "balanced_accuracy",
    "macro_f1",
)
#: A gap in these gets a warning. The other metrics differ whenever one segment has more positives than another.
_WARNED = {
    "recall": "recall",
    "specificity": "the false alarm rate",
    "roc_auc": "ROC AUC",
    "balanced_accuracy": "balanced accuracy",
}
#: On a large table any gap is beyond chance, so a warning also needs this ratio between the two error rates.
_LARGE_RATIO = 1.1


def measure_segments(
    model: Model, columns: SegmentColumns, scored: Scored, values: pd.DataFrame
) -> Breakdown:
    """The segments and their gaps. `values` is from `columns.read`, with a row for each entry of `scored`."""
    segments = [
        _segment(model, column, value, scored.take(rows))
        for column, value, rows in columns.split(values, scored.sizes())
    ]
    by_column = [[each for each in segments if each["column"] == name] for name in values]
    metrics = [name for name in _GAP_METRICS if segments and name in segments[0]["intervals"]]
    if "recall" in metrics:  # for two classes, it only repeats recall and specificity
        metrics.remove("balanced_accuracy")
    n_tests = len(by_column) * len(_WARNED.keys() & metrics)
    gaps = [_largest_gap(own, metric, n_tests) for own in by_column for metric in metrics]
    return Breakdown(segments=segments, segment_gaps=[gap for gap in gaps if gap])


def _segment(model: Model, column: str, value: object, scored: Scored) -> Segment:
    binary, n_rows = model.as_binary(scored), int(scored.sizes().sum())
    if (scored.y < 0).all():
        n_positive, intervals, fewest = None, {}, n_rows
        metrics = {
            "flagged_rate": float(scored.weights() @ binary.flagged / (scored.weights().sum() or np.nan))
        }
    else:
        evaluation = model.task.evaluate("segment", scored, Objective.parse(model.task.default_objective))
        metrics, n_positive = evaluation.metrics, int(scored.sizes() @ (binary.y == 1))
        intervals = {
            name: [np.nan] * 2 if np.isnan(metrics[name]) else evaluation.intervals[name] for name in metrics
        }
        fewest = min(n_positive, n_rows - n_positive)
    return Segment(
        column=column,
        value=value,
        n_rows=n_rows,
        n_positive=n_positive,
        metrics=metrics,
        intervals=intervals,
        too_small=fewest < FEW_POSITIVES,
    )


def large_enough(segment: Segment, metric: str, fewest: int = FEW_POSITIVES) -> bool:
    """Whether the segment has `fewest` rows of each class that the metric is measured on."""
    n_positive = segment["n_positive"] or 0
    n_negative = segment["n_rows"] - n_positive
    counts = {"recall": n_positive, "specificity": n_negative, "flagged_rate": segment["n_rows"]}
    return counts.get(metric, min(n_positive, n_negative)) >= fewest and not np.isnan(
        segment["metrics"][metric]
    )


def _largest_gap(segments: Sequence[Segment], metric: str, n_tests: int) -> Gap | None:
    """A clear gap comes before a larger one that may be chance, and large segments come before small ones."""
    known = [each for each in segments if not np.isnan(each["intervals"][metric]).any()]
    # Bonferroni's correction, for every pair in each column and metric. A tiny segment has no chance of a false gap.
    n_segments = max(sum(large_enough(each, metric, 10) for each in known), 2)
    widening = ndtri(0.05 / (n_tests * n_segments * (n_segments - 1))) / ndtri(0.025)
    found = []
    for upper, lower in permutations(known, 2):
        high, low = upper["metrics"][metric], lower["metrics"][metric]
        # Newcombe's interval for a difference, which combines the two intervals.
        below = np.hypot(high - upper["intervals"][metric][0], lower["intervals"][metric][1] - low)
        above = np.hypot(upper["intervals"][metric][1] - high, low - lower["intervals"][metric][0])
        gap = Gap(
            column=upper["column"],
            metric=metric,
            highest=upper["value"],
            lowest=lower["value"],
            high=high,
            low=low,
            difference=high - low,
            interval=[float(high - low - below), float(high - low + above)],
            clear=bool(high - low > widening * below),
        )
        found.append(
            ((gap["clear"], large_enough(upper, metric) and large_enough(lower, metric), high - low), gap)
        )
    return max(found, key=lambda pair: pair[0])[1] if found else None


def add_breakdown(result: Any, found: Breakdown, columns: SegmentColumns) -> None:
    """Give a command's result these fields, with notes on small segments and warnings about clear gaps."""
    vars(result).update(vars(found))
    notes, warnings = result.notes, result.warnings
    notes += columns.notes
    for column in dict.fromkeys(each["column"] for each in found.segments):
        if small := [
            each["value"] for each in found.segments if each["column"] == column and each["too_small"]
        ]:
            text = (
                f"These segments of {column!r} are too small to say much, with fewer than {FEW_POSITIVES} positives "
                f"or negatives: {listing(small)}. Read their intervals rather than the single values."
            )
            notes.append(Note("small-segments", text))
        if gaps := [
            _in_words(gap) for gap in found.segment_gaps if gap["column"] == column and _is_large(gap)
        ]:
            text = f"The model clearly performs differently between the segments of {column!r}: {'; '.join(gaps)}."
            warnings.append(Note("segment-gap", text))


def _is_large(gap: Gap) -> bool:
    return gap["clear"] and gap["metric"] in _WARNED and 1 - gap["low"] >= _LARGE_RATIO * (1 - gap["high"])


def _in_words(gap: Gap) -> str:
    values = [1 - value if gap["metric"] == "specificity" else value for value in (gap["low"], gap["high"])]
    worse, better = (f"{value:.3f}" if gap["metric"] == "roc_auc" else percent(value) for value in values)
    return f"{_WARNED[gap['metric']]} is {worse} for {gap['lowest']!r} and {better} for {gap['highest']!r}"
