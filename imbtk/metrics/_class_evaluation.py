"""The figures of a model of many classes on unseen rows, with their intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betaincinv

from imbtk.core.errors import Note
from imbtk.data.cells import listing
from imbtk.metrics._class_scores import ClassScores
from imbtk.metrics._intervals import CONFIDENCE, FEW_POSITIVES, interval, resamples
from imbtk.metrics._objectives import Objective


@dataclass(frozen=True)
class ClassEvaluation:
    #: "holdout", "test_data" or "nested_cv".
    kind: str
    n_rows: int
    metrics: dict[str, float]
    intervals: dict[str, list[float]]
    #: Each has its `label`, `n_rows`, `recall`, `precision`, `f1` and `average_precision`, and their `intervals`.
    classes: list[dict[str, Any]]
    #: Rows, not weights: a line for each true class, and a column for each predicted one.
    confusion: list[list[int]]
    #: The objective's `text` and `measure`, with the `value` and `interval` of that.
    objective: dict[str, Any]
    #: Whether the model was then fitted again with these rows, so that the figures describe its procedure.
    refitted: bool = False

    @classmethod
    def of(
        cls, kind: str, scored: ClassScores, labels: Sequence[Any], objective: Objective
    ) -> "ClassEvaluation":
        """Percentile intervals of resamples within each class, widened where those would show too little."""
        (metrics, by_class), rows = scored.figures(), np.rint(scored.matrix(weighted=False)).astype(int)
        samples = [scored.figures(counts) for counts in resamples(scored)]
        intervals = {name: interval([sample[name] for sample, _ in samples]) for name in metrics}
        totals = {"recall": rows.sum(axis=1), "precision": rows.sum(axis=0)}
        classes = []
        for code, label in enumerate(labels):
            own = {name: float(values[code]) for name, values in by_class.items()}
            spans = {name: interval([sample[name][code] for _, sample in samples]) for name in own}
            for name, total in totals.items():
                if not np.isnan(own[name]):
                    spans[name] = _hull(spans[name], _exact_interval(own[name], total[code]))
            classes.append({"label": label, "n_rows": int(totals["recall"][code]), **own, "intervals": spans})
        measure = objective.measure
        aim = {"text": objective.text, "measure": measure, "value": metrics[measure]}
        return cls(
            kind,
            int(rows.sum()),
            metrics,
            intervals,
            classes,
            rows.tolist(),
            aim | {"interval": intervals[measure]},
        )

    def summary(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "metrics"}

    def is_like(self, stored: dict[str, Any]) -> bool:
        """Whether its metrics can be set beside a stored evaluation's. A mean over other classes cannot."""
        return [each["n_rows"] > 0 for each in self.classes] == [
            each["n_rows"] > 0 for each in stored["classes"]
        ]

    def warnings(self, advice: str = "Training with `outer_folds=5` scores every row instead.") -> list[Note]:
        found = []
        if absent := [each["label"] for each in self.classes if not each["n_rows"]]:
            text = f"No scored row is {listing(absent)}, so the means are over the other classes."
            found.append(Note("class-not-scored", text))
        if few := [each for each in self.classes if 0 < each["n_rows"] < FEW_POSITIVES]:
            named = ", ".join(f"{each['label']!r} ({each['n_rows']})" for each in few[:12])
            advice = f" {advice}" * (self.kind == "holdout")
            text = (
                f"Too few rows were scored to say much of {named}{', ...' * (len(few) > 12)}: read each class's "
                f"intervals. Those of the means understate that doubt.{advice}"
            )
            found.append(Note("few-positives", text))
        return found


def _exact_interval(fraction: float, n: int) -> list[float]:
    """Clopper and Pearson's. Resamples of a handful of rows vary too little, and not at all around 0 or 1."""
    hits, tail = fraction * n, (1 - CONFIDENCE) / 2
    return [
        float(betaincinv(hits, n - hits + 1, tail)) if fraction > 0 else 0.0,
        float(betaincinv(hits + 1, n - hits, 1 - tail)) if fraction < 1 else 1.0,
    ]


def _hull(first: list[float], second: list[float]) -> list[float]:
    return [float(np.fmin(first[0], second[0])), float(np.fmax(first[1], second[1]))]
