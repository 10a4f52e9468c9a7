"""Metrics for parts of the rows: the segments that the user names, and the weak slices that are searched for."""

from imbtk.lifecycle.segments._breakdown import break_down, logged_metrics, ranked_rows, sample_for_slices
from imbtk.lifecycle.segments._columns import SegmentColumns
from imbtk.lifecycle.segments._metrics import add_breakdown, large_enough, measure_segments
from imbtk.lifecycle.segments._results import Breakdown, Segment
from imbtk.lifecycle.segments._slices import find_weak_slices
