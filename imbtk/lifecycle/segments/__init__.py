"""Metrics for parts of the rows: the segments that the user names, and the weak slices that are searched for."""

from imbtk.lifecycle.segments._results import Breakdown
