"""What can be read from the summary of a key's past."""

from enum import IntEnum


class Statistic(IntEnum):
    """Models store these by name. "Recent" ones weigh each event by one half to the power of its age in half-lives."""

    # Of the events themselves.
    COUNT, RECENT_COUNT, SINCE_LAST, SINCE_FIRST = range(4)
    # Of one of their values.
    SUM, RECENT_SUM, SINCE_NONZERO, SINCE_DATE, LAST, MEAN, RECENT_MEAN, TREND = range(4, 12)
    RECENT_RATIO, MINIMUM, MAXIMUM, PEAK, DEVIATION, VARIATION = range(12, 18)
    # Of the row's own value, against those.
    STEP, STEP_FROM_FIRST, RECENT_STEP, Z_SCORE, RATIO, CHANGED = range(18, 24)
