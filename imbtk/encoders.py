"""imbtk's own encoders: transformers that turn the columns of one type into numbers."""

from imbtk.components.encoders import DatePartsEncoder, NgramEncoder, RecentringEncoder, TargetRateEncoder

__all__ = ["DatePartsEncoder", "NgramEncoder", "RecentringEncoder", "TargetRateEncoder"]
