"""What is reported about segments and weak slices, as plain data."""

from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict


class Segment(TypedDict):
    """The metrics on the rows that have one value of a column, or that lie in one band of it."""

    column: str
    #: The value as the user wrote it, a band such as "over 30 to 40", "(missing)" or "(other)".
    value: Any
    n_rows: int
    #: With many classes, the rows outside the most common one. None if the rows have no labels.
    n_positive: int | None
    metrics: dict[str, float]
    #: The 95% interval of each metric.
    intervals: dict[str, list[float]]
    #: Whether it has too few positives or negatives for its metrics to say much.
    too_small: bool
    #: In a promotion, the champion's metrics on the same rows.
    champion: NotRequired[dict[str, float]]


class Gap(TypedDict):
    """The largest difference in one metric between two segments of a column."""

    column: str
    metric: str
    #: The `value` of the two segments, and the metric in each of them.
    highest: Any
    lowest: Any
    high: float
    low: float
    difference: float
    #: The 95% interval of the difference, for this pair alone.
    interval: list[float]
    #: Whether the difference is beyond chance, allowing for the number of comparisons.
    clear: bool


class WeakSlice(TypedDict):
    """Rows that meet one or two conditions, among which the model ranks clearly worse than elsewhere."""

    columns: list[str]
    #: The conditions, such as "region = north and age > 60".
    description: str
    n_rows: int
    n_positive: int
    metrics: dict[str, float]
    #: The same metrics on the rows that are in no weak slice.
    elsewhere: dict[str, float]


@dataclass(kw_only=True)
class Breakdown:
    """How a model does on parts of the rows. The results of several commands have these fields."""

    #: In the order of the columns, and within a column in the order of its values.
    segments: list[Segment] = field(default_factory=list)
    segment_gaps: list[Gap] = field(default_factory=list)
    #: The worst is first.
    weak_slices: list[WeakSlice] = field(default_factory=list)
