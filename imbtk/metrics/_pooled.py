"""Sums up any number of scored rows in bounded memory, so that they give the same metrics as the rows would."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from imbtk.metrics._budget import period_top
from imbtk.metrics._objectives import Objective
from imbtk.metrics._scored import Scored, score_levels

#: Whole batches are resampled, which gives a standard error to within 4%.
N_BATCHES = 400
_BATCH_MARKS = 64
#: Under a budget, the rows that are not kept are resampled in so many parts.
_MOST_ENTRIES = 20_000
_N, _WEIGHT, _SQUARED_WEIGHT, _PROBABILITY, _ERROR, _AMOUNT = range(6)


@dataclass(frozen=True)
class Pooled(Scored):
    """Each entry stands for rows of one label, flag and level of score. `weight` is their total."""

    squared_weight: Any = None
    #: The mean squared error of their probabilities.
    error: Any = None
    #: The same rows on fewer levels, with their batches as `groups`.
    batches: Any = None
    #: Under a budget or with outcomes, the rows that `_kept` chooses.
    kept: Any = None

    def squared_weights(self) -> np.ndarray:
        return self.squared_weight

    def with_class_weights(self, factors: np.ndarray) -> Self:
        return replace(
            super().with_class_weights(factors),
            squared_weight=self.squared_weight * factors[self.y] ** 2,
            batches=self.batches and self.batches.with_class_weights(factors),
        )

    def single_rows(self) -> Scored:
        return self.kept

    def _rank(self, objective: Objective) -> tuple[Scored, np.ndarray]:
        """The rows that were not kept are negative and not flagged. Each counts once, whatever its entity."""
        kept, n_rest = self.kept, int(self.count.sum()) - len(self.kept.y)
        top = replace(kept, score=np.where(_in_top(kept, objective), kept.score, -np.inf))
        alerts = top._rank(objective)[0]
        count = np.diff(np.linspace(0, n_rest, min(n_rest, _MOST_ENTRIES) + 1).round())
        rest = replace(
            alerts.take(np.zeros(len(count), np.intp)),
            y=np.zeros(len(count), alerts.y.dtype),
            flagged=np.zeros(len(count), bool),
            count=count,
            weight=count * max(0, self.weights().sum() - kept.weights().sum()) / max(n_rest, 1),
            groups=np.arange(len(count), dtype=np.uint64),
        )
        return alerts.extended(rest), np.arange(0)

    def resampled(self) -> Scored:
        return self.batches

    def extended(self, more: Scored) -> Scored:
        return replace(super().extended(more), error=np.append(self.error, more._squared_error))  # type: ignore[call-arg]

    @cached_property
    def _squared_error(self) -> np.ndarray:
        return super()._squared_error if self.error is None else self.error


@dataclass(frozen=True, eq=False)
class Pool:
    """Sums over scored rows. Pools with the same marks add up.

    No metric depends on the order of the negatives between two positives. So with every positive's score among
    the marks, the metrics are exact. Only the calibration slope is approximate.
    """

    #: By sum, and by level, label and flag.
    sums: np.ndarray
    #: The highest score on each level.
    scores: np.ndarray
    #: By sum, and by batch, coarser level, label and flag.
    batch_sums: np.ndarray
    objective: Objective | None = None
    kept: Scored | None = None

    @classmethod
    def of(
        cls,
        scored: Scored,
        draws: np.ndarray,
        marks: np.ndarray,
        coarse: np.ndarray,
        objective: Objective | None = None,
    ) -> "Pool":
        """`draws` are from 0 to 1, and give each row its batch. `coarse` is from `coarse_marks`."""
        batch = (N_BATCHES * draws).astype(np.intp)
        weight = scored.weights()
        amount = 0 if scored.amount is None else np.nan_to_num(scored.amount)
        p, kind = scored.probability, 2 * (scored.y == 1) + scored.flagged
        terms = None, weight, weight**2, weight * p, weight * (p - scored.y) ** 2, weight * amount

        def sums(level: np.ndarray, n_levels: int) -> np.ndarray:
            cell = 4 * level + kind
            return np.array([np.bincount(cell, term, 4 * n_levels) for term in terms], float)

        # A score's last digits may depend on the rows that are scored with it, so a positive takes the nearest mark.
        score, positive = scored.score.astype(float), scored.y == 1
        score[positive] = marks[np.searchsorted((marks[:-1] + marks[1:]) / 2, score[positive])]
        level, highest = score_levels(marks, score), np.full(2 * len(marks) + 1, -np.inf)
        np.maximum.at(highest, level, scored.score)
        per_batch = 2 * _BATCH_MARKS + 1
        by_batch = sums(batch * per_batch + score_levels(coarse, score), N_BATCHES * per_batch)
        return cls(sums(level, len(highest)), highest, by_batch, objective, _kept([scored], objective))

    def __add__(self, other: "Pool") -> "Pool":
        return Pool(
            self.sums + other.sums,
            np.maximum(self.scores, other.scores),
            self.batch_sums + other.batch_sums,
            self.objective,
            self.kept and other.kept and _kept([self.kept, other.kept], self.objective),
        )

    def scored(self) -> Pooled:
        cells = np.flatnonzero(self.batch_sums[_N])
        batch, level = np.divmod(cells // 4, 2 * _BATCH_MARKS + 1)
        batches = replace(_entries(self.batch_sums, cells, -level.astype(float)), groups=batch)
        cells = np.flatnonzero(self.sums[_N])
        return replace(_entries(self.sums, cells, self.scores[cells // 4]), batches=batches, kept=self.kept)


def _kept(parts: list[Scored], objective: Objective | None) -> Scored | None:
    """The rows that a budget and outcomes need: the positives, the top of each period, and a row of each entity."""
    if objective is None or (objective.period is None and parts[0].outcome is None):
        return None
    rows = Scored.joined(parts)
    kept = (rows.y == 1) | (_in_top(rows, objective) if objective.period else False)
    if rows.outcome is not None:
        kept[np.unique(rows.entity, return_index=True)[1]] = True
    return rows.take(kept)


def _in_top(rows: Scored, objective: Objective) -> np.ndarray:
    return period_top(rows.score, rows.periods(objective), objective.level, rows.entity)


def coarse_marks(positives: np.ndarray) -> np.ndarray:
    """A few of the positives' sorted scores."""
    chosen = np.linspace(0, len(positives) - 1, min(len(positives), _BATCH_MARKS))
    return np.unique(positives[chosen.astype(np.intp)])


def _entries(all_sums: np.ndarray, cells: np.ndarray, score: np.ndarray) -> Pooled:
    sums = all_sums[:, cells]
    means = sums / np.where(sums[_WEIGHT] > 0, sums[_WEIGHT], 1)
    return Pooled(
        (cells // 2 % 2).astype(np.int8),
        score,
        means[_PROBABILITY],
        cells % 2 == 1,
        sums[_WEIGHT],
        amount=means[_AMOUNT],
        count=sums[_N],
        squared_weight=sums[_SQUARED_WEIGHT],
        error=means[_ERROR],
    )
