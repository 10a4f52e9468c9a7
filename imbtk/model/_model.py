"""The fitted model: the whole recipe, from raw rows to labels."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from imbtk.decision import Calibration, Ranking, Scored
from imbtk.errors import InputError
from imbtk.io import ReadOptions
from imbtk.model._pipeline import Blend, Pipeline
from imbtk.schema import Rows, Schema


@dataclass(frozen=True)
class Lineage:
    """Which rows a model was trained on, as hashes."""

    rows: np.ndarray
    groups: np.ndarray | None
    last_time: float | None

    @classmethod
    def of(cls, rows: Rows, subset: np.ndarray) -> "Lineage":
        return cls(
            np.empty(0, np.uint64) if rows.hashes is None else np.unique(rows.hashes[subset]),
            None if rows.groups is None else np.unique(rows.groups[subset]),
            None if rows.time is None else float(rows.time[subset].max()),
        )

    def seen_rows(self, rows: Rows) -> np.ndarray | None:
        """Which rows were trained on; None when the columns that identify a row are not all there."""
        return None if rows.hashes is None else np.isin(rows.hashes, self.rows)

    def seen_groups(self, rows: Rows) -> np.ndarray | None:
        return None if rows.groups is None or self.groups is None else np.isin(rows.groups, self.groups)

    def overlap(self, rows: Rows, name: str) -> list[str]:
        """A warning for each way in which the rows of the table `name` are not new."""
        early = None if rows.time is None or self.last_time is None else rows.time < self.last_time
        ways = {
            "are also training rows": self.seen_rows(rows),
            "are in groups that are trained on": self.seen_groups(rows),
            "are from before the end of the training data": early,
        }
        return [
            f"{which.sum():,} of the {len(rows):,} rows of {name} {what}, which flatters the model."
            for what, which in ways.items()
            if which is not None and which.any()
        ]


@dataclass
class Model:
    """A fitted recipe. Its methods take raw rows: a data frame, an array, or the path of a file.

    Attributes
    ----------
    threshold : float
        A row is positive when its `score` exceeds it.
    recipe : dict
        The content of its recipe file.
    evaluation : dict or None
        How it was evaluated, and with what result.
    """

    schema: Schema
    scorer: Pipeline | Blend
    calibration: Calibration
    threshold: float
    recipe: dict[str, Any]
    #: Each component's kind, name, distribution and version.
    components: list[dict[str, str]]
    out_of_fold: Ranking
    lineage: Lineage
    #: A few made-up rows, as `Schema.typed` takes them, whose scores must not change when the model is loaded.
    probes: dict[str, Any]
    evaluation: dict[str, Any] | None = None
    #: Arguments of `train` that neither the recipe nor the schema holds, for `retrain`.
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def positive_label(self) -> Any:
        return self.schema.labels.positive

    @property
    def classes_(self) -> np.ndarray:
        """The two labels, sorted, as for the columns of `predict_proba`."""
        return np.sort(self.schema.labels.decode(np.array([False, True])))

    def predict_frame(
        self,
        X: Any,
        *,
        score_threshold: float | None = None,
        probability_threshold: float | None = None,
        **read_options: Any,
    ) -> pd.DataFrame:
        """`prediction`, `probability` (calibrated, of the positive class) and `score` for each row.

        Either threshold, if given, replaces the model's own for this call. `read_options` are as for `train`.
        """
        check_thresholds(score_threshold, probability_threshold)
        score = self.scorer.score(self.schema.transform(X, ReadOptions(**read_options)))
        probability = self.calibration.probability(score)
        if probability_threshold is not None:
            flagged = probability > probability_threshold
        else:
            flagged = score > (self.threshold if score_threshold is None else score_threshold)
        return pd.DataFrame(
            {"prediction": self.schema.labels.decode(flagged), "probability": probability, "score": score},
            index=X.index if isinstance(X, pd.DataFrame) and len(X) == len(score) else None,
        )

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row, at the model's threshold."""
        return self.schema.labels.decode(self.scorer.score(self.schema.transform(X)) > self.threshold)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, with one column for each of `classes_`."""
        positive = self.calibration.probability(self.scorer.score(self.schema.transform(X)))
        columns = [1 - positive, positive]
        return np.column_stack(columns if self.classes_[1] == self.positive_label else columns[::-1])

    def probe_scores(self) -> np.ndarray:
        # Format 1 kept its probes as the matrix that the first stage makes of typed columns.
        return self.scorer.score(
            self.probes["matrix"] if "matrix" in self.probes else self.schema.typed(self.probes)
        )

    def scored(self, rows: Rows) -> Scored:
        score = self.scorer.score(rows.X)
        probability = self.calibration.probability(score)
        return Scored(rows.y, score, probability, score > self.threshold, rows.weight, rows.groups)


def check_thresholds(score: float | None, probability: float | None) -> None:
    if score is not None and probability is not None:
        raise InputError("Give a score threshold or a probability threshold, not both.")
    if score is not None and np.isnan(score):
        raise InputError("The score threshold must be a number.")
    if probability is not None and not 0 <= probability <= 1:
        raise InputError(f"The probability threshold must be from 0 to 1; got {probability}.")
