"""Drift in new rows, and labels that arrive late."""

from imbtk.monitoring._findings import Findings, find, ignored_columns
from imbtk.monitoring._labels import LateLabels
from imbtk.monitoring._periods import Every
from imbtk.monitoring._reference import reference_profile
from imbtk.monitoring._stream import Stream
