"""The metrics of a model of many classes on unseen rows, with their intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from imbtk.core.errors import Note
from imbtk.data.cells import listing
from imbtk.metrics._class_scores import ClassScores
from imbtk.metrics._intervals import FEW_POSITIVES, intervals_of
from imbtk.metrics._metrics import RATES
from imbtk.metrics._objectives import Objective
from imbtk.metrics._scored import Scored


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
    #: Whether the model was then fitted again with these rows, so that the metrics describe its procedure.
    refitted: bool = False
    #: As for two classes.
    class_variance: float = 1.0

    @classmethod
    def of(
        cls,
        kind: str,
        scored: ClassScores,
        labels: Sequence[Any],
        objective: Objective,
        class_variance: float = 1.0,
    ) -> "ClassEvaluation":
        """A class's intervals are those of that class against the rest."""
        metrics, by_class = scored.metrics(), scored.by_class()
        rows = np.rint(scored.matrix(weighted=False)).astype(int)
        intervals = intervals_of(scored, ClassScores.metrics, class_variance)
        classes = []
        for code, label in enumerate(labels):
            own = {name: float(values[code]) for name, values in by_class.items()}
            found = intervals_of(scored.each[code], _class_figures, class_variance, most=400)
            spans = {name: [np.nan, np.nan] if np.isnan(own[name]) else found[name] for name in own}
            classes.append({"label": label, "n_rows": int(rows[code].sum()), **own, "intervals": spans})
        measure = objective.measure
        aim = {
            "text": objective.text,
            "measure": measure,
            "value": metrics[measure],
            "interval": intervals[measure],
        }
        return cls(
            kind, int(rows.sum()), metrics, intervals, classes, rows.tolist(), aim, False, class_variance
        )

    def summary(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "metrics"}

    def is_like(self, stored: dict[str, Any]) -> bool:
        """Whether its metrics can be compared with those of a stored evaluation, which needs the same classes."""
        now, then = ([each["n_rows"] > 0 for each in side] for side in (self.classes, stored["classes"]))
        return now == then

    def warnings(self, advice: str = "") -> list[Note]:
        found = []
        if absent := [each["label"] for each in self.classes if not each["n_rows"]]:
            text = f"No scored row is {listing(absent)}, so the means are over the other classes."
            found.append(Note("class-not-scored", text))
        if few := [each for each in self.classes if 0 < each["n_rows"] < FEW_POSITIVES]:
            named = ", ".join(f"{each['label']!r} ({each['n_rows']})" for each in few[:12])
            text = (
                f"Few rows were scored of {named}{', ...' * (len(few) > 12)}, so rely on the intervals of those classes. "
                f"The intervals of the mean metrics are too narrow in this case.{advice}"
            )
            found.append(Note("few-positives", text))
        return found


def _class_figures(rows: Scored, counts: np.ndarray | None) -> dict[str, float]:
    ranking, confusion = rows._tally(rows._weight(counts))
    rates = {name: float(RATES[name](confusion)) for name in ("recall", "precision", "f1")}
    return rates | {"average_precision": ranking.average_precision()}
