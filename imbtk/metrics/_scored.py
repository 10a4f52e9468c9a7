"""Labelled rows as a model scored them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError
from imbtk.metrics._budget import period_top, within_budget
from imbtk.metrics._metrics import RATES, Confusion, Ranking
from imbtk.metrics._objectives import Objective
from imbtk.metrics._slope import CalibrationLine

_OF_ROWS = ("weight", "amount", "sampling_weight", "time", "entity", "lead", "outcome")
_OF_ENTITIES = ("y", "score", "probability", "lead", "outcome")


def score_levels(marks: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Number the scores' levels, from 0 for the highest. Each sorted mark is a level, and so is each range between marks."""
    below = np.searchsorted(marks, scores)
    return 2 * (len(marks) - below) - (np.append(marks, np.nan)[below] == scores)


@dataclass(frozen=True)
class Scored:
    """One entry for each row. Methods take `counts`, how often each row occurs in a resample."""

    y: np.ndarray
    score: np.ndarray
    probability: np.ndarray
    flagged: np.ndarray
    weight: np.ndarray | None = None
    groups: np.ndarray | None = None
    #: The values of the objective's column, if it has one.
    amount: np.ndarray | None = None
    #: How many rows each entry stands for, where it is more than one. `weight` is then their total.
    count: Any = None
    #: As in `Rows`.
    sampling_weight: Any = None
    time: Any = None
    entity: Any = None
    lead: Any = None
    outcome: Any = None
    #: Marks the rows that were made up for an interval. Only some resamples count them.
    made_up: Any = None
    #: Whether resamples always reweight the rows, since dropping any would often lose a class.
    reweighted: ClassVar[bool] = False

    @classmethod
    def of_rows(cls, rows: Any, score: np.ndarray, probability: np.ndarray, flagged: np.ndarray) -> Self:
        """Take the labels, weights and times from `Rows`. Their groups, or else their entities, are the `groups`."""
        known = {name: getattr(rows, name) for name in _OF_ROWS}
        return cls(rows.y, score, probability, flagged, groups=rows.units, **known)

    @staticmethod
    def joined(parts: Sequence["Scored"]) -> "Scored":
        """Concatenate the parts. An array that some part lacks is left out."""
        arrays = {item.name: [getattr(part, item.name) for part in parts] for item in fields(Scored)}
        whole: Any = {k: np.concatenate(own) for k, own in arrays.items() if all(a is not None for a in own)}
        return type(parts[0])(**whole)

    def take(self, rows: np.ndarray) -> "Scored":
        arrays = {item.name: getattr(self, item.name) for item in fields(self)}
        return type(self)(**{k: own[rows] for k, own in arrays.items() if isinstance(own, np.ndarray)})

    def with_class_weights(self, factors: np.ndarray) -> Self:
        """Multiply each weight by its class's factor."""
        return replace(self, weight=self.weights() * factors[self.y])

    def sizes(self) -> np.ndarray:
        """The number of rows that each entry stands for."""
        return np.ones(len(self.y)) if self.count is None else self.count

    def weights(self) -> np.ndarray:
        """Each entry's weight, which is 1 where none was given."""
        return self._weight(None)

    def squared_weights(self) -> np.ndarray:
        return self.weights() ** 2

    def units(self) -> np.ndarray:
        """The number, from 0, of each entry's independent unit: its group, or else itself."""
        return (
            np.arange(len(self.y)) if self.groups is None else np.unique(self.groups, return_inverse=True)[1]
        )

    def single_rows(self) -> "Scored":
        """Entries that are one row each, with every positive and, if they have outcomes, every entity."""
        return self

    def resampled(self) -> "Scored":
        """The entries that intervals resample."""
        return self

    def extended(self, more: "Scored") -> "Scored":
        """Append made-up entries, which have weights and counts."""
        own = replace(self, weight=self.weights(), count=self.sizes(), made_up=np.zeros(len(self.y), bool))
        return Scored.joined([own, replace(more, made_up=np.ones(len(more.y), bool))])

    def class_probabilities(self) -> np.ndarray:
        """The probabilities as an array of (classes, rows)."""
        p = self.probability
        return np.array([1 - p, p]) if p.ndim == 1 else p.T

    def strata(self) -> np.ndarray:
        """For each row, the place of its class, from 0 for the rarest."""
        return (self.y != 1).astype(np.intp)

    def expected_confusion(self) -> np.ndarray:
        """The confusion matrix, by true class, that the probabilities lead one to expect."""
        chances, weight = self.class_probabilities(), self.weights()
        return np.array([np.bincount(self.flagged, weight * own, len(chances)) for own in chances])

    def confusion(self, counts: np.ndarray | None = None) -> Confusion:
        return Confusion.of(self.y, self.flagged, self._weight(counts))

    def ranking(self) -> Ranking:
        return Ranking.of(self.y, self.score, self.weight)

    def metrics(self, counts: np.ndarray | None = None) -> dict[str, float]:
        """All of METRICS. One that needs an absent class is NaN."""
        weight = self._weight(counts)
        (ranking, confusion), line = self._tally(weight), self._calibration_line
        expected = (weight * self.probability).sum()
        return {
            "roc_auc": ranking.roc_auc(),
            "average_precision": ranking.average_precision(),
            **{name: float(rate(confusion)) for name, rate in RATES.items()},
            "brier": float((weight * self._squared_error).sum() / (weight.sum() or np.nan)),
            "observed_over_expected": float((confusion.tp + confusion.fn) / (expected or np.nan)),
            "calibration_slope": float(line.slope) if counts is None else line.resampled_slope(weight),
        }

    def ranking_metrics(self, counts: np.ndarray | None = None) -> tuple[float, float]:
        """Just the ROC AUC and the average precision."""
        ranking = self._tally(self._weight(counts))[0]
        return ranking.roc_auc(), ranking.average_precision()

    def value(self, objective: Objective, counts: np.ndarray | None = None) -> float:
        if objective.period:
            alerts, first, settled = self.under_budget(objective)
            drawn = alerts.confusion(None if counts is None else counts[first])
            return float(objective.threshold_score(settled(drawn)))
        weight = self._weight(counts)
        if objective.column is not None:
            return float(-(weight * self.losses(objective, self.flagged)).sum() / (weight.sum() or np.nan))
        return objective.value(*self._tally(weight))

    def alerts(self, objective: Objective) -> "Scored":
        """The decisions that the objective judges. Under a budget, the top of each period is flagged.

        With entities, there is then one entry for each entity in each period, in an order that does not depend
        on the scores. It has the entity's highest score, and is positive if any of those rows is.
        """
        return self.under_budget(objective)[0] if objective.period else self

    def periods(self, budget: Objective) -> np.ndarray:
        if self.time is None or budget.period is None:
            raise InputError(
                f"The objective {budget.text} ranks rows within each period, so it needs their time column."
            )
        return budget.period.numbers(self.time)

    def under_budget(
        self, budget: Objective
    ) -> tuple["Scored", np.ndarray, Callable[[Confusion], Confusion]]:
        """The `alerts`, the first row of each, and a function that keeps a resample of them within the budget."""
        if budget not in self._budgets:  # every resample asks again
            alerts, first = self._rank(budget)
            inner = self._rank(replace(budget, level=int(0.75 * budget.level)))[0].confusion()
            self._budgets[budget] = alerts, first, partial(within_budget, alerts.confusion(), inner)
        return self._budgets[budget]

    def _rank(self, objective: Objective) -> tuple["Scored", np.ndarray]:
        period, first = self.periods(objective), np.arange(len(self.y))
        highest = {name: own for name in _OF_ENTITIES if (own := getattr(self, name)) is not None}
        if self.entity is not None:
            places = pd.DataFrame(highest | {"row": -first}).groupby([period, self.entity]).max()
            first, highest = -places["row"].to_numpy(), {name: places[name].to_numpy() for name in highest}
        own = replace(self.take(first), **highest)
        # Ties are broken at random, since a table may be sorted by its label.
        order, flagged = np.random.default_rng(0).permutation(len(first)), np.empty(len(first), bool)
        size = None if own.sampling_weight is None else own.sampling_weight[order]
        flagged[order] = period_top(own.score[order], period[first][order], objective.level, size=size)
        return replace(own, flagged=flagged), first

    @cached_property
    def _budgets(self) -> dict[Objective, Any]:
        return {}

    def losses(self, objective: Objective, flagged: np.ndarray | np.bool) -> np.ndarray:
        """What each row costs under a cost objective, given these flags."""
        miss: Any = objective.level if objective.column is None else self.amount
        return np.where(self.y == 1, ~flagged * miss, flagged * objective.false_alarm_cost)

    def costs(self, objective: Objective) -> dict[str, float]:
        """The total cost, and those of flagging no rows and all rows. Empty unless the objective is a cost."""
        if objective.kind != "cost":
            return {}
        own, nobody, everybody = (
            float((self.weights() * self.losses(objective, flagged)).sum())
            for flagged in (self.flagged, np.False_, np.True_)
        )
        return {
            "cost": own,
            "cost_flagging_nobody": nobody,
            "cost_flagging_everybody": everybody,
            "saving_against_nobody": nobody - own,
            "saving_against_everybody": everybody - own,
        }

    def _weight(self, counts: np.ndarray | None) -> np.ndarray:
        counts = np.ones(len(self.y)) if counts is None else counts
        return counts if self.weight is None else counts * self.weight

    def _tally(self, weight: np.ndarray) -> tuple[Ranking, Confusion]:
        cell, n_levels = self._cells
        sums = np.bincount(cell, weight, minlength=4 * n_levels).reshape(n_levels, 2, 2).astype(float)
        (tn, fp), (fn, tp) = np.einsum("lyf->yf", sums)  # several times as quick as `sum` on short axes
        negatives, positives = (sums[:, :, 0] + sums[:, :, 1]).T
        return Ranking(-np.arange(n_levels), positives, negatives), Confusion(tp, fp, fn, tn)

    @cached_property
    def _cells(self) -> tuple[np.ndarray, int]:
        """Each row's (level, label, flag) as one number, so that a resample needs no sorting.

        No metric depends on the order of the negatives between two positives, so they share a level.
        """
        marks = np.unique(self.score[self.y == 1])
        return 4 * score_levels(marks, self.score) + 2 * (self.y == 1) + self.flagged, 2 * len(marks) + 1

    @cached_property
    def _squared_error(self) -> np.ndarray:
        return (self.probability - self.y) ** 2

    @cached_property
    def _calibration_line(self) -> CalibrationLine:
        weight = self._weight(None if self.made_up is None else ~self.made_up)
        return CalibrationLine.fit(self.y, self.probability, weight)
