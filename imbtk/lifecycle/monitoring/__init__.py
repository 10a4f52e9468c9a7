"""Drift in new rows, and labels that arrive late."""

from imbtk.lifecycle.monitoring._findings import Findings, find, ignored_columns
from imbtk.lifecycle.monitoring._labels import LateLabels
from imbtk.lifecycle.monitoring._reference import reference_profile
from imbtk.lifecycle.monitoring._stream import Stream
