"""Lists, counts and percentages as messages show them."""

import math
from collections.abc import Iterable
from typing import Any


def listing(items: Iterable[Any], limit: int = 8) -> str:
    """The first few items, quoted for a message, and a count of the rest."""
    items = list(items)
    shown = ", ".join(repr(item) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def counted(n: float, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def percent(fraction: float) -> str:
    """A fraction as a percentage, with enough digits that it never reads as 0% or 100% when it is not."""
    if not math.isfinite(fraction):
        return "–"
    margin = min(fraction, 1 - fraction)
    digits = 0 if margin <= 0 else 1 if margin >= 0.001 else min(6, math.ceil(-math.log10(margin)) - 1)
    return f"{fraction:.{digits}%}"
