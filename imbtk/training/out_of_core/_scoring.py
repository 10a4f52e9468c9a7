"""The last pass: it scores every unseen row, and adds up what the metrics need."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from imbtk.core.errors import InputError, Note
from imbtk.data.io import ReadOptions, Table, source_changed
from imbtk.data.schema import Rows, label_name
from imbtk.metrics import Ranking, Scored
from imbtk.runtime.model import Model, label_weights, score_sums
from imbtk.training.execution import Piece, Sums
from imbtk.training.out_of_core._census import LabelCounts
from imbtk.training.out_of_core._sample import Sample
from imbtk.training.out_of_core._scan import Remarks, Scan
from imbtk.training.out_of_core._split import HELD, Placed, Split, uniform

#: With more distinct scores of positives than this, neighbours share a level.
_MOST_MARKS = 100_000


@dataclass(frozen=True, eq=False)
class Scoring:
    scored: Scored
    notes: Sequence[Note] = ()
    warnings: Sequence[Note] = ()
    #: As `TrainingRowIndex.shared` gives it, and whether the columns that identify a row are all there.
    shared: np.ndarray = field(default_factory=lambda: np.zeros(4, np.int64))
    identified: bool = True
    #: From `unlabelled_sums`.
    unlabelled: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class _Marks:
    """The distinct scores of the positives. If there are too many, those with the lowest hashes are kept."""

    scores: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray) -> "_Marks":
        scores = np.unique(scores)
        if len(scores) > _MOST_MARKS:
            scores = np.sort(scores[np.argsort(uniform(scores.view(np.uint64)))[:_MOST_MARKS]])
        return cls(scores)

    def __add__(self, other: "_Marks") -> "_Marks":
        return _Marks.of(np.append(self.scores, other.scores))


@dataclass(frozen=True, eq=False)
class _Pooling:
    model: Model
    options: ReadOptions
    pool: Callable[[Scored, np.ndarray], Any]

    @classmethod
    def of(cls, model: Model, options: ReadOptions, positives: _Marks) -> "_Pooling":
        return cls(portable(model), options, model.task.pooling(model, positives.scores, model.objective))

    def held(self, split: Split, piece: Piece) -> Sums:
        rows = Placed(split, piece)
        held = np.flatnonzero(rows.sides == HELD)
        return self._pooled(rows.table.take(held), rows.positions[held], traced=False)

    def labelled(self, label: str, piece: Piece) -> Sums:
        table, rest = piece.table, unlabelled_sums(self.model, piece.table, self.options)
        table = table.take(self.model.schema.labels.encode(table, table.position(label))[0] >= 0)
        return *(self._pooled(table, table.places(), traced=True) or [None] * 5), rest

    def _pooled(self, table: Table, positions: np.ndarray, traced: bool) -> Sums:
        if not len(table):
            return None
        read = self.model.schema.labelled(table, self.options)
        rows = read.rows
        draws = uniform(positions if rows.units is None else rows.units, 2**32)
        pool = self.pool(self.model.scored(rows), draws)
        shared = self.model.training_rows.shared(rows) if traced else None
        return pool, shared, int(rows.hashes is None), Remarks.of(read.notes), Remarks.of(read.warnings)


def unlabelled_sums(model: Model, table: Table, options: ReadOptions) -> np.ndarray | None:
    """The `score_sums` of the rows whose label is blank, if there are any and they can be scored."""
    schema = model.schema
    if (position := table.find(schema.roles.target or "y")) is None:
        return None
    if not (blank := replace(schema.labels, others="negative").encode(table, position)[0] < 0).any():
        return None
    table, y, name = table.take(blank), np.full(blank.sum(), -1), schema.roles.weight
    try:
        X = schema.transform(table, options, lambda note: None)
        weight = (
            label_weights(table, name, options, y >= 0) if name and table.find(name) is not None else None
        )
        amount = schema.amounts(table, options, schema.cost) if schema.cost else None
    except InputError:
        return None
    return score_sums(model, model.scored(Rows(X, y, weight=weight, amount=amount)))


def portable(model: Model) -> Model:
    """Copy the model without its out-of-fold scores, which are most of its size and which no worker needs."""
    if not isinstance(model.out_of_fold, Ranking):
        return model
    return replace(model, out_of_fold=Ranking(*np.zeros((3, 1))), timeline=None)


def score_held(model: Model, sample: Sample, sampled: Scored) -> Scoring:
    """Score the whole holdout in one pass. `sampled` has the scores of the held-out rows that are in the sample."""
    positives = _Marks.of(sampled.score[model.task.scored_first(sampled.y)])
    pooling = _Pooling.of(model, sample.scan.options, positives)
    scored = sample.scan.run("Scoring the holdout", partial(pooling.held, sample.split))[0].scored()
    then, now = int(sample.counts[HELD].sum()), int(scored.sizes().sum())
    if then != now:
        raise source_changed(sample.table.name, f"its holdout had {then:,} rows, and then {now:,}")
    return Scoring(scored)


def score_all(model: Model, scan: Scan) -> Scoring:
    """Score all labelled rows in two passes. The first scores only the positives."""
    label = label_name(model.schema, scan.head, scan.options)
    found = scan.run("Scoring the positives", partial(_positives, portable(model), scan.options, label))
    counts, positives = found or (None, None)
    pooling = _Pooling.of(model, scan.options, positives or _Marks(np.empty(0)))
    if not (sums := counts and scan.run("Scoring all rows", partial(pooling.labelled, label))) or not sums[0]:
        raise InputError(f"{scan.head.name} has no labelled rows.")
    pool, shared, n_unhashed, notes, warnings, rest = sums
    distinct, times = counts.table(scan.head)
    left_out = model.schema.labels.encode(distinct, 0, times)[1]
    return Scoring(pool.scored(), [*notes.texts, *left_out], warnings.texts, shared, not n_unhashed, rest)


def _positives(model: Model, options: ReadOptions, label: str, piece: Piece) -> Sums:
    table, marks = piece.table, None
    y = model.schema.labels.encode(table, table.position(label))[0]
    if (positive := model.task.scored_first(y)).any():
        marks = _Marks.of(model.scores(model.schema.labelled(table.take(positive), options).rows.X))
    return LabelCounts.of(table, label), marks
