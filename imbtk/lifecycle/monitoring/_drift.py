"""How large a change is, and whether chance could have made it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, xlogy

#: The usual bound between a moderate and a major shift.
LARGE_PSI = 0.2
#: An empty bin counts as this share, or the index would be infinite.
_LEAST_SHARE = 0.001
#: The chance that a whole run on unchanged data alerts, at most.
FALSE_ALARM_RATE = 0.01


@dataclass(frozen=True)
class Sample:
    """Shares that sum to 1, unless there are no rows, and how many independent rows they are worth."""

    shares: np.ndarray
    n: float

    @classmethod
    def of(cls, amounts: np.ndarray, worth: float) -> "Sample":
        """From counts or shares, each unit of which is worth that many rows."""
        total = float(np.sum(amounts))
        return cls(np.asarray(amounts) / (total or 1), total * worth)

    @classmethod
    def rate(cls, share: float, n: float) -> "Sample":
        return cls(np.array([share, 1 - share]), n)


def psi(now: Sample, then: Sample) -> float:
    """The population stability index, Σ (p − q) ln(p / q); NaN if a side has no rows."""
    if not (now.n and then.n):
        return np.nan
    p, q = (np.maximum(side.shares, _LEAST_SHARE) for side in (now, then))
    return float(((p - q) * np.log(p / q)).sum())


def p_value(now: Sample, then: Sample) -> float:
    """Of the two-sample G-test."""
    table = np.clip([now.shares * now.n, then.shares * then.n], 0, None)
    table = table[:, table.sum(axis=0) > 0]
    if not (now.n and then.n) or table.shape[1] < 2:
        return 1.0
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return float(chdtrc(table.shape[1] - 1, max(0.0, 2 * xlogy(table, table / expected).sum())))


def odds_differ(now: float, then: float, factor: float) -> bool:
    """Whether the odds of one share are at least `factor` times those of the other."""
    one, other = now * (1 - then), then * (1 - now)
    return now != then and max(one, other) >= factor * min(one, other)
