"""The fitted model of many classes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError
from imbtk.data.io import ReadOptions, Table
from imbtk.data.schema import Columns, Rows
from imbtk.metrics import ClassScores, Scored, decide
from imbtk.runtime.model._model import Model


@dataclass
class MulticlassModel(Model):
    """A model that gives each of its `classes_` a probability, and predicts one. It has no threshold.

    `predict_frame` and `predict_one` give `prediction`, its `probability`, and `probability_LABEL` for each class.
    `explain` and the reasons are those of the predicted class.

    Attributes
    ----------
    offsets : ndarray
        For each class, what is added to the logarithm of its probability before the highest is chosen.
    """

    #: A `Mixture`, and a `ClassCalibration`.
    scorer: Any
    calibration: Any
    threshold: Any
    #: The confusion matrix, in rows.
    out_of_fold: Any
    offsets: np.ndarray = field(kw_only=True)

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted, as for the columns of `predict_proba`."""
        return self.schema.labels.decode(np.arange(len(self.offsets)))

    @property
    def usual_class(self) -> int:
        """The number of the commonest class. A row that is predicted as any other counts as flagged."""
        return int(np.argmax(self.out_of_fold.sum(axis=1)))

    @property
    def outputs(self) -> list[str]:
        return [
            "prediction",
            "probability",
            *(f"probability_{label}" for label in self.schema.labels.classes),
        ]

    def refuse(self, what: str, way_out: str) -> InputError:
        """The error for something that only a model of two classes can do."""
        return InputError(f"{what} is for two classes, and this model has {len(self.offsets)}. {way_out}")

    def check_no_threshold(self, score: float | None, probability: float | None) -> None:
        if score is not None or probability is not None:
            raise self.refuse(
                "`probability_threshold=`" if score is None else "`score_threshold=`",
                "For a rule of your own, use the columns probability_LABEL.",
            )

    def flags(self, score: Any, amount: Any) -> Any:
        return decide(self.calibration.probability(score), self.offsets)

    def predict_piece(
        self,
        table: Table,
        X: Columns,
        options: ReadOptions,
        score_threshold: float | None,
        probability_threshold: float | None,
        tell: Callable[[str], None] | None = None,
    ) -> pd.DataFrame:
        self.check_no_threshold(score_threshold, probability_threshold)
        probability = self.calibration.probability(self.scores(X))
        chosen = decide(probability, self.offsets)
        columns = self.schema.labels.decode(chosen), probability[np.arange(len(X)), chosen], *probability.T
        return pd.DataFrame(dict(zip(self.outputs, columns, strict=True)))

    def _answer(
        self,
        reader: Any,
        record: tuple[list[float], Any],
        score_threshold: float | None,
        probability_threshold: float | None,
    ) -> dict[str, Any]:
        self.check_no_threshold(score_threshold, probability_threshold)
        quick, values = self._row_scorer, record[0]
        probability = self.calibration.probability(
            quick(values) if quick else self.scorer(reader.typed(values))[0]
        )
        chosen, each = int(decide(probability, self.offsets)), probability.tolist()
        return dict(zip(self.outputs, [self.schema.labels.classes[chosen], each[chosen], *each], strict=True))

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row. With the `offsets`, it need not be the most probable one."""
        return self.schema.labels.decode(decide(self.predict_proba(X), self.offsets))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, with one column for each of `classes_`. A row sums to 1."""
        return self.calibration.probability(self.scores(self.schema.transform(X)))

    def encoding_notes(self) -> list[str]:
        """None: each class encodes the columns in its own way, and a list of all would be no help."""
        return []

    def scored(self, rows: Rows) -> ClassScores:
        probability = self.calibration.probability(self.scores(rows.X))
        chosen = decide(probability, self.offsets)
        return ClassScores(rows.y, probability, probability, chosen, rows.weight, rows.groups)

    def in_two(self, scored: Scored) -> Scored:
        return ClassScores.of(scored).against(self.usual_class)

    def flagged(self, frame: pd.DataFrame) -> np.ndarray:
        return (frame["prediction"] != self.schema.labels.classes[self.usual_class]).to_numpy()

    def urgency(self, frame: pd.DataFrame) -> pd.Series:
        return 1 - frame[self.outputs[2 + self.usual_class]]
