"""What can be read from the summary of a key's past."""

from enum import IntEnum


class Statistic(IntEnum):
    """Models store these by name. "Recent" ones weigh each event by one half to the power of its age in half-lives."""

    # Of the events themselves.
    COUNT = 0
    RECENT_COUNT = 1
    SINCE_LAST = 2
    SINCE_FIRST = 3
    # Of one of their values.
    SUM = 4
    RECENT_SUM = 5
    SINCE_NONZERO = 6
    SINCE_FIRST_NONZERO = 7
    SINCE_ZERO = 8
    MEAN = 9
    RECENT_MEAN = 10
    TREND = 11
    LAST = 12
    MINIMUM = 13
    MAXIMUM = 14
    DEVIATION = 15
    SINCE_DATE = 16
    DRIFT = 17
    # Of the row's own value, against those.
    STEP = 18
    STEP_FROM_FIRST = 19
    Z_SCORE = 20
    RATIO = 21
    CHANGED = 22
    RECENT_RATIO = 23
    RECENT_STEP = 24
