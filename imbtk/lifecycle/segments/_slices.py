"""Searches for slices of the rows in which a model ranks clearly worse than elsewhere (see docs/segments.md).

The measure is the ROC AUC within the slice, which does not depend on how many positives the slice has. Each half of
the rows chooses its most suspect slices, and the other half must confirm them.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from imbtk.data.schema import Column
from imbtk.lifecycle.segments._columns import FEW_VALUES, number_text, round_quantiles, value_codes
from imbtk.lifecycle.segments._results import WeakSlice
from imbtk.metrics import Scored

_QUANTILES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
#: The search counts rows on this many levels of the score, and pairs this many conditions with every other one.
_LEVELS, _PAIRED = 10, 24
_MOST_SLICES = 3
#: Each half needs this many rows of each class inside and outside a slice, which may hold this fraction of the rows.
_FEWEST_ROWS, _LARGEST_SLICE = 5, 0.7
#: Standard errors needed for confirmation. Four slices are tested, so chance confirms one in at most 2.5% of runs.
_CONFIRMED = 2.5
#: A smaller loss of ROC AUC is not reported, however many rows show it.
_LEAST_LOSS = 0.1
#: A second condition must add this much to the squared z-score, since the best of many adds some by chance.
_SECOND_CONDITION = 10


class _Condition(NamedTuple):
    column: str
    text: str
    rows: np.ndarray
    #: The fraction of the variance of the model's log-odds that the column explains.
    explained: float


_Slice = tuple[_Condition, ...]


def find_weak_slices(scored: Scored, columns: Sequence[Column], values: pd.DataFrame) -> list[WeakSlice]:
    """`scored` has two classes. `values` holds the `columns` for its rows, with numbers and dates as floats."""
    if min(np.bincount(scored.y, scored.weights() > 0, 2)) < 4 * _FEWEST_ROWS:
        return []
    conditions = [each for column in columns for each in _conditions(scored, column, values[column.name])]
    half, left, found = _halves(scored), np.ones(len(scored.y), bool), []
    # Each slice's rows are removed before the next search, so that one fault is reported once.
    for _ in range(_MOST_SLICES if conditions else 0):
        confirmed = [
            chosen
            for side in (half, ~half)
            for chosen in _most_suspect(scored, conditions, left & side)
            if _loss(scored, chosen, left & ~side).z > _CONFIRMED
        ]
        losses = [(_loss(scored, chosen, left), chosen) for chosen in confirmed]
        if not (large := [(loss, chosen) for loss, chosen in losses if loss.size >= _LEAST_LOSS]):
            break
        best = max(large, key=lambda pair: pair[0].plain_z ** 2 - _SECOND_CONDITION * len(pair[1]))[1]
        if left[_rows(best)].mean() > 0.5:
            found.append(best)
        left = left & ~_rows(best)
    return sorted(
        (_described(scored, each, left) for each in found), key=lambda each: each["metrics"]["roc_auc"]
    )


def _conditions(scored: Scored, column: Column, values: pd.Series) -> Iterator[_Condition]:
    name, tests = column.name, {}
    if column.kind in ("number", "date"):
        numbers = values.to_numpy()
        distinct = np.unique(numbers[~np.isnan(numbers)])
        edges = distinct[:-1] if len(distinct) <= FEW_VALUES else round_quantiles(numbers, _QUANTILES)
        codes = np.where(np.isnan(numbers), len(edges) + 1, np.searchsorted(edges, numbers))
        for number in distinct if len(distinct) <= FEW_VALUES else ():
            tests[f"= {number_text(column, number)}"] = numbers == number
        for edge in edges if len(distinct) > 2 else ():
            tests[f"<= {number_text(column, edge)}"] = numbers <= edge
            tests[f"> {number_text(column, edge)}"] = numbers > edge
        tests["is missing"] = np.isnan(numbers)
    else:
        codes, names = value_codes(values, column)
        tests = {f"= {value}": codes == code for code, value in enumerate(names[:-2])}
        tests["is missing"] = codes == len(names) - 1
    explained = _explained(scored, codes)
    for text, rows in tests.items():
        if 0 < np.count_nonzero(rows) < len(rows):
            yield _Condition(name, f"{name} {text}", rows, explained)


def _balanced(scored: Scored) -> np.ndarray:
    """Weights that add up to 1/2 in each class."""
    return scored.weights() / (2 * np.bincount(scored.y, scored.weights(), 2)[scored.y])


def _explained(scored: Scored, codes: np.ndarray) -> float:
    weight, odds = _balanced(scored), logit(np.clip(scored.probability, 1e-6, 1 - 1e-6))
    odds = odds - weight @ odds
    between = np.bincount(codes, weight * odds) ** 2 / (np.bincount(codes, weight) + 1e-300)
    return float(between.sum() / (weight @ odds**2 or np.inf))


def _expected_auc(outside: Any, explained: Any) -> Any:
    """Rows that are alike in a predictive column are harder to rank for any model, so less is expected of them."""
    return 0.5 + (outside - 0.5) * np.sqrt(np.maximum(1 - explained, 0))


def _halves(scored: Scored) -> np.ndarray:
    """Rows alternate in the order of their class and score. A group stays in one half."""
    if scored.groups is not None:
        return scored.units() % 2 == 0
    return np.argsort(np.lexsort((scored.score, scored.y))) % 2 == 0


def _rows(chosen: _Slice) -> np.ndarray:
    return np.logical_and.reduce([each.rows for each in chosen])


def _most_suspect(scored: Scored, conditions: list[_Condition], rows: np.ndarray) -> Iterator[_Slice]:
    """The single condition and the pair of conditions with the highest z-score on these rows."""
    own = scored.take(rows)
    if min(sizes := np.bincount(own.y, own.weights() > 0, 2)) < 2 * _FEWEST_ROWS:
        return
    weight = _balanced(own)
    cuts = np.quantile(own.score, np.arange(1, _LEVELS) / _LEVELS, weights=weight, method="inverted_cdf")
    cell, weight = (
        _LEVELS * own.y.astype(np.intp) + np.searchsorted(cuts, own.score),
        2 * weight * sizes[own.y],
    )
    masks = np.array([each.rows[rows] for each in conditions])
    cells = [(masks[:, cell == code], weight[cell == code].astype(np.float32)) for code in range(2 * _LEVELS)]
    total = np.bincount(cell, weight, 2 * _LEVELS)
    columns, explained = (
        np.array([getattr(each, name) for each in conditions]) for name in ("column", "explained")
    )

    singles, allowed = _z_scores(np.array([part @ w for part, w in cells]).T, total, explained)
    if allowed.any():
        yield (conditions[np.argmax(np.where(allowed, singles, -np.inf))],)
    first = np.argsort(-singles)[:_PAIRED]
    counts = np.stack([(part[first] * w) @ part.T.astype(np.float32) for part, w in cells], axis=-1)
    pairs, allowed = _z_scores(
        counts, total, explained[first, None] + explained * (columns[first, None] != columns)
    )
    if allowed.any():
        i, j = np.unravel_index(np.argmax(np.where(allowed, pairs, -np.inf)), pairs.shape)
        yield tuple(conditions[at] for at in sorted({first[i], j}))


def _z_scores(inside: np.ndarray, total: np.ndarray, explained: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From each slice's rows by class and level: its loss of ROC AUC in standard errors, and whether it may be chosen."""
    areas, sizes = [], []
    for counts in inside, total - inside:
        negatives, positives = counts[..., :_LEVELS], counts[..., _LEVELS:]
        sizes += [np.maximum(side.sum(axis=-1), 1e-9) for side in (negatives, positives)]
        wins = (positives * (np.cumsum(negatives, axis=-1) - negatives / 2)).sum(axis=-1)
        areas.append(wins / (sizes[-2] * sizes[-1]))
    z = (_expected_auc(areas[1], explained) - areas[0]) / _chance_error(np.array(sizes))
    enough = np.min(sizes, axis=0) >= _FEWEST_ROWS - 1e-3
    return np.where(enough, z, -np.inf), enough & (sizes[0] <= _LARGEST_SLICE * total[:_LEVELS].sum())


def _chance_error(sizes: np.ndarray) -> Any:
    """The standard error of a difference of two ROC AUCs under random scores, from the sizes of the four classes."""
    return np.sqrt((1 / sizes).sum(axis=0) / 12)


class _Loss(NamedTuple):
    """How far a slice's ROC AUC is below what is expected of it."""

    size: float = 0.0
    #: In DeLong's standard errors, and in those that the search uses.
    z: float = 0.0
    plain_z: float = 0.0


def _loss(scored: Scored, chosen: _Slice, rows: np.ndarray) -> _Loss:
    sides = [scored.take(rows & side) for side in (_rows(chosen), ~_rows(chosen))]
    sizes = np.concatenate([np.bincount(side.y, side.weights() > 0, 2) for side in sides])
    n_units = min(len(np.unique(side.units()[side.y == 1])) for side in sides)  # a group's rows may be copies
    if min(sizes.min(), n_units) < _FEWEST_ROWS:
        return _Loss()
    (inside, first), (outside, second) = map(_auc_and_variance, sides)
    size = _expected_auc(outside, sum({each.column: each.explained for each in chosen}.values())) - inside
    return _Loss(size, size / np.sqrt(first + second + 1e-12), size / _chance_error(sizes))


def _auc_and_variance(scored: Scored) -> tuple[float, float]:
    """DeLong's variance, with each group as one unit. A few positives may agree by chance, so it has a lower limit."""
    ranking, positive, weight = scored.ranking(), scored.y == 1, 2 * _balanced(scored)
    area, level = ranking.roc_auc(), np.searchsorted(-ranking.scores, -scored.score)
    above = [
        (np.cumsum(side) - side / 2)[level] / side.sum() for side in (ranking.negatives, ranking.positives)
    ]
    influence = weight * (np.where(positive, 1 - above[0], above[1]) - area)
    variance, one_over_n = (
        (np.bincount(scored.units(), own) ** 2).sum() for own in (influence, weight * positive)
    )
    return area, max(variance, area * (1 - area) / 3 * one_over_n)


def _described(scored: Scored, chosen: _Slice, elsewhere: np.ndarray) -> WeakSlice:
    inside = scored.take(_rows(chosen))
    return WeakSlice(
        columns=list(dict.fromkeys(each.column for each in chosen)),
        description=" and ".join(each.text for each in chosen),
        n_rows=round(inside.sizes().sum()),
        n_positive=round(inside.sizes() @ inside.y),
        metrics=inside.metrics(),
        elsewhere=scored.take(elsewhere).metrics(),
    )
