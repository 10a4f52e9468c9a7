"""Judges a candidate against the champion. Nothing here writes to the store."""

from imbtk.promotion._gates import Criteria, Requirement
from imbtk.promotion._request import PromotionRequest
