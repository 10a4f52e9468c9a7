"""Judges a candidate against the champion. Nothing here writes to the store."""

from imbtk.lifecycle.promotion._gates import Criteria, Requirement
from imbtk.lifecycle.promotion._paired import PromotionData
from imbtk.lifecycle.promotion._request import PromotionRequest, rows_used_before
