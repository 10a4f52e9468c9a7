"""Measures whether a random split flatters: a quick model meets unseen entities, or later rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from imbtk.components.base import moments
from imbtk.core.errors import Note
from imbtk.data.schema import Labelled, Rows
from imbtk.runtime.tasks import task_of
from imbtk.training.validation._label_delay import delay_warnings
from imbtk.training.validation._leaks import leak_warnings
from imbtk.training.validation._quick_model import (
    FEWEST_OF_A_CLASS,
    Fall,
    compared,
    fit_and_score,
    sample_size,
)
from imbtk.training.validation._sample import class_sample
from imbtk.training.validation._suspects import Suspect, find_suspects

_N_FOLDS = 3
#: New entities keep arriving if the last fifth of the table has so much more of them than chance gives.
_LEAST_TURNOVER = 0.1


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
    if rows.hashes is not None:
        # Copies stay on one side of every split anyway, and in this order that of the file does not matter.
        positions = positions[np.unique(rows.hashes[positions], return_index=True)[1]]
    if min(np.bincount(rows.y[positions], minlength=2)) < 2 * FEWEST_OF_A_CLASS or not rows.X.shape[1]:
        suspects = []
    else:
        suspects = find_suspects(data, positions)

    entities = [suspect for suspect in suspects if suspect.kind == "entity"]
    if rows.time is not None:
        if rows.known is None and not in_fit:
            warnings += delay_warnings(
                rows, positions, [each.values for each in entities if each.column.width]
            )
        if entities and rows.entity is None and not in_fit:
            name = entities[0].column.name
            text = f"Rows with the same {name!r} tend to share their label. `entity={name!r}` adds its history as features."
            notes.append(Note("entity-available", text))
        return notes, warnings

    units = rows.groups
    for suspect in entities:
        if units is None and (fall := _entity_fall(rows, positions, suspect)) and fall.clear:
            if _is_plain_category(data, positions, suspect, suspects):
                name, figures = suspect.column.name, fall.in_words("on values that it was not trained on")
                text = (
                    f"The metrics are for rows whose {name!r} is about as often new as in this table. In a check with "
                    f"a quick model, {figures}. `group={name!r}` tests on new values alone."
                )
                notes.append(Note("known-values-matter", text))
            else:
                warnings.append(_entity_warning(suspect, fall, in_fit))
                units = _entities(suspect)
    # With `age=`, the user has chosen to split by entity and not by time.
    dates = () if data.schema.history else (column for column in data.schema.columns if column.kind == "date")
    unchecked = {column.name for column in dates if column.width}
    for suspect in suspects:
        # A file that is sorted by its entities has running numbers that only repeat them.
        if suspect.kind == "entity" or (suspect.kind == "counter" and units is not None):
            continue
        if (fall := _time_fall(rows, positions, suspect.values, units)) and fall.clear:
            return notes, [*warnings, _time_warning(suspect, fall, in_fit)]
        if fall and suspect.column.name in unchecked:
            unchecked.clear()
            text = (
                f"Rows are split at random. By {suspect.column.name!r}, a quick model does not do clearly worse on the "
                f"latest rows: {fall.in_words('there')}. `time=` tests on those."
            )
            notes.append(Note("time-split-checked", text))
    if unchecked:
        text = (
            f"There are dates in {min(unchecked)!r}, but rows are split at random, which flatters a model that "
            f"is meant for later rows. {_for_events(in_fit)} Pass `time=` to test on the latest rows."
        )
        warnings.append(Note("dates-in-random-split", text))
    return notes, warnings


def _entities(suspect: Suspect) -> np.ndarray:
    """Hashes. A row without a value is an entity of its own."""
    alone = np.isnan(suspect.values)
    return pd.util.hash_array(np.where(alone, np.arange(len(alone)) + 0.5, suspect.values))


def _is_plain_category(
    data: Labelled, positions: np.ndarray, suspect: Suspect, suspects: list[Suspect]
) -> bool:
    """Whether it is an input like a shop: its values recur, each keeps its risk, and no other input gives it away."""
    clock = next((each.values for each in suspects if each.kind == "calendar"), data.table.places())
    order = np.argsort(clock, kind="stable")
    values, y = pd.Series(pd.factorize(_entities(suspect)[order])[0]), pd.Series(data.rows.y[order])
    # With a steady risk, k positives among a value's n rows follow each other directly k(k - 1) / n times.
    k = np.bincount(values, y)
    steady, in_a_row = (k * (k - 1) / np.bincount(values)).sum(), (y * y.groupby(values).shift()).sum()
    early, late = values[: len(values) * 4 // 5], values[len(values) * 4 // 5 :]
    # The fraction of rows whose value occurs once is how often a new one is to be expected (Good-Turing).
    turnover = (~late.isin(early)).mean() - (~early.duplicated(keep=False)).mean()
    if not suspect.column.width or turnover > _LEAST_TURNOVER or in_a_row > steady + 3 * np.sqrt(steady):
        return False
    fall = _entity_fall(data.rows, positions, suspect, suspect.column.name)
    return not (fall and fall.clear)


def _entity_fall(
    rows: Rows, positions: np.ndarray, suspect: Suspect, without: str | None = None
) -> Fall | None:
    """Each model leaves out a third of the entities, and a third of the other entities' rows, and scores both."""
    sample = _whole_entities(rows, positions, _entities(suspect))
    by_entity, by_row = (_folds(units, sample.y) for units in (sample.groups, np.arange(len(sample))))
    random, apart = [], []
    for k in range(_N_FOLDS):
        seen, unseen = (by_entity != k) & (by_row == k), by_entity == k
        parts = fit_and_score(sample, (by_entity != k) & (by_row != k), [seen, unseen], without)
        if parts is None:
            return None
        random.append(parts[0])
        apart.append(parts[1])
    return compared(sample, random, apart)


def _time_fall(rows: Rows, positions: np.ndarray, time: np.ndarray, units: np.ndarray | None) -> Fall | None:
    positions = positions[np.isfinite(time[positions])]
    chosen, sampling_weight = class_sample(rows.take(positions, features=False), sample_size(rows))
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
        if np.bincount(2 * late + sample.y, minlength=4).min() >= FEWEST_OF_A_CLASS:
            break
    else:
        return None
    fold = _folds(np.arange(len(sample)) if units is None else sample.groups, sample.y)
    # No model gets more rows than the one that learns from the past.
    thinned = np.random.default_rng(1).random(len(sample)) < (~late).mean() * _N_FOLDS / (_N_FOLDS - 1)
    splits = [(~late, late), *(((fold != k) & thinned, fold == k) for k in range(_N_FOLDS))]
    parts = [part for train, test in splits for part in fit_and_score(sample, train, [test]) or ()]
    return compared(sample, parts[1:], parts[:1]) if len(parts) == len(splits) else None


def _whole_entities(rows: Rows, positions: np.ndarray, entities: np.ndarray) -> Rows:
    """A bounded sample, up to half of it from entities with positives. A large entity gives only some of its rows."""
    size = sample_size(rows)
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


def _for_events(in_fit: bool, entity: str = "") -> str:
    if in_fit:
        return "For events of cards, machines or patients, imbtk.HistoryFeatures adds each one's history."
    return (
        f"For events over time, `entity={entity}` adds each entity's history, given `time=` or, where each has its own "
        "clock, `age=`. `label_delay=` allows for labels that arrive late."
    )


def _once_filled(suspect: Suspect) -> str:
    return "give every row a value there and " * (not np.isfinite(suspect.values).all())


def _entity_warning(suspect: Suspect, fall: Fall, in_fit: bool) -> Note:
    name = suspect.column.name
    remedy = "give that column to fit(X, y, groups=...)" if in_fit else f"pass `group={name!r}`"
    return Note(
        "entity-on-both-sides",
        f"A random split flatters the model, because rows with the same {name!r} are on both sides. In a check with a "
        f"quick model, {fall.in_words('on values that it was not trained on')}. "
        f"{_for_events(in_fit, repr(name))} If the model will meet only new ones, {_once_filled(suspect)}{remedy}.",
    )


def _time_warning(suspect: Suspect, fall: Fall, in_fit: bool) -> Note:
    name = suspect.column.name
    remedy = "give that column to fit(X, y, time=...)" if in_fit else f"pass `time={name!r}`"
    return Note(
        "drift-over-time",
        f"A random split flatters the model, because the pattern changes with {name!r}. In a check with a quick model, "
        f"{fall.in_words('on the latest rows after training on the earlier ones')}. {_for_events(in_fit)} "
        f"If the model is meant for later rows, {_once_filled(suspect)}{remedy}"
        f"{' in place of `id=`' * (suspect.column.role == 'id')}.",
    )
