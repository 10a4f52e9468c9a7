"""Checks for labels that arrive late: whether a split has room for their gap, and whether a table needs one."""

from dataclasses import replace

import numpy as np
from scipy.special import gammaincc, logit

from imbtk.components.encoders import TargetRateEncoder
from imbtk.core.errors import InputError, Note
from imbtk.data.schema import Labelled, Rows
from imbtk.runtime.tasks import Task, task_of
from imbtk.training.validation._quick_model import MIN_PER_CLASS, Part, compared, fit_and_score, sample_size
from imbtk.training.validation._sample import class_sample

_N_PERIODS, _FALSE_ALARM_RATE = 40, 0.002
#: The gap that is tried, and the scored rows after it, each hold this fraction of the training rows.
_SMALL_GAP = 0.1
#: The fraction of average precision that the gap must cost. Both models score the same rows, so a small loss is clear.
_LEAST_LOSS = 0.1


def check_gap(scored: str, y: np.ndarray, task: Task, way_out: str) -> None:
    """Refuse a split if a class is not among `y`, the labels that are known when the `scored` rows begin."""
    for label in task.absent_class(y, learned_from=True) if len(y) else [None]:
        missing = "no label" if label is None else f"no label of the class {label!r}"
        raise InputError(
            f"With this `label_delay=`, {missing} is known yet when {scored} begins, so there is too little to "
            f"train on. Give rows from a longer time, or use {way_out}. Check the delay's unit too."
        )


def holdout_gap(data: Labelled, training: np.ndarray, held: np.ndarray) -> list[Note]:
    """Count the rows that the label delay keeps out of training. Refuse a gap that leaves too few."""
    rows = data.rows
    if rows.known is None or rows.time is None or not len(held):
        return []
    start = rows.time[held].min()
    waiting = (rows.time < start) & (rows.known >= start)
    if not waiting.any():
        return []
    check_gap("the holdout", rows.y[training], task_of(data.schema.labels), "a smaller `holdout=`")
    count = waiting.sum() if rows.sampling_weight is None else rows.sampling_weight[waiting].sum()
    text = (
        f"The labels of {count:,.0f} rows were not yet known when the holdout began, so the evaluated model does not "
        "learn from them. Each fold of the cross-validation leaves out such rows too. "
        "With `refit=`, the final model learns from all rows."
    )
    return [Note("label-delay-gap", text)]


def delay_warnings(rows: Rows, training: np.ndarray, entities: list[np.ndarray]) -> list[Note]:
    """Look for signs of late labels in rows with a time but no label delay. `entities` are inputs such as a card."""
    return [*_few_recent_positives(rows), *_gap_lowers_score(rows, training, entities)]


def _rows_before(rows: Rows) -> np.ndarray:
    """For each row, the fraction of the table's rows that are earlier."""
    moment = np.unique(np.asarray(rows.time), return_inverse=True)[1]
    sizes = np.bincount(moment, rows.sampling_weight)
    return ((np.cumsum(sizes) - sizes) / sizes.sum())[moment]


def _few_recent_positives(rows: Rows) -> list[Note]:
    """Warn if the newest rows have fewer positives than any earlier stretch as long, which rules out seasons and lulls."""
    period = np.unique((_N_PERIODS * _rows_before(rows) + 1e-9).astype(int), return_inverse=True)[1]
    sizes, positives = np.bincount(period, rows.sampling_weight), np.bincount(period, rows.y)
    found = []
    for n in range(1, len(sizes) // 3 + 1):
        if not (rate := positives[:-n].sum() / sizes[:-n].sum()):
            break
        # Positives come in bursts, so they vary by more than a Poisson count does.
        dispersion = max(1, np.mean((positives[:-n] - rate * sizes[:-n]) ** 2 / (rate * sizes[:-n])))
        count, size = (np.convolve(each, np.ones(n), "valid") for each in (positives, sizes))
        rates, chance = count / size, gammaincc(count[-1] / dispersion + 1, rate * size[-1] / dispersion)
        if rates[-1] < min(0.6 * rate, rates[:-n].min()) and chance < _FALSE_ALARM_RATE:
            found.append((chance, size[-1], rates[-1] / rate))
    if not found:
        return []
    _, n_rows, ratio = min(found)
    text = (
        f"The newest {n_rows:,.0f} rows have only {ratio:.0%} of the earlier rate of positives. If labels arrive late, "
        "some of their positives are still marked as negative. `label_delay=` leaves such rows out of training and scoring."
    )
    return [Note("few-recent-positives", text)]


def _gap_lowers_score(rows: Rows, training: np.ndarray, entities: list[np.ndarray]) -> list[Note]:
    """Compare two models with equally many training rows. Those of one end at the scored rows, the others at a gap."""
    if rows.X.sparse or not rows.X.shape[1]:
        return []
    trained = rows.take(training, features=False)
    chosen, sampling_weight = class_sample(trained, sample_size(rows))
    sample, before = replace(rows.take(training[chosen]), weight=sampling_weight), _rows_before(trained)
    codes = np.transpose([values[training] for values in entities])

    def scored(train: np.ndarray, test: np.ndarray) -> list[Part]:
        if trained.groups is not None:
            train = train & ~np.isin(trained.groups, trained.groups[test])
        parts = fit_and_score(sample, train[chosen], [test[chosen]]) or []
        if not parts or not entities:
            return parts
        # The sample is too small to learn thousands of cards from, so their rates come from all the rows.
        ((where, part),), rates = parts, TargetRateEncoder().fit(codes[train], trained.y[train])
        lift = rates.transform(codes[chosen[where]])[:, ::2].sum(axis=1)
        return [(where, replace(part, score=logit(part.score) + lift))]

    fresh, stale = [], []
    # Nearly every table passes at the first cut, after two fits.
    for start in (1 - _SMALL_GAP, 1 - 2 * _SMALL_GAP):
        test = (start <= before) & (before < start + _SMALL_GAP)
        if np.bincount(sample.y[test[chosen]], minlength=2).min() < MIN_PER_CLASS:
            return []
        fresh += scored((before >= _SMALL_GAP) & (before < start), test)
        stale += scored(before < start - _SMALL_GAP, test)
        if not 0 < len(fresh) == len(stale):
            return []
        if not (drop := compared(sample, fresh, stale, _LEAST_LOSS)).clear:
            return []
    metrics = drop.in_words("after a gap of a tenth of the rows", "directly after its training rows")
    text = (
        f"The metrics depend on the very latest labels. {metrics} If labels arrive late, the model will not "
        "have those when it is used. `label_delay=` leaves a gap for them in every split."
    )
    return [Note("gap-lowers-score", text)]
