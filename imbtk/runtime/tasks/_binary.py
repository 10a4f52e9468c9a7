"""Two classes: one score, a calibration and a threshold. The positive class is 1."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.catalog import portfolios
from imbtk.core.errors import InputError, Note
from imbtk.data.schema import Rows
from imbtk.metrics import (
    METRICS,
    SWAPS,
    Calibration,
    Evaluation,
    Folded,
    Objective,
    OperatingPoint,
    Pool,
    Scored,
    blend_weights,
    coarse_marks,
    operating_point,
    plain_minimum_note,
    timeline_of,
)
from imbtk.runtime.nodes import Chain, Link, LogOdds, chain
from imbtk.runtime.tasks._task import OF_CLASS, Decision, Problem, Task

#: From this many rows in a fold, the quick members go first, since a fit cannot be stopped once it has begun.
_LARGE = 20_000
_QUICK = ("shallow_lightgbm", "under_bagging", "logistic", "smooth_lightgbm", "bagging_rusboost")
#: A kernel member stores 4 kB for each column.
_MOST_KERNEL_COLUMNS = 1000
#: On sparse columns, forests are worth their time for longer.
_MOST_SPARSE_ROWS = {"random_forest": _LARGE, "extra_trees": 100_000}
#: A pool has so many further marks among the negatives, for the plots.
_PLOT_MARKS = 2_000


class BinaryTask(Task):
    name, link = "two classes", "logistic"
    default_objective, metrics, example_metric = "g_mean", METRICS, "recall"
    positives_in_words = "{positives:,} positive and {negatives:,} negative rows"
    scored_type, swaps = Scored, SWAPS

    @property
    def outputs(self) -> list[str]:
        return ["prediction", "probability", "score"]

    def answers(self, score: Any, probability: Any, chosen: Any) -> list[Any]:
        return [probability, score]

    def decide(self, decision: Decision, score: Any, probability: Any) -> Any:
        return score > decision.threshold

    def by_class(self, probability: np.ndarray) -> np.ndarray:
        return np.column_stack([1 - probability, probability])

    def usual_class(self, decision: Decision) -> int:
        return 0

    def urgency(self, decision: Decision, frame: Any) -> Any:
        return frame["score"]

    def problems(self, rows: Rows) -> list[Problem]:
        return [Problem(rows, self.labels)]

    def portfolio(self, n_rows: int, n_columns: int) -> tuple[Mapping[str, Mapping[str, Any]], list[str]]:
        # The forest's cost grows fastest with the table, the shallow trees need many rows, and a kernel takes few.
        large = n_rows > _LARGE
        left_out = {"extra_trees" if large else "shallow_lightgbm"}
        left_out |= set(portfolios.KERNELS if large or n_columns > _MOST_KERNEL_COLUMNS else ())
        names = dict.fromkeys([*_QUICK * large, *portfolios.BINARY])
        return portfolios.BINARY, [name for name in names if name not in left_out]

    def sparse_portfolio(
        self, n_rows: int, n_columns: int
    ) -> tuple[Mapping[str, Mapping[str, Any]], list[str]]:
        known = {**portfolios.BINARY, **portfolios.WIDE_SPARSE}
        return known, [
            name for name in portfolios.WIDE_SPARSE if n_rows <= _MOST_SPARSE_ROWS.get(name, n_rows)
        ]

    def member(self, scorers: Sequence[Any], calibrations: Sequence[Any]) -> Chain:
        return chain(scorers[0], LogOdds(calibrations[0]))

    def blend_weights(self, outputs: np.ndarray, tested: Rows, favoured: Sequence[bool]) -> np.ndarray:
        best = int(np.argmin(np.average(np.logaddexp(0, outputs) - tested.y * outputs, 1, tested.weight)))
        return blend_weights(
            outputs, tested.y, tested.weight, np.eye(len(outputs))[best] if favoured[best] else None
        )

    def after_blend(self) -> list[Link]:
        return [Link("logistic")]

    def fit_decision(
        self, objective: Objective, tested: Rows, score: np.ndarray, scale: str, bounds: tuple[float, float]
    ) -> tuple[Decision, Scored, list[Note], list[Note]]:
        point = operating_point(objective, tested, score, scale, bounds)
        calibration = Calibration.fit(tested.y, score, scale, tested.weight)
        probability = calibration.probability(score)
        flagged = objective.flags(score, point.threshold, probability, tested.amount)
        scored = Scored.of_rows(tested, score, probability, flagged)
        decision = Decision(calibration=calibration, out_of_fold=scored.ranking(), threshold=point.threshold)
        decision.timeline = timeline_of(tested, score)
        if objective.confidence:  # other rows will set the threshold
            return decision, scored, [], []
        notes = (
            [plain_minimum_note(objective, scored)] if objective.minimum and point.reachable is None else []
        )
        if objective.column:
            text = (
                f"A row is flagged when its probability times its {objective.column!r} exceeds the expected cost of a "
                "false alarm. The threshold is used only for rows with no value in that column."
            )
            notes.append(Note("cost-for-each-row", text))
        return decision, scored, notes, minimum_warnings(objective, point)

    def check_class_sizes(
        self, rows: Rows, unit: np.ndarray, n_splits: int, by_group: bool, option: Callable[[int], str]
    ) -> None:
        holder, noun = (unit, "distinct rows") if rows.groups is None else (rows.groups, "groups")
        for code in (1, 0):
            if (count := len(pd.unique(holder[rows.y == code]))) < n_splits:
                way_out = f"The largest usable number of folds is {count}: use {option(count)}."
                raise InputError(
                    f"The class {self.names[code]!r} has only {count} {noun} to train on, too few for {n_splits} folds. "
                    + (
                        way_out
                        if count >= 2 and option(count)
                        else f"At least {max(2, count + 1)} are needed."
                    )
                )

    def labels_to_split(self, y: np.ndarray, unit: np.ndarray, takes_many: bool) -> np.ndarray:
        return (np.bincount(unit, y) > 0).astype(np.int8)

    def evaluate(
        self, kind: str, scored: Scored, objective: Objective, class_variance: float = 1.0
    ) -> Evaluation:
        return Evaluation.of(kind, scored, objective, class_variance)

    def lift(self, scored: Scored, metrics: dict[str, float], objective: Objective) -> dict[str, float]:
        lifts = {}
        for name, rows in ("precision", scored.alerts(objective)), ("average_precision", scored):
            chance = rows.weights() @ (rows.y == 1) / (rows.weights().sum() or np.nan)  # of picking at random
            lifts[name] = float(metrics[name] / (chance or np.nan))
        return lifts | ({"top": scored.value(objective) / objective.level} if objective.kind == "top" else {})

    def joined_folds(self, joined: Scored, parts: Sequence[Scored]) -> Scored:
        return Folded.of(joined, parts)

    def scored_first(self, y: np.ndarray) -> np.ndarray:
        return y == 1

    def pooling(
        self, decision: Decision, first_scores: np.ndarray, objective: Objective
    ) -> Callable[[Scored, np.ndarray], Any]:
        usual = decision.out_of_fold.scores
        marks = np.concatenate([first_scores, usual[:: 1 + len(usual) // _PLOT_MARKS], [decision.threshold]])
        return partial(
            Pool.of, marks=np.unique(marks), coarse=coarse_marks(first_scores), objective=objective
        )

    def describe(self, counts: Sequence[int] | None = None) -> dict[str, Any]:
        return {"positive_label": str(self.labels.positive)} if counts is None else {"n_positive": counts[1]}

    def in_words(self, counts: Sequence[str]) -> str:
        return f"{counts[1]} positives and {counts[0]} negatives"

    def own_parameters(self, found: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in found.items() if not str(key).startswith(OF_CLASS)}


def minimum_warnings(objective: Objective, point: OperatingPoint) -> list[Note]:
    if point.reachable is None:
        return []
    text = (
        f"No threshold reaches {objective.text} on the rows that set it. "
        f"The best {objective.kind} that can be reached is {point.reachable:.3f}, and the threshold is set for it."
    )
    return [Note("minimum-out-of-reach", text)]
