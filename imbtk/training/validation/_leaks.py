"""Finds columns that alone nearly give away the label.

A rule on one column counts when it nearly separates the classes, and when chance would hardly ever give
so good a rule among all those that were tried, in all the columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import gammaln

from imbtk.core.errors import Note
from imbtk.data.cells import percent
from imbtk.data.schema import Rows, Schema
from imbtk.metrics import RATES, Confusion
from imbtk.training.validation._sample import class_sample

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 20_000, 400, 2_000_000
_NEAR_MCC, _NEAR_BALANCED_ACCURACY = 0.85, 0.975
#: An upper bound on the chance that a table of noise gets a warning.
_FALSE_ALARM_RATE = 0.001
#: A number with no more values than this may be a category, whose order means nothing.
_FEW_VALUES = 64
_MOST_NAMED = 5


@dataclass(frozen=True)
class _ColumnRules:
    """Rules on one column, with the number of sampled positives (`tp`) and negatives (`fp`) that each picks."""

    how: str
    tp: np.ndarray
    fp: np.ndarray
    #: The logarithm of the number of rules that each was chosen from.
    log_tried: np.ndarray | float
    #: Whether each names only a few values. A long list, such as the risky shops, must be precise as well.
    short: np.ndarray | bool = True


def leak_warnings(rows: Rows, schema: Schema) -> list[Note]:
    """One warning for each column whose value, or whose being missing, nearly gives away the label."""
    n_rows, width = rows.X.shape
    if not width or not 0 < (rows.y == 1).sum() < n_rows:
        return []
    distinct = _distinct(rows)
    size = min(_MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // rows.X.row_cells))
    chosen = distinct[class_sample(Rows(None, rows.y[distinct]), size)[0]]
    y, totals = rows.y[chosen] == 1, np.bincount(rows.y, rows.weight)
    sampled = int(y.sum()), int((~y).sum())
    scale = totals[1] / sampled[0], totals[0] / sampled[1]

    leaks, exempt = dict[str, tuple[float, str]](), _from_earlier_events(schema)
    for position, values in _columns(rows.X[chosen].matrix(np.float64), y):
        feature = None if schema.sparse else rows.X.features[position]
        name = feature.source if feature else f"x{position}"
        if name in exempt:
            continue
        for rules in _rules(values, y, bool(feature and feature.n_categories)):
            best = _best_rule(rules, sampled, scale, width)
            # Of equally good rules, the first is the easiest to check by eye.
            if best and best[0] > leaks.get(name, (0.0,))[0]:
                text = (
                    f"The column '{name}' is a likely leak: {rules.how} picks out {percent(best[1])} "
                    f"of the '{schema.labels.positive}' rows and {percent(best[2])} of the others. If it is "
                    "not known at the time of prediction, leave it out with `drop=`."
                )
                leaks[name] = best[0], text
    messages = [message for _, message in sorted(leaks.values(), key=lambda leak: -leak[0])]
    if len(messages) > _MOST_NAMED:
        messages[_MOST_NAMED:] = [f"In all, {len(leaks):,} columns each nearly give away the label."]
    return [Note("likely-leak", message) for message in messages]


def _distinct(rows: Rows) -> np.ndarray:
    """Choose the rows that are independent evidence. Copies, and a group with a single label, give one row each."""
    units = rows.hashes if rows.units is None else rows.units
    if units is None:
        return np.arange(len(rows))
    unit = pd.factorize(units)[0]
    counted = (np.bincount(unit, rows.y) % np.bincount(unit) > 0)[unit]
    order = np.random.default_rng(0).permutation(len(rows))
    counted[order[~pd.Series(unit[order]).duplicated()]] = True
    return np.flatnonzero(counted)


def _from_earlier_events(schema: Schema) -> set[str]:
    """The history columns that are made from earlier events, which cannot leak. Those of a lookup table can."""
    tracks = schema.history.tracks if schema.history else ()
    return {f.name for track in tracks if schema.history.source(track.table).clock for f in track.features}


def _columns(X: np.ndarray, y: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    if not sparse.issparse(X):
        yield from enumerate(X.T)
        return
    matrix = sparse.csr_array(X)
    # A column that is mostly zero in both classes cannot separate them, and that is nearly every column.
    filled = [np.bincount(matrix[c].indices, minlength=X.shape[1]) / c.sum() for c in (y, ~y)]
    positions = np.flatnonzero(np.maximum(*filled) >= 0.5)
    yield from zip(positions.tolist(), matrix[:, positions].toarray().T, strict=True)


def _rules(values: np.ndarray, y: np.ndarray, is_category: bool) -> Iterator[_ColumnRules]:
    levels, level = np.unique(values, return_inverse=True)
    n = len(levels)
    if n < 2:
        return
    counts = np.stack([np.bincount(level[c], minlength=n) for c in (y, ~y)])
    total = counts.sum(axis=1, keepdims=True)

    def either_side(how: str, picked: np.ndarray) -> _ColumnRules:
        tp, fp = np.hstack([picked, total - picked])
        return _ColumnRules(how, tp, fp, float(np.log(len(tp))))

    has_missing = bool(np.isnan(levels[-1]))
    if has_missing:
        yield either_side("just asking whether it is missing", counts[:, -1:])
    if not is_category:
        below = np.cumsum(counts, axis=1)[:, :-1]
        picked = np.hstack([below, below + counts[:, -1:]]) if has_missing else below
        yield either_side("one cut on its value", picked)
    if is_category or 2 < n <= _FEW_VALUES:
        # Each row is ranked by the other rows with its value, or a value that occurs once would always be right.
        rates = (counts[0] - [[1], [0]] + y.mean()) / counts.sum(axis=0)
        richest_first = np.argsort(-rates.ravel(), kind="stable")
        tp, fp = (np.cumsum((counts * side).ravel()[richest_first]) for side in ([[1], [0]], [[0], [1]]))
        n_picked = np.cumsum(richest_first < n)
        # A cut cannot fall between equal rates.
        cuts = np.flatnonzero(np.diff(rates.ravel()[richest_first]))
        k = np.clip(n_picked[cuts], 1, n - 1)
        short = 2 * np.minimum(k, n - k) <= _FEW_VALUES
        yield _ColumnRules("its value alone", tp[cuts], fp[cuts], _log_choose(n, k) + np.log(n), short)


def _best_rule(
    rules: _ColumnRules, sampled: tuple[int, int], scale: tuple[float, float], n_columns: int
) -> tuple[float, float, float] | None:
    """Return the balanced accuracy of the best rule that counts, and the fraction of each class that it picks."""
    n_positive, n_negative = sampled
    # Either criterion needs the two fractions to differ by more than this, which is cheap to check.
    near = np.flatnonzero(rules.tp / n_positive - rules.fp / n_negative > 0.7)
    if not len(near):
        return None
    tp, fp = rules.tp[near], rules.fp[near]
    c = Confusion(tp * scale[0], fp * scale[1], (n_positive - tp) * scale[0], (n_negative - fp) * scale[1])
    mcc, balanced = RATES["mcc"](c), RATES["balanced_accuracy"](c)
    # The hypergeometric probability of these counts. This far out, it is nearly the whole tail.
    log_ways = _log_choose(n_positive, tp) + _log_choose(n_negative, fp)
    log_chance = log_ways - _log_choose(sum(sampled), tp + fp)
    log_tried = np.broadcast_to(rules.log_tried, rules.tp.shape)[near] + np.log(3 * n_columns)
    short = np.broadcast_to(rules.short, rules.tp.shape)[near]
    separates = (mcc >= _NEAR_MCC) | ((balanced >= _NEAR_BALANCED_ACCURACY) & short)
    counts = separates & (log_chance + log_tried < np.log(_FALSE_ALARM_RATE))
    if not counts.any():
        return None
    best = np.argmax(np.where(counts, balanced, -1))
    return float(balanced[best]), tp[best] / n_positive, fp[best] / n_negative


def _log_choose(n: int, k: np.ndarray) -> np.ndarray:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
