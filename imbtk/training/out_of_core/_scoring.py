"""The last pass: it scores every unseen row, and pools the scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from imbtk.core.errors import InputError, Note
from imbtk.data.io import ReadOptions, Table
from imbtk.data.schema import label_name
from imbtk.metrics import N_BATCHES, Pool, Ranking, Scored, coarse_marks
from imbtk.runtime.model import Model
from imbtk.training.execution import Piece, Sums
from imbtk.training.out_of_core._census import LabelCounts
from imbtk.training.out_of_core._sample import Sample
from imbtk.training.out_of_core._scan import Remarks, Scan
from imbtk.training.out_of_core._split import HELD, Placed, Split, uniform

#: With more distinct scores of positives than this, neighbours share a level.
_MOST_MARKS = 100_000
#: Further marks among the negatives, for the plots.
_PLOT_MARKS = 2_000


@dataclass(frozen=True, eq=False)
class Scoring:
    scored: Scored
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    #: As `Lineage.shared` gives it, and whether the columns that identify a row are all there.
    shared: np.ndarray = field(default_factory=lambda: np.zeros(4, np.int64))
    identified: bool = True


@dataclass(frozen=True, eq=False)
class _Marks:
    """The distinct scores of the positives; of too many, those with the lowest hashes."""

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
    marks: np.ndarray
    coarse: np.ndarray

    @classmethod
    def of(cls, model: Model, options: ReadOptions, positives: _Marks) -> "_Pooling":
        ranking = model.out_of_fold
        spread = ranking.scores[:: 1 + len(ranking.scores) // _PLOT_MARKS]
        marks = np.unique(np.concatenate([positives.scores, spread, [model.threshold]]))
        return cls(portable(model), options, marks, coarse_marks(positives.scores))

    def held(self, split: Split, piece: Piece) -> Sums:
        rows = Placed(split, piece)
        held = np.flatnonzero(rows.sides == HELD)
        return self._pooled(rows.table.take(held), rows.positions[held], traced=False)

    def labelled(self, label: str, piece: Piece) -> Sums:
        table = piece.table
        table = table.take(self.model.schema.labels.encode(table, table.position(label))[0] >= 0)
        return self._pooled(table, table.places(), traced=True)

    def _pooled(self, table: Table, positions: np.ndarray, traced: bool) -> Sums:
        if not len(table):
            return None
        read = self.model.schema.labelled(table, self.options)
        rows = read.rows
        batch = (N_BATCHES * uniform(positions if rows.groups is None else rows.groups, 2**32)).astype(
            np.intp
        )
        pool = Pool.of(self.model.scored(rows), self.marks, self.coarse, batch)
        shared = self.model.lineage.shared(rows) if traced else None
        return pool, shared, int(rows.hashes is None), Remarks.of(read.notes), Remarks.of(read.warnings)


def portable(model: Model) -> Model:
    """Without its out-of-fold scores, which are most of its size and which no worker needs."""
    return model if model.schema.labels.classes else replace(model, out_of_fold=Ranking(*np.zeros((3, 1))))


def score_held(model: Model, sample: Sample, sampled: Scored) -> Scoring:
    """One pass over the table of a sample, given the scores of the sample's held-out rows."""
    pooling = _Pooling.of(model, sample.scan.options, _Marks.of(sampled.score[sampled.y == 1]))
    scored = sample.scan.run("Scoring the holdout", partial(pooling.held, sample.split))[0].scored()
    then, now = int(sample.counts[HELD].sum()), int(scored.sizes().sum())
    changed = (
        f"{sample.table.name} changed between the passes: its holdout had {then:,} rows, and then {now:,}."
    )
    return Scoring(scored, warnings=[Note("table-changed", changed)] * (then != now))


def score_all(model: Model, scan: Scan) -> Scoring:
    """Two passes over labelled rows: the first scores only the positives."""
    label = label_name(model.schema, scan.head, scan.options)
    found = scan.run("Scoring the positives", partial(_positives, portable(model), scan.options, label))
    counts, positives = found or (None, None)
    pooling = _Pooling.of(model, scan.options, positives or _Marks(np.empty(0)))
    if not (sums := counts and scan.run("Scoring all rows", partial(pooling.labelled, label))):
        raise InputError(f"{scan.head.name} has no labelled rows.")
    pool, shared, n_unhashed, notes, warnings = sums
    distinct, times = counts.table(scan.head)
    left_out = model.schema.labels.encode(distinct, 0, times)[1]
    return Scoring(pool.scored(), [*notes.texts, *left_out], warnings.texts, shared, not n_unhashed)


def _positives(model: Model, options: ReadOptions, label: str, piece: Piece) -> Sums:
    table, marks = piece.table, None
    if (positive := model.schema.labels.encode(table, table.position(label))[0] == 1).any():
        marks = _Marks.of(model.scores(model.schema.labelled(table.take(positive), options).rows.X))
    return LabelCounts.of(table, label), marks
