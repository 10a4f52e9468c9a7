"""Checks whether a random split is optimistic, by scoring a quick model on unseen entities and on later rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from imbtk.components.base import moments
from imbtk.core.errors import Note
from imbtk.data.schema import Labelled, Rows
from imbtk.runtime.tasks import task_of
from imbtk.training.validation._label_delay import delay_warnings
from imbtk.training.validation._leaks import leak_warnings
from imbtk.training.validation._quick_model import MIN_PER_CLASS, Drop, compared, fit_and_score, sample_size
from imbtk.training.validation._sample import class_sample
from imbtk.training.validation._suspects import Suspect, find_suspects

_N_FOLDS = 3
#: Entities are taken to come and go if the fraction of new ones in the table's last fifth exceeds chance by this much.
_LEAST_TURNOVER = 0.1
_Remarks = tuple[list[Note], list[Note]]


def data_cautions(data: Labelled, positions: np.ndarray, in_fit: bool = False) -> _Remarks:
    """Return notes and warnings about what would make the metrics of these training rows optimistic.

    With `in_fit`, they suggest remedies that suit an estimator's `fit`.
    """
    rows, labels, _ = task_of(data.schema.labels).one_problem(data.rows)
    data = replace(data, rows=rows, schema=replace(data.schema, labels=labels))
    leaks = leak_warnings(rows if len(positions) == len(rows) else rows.take(positions), data.schema)
    if rows.hashes is not None:
        # Copies stay on one side of every split anyway. Sorting by hash makes the file's order irrelevant.
        positions = positions[np.unique(rows.hashes[positions], return_index=True)[1]]
    is_large = min(np.bincount(rows.y[positions], minlength=2)) >= 2 * MIN_PER_CLASS and rows.X.shape[1]
    suspects = find_suspects(data, positions) if is_large else []
    if rows.time is None:
        notes, warnings = _check_random_split(data, positions, suspects, in_fit)
        return notes, leaks + warnings
    if in_fit:
        return [], leaks
    entities, notes = [suspect for suspect in suspects if suspect.kind == "entity"], []
    if entities and rows.entity is None:
        name = entities[0].column.name
        text = f"Rows with the same {name!r} tend to share their label. `entity={name!r}` adds its history as features."
        notes.append(Note("entity-available", text))
    inputs = [each.values for each in entities if each.column.width]
    return notes, leaks + (delay_warnings(rows, positions, inputs) if rows.known is None else [])


def _check_random_split(
    data: Labelled, positions: np.ndarray, suspects: list[Suspect], in_fit: bool
) -> _Remarks:
    rows, units, notes, warnings = data.rows, data.rows.groups, [], []
    for suspect in suspects:
        if suspect.kind != "entity" or units is not None:
            continue
        if (drop := _entity_drop(rows, positions, suspect)) and drop.clear:
            name, metrics = suspect.column.name, drop.in_words("on values that it was not trained on")
            if _is_category(data, positions, suspect, suspects):
                text = (
                    f"The metrics hold if new values of {name!r} stay as rare as they are in this table. {metrics} "
                    f"`group={name!r}` tests on new values alone."
                )
                notes.append(Note("known-values-matter", text))
            else:
                text = (
                    f"A random split gives optimistic metrics, because rows with the same {name!r} are on both sides. "
                    f"{metrics} {_for_events(in_fit, repr(name))} If the model will meet only new ones, "
                    f"{_remedy(suspect, in_fit)}."
                )
                warnings.append(Note("entity-on-both-sides", text))
                units = _entities(suspect)
    # With `age=`, the user has chosen to split by entity and not by time.
    columns = () if data.schema.history else data.schema.columns
    unchecked = {column.name for column in columns if column.kind == "date" and column.width}
    for suspect in suspects:
        # In a file that is sorted by its entities, a running number only repeats them.
        if suspect.kind == "entity" or (suspect.kind == "counter" and units is not None):
            continue
        name, drop = suspect.column.name, _time_drop(rows, positions, suspect.values, units)
        if drop and drop.clear:
            text = (
                f"A random split gives optimistic metrics, because the pattern changes with {name!r}. "
                f"{drop.in_words('on the latest rows after training on the earlier ones')} {_for_events(in_fit)} "
                f"If the model is meant for later rows, {_remedy(suspect, in_fit)}"
                f"{' in place of `id=`' * (suspect.column.role == 'id')}."
            )
            return notes, [*warnings, Note("drift-over-time", text)]
        if drop and name in unchecked:
            unchecked.clear()
            text = (
                f"Rows are split at random, and a split by {name!r} would not score clearly worse. "
                f"{drop.in_words('on the latest rows')} `time=` tests on the latest rows."
            )
            notes.append(Note("time-split-checked", text))
    if unchecked:
        text = (
            f"There are dates in {min(unchecked)!r}, but rows are split at random. If the model is meant for later rows, "
            f"its metrics may be optimistic. {_for_events(in_fit)} Pass `time=` to test on the latest rows."
        )
        warnings.append(Note("dates-in-random-split", text))
    return notes, warnings


def _entities(suspect: Suspect) -> np.ndarray:
    """Hash each row's entity. A row with a missing value is an entity of its own."""
    alone = np.isnan(suspect.values)
    return pd.util.hash_array(np.where(alone, np.arange(len(alone)) + 0.5, suspect.values))


def _is_category(data: Labelled, positions: np.ndarray, suspect: Suspect, suspects: list[Suspect]) -> bool:
    """Whether it is an ordinary category: its values recur, each keeps its risk, and no other input identifies it."""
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
    drop = _entity_drop(data.rows, positions, suspect, hidden=True)
    return not (drop and drop.clear)


def _entity_drop(rows: Rows, positions: np.ndarray, suspect: Suspect, hidden: bool = False) -> Drop | None:
    """Compare unseen rows of seen entities with unseen entities. If `hidden`, the models do not get the entity's column.

    Each model leaves out a third of the entities, and a third of the other entities' rows, and scores both.
    """
    sample = _whole_entities(rows, positions, _entities(suspect))
    by_entity, by_row = (_folds(units, sample.y) for units in (sample.groups, np.arange(len(sample))))
    random, apart, without = [], [], suspect.column.name if hidden else None
    for k in range(_N_FOLDS):
        seen, unseen = (by_entity != k) & (by_row == k), by_entity == k
        parts = fit_and_score(sample, (by_entity != k) & (by_row != k), [seen, unseen], without)
        if parts is None:
            return None
        random.append(parts[0])
        apart.append(parts[1])
    return compared(sample, random, apart)


def _time_drop(rows: Rows, positions: np.ndarray, time: np.ndarray, units: np.ndarray | None) -> Drop | None:
    positions = positions[np.isfinite(time[positions])]
    chosen, sampling_weight = class_sample(rows.take(positions, features=False), sample_size(rows))
    chosen = positions[chosen]
    groups = None if units is None else units[chosen]
    sample = replace(rows.take(chosen), weight=sampling_weight, groups=groups)
    sizes = np.bincount(moment := moments(time[chosen]), sampling_weight)
    # The latest 20% are scored, as in the holdout, or more if those have too few positives.
    for fraction in (0.8, 0.65, 0.5):
        cut = np.searchsorted(np.cumsum(sizes) - sizes / 2, fraction * sizes.sum())
        late = moment >= np.clip(cut, 1, moment.max())
        if np.bincount(2 * late + sample.y, minlength=4).min() >= MIN_PER_CLASS:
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
    """Sample whole entities, up to half of the rows from those with positives. A large entity gives only some rows."""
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
        sampling_weight[taken] = sizes[members].sum() / max(1, sizes[taken].sum())
        left -= sizes[taken].sum()
    kept = sampling_weight[entity] > 0
    return replace(rows.take(positions[kept]), weight=sampling_weight[entity][kept], groups=entity[kept])


def _folds(units: np.ndarray | None, y: np.ndarray) -> np.ndarray:
    """Assign each row a fold. Whole units go to the folds in turn, so that those with positives are spread evenly."""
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


def _remedy(suspect: Suspect, in_fit: bool) -> str:
    option, argument = ("group", "groups") if suspect.kind == "entity" else ("time", "time")
    first = "" if np.isfinite(suspect.values).all() else "give every row a value there and "
    if in_fit:
        return f"{first}give that column to fit(X, y, {argument}=...)"
    return f"{first}pass `{option}={suspect.column.name!r}`"
