"""Makes a model's profile from the rows that it learned from."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import logit

from imbtk.data.schema import Rows
from imbtk.explain import background_of
from imbtk.metrics import Scored
from imbtk.runtime.model import N_BINS, N_CUTS, NEW, Model, Profile, bins, column_values
from imbtk.training.validation._sample import class_sample, even_sample, true_rows
from imbtk.training.validation._shuffling import scoring_budget, shortlist, shuffled_scores

_MOST_COLUMNS = 500
_MOST_ROWS, _MOST_CELLS = 50_000, 2_000_000
_MOST_SCORES = 20_000
_BACKGROUND_ROWS, _FEWEST_BACKGROUND_ROWS = 2_000, 200
_QUANTILES = np.array([0.01, *np.arange(1, 10) / 10, 0.99])
#: A category has a bin of its own from this many rows and this share.
_COMMON_ROWS, _COMMON_FRACTION = 10, 0.01
#: Every fit pays for the reliance, so it gets a fifth of the work that the report's importances get.
_WORK_FRACTION, _FEWEST_SHUFFLED, _MOST_SHUFFLED = 0.2, 100, 500


def profiled(model: Model, rows: Rows, usual: Scored, new: Mapping[int, np.ndarray] | None = None) -> Model:
    """The model with a profile of `rows`. `usual` holds scores of rows that it did not learn from.

    `new` marks the rows with a category that the model does not know, by the column's place.
    """
    class_shares = np.bincount(usual.flagged, minlength=len(model.task.names)) / len(usual.y)
    rows, usual = replace(rows, y=(rows.y != model.usual_class).astype(np.int8)), model.as_binary(usual)
    n_rows = len(rows) if rows.sampling_weight is None else rows.sampling_weight.sum()
    rows = true_rows(rows)
    chosen = even_sample(rows, _MOST_ROWS)
    places, reliance = _reliance(model, rows.take(chosen), scoring_budget(model, rows))
    chosen = chosen[:: math.ceil(len(chosen) * len(places) / _MOST_CELLS)]
    sample = rows.take(chosen)
    cuts, shares = np.full((len(places), N_CUTS), np.inf), np.zeros((len(places), N_BINS))
    likeness = np.zeros(len(places))
    lone = _lone_categories(rows, places)
    for i, kind, values in column_values(sample.X, places):
        present = values[~np.isnan(values)]
        own = (
            present[:0]
            if kind == "date"
            else _common_codes(present)
            if kind == "category"
            else _cuts(present)
        )
        cuts[i, : len(own)] = own
        found = bins(kind, values, cuts[i])
        found[np.isin(values, lone.get(i, []))] = NEW
        if new and places[i] in new:
            found[new[places[i]][chosen]] = NEW
        shares[i] = np.bincount(found, minlength=N_BINS) / len(found)
        likeness[i] = _likeness(found, sample.groups)

    kept = np.linspace(0, len(usual.y) - 1, min(len(usual.y), _MOST_SCORES)).astype(np.intp)
    levels = np.searchsorted(probability_cuts(usual.probability), usual.probability)
    score_likeness = max(_likeness(found, usual.groups) for found in (levels, 1 * usual.flagged))
    profile = Profile(
        places,
        cuts,
        shares,
        reliance,
        len(sample) / (1 + (group_size(sample.groups) - 1) * likeness),
        likeness,
        group_size(rows.groups) + (group_size(rows.groups) - 1) * (n_rows / len(rows) - 1),
        np.sort(usual.score)[kept],
        float(usual.flagged.mean()),
        # Repeated folds score a row several times.
        min(len(kept), min(len(usual.y), len(rows)) / (1 + (group_size(usual.groups) - 1) * score_likeness)),
        score_likeness,
        class_shares,
    )
    return replace(model, profile=profile)


def with_background(model: Model, rows: Rows) -> Model:
    """The model with what its reasons set a row against, from the rows that it learned from."""
    rows = true_rows(rows)
    size = min(_BACKGROUND_ROWS, max(_FEWEST_BACKGROUND_ROWS, _MOST_CELLS // rows.X.row_cells))
    sample = rows.X[even_sample(rows, size)]
    return replace(model, background=background_of(model.scorer, model.schema, sample))


def probability_cuts(usual: np.ndarray) -> np.ndarray:
    """Bounds at multiples of the usual odds. All clearly safe rows share a bin, as their order does not matter."""
    return 1 / (1 + np.exp(-logit(usual.mean())) / np.array([1 / 4.5, 1 / 1.5, 1.5, 4.5, 13.5]))


def group_size(groups: np.ndarray | None) -> float:
    """The size of an average row's group: Σn² / Σn."""
    if groups is None or not len(groups):
        return 1.0
    return float((np.unique(groups, return_counts=True)[1] ** 2).sum() / len(groups))


def _reliance(model: Model, rows: Rows, budget: int) -> tuple[np.ndarray, np.ndarray]:
    """The places of the columns to watch, the most relied on first, and each one's share."""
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
    order = np.argsort(-np.nan_to_num(shares), kind="stable")
    return places[order], shares[order]


def _cuts(values: np.ndarray) -> np.ndarray:
    """Near the deciles and the outer hundredths, and far outside those.

    A cut lies between two values, so it gives no row away, and float32 and float64 fall on the same side.
    """
    levels, counts = np.unique(values, return_counts=True)
    if not len(levels):
        return levels
    between, below = (levels[:-1] + levels[1:]) / 2, np.cumsum(counts)[:-1] / len(values)
    if len(between) > N_CUTS - 2:
        between = between[np.abs(below[:, None] - _QUANTILES).argmin(axis=0)]
    low, high = np.quantile(values, [0.01, 0.99])
    margin = 0.5 * (high - low or levels[-1] - levels[0] or abs(high) or 1)
    return np.unique([low - margin, *between, high + margin])


def _common_codes(codes: np.ndarray) -> np.ndarray:
    counts = np.bincount(codes.astype(np.intp))
    commonest = np.argsort(-counts, kind="stable")[:N_CUTS]
    return np.sort(commonest[counts[commonest] >= max(_COMMON_ROWS, _COMMON_FRACTION * len(codes))])


def _lone_categories(rows: Rows, places: np.ndarray) -> dict[int, np.ndarray]:
    """The codes that only one row, or one group, has. Their share is how often a new one is to be expected (Good-Turing)."""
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


def _likeness(found: np.ndarray, groups: np.ndarray | None) -> float:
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
