"""Shares in messages."""

import math


def percent(share: float) -> str:
    """A share, with enough digits that it never reads as 0% or 100% when it is not."""
    if not math.isfinite(share):
        return "–"
    gap = min(share, 1 - share)
    digits = 0 if gap <= 0 else 1 if gap >= 0.001 else min(6, math.ceil(-math.log10(gap)) - 1)
    return f"{share:.{digits}%}"
