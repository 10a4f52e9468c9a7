"""Many classes: a probability for each, a softmax, and an offset for each in place of a threshold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from imbtk.core.catalog import portfolios
from imbtk.core.errors import InputError, Note
from imbtk.data.schema import Labels, Rows
from imbtk.metrics import (
    CLASS_METRICS,
    CLASS_RATES,
    CLASS_SWAPS,
    ClassCalibration,
    ClassEvaluation,
    ClassPool,
    ClassScores,
    Objective,
    Scored,
    class_offsets,
    decide,
    mixture_weights,
    rarity,
)
from imbtk.runtime.nodes import Chain, Stack, calibrated, chain
from imbtk.runtime.tasks._task import OF_CLASS, Decision, Problem, Task

#: A forest's size grows with its rows times its classes. Beyond this many, there is none unless it is named.
_MOST_FOREST_CELLS = 150_000
#: From fewer rows, a class is not learned at all; and it is learned mostly by luck.
_FEWEST, _FEW = 2, 10
_WAYS_OUT = "Collect more rows, merge the class into a related one, or blank its label to leave it out."
_FOR_TWO = "{what} is for two classes, and this model has {n_classes}."


class MulticlassTask(Task):
    name, link = "many classes", "softmax"
    # The G-mean is 0 as soon as one class is missed, which a tiny class often is.
    default_objective, metrics, example_metric = "balanced_accuracy", CLASS_METRICS, "balanced_accuracy"
    positives_in_words = (
        "{negatives:,} rows of the commonest class, and {positives:,} of the others, which count as positives"
    )
    scored_type, swaps = ClassScores, CLASS_SWAPS
    unsupported: ClassVar[Mapping[str, str]] = {
        "threshold": f"{_FOR_TWO} For a rule of your own, use the columns probability_LABEL.",
        "prevalence": f"{_FOR_TWO} Give each class's rows their weight in a column, with `weight=`.",
        "shapes": f"{_FOR_TWO} To train on one class, use `positive=` and `negative='rest'`.",
        "directions": f"{_FOR_TWO} To train on one class, use `positive=` and `negative='rest'`.",
        "top": f"{_FOR_TWO} The first rows of `worklist=True` are the most urgent.",
        "rethreshold": f"{_FOR_TWO} To set its offsets for another objective, use retrain with `objective=`. "
        "For another population, use retrain on that population's rows.",
        "pinned threshold": "A threshold is for two classes, so it cannot be pinned or limited here. Many classes are "
        "decided by an offset for each, which follows `objective=`.",
        "tuned blend": "With many classes auto runs no study, so {what} can only be pinned.",
        "shared study": "With `multiclass=True`, each class has a study of its own, which cannot be shared. Leave out "
        "`storage=` and `study=`.",
    }

    @classmethod
    def check_objective(cls, objective: Objective) -> None:
        if objective.kind not in CLASS_RATES:
            raise InputError(
                f"The objective {objective.text} is for two classes. With many, `objective=` is one of "
                f"{', '.join(CLASS_RATES)}. For any other objective, train on one class "
                "with `positive=` and `negative='rest'`."
            )

    @property
    def outputs(self) -> list[str]:
        return ["prediction", "probability", *(f"probability_{label}" for label in self.labels.classes)]

    def answers(self, score: Any, probability: Any, chosen: Any) -> list[Any]:
        return [np.take_along_axis(probability, np.expand_dims(chosen, -1), -1)[..., 0], *probability.T]

    def decide(self, decision: Decision, score: Any, probability: Any) -> Any:
        return decide(probability, decision.offsets)

    def by_class(self, probability: np.ndarray) -> np.ndarray:
        return probability

    def usual_class(self, decision: Decision) -> int:
        return int(np.argmax(decision.out_of_fold.sum(axis=1)))

    def urgency(self, decision: Decision, frame: Any) -> Any:
        return 1 - frame[self.outputs[2 + self.usual_class(decision)]]

    def as_binary(self, decision: Decision, scored: Scored) -> Scored:
        return ClassScores.of(scored).against(self.usual_class(decision))

    def binary_probability(self, decision: Decision, score: np.ndarray) -> np.ndarray:
        return score

    def problems(self, rows: Rows) -> list[Problem]:
        """Each class against the rest."""
        return [
            Problem(
                _where(rows, rows.y == code),
                Labels(label, f"not {label}", "negative"),
                f"{OF_CLASS}{label}].",
            )
            for code, label in enumerate(self.labels.classes)
        ]

    def one_problem(self, rows: Rows) -> Problem:
        label = self.labels.classes[code := int(np.argmax(np.bincount(rows.y, rows.sampling_weight)))]
        return Problem(_where(rows, rows.y != code), Labels(f"not {label}", label))

    def can_learn(self, y: np.ndarray) -> bool:
        return bool(y.sum() >= _FEWEST)

    def problem_objective(self, objective: Objective) -> Objective:
        """The ranking, as the offsets come later."""
        return Objective.parse("average_precision" if objective.kind == "macro_f1" else "roc_auc")

    def portfolio(self, n_rows: int, n_columns: int) -> tuple[Mapping[str, Mapping[str, Any]], list[str]]:
        left_out = ("extra_trees", "random_forest") if n_rows * len(self.names) > _MOST_FOREST_CELLS else ()
        return portfolios.MULTICLASS, [name for name in portfolios.MULTICLASS if name not in left_out]

    def member(self, scorers: Sequence[Any], calibrations: Sequence[Any]) -> Chain:
        return chain(Stack([*map(calibrated, scorers, calibrations)]))

    def blend_weights(self, outputs: np.ndarray, tested: Rows, favoured: Sequence[bool]) -> np.ndarray:
        return mixture_weights(tested.y, outputs, tested.weight)

    def fit_decision(
        self, objective: Objective, tested: Rows, score: np.ndarray, scale: str, bounds: tuple[float, float]
    ) -> tuple[Decision, Scored, list[Note], list[Note]]:
        calibration = ClassCalibration.fit(tested.y, score, tested.weight)
        probability = calibration.probability(score)
        offsets = class_offsets(objective, tested.y, probability, tested.weight)
        chosen = decide(probability, offsets)
        scored = ClassScores.of_rows(tested, score, probability, chosen)
        in_rows = replace(scored, weight=tested.sampling_weight).matrix()
        return Decision(calibration=calibration, out_of_fold=in_rows, offsets=offsets), scored, [], []

    def check_class_sizes(
        self, rows: Rows, unit: np.ndarray, n_splits: int, by_group: bool, option: Callable[[int], str]
    ) -> None:
        """Two classes must be in every fold. The others may be as small as they like."""
        fewest, second = n_splits if by_group else min(3, max(n_splits, 2)), np.sort(self._sizes(rows))[-2]
        if second < fewest:
            fewer = f" Or use fewer folds: {option(second)}." if second >= 2 and option(second) else ""
            named = self._smaller_than(fewest, rows)
            raise InputError(f"{named}, and at least two classes need {fewest}. Collect more.{fewer}")

    def labels_to_split(self, y: np.ndarray, unit: np.ndarray, takes_many: bool) -> np.ndarray:
        order = np.lexsort([rarity(y), unit])  # copies that differ in their label go by the rarest of them
        y = y[order][np.unique(unit[order], return_index=True)[1]]
        return y if takes_many else (y != np.argmax(np.bincount(y))).astype(np.int8)

    def absent_class(self, y: np.ndarray, learned_from: bool = False) -> list[Any]:
        """Two classes are enough to learn from, and the metrics do without a class that is not scored."""
        return super().absent_class(y) if learned_from and np.count_nonzero(np.bincount(y)) < 2 else []

    def size_warnings(self, rows: Rows) -> list[Note]:
        named = self._smaller_than(_FEW, rows)
        text = f"{named}, which is too few to learn from. It may never be predicted. {_WAYS_OUT}"
        return [Note("small-class", text)] if named else []

    def _sizes(self, rows: Rows) -> pd.Series:
        """For each class, its distinct rows or, where there are groups, the groups that hold it."""
        holder = rows.hashes if rows.groups is None else rows.groups
        sizes = pd.Series(np.arange(len(rows)) if holder is None else holder).groupby(rows.y).nunique()
        return sizes.reindex(range(len(self.names)), fill_value=0)

    def _smaller_than(self, fewest: int, rows: Rows) -> str:
        small = [
            f"{self.names[code]!r} has only {n}" for code, n in enumerate(self._sizes(rows)) if n < fewest
        ]
        more = f" (and {len(small) - 8} more classes are as small)" if len(small) > 8 else ""
        noun = "distinct rows" if rows.groups is None else "groups"
        return f"Of the {noun} to train on, the class {', '.join(small[:8])}{more}" if small else ""

    def evaluate(
        self, kind: str, scored: Scored, objective: Objective, class_variance: float = 1.0
    ) -> ClassEvaluation:
        return ClassEvaluation.of(kind, ClassScores.of(scored), self.names, objective, class_variance)

    def lift(self, scored: Scored, metrics: dict[str, float], objective: Objective) -> dict[str, float]:
        # Guessing gets one over the number of classes, in both metrics.
        n_present = int((ClassScores.of(scored).matrix().sum(axis=1) > 0).sum())
        return {name: n_present * metrics[name] for name in ("balanced_accuracy", "macro_average_precision")}

    def pooling(
        self, decision: Decision, first_scores: np.ndarray, objective: Objective
    ) -> Callable[[Scored, np.ndarray], Any]:
        return ClassPool.of

    def describe(self, counts: Sequence[int] | None = None) -> dict[str, Any]:
        if counts is None:
            return {"classes": [*map(str, self.names)]}
        return {"classes": dict(zip(self.names, counts, strict=True))}

    def flagged_in_words(self, decision: Decision) -> str:
        return f"Flagged, as not {self.names[self.usual_class(decision)]!r},"

    def in_words(self, counts: Sequence[str]) -> str:
        return ", ".join(
            f"{count} rows of {label!r}" for label, count in zip(self.names, counts, strict=True)
        )


def _where(rows: Rows, positive: np.ndarray) -> Rows:
    return replace(rows, y=positive.astype(np.int8))
