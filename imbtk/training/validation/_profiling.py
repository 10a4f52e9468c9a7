"""Makes a model's profile: the summary of its training rows that monitoring compares new rows with."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit

from imbtk.data.schema import Rows
from imbtk.explain import background_of
from imbtk.metrics import Scored, effective_count
from imbtk.runtime.model import (
    N_BINS,
    N_CUTS,
    NEW,
    Model,
    Profile,
    bins,
    column_values,
    weighted_shares,
)
from imbtk.training.validation._sample import class_sample, even_sample, unweighted_sample
from imbtk.training.validation._seasons import Windows, clock_of
from imbtk.training.validation._shuffling import scoring_budget, shortlist, shuffled_scores

_MOST_COLUMNS = 500
_MOST_ROWS, _MOST_CELLS = 50_000, 2_000_000
_MOST_SCORES = 20_000
_BACKGROUND_ROWS, _FEWEST_BACKGROUND_ROWS = 2_000, 200
_QUANTILES = np.array([0.01, *np.arange(1, 10) / 10, 0.99])
#: A category gets its own bin if it has this many rows and this fraction of all rows, or that fraction of the positives.
_COMMON_ROWS, _COMMON_FRACTION, _POSITIVE_FRACTION = 10, 0.01, 0.05
#: Every fit measures how much the model relies on each column, with a fifth of the work of the report's importances.
_WORK_FRACTION, _FEWEST_SHUFFLED, _MOST_SHUFFLED = 0.2, 100, 500


def profiled(model: Model, rows: Rows, usual: Scored, new: Mapping[int, np.ndarray] | None = None) -> Model:
    """Return the model with a profile of `rows`. `usual` holds its scores of rows that it did not learn from.

    `new` marks the rows with a category that the model does not know, by the column's place.
    """
    clock, time = clock_of(model.schema, rows)
    weight, sampling = (np.ones(len(rows)) if w is None else w for w in (rows.weight, rows.sampling_weight))
    whole = replace(rows, y=rows.y.astype(np.intp), weight=weight, time=time)
    # Thinning the rows replaces the sampling weights, so only the user's own weights remain.
    rows = replace(whole, y=(whole.y != model.usual_class).astype(np.int8), weight=weight / sampling)
    kept = np.intersect1d(unweighted_sample(rows), np.flatnonzero(weight), assume_unique=True)
    rows = replace(rows.take(kept), sampling_weight=None)
    chosen, budget = even_sample(rows, _MOST_ROWS), scoring_budget(model, rows)
    places, reliance, raw = _reliance(model, rows.take(chosen), budget)
    chosen = chosen[:: math.ceil(len(chosen) * max(len(raw), 1) / _MOST_CELLS)]
    sample, weight = rows.take(chosen), (weight / sampling)[kept[chosen]]
    cuts, shares = np.full((len(places), N_CUTS), np.inf), np.zeros((len(places), N_BINS))
    likeness, lone, binned = np.zeros(len(places)), _lone_categories(rows, raw), {}
    for i, kind, values in column_values(sample.X, raw):
        has = ~np.isnan(values) & (kind != "date")
        present = values[has], weight[has]
        own = _common_codes(*present, sample.y[has]) if kind == "category" else _cuts(*present)
        cuts[i, : len(own)] = own
        found = binned[int(places[i])] = bins(kind, values, cuts[i])
        found[np.isin(values, lone.get(i, []))] = NEW
        if new and places[i] in new:
            found[new[places[i]][kept[chosen]]] = NEW
        shares[i] = np.bincount(found, weight, N_BINS) / weight.sum()
        likeness[i] = _intraclass(found, sample.units)

    profile = Profile(
        places,
        cuts,
        shares,
        reliance,
        effective_count(weight, np.arange(len(weight))) / _design_effect(sample.units, likeness),
        likeness,
        group_size(rows.units) + (group_size(rows.units) - 1) * (sampling.sum() / len(rows) - 1),
        *_usual_scores(model, usual, len(whole)),
        weighted=True,
        rates=_rates(whole, len(model.task.names)),
    )
    if sample.time is not None:
        # Unseen rows cover only the end of the period, so the model scores rows that it learned from.
        scored = model.scored(replace(sample, y=whole.y[kept[chosen]]).take(slice(max(1, budget // 2))))
        windows = Windows(sample.time, whole=clock is not None)
        level_cuts = probability_cuts(model.task.binary_probability(model, profile.scores))
        ranges = windows.of_columns(sample, binned) | windows.of_outcomes(model, whole, scored, level_cuts)
        moving = {key: ends for key, ends in ranges.items() if not np.isnan(ends).all()}
        profile = replace(profile, ranges=moving, spreads=windows.spreads, clock=clock)
    return replace(model, profile=profile)


def _usual_scores(
    model: Model, usual: Scored, n_rows: int
) -> tuple[np.ndarray, float, float, float, np.ndarray]:
    """Return the profile's fields from `scores` to `class_shares`. A weighted score is stored as repeats of it."""
    weight = usual.weights()
    class_shares = weighted_shares(1 * usual.flagged, weight, len(model.task.names))[0]
    usual = model.as_binary(usual)
    size = _MOST_SCORES if usual.weight is not None else min(len(weight), _MOST_SCORES)
    scores = np.quantile(usual.score, (np.arange(size) + 0.5) / size, weights=weight, method="inverted_cdf")
    levels = probability_cuts(model.task.binary_probability(model, scores)).searchsorted(usual.probability)
    likeness = max(_intraclass(found, usual.groups) for found in (levels, 1 * usual.flagged))
    # Repeated folds score a row several times.
    n = effective_count(weight, np.arange(len(weight))) * min(1, n_rows / len(weight))
    n /= _design_effect(usual.groups, likeness)
    return scores, float(np.average(usual.flagged, weights=weight)), min(size, n), likeness, class_shares


def _rates(rows: Any, n_classes: int) -> np.ndarray:
    shares, n = weighted_shares(rows.y, rows.weight, n_classes)
    likeness = np.array([_intraclass(1 * (rows.y == code), rows.units) for code in range(n_classes)])
    return np.column_stack([shares, n / _design_effect(rows.units, likeness), likeness])


def with_background(model: Model, rows: Rows) -> Model:
    """Return the model with a sample of its training rows, which its reasons compare a row with."""
    rows = rows if rows.sampling_weight is None else rows.take(unweighted_sample(rows))
    size = min(_BACKGROUND_ROWS, max(_FEWEST_BACKGROUND_ROWS, _MOST_CELLS // rows.X.row_cells))
    sample = rows.X[even_sample(rows, size)]
    return replace(model, background=background_of(model.scorer, model.schema, sample))


def probability_cuts(usual: np.ndarray) -> np.ndarray:
    """The edges of the bins of probabilities, at multiples of the usual odds. All clearly safe rows share one bin."""
    return 1 / (1 + np.exp(-logit(usual.mean())) / np.array([1 / 4.5, 1 / 1.5, 1.5, 4.5, 13.5]))


def group_size(groups: np.ndarray | None) -> float:
    """The size of an average row's group: Σn² / Σn."""
    if groups is None or not len(groups):
        return 1.0
    return float((np.unique(groups, return_counts=True)[1] ** 2).sum() / len(groups))


def _design_effect(groups: np.ndarray | None, correlation: Any) -> Any:
    """Kish's factor by which groups reduce the effective number of rows, given their intraclass correlation."""
    return 1 + (group_size(groups) - 1) * correlation


def _reliance(model: Model, rows: Rows, budget: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the columns' places, the most relied on first; each one's reliance; and the places of the raw ones."""
    allowed, n_columns = int(_WORK_FRACTION * budget), len(model.schema.inputs)
    size = min(len(rows), int(np.clip(allowed // (n_columns + 1), _FEWEST_SHUFFLED, _MOST_SHUFFLED)))
    n_tried = max(0, min(n_columns, allowed // size - 1))
    places = np.array(list(shortlist(rows, model.schema, n_tried, _MOST_COLUMNS).values()))
    moves = np.full(len(places), np.nan)
    if n_tried:
        sample = rows.X[class_sample(rows, size)[0]]
        before = model.calibration.probability(model.scores(sample))
        moves[:n_tried] = [
            np.abs(model.calibration.probability(score) - before).mean()
            for score in shuffled_scores(model, sample, rows.X, places[:n_tried].tolist())
        ]
    # Rounded, since the last digits of a score may depend on the threads.
    shares = (moves / (np.nansum(moves) or 1)).round(4)
    derived = np.isin(places, [at for at, column in enumerate(model.schema.input_columns) if column.derived])
    order = np.lexsort((-np.nan_to_num(shares), derived))
    return places[order], shares[order], places[order][~derived[order]]


def _cuts(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Choose the edges of a column's bins: near the deciles, near the 1st and 99th percentiles, and far outside those.

    A cut lies between two values, so it gives no row away, and float32 and float64 fall on the same side.
    """
    levels, level = np.unique(values, return_inverse=True)
    if not len(levels):
        return levels
    between, below = (levels[:-1] + levels[1:]) / 2, np.cumsum(np.bincount(level, weight))[:-1] / weight.sum()
    if len(between) > N_CUTS - 2:
        between = between[np.abs(below[:, None] - _QUANTILES).argmin(axis=0)]
    low, high = levels[np.searchsorted(below, [0.01, 0.99])]
    margin = 0.5 * (high - low or levels[-1] - levels[0] or abs(high) or 1)
    return np.unique([low - margin, *between, high + margin])


def _common_codes(codes: np.ndarray, weight: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The categories that get a bin of their own: all of a few, or else those with many rows or many positives."""
    codes = codes.astype(np.intp)
    sizes, need = np.bincount(codes), np.zeros(1)
    for own, fraction in (weight, _COMMON_FRACTION), (weight * y, _POSITIVE_FRACTION):
        enough = np.bincount(codes, own > 0) >= _COMMON_ROWS
        need = np.maximum(need, enough * np.bincount(codes, own) / (fraction * own.sum() or 1))
    first = np.argsort(-need, kind="stable")[:N_CUTS]
    return np.sort(first[need[first] >= 1 if np.count_nonzero(sizes) > N_CUTS else need[first] > 0])


def _lone_categories(rows: Rows, places: np.ndarray) -> dict[int, np.ndarray]:
    """Find the categories of only one row or group. Their fraction is how often a new one is expected (Good-Turing)."""
    coded = [place for block in rows.X.blocks if block.kind == "category" for place in block.places]
    watched = np.flatnonzero(np.isin(places, coded))
    lone = {}
    for i, _, values in column_values(rows.X, places[watched]):
        present = np.flatnonzero(~np.isnan(values))
        codes = values[present].astype(np.intp)
        holder = present if rows.groups is None else rows.groups[present]
        any_holder = np.zeros(codes.max(initial=0) + 1, holder.dtype)
        any_holder[codes] = holder
        lone[int(watched[i])] = np.flatnonzero(np.bincount(codes, any_holder[codes] != holder) == 0)
    return lone


def _intraclass(found: np.ndarray, groups: np.ndarray | None) -> float:
    """The larger of the intraclass correlations of the bins, and of the bins of the rows that have a value."""
    if groups is None:
        return 0.0
    return max(_kappa(found[rows], groups[rows]) for rows in (slice(None), found <= NEW))


def _kappa(found: np.ndarray, groups: np.ndarray) -> float:
    """How much more often than chance two rows of one group share a bin."""
    group, sizes = np.unique(groups, return_inverse=True, return_counts=True)[1:]
    pairs = (sizes * (sizes - 1)).sum()
    chance = ((np.bincount(found) / max(len(found), 1)) ** 2).sum()
    if not pairs or chance >= 1:
        return 0.0
    cells = np.unique(group * N_BINS + found, return_counts=True)[1]
    return float(np.clip(((cells * (cells - 1)).sum() / pairs - chance) / (1 - chance), 0, 1))
