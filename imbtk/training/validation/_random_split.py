"""Measures whether a random split flatters: a quick model meets unseen entities, or later rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from imbtk.components.base import moments
from imbtk.core.errors import Note
from imbtk.data.schema import Labelled, Rows
from imbtk.metrics import Scored
from imbtk.runtime.tasks import task_of
from imbtk.training.validation._leaks import leak_warnings
from imbtk.training.validation._sample import class_sample
from imbtk.training.validation._suspects import Suspect, find_suspects

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 15_000, 1_000, 600_000
_N_FOLDS, _N_RESAMPLES = 3, 40
#: Of each class, on each side of a cut in time.
_FEWEST_OF_A_CLASS = 15
#: Clearly worse is by this much, and by this many standard errors. Average precision must also lose a quarter.
_LEAST_FALL, _LEAST_Z = 0.05, 2.5
_MEASURES = {"roc_auc": "ROC AUC", "average_precision": "average precision"}

#: The rows that one quick model scored, and how.
Part = tuple[np.ndarray, Scored]


@dataclass(frozen=True)
class Gap:
    """A measure on a random split, and with the suspect kept apart."""

    measure: str
    random: float
    apart: float
    clear: bool


def data_cautions(
    data: Labelled, positions: np.ndarray, in_fit: bool = False
) -> tuple[list[Note], list[Note]]:
    """Notes and warnings on what would make the scores of these training rows too good to hold.

    `in_fit` words the remedies for an estimator's `fit`.
    """
    rows, labels, _ = task_of(data.schema.labels).one_problem(data.rows)
    data = replace(data, rows=rows, schema=replace(data.schema, labels=labels))
    notes: list[Note] = []
    warnings = leak_warnings(rows if len(positions) == len(rows) else rows.take(positions), data.schema)
    if rows.time is not None:
        return notes, warnings
    if rows.hashes is not None:
        # Copies stay on one side of every split anyway, and in this order that of the file does not matter.
        positions = positions[np.unique(rows.hashes[positions], return_index=True)[1]]
    if min(np.bincount(rows.y[positions], minlength=2)) < 2 * _FEWEST_OF_A_CLASS or not rows.X.shape[1]:
        suspects = []
    else:
        suspects = find_suspects(data, positions)

    units = rows.groups
    for suspect in suspects:
        if suspect.kind == "entity" and units is None:
            entities = _entities(suspect)
            if (gap := _entity_gap(rows, positions, entities)) and gap.clear:
                warnings.append(_entity_warning(suspect, gap, in_fit))
                units = entities
    unchecked = {column.name for column in data.schema.columns if column.kind == "date" and column.width}
    for suspect in suspects:
        # A file that is sorted by its entities has running numbers that only repeat them.
        if suspect.kind == "entity" or (suspect.kind == "counter" and units is not None):
            continue
        if (gap := _time_gap(rows, positions, suspect.values, units)) and gap.clear:
            return notes, [*warnings, _time_warning(suspect, gap, in_fit)]
        if gap and suspect.column.name in unchecked:
            unchecked.clear()
            text = (
                f"Rows are split at random. By {suspect.column.name!r}, a quick model does not do clearly worse on the "
                f"latest rows: {_figures(gap, 'there')}. `time=` tests on those."
            )
            notes.append(Note("time-split-checked", text))
    if unchecked:
        text = (
            f"There are dates in {min(unchecked)!r}, but rows are split at random, which flatters a model that "
            "is meant for later rows. Pass `time=` to test on the latest ones."
        )
        warnings.append(Note("dates-in-random-split", text))
    return notes, warnings


def _entities(suspect: Suspect) -> np.ndarray:
    """Hashes. A row without a value is an entity of its own."""
    alone = np.isnan(suspect.values)
    return pd.util.hash_array(np.where(alone, np.arange(len(alone)) + 0.5, suspect.values))


def _entity_gap(rows: Rows, positions: np.ndarray, entities: np.ndarray) -> Gap | None:
    """Each model leaves out a third of the entities, and a third of the other entities' rows, and scores both."""
    sample = _whole_entities(rows, positions, entities)
    by_entity, by_row = (_folds(units, sample.y) for units in (sample.groups, np.arange(len(sample))))
    random, apart = [], []
    for k in range(_N_FOLDS):
        seen, unseen = (by_entity != k) & (by_row == k), by_entity == k
        parts = _fit_and_score(sample, (by_entity != k) & (by_row != k), [seen, unseen])
        if parts is None:
            return None
        random.append(parts[0])
        apart.append(parts[1])
    return _gap(sample, random, apart)


def _time_gap(rows: Rows, positions: np.ndarray, time: np.ndarray, units: np.ndarray | None) -> Gap | None:
    positions = positions[np.isfinite(time[positions])]
    chosen, sampling_weight = class_sample(rows.take(positions, features=False), _size(rows))
    chosen = positions[chosen]
    sample = replace(
        rows.take(chosen), weight=sampling_weight, groups=None if units is None else units[chosen]
    )
    moment = moments(time[chosen])
    # The holdout's share, or more where that has too few positives.
    for fraction in (0.8, 0.65, 0.5):
        before = np.bincount(moment, sampling_weight)
        cut = np.clip(
            np.searchsorted(np.cumsum(before) - before / 2, fraction * before.sum()), 1, moment.max()
        )
        late = moment >= cut
        if np.bincount(2 * late + sample.y, minlength=4).min() >= _FEWEST_OF_A_CLASS:
            break
    else:
        return None
    fold = _folds(np.arange(len(sample)) if units is None else sample.groups, sample.y)
    # No model gets more rows than the one that learns from the past.
    thinned = np.random.default_rng(1).random(len(sample)) < (~late).mean() * _N_FOLDS / (_N_FOLDS - 1)
    splits = [(~late, late), *(((fold != k) & thinned, fold == k) for k in range(_N_FOLDS))]
    parts = [part for train, test in splits for part in _fit_and_score(sample, train, [test]) or ()]
    return _gap(sample, parts[1:], parts[:1]) if len(parts) == len(splits) else None


def _size(rows: Rows) -> int:
    return int(np.clip(_MOST_CELLS // rows.X.row_cells, _FEWEST_ROWS, _MOST_ROWS))


def _whole_entities(rows: Rows, positions: np.ndarray, entities: np.ndarray) -> Rows:
    """A bounded sample, up to half of it from entities with positives. A large entity gives only some of its rows."""
    size = _size(rows)
    if len(positions) > size:
        entity = pd.Series(entities[positions])
        positions = positions[entity.groupby(entity).cumcount().to_numpy() < size // 50]
    entity, sizes = np.unique(entities[positions], return_inverse=True, return_counts=True)[1:]
    has_positive = np.bincount(entity, rows.y[positions]) > 0
    sampling_weight, left = np.zeros(len(sizes)), size
    for members in (np.flatnonzero(has_positive), np.flatnonzero(~has_positive)):
        room = left if sampling_weight.any() else max(size // 2, size - sizes[~has_positive].sum())
        taken = members[np.cumsum(sizes[members]) <= room]
        sampling_weight[taken], left = (
            sizes[members].sum() / max(1, sizes[taken].sum()),
            left - sizes[taken].sum(),
        )
    kept = sampling_weight[entity] > 0
    return replace(rows.take(positions[kept]), weight=sampling_weight[entity][kept], groups=entity[kept])


def _folds(units: np.ndarray | None, y: np.ndarray) -> np.ndarray:
    """Each row's fold. Units are dealt in turn, those with positives first."""
    unit = np.unique(np.asarray(units), return_inverse=True)[1]
    has_positive = np.bincount(unit, y) > 0
    order = np.lexsort((np.random.default_rng(0).random(len(has_positive)), has_positive))
    return (np.argsort(order) % _N_FOLDS)[unit]


def _fit_and_score(sample: Rows, train: np.ndarray, tests: Sequence[np.ndarray]) -> list[Part] | None:
    """None if a side lacks a class."""
    import lightgbm  # slow to import, and most tables have no suspect

    if not all(0 < sample.y[side].sum() < side.sum() for side in (train, *tests)):
        return None
    X = sample.X.matrix(np.float64)
    codes = [j for j, feature in enumerate(sample.X.features) if feature.n_categories]
    settings = {
        "objective": "binary",
        "num_leaves": 31,
        "learning_rate": 0.15,
        "min_data_in_leaf": 5,
        "lambda_l2": 1,
    }
    settings |= {"min_data_per_group": 5, "num_threads": 1, "force_col_wise": True, "verbosity": -1}
    booster = lightgbm.train(
        settings, lightgbm.Dataset(X[train], sample.y[train], categorical_feature=codes), 40
    )
    parts = []
    for test in tests:
        score = np.asarray(booster.predict(X[test], num_threads=1))
        weight = None if sample.weight is None else sample.weight[test]
        parts.append((test, Scored(sample.y[test], score, score, score > 0.5, weight)))
    return parts


def _gap(sample: Rows, random: list[Part], apart: list[Part]) -> Gap:
    """By the first measure that is clearly worse, or else by ROC AUC. Its error is from resampling whole units."""
    unit = (
        np.arange(len(sample)) if sample.groups is None else np.unique(sample.groups, return_inverse=True)[1]
    )

    def values(counts: np.ndarray) -> np.ndarray:
        sides = [[scored.metrics(counts[rows]) for rows, scored in parts] for parts in (random, apart)]
        return np.array([[np.mean([part[name] for part in side]) for side in sides] for name in _MEASURES])

    rng = np.random.default_rng(0)
    resampled = np.array([values(rng.exponential(size=unit.max() + 1)[unit]) for _ in range(_N_RESAMPLES)])
    errors = (resampled[:, :, 0] - resampled[:, :, 1]).std(axis=0)
    gaps = []
    for name, (high, low), error in zip(_MEASURES, values(np.ones(len(unit))).tolist(), errors, strict=True):
        least = max(_LEAST_FALL, _LEAST_Z * error, high / 4 if name == "average_precision" else 0)
        gaps.append(Gap(name, high, low, bool(high - low >= least)))
    return next((gap for gap in gaps if gap.clear), gaps[0])


def _figures(gap: Gap, where: str) -> str:
    return f"its {_MEASURES[gap.measure]} is {gap.random:.3f} on a random split, and {gap.apart:.3f} {where}"


def _entity_warning(suspect: Suspect, gap: Gap, in_fit: bool) -> Note:
    name = suspect.column.name
    remedy = "give that column to fit(X, y, groups=...)" if in_fit else f"pass `group={name!r}`"
    return Note(
        "entity-on-both-sides",
        f"A random split flatters the model, because rows with the same {name!r} are on both sides. In a check with a "
        f"quick model, {_figures(gap, 'on values that it was not trained on')}. "
        f"If the model will meet new ones, {remedy}.",
    )


def _time_warning(suspect: Suspect, gap: Gap, in_fit: bool) -> Note:
    name = suspect.column.name
    remedy = "give that column to fit(X, y, time=...)" if in_fit else f"pass `time={name!r}`"
    return Note(
        "drift-over-time",
        f"A random split flatters the model, because the pattern changes with {name!r}. In a check with a quick model, "
        f"{_figures(gap, 'on the latest rows after training on the earlier ones')}. If the model is meant for later rows, "
        f"{remedy}{' in place of `id=`' * (suspect.column.role == 'id')}.",
    )
