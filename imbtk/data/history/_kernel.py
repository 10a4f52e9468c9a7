"""The one implementation of the history features. A file and a stream of events both call `sweep`.

A key's past is summed up in a row of fixed width. The row starts with what concerns the events themselves, and goes
on with a block for each of their values. An update or a query is a row too: the key's position, a time, and values.
"""

import math

import numpy as np

from imbtk.core.compiler import compiled, inlined, inner
from imbtk.data.history._statistics import Statistic as S

#: The recent counts follow these, one for each half-life.
_COUNT, _FIRST_AT, _LAST_AT, _HEAD = range(4)
#: A value's block. Its recent counts and its recent means follow.
_N, _MEAN, _SQUARES, _LOW, _HIGH, _FIRST, _SEEN_FROM, _LAST, _SEEN_AT, _NONZERO_AT, _BLOCK = range(11)
#: The settings, which the half-lives follow.
_EXPIRY, _UNIT, _HALF_LIVES = range(3)
#: A smaller relative difference is an error of rounding, which would depend on the order of equal times.
_NOISE = 1e-9


def summary_width(n_values: int, n_half_lives: int) -> int:
    return _HEAD + n_half_lives + n_values * (_BLOCK + 2 * n_half_lives)


@inner
def _less(a: float, b: float) -> float:
    return 0.0 if abs(a - b) <= _NOISE * abs(b) else a - b


@inlined
def _update(s: np.ndarray, k: int, updates: np.ndarray, i: int, settings: np.ndarray) -> None:
    """Of the values that share the first or the last time, the largest counts, so that their order does not matter."""
    n_half, time = len(settings) - _HALF_LIVES, updates[i, 1]
    n_values, step = updates.shape[1] - 2, _BLOCK + 2 * n_half
    if s[k, _COUNT] == 0 or time - s[k, _LAST_AT] > settings[_EXPIRY]:
        for j in range(s.shape[1]):
            s[k, j] = 0.0
        s[k, _FIRST_AT] = s[k, _LAST_AT] = time
    time = max(time, s[k, _LAST_AT])  # a late event counts as of the key's last one
    for h in range(n_half):
        decay = math.exp2((s[k, _LAST_AT] - time) / settings[_HALF_LIVES + h])
        s[k, _HEAD + h] = s[k, _HEAD + h] * decay + 1
        for v in range(n_values):
            s[k, _HEAD + n_half + v * step + _BLOCK + h] *= decay
    s[k, _COUNT] += 1
    s[k, _LAST_AT] = time
    for v in range(n_values):
        x, b = updates[i, 2 + v], _HEAD + n_half + v * step
        if x != x:
            continue
        if s[k, b + _N] == 0:
            s[k, b + _LOW] = s[k, b + _HIGH] = s[k, b + _FIRST] = s[k, b + _LAST] = x
            s[k, b + _SEEN_FROM], s[k, b + _NONZERO_AT] = time, np.nan
        s[k, b + _N] += 1
        off = x - s[k, b + _MEAN]
        s[k, b + _MEAN] += off / s[k, b + _N]
        s[k, b + _SQUARES] += off * (x - s[k, b + _MEAN])
        s[k, b + _LOW], s[k, b + _HIGH] = min(x, s[k, b + _LOW]), max(x, s[k, b + _HIGH])
        if time == s[k, b + _SEEN_FROM]:
            s[k, b + _FIRST] = max(x, s[k, b + _FIRST])
        s[k, b + _LAST] = max(x, s[k, b + _LAST]) if time == s[k, b + _SEEN_AT] else x
        s[k, b + _SEEN_AT] = time
        if x != 0:
            s[k, b + _NONZERO_AT] = time
        for j in range(b + _BLOCK, b + _BLOCK + n_half):
            s[k, j] += 1
            s[k, j + n_half] += (x - s[k, j + n_half]) / s[k, j]


@inlined
def _feature(
    s: np.ndarray, k: int, kind: int, v: int, h: int, time: float, x: float, settings: np.ndarray
) -> float:
    """Of a key that has a past. `x` is the row's own value."""
    n_half, unit = len(settings) - _HALF_LIVES, settings[_UNIT]
    if kind == S.COUNT:
        return s[k, _COUNT]
    if kind == S.RECENT_COUNT:
        return s[k, _HEAD + h] * math.exp2((s[k, _LAST_AT] - time) / settings[_HALF_LIVES + h])
    if kind <= S.SINCE_FIRST:
        return (time - s[k, _LAST_AT if kind == S.SINCE_LAST else _FIRST_AT]) / unit
    b = _HEAD + n_half + v * (_BLOCK + 2 * n_half)
    n, mean, recent = s[k, b + _N], s[k, b + _MEAN], s[k, b + _BLOCK + n_half + h]
    if kind == S.SUM:
        return n * mean
    if kind == S.RECENT_SUM:
        return recent * s[k, b + _BLOCK + h] * math.exp2((s[k, _LAST_AT] - time) / settings[_HALF_LIVES + h])
    if n == 0:
        return np.nan
    if kind == S.SINCE_NONZERO:
        return (time - s[k, b + _NONZERO_AT]) / unit
    if kind == S.MEAN:
        return mean
    if kind == S.RECENT_MEAN:
        return recent
    if kind == S.TREND:
        return _less(recent, mean)
    if kind == S.LAST:
        return s[k, b + _LAST]
    if kind == S.MINIMUM:
        return s[k, b + _LOW]
    if kind == S.MAXIMUM:
        return s[k, b + _HIGH]
    if kind == S.SINCE_DATE:
        return (time - s[k, b + _LAST]) / unit if s[k, b + _LAST] <= time else np.nan
    if kind == S.STEP:
        return x - s[k, b + _LAST]
    if kind == S.STEP_FROM_FIRST:
        return x - s[k, b + _FIRST]
    if kind == S.CHANGED:
        return np.nan if x != x else 1.0 * (x != s[k, b + _LAST])
    if kind == S.RECENT_STEP:
        return _less(x, recent)
    deviation = math.sqrt(s[k, b + _SQUARES] / (n - 1)) if n > 1 else np.nan
    if kind == S.DEVIATION:
        return deviation
    if kind == S.Z_SCORE:
        return _less(x, mean) / deviation
    if s[k, b + _LOW] < 0:  # a ratio to the mean then says nothing
        return np.nan
    if kind == S.VARIATION:
        return deviation / mean
    return (x if kind == S.RATIO else recent if kind == S.RECENT_RATIO else s[k, b + _HIGH]) / mean


@compiled
def sweep(
    summaries: np.ndarray,
    updates: np.ndarray,
    queries: np.ndarray,
    plan: np.ndarray,
    settings: np.ndarray,
    out: np.ndarray,
) -> int:
    """Answer each query from the updates that are strictly earlier, and say how many updates were used.

    Both are in order of time. A query's key is at -1 if it has none. Each row of `plan` is a feature: its
    statistic, its value and its half-life.
    """
    done = 0
    for q in range(len(queries)):
        k, time = int(queries[q, 0]), queries[q, 1]
        while done < len(updates) and updates[done, 1] < time:
            _update(summaries, int(updates[done, 0]), updates, done, settings)
            done += 1
        known = k >= 0 and summaries[k, _COUNT] > 0 and time - summaries[k, _LAST_AT] <= settings[_EXPIRY]
        for f in range(len(plan)):
            kind, v = plan[f, 0], plan[f, 1]
            if known:
                x = queries[q, 2 + v] if kind >= S.STEP else np.nan
                at = max(time, summaries[k, _LAST_AT])
                value = _feature(summaries, k, kind, v, plan[f, 2], at, x, settings)
                out[q, f] = value if abs(value) < 3e38 else np.nan
            else:
                counts = kind == S.COUNT or kind == S.RECENT_COUNT or kind == S.SUM or kind == S.RECENT_SUM
                out[q, f] = 0.0 if counts and k >= 0 else np.nan
    return done
