"""imbtk's own encoders: transformers that turn the columns of one type into numbers."""

from imbtk.encoders._dates import DatePartsEncoder
from imbtk.encoders._numbers import RecentringEncoder
from imbtk.encoders._pairs import Pairs
from imbtk.encoders._target import FEW_VALUES, TargetRateEncoder
from imbtk.encoders._text import NgramEncoder

__all__ = ["DatePartsEncoder", "NgramEncoder", "RecentringEncoder", "TargetRateEncoder"]
