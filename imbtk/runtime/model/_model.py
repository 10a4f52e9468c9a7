"""The fitted model: the whole recipe, from raw rows to labels."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from imbtk.core.errors import ImbtkWarning, InputError
from imbtk.data.io import DEFAULT_OPTIONS, ReadOptions, Table, read_table
from imbtk.data.schema import Columns, RecordReader, Rows, Schema
from imbtk.metrics import Calibration, Objective, Ranking, Scored
from imbtk.runtime.model._changes import Watch
from imbtk.runtime.model._profile import Profile
from imbtk.runtime.nodes import Chain, in_blocks, row_scorer

if TYPE_CHECKING:
    from imbtk.explain import Explainer

#: Up to this many rows are quicker one by one.
FEW_ROWS = 16
_MOST_REASONS = 100


@dataclass(frozen=True)
class Lineage:
    """Which rows a model was trained on, as hashes."""

    rows: np.ndarray
    groups: np.ndarray | None
    last_time: float | None
    #: Whether the rows are a sample of a table's training part, with more than their share of the positives.
    sampled: bool = False

    @classmethod
    def of(cls, rows: Rows, subset: np.ndarray) -> "Lineage":
        return cls(
            np.empty(0, np.uint64) if rows.hashes is None else np.unique(rows.hashes[subset]),
            None if rows.groups is None else np.unique(rows.groups[subset]),
            None if rows.time is None else float(rows.time[subset].max()),
            rows.stands_for is not None and bool((rows.stands_for > 1).any()),
        )

    def seen_rows(self, rows: Rows) -> np.ndarray | None:
        """Which rows were trained on; None when the columns that identify a row are not all there."""
        return None if rows.hashes is None else _among(rows.hashes, self.rows)

    def seen_groups(self, rows: Rows) -> np.ndarray | None:
        return None if rows.groups is None or self.groups is None else _among(rows.groups, self.groups)

    def training_side(self, rows: Rows) -> np.ndarray:
        """Of a table that shares rows with a sample: those that the split would have given to training.

        Leaving out only the sampled rows would take the positives and leave their negatives. The holdout had
        the latest times or the lowest hashes, so this goes by those.
        """
        seen = self.seen_rows(rows) if self.sampled else None
        if seen is None or rows.hashes is None or seen[rows.y != 0].sum() <= 0.01 * (rows.y != 0).sum():
            return np.zeros(len(rows), bool)
        if rows.time is not None and self.last_time is not None:
            return rows.time <= self.last_time
        if rows.groups is not None and self.groups is not None:
            return rows.groups >= self.groups[0]
        return rows.hashes >= self.rows[0]

    def shared(self, rows: Rows) -> np.ndarray:
        """How many rows there are; and how many are training rows, are in their groups, and are before their end."""
        early = None if rows.time is None or self.last_time is None else rows.time < self.last_time
        ways = self.seen_rows(rows), self.seen_groups(rows), early
        return np.array([len(rows), *(0 if which is None else which.sum() for which in ways)])

    def overlap(self, shared: np.ndarray, name: str) -> list[str]:
        """A warning for each way in which the rows of the table `name` are not new, given their `shared`."""
        ways = (
            "are in the sample that the model learned from" if self.sampled else "are also training rows",
            "are in groups that are trained on",
            "are from before the end of the training data",
        )
        return [
            f"{count:,} of the {shared[0]:,} rows of {name} {what}, which flatters the model."
            for what, count in zip(ways, shared[1:], strict=True)
            if count
        ]


def _among(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """`known` is sorted. `np.isin` would sort it again for each piece of a table."""
    return np.searchsorted(known, hashes, "right") > np.searchsorted(known, hashes)


@dataclass
class Model:
    """A fitted recipe. Its methods take raw rows: a data frame, an array, or the path of a file.

    Attributes
    ----------
    threshold : float
        A row is positive when its `score` exceeds it. Under ``cost=COLUMN:5``, only a row with no value there.
    recipe : dict
        The content of its recipe file.
    evaluation : dict or None
        How it was evaluated, and with what result.
    guarantee : dict or None
        Under a floor with a confidence: whether it is `met`, and the lower `bound` of its `metric`.
    """

    schema: Schema
    scorer: Chain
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
    guarantee: dict[str, Any] | None = None
    #: Arguments of `train` that neither the recipe nor the schema holds, for `retrain`.
    settings: dict[str, Any] = field(default_factory=dict)
    #: None in a model of format 1.
    profile: Profile | None = None
    #: What `explain` sets a row against. None in a model of format 1.
    background: dict[str, Any] | None = None

    @property
    def positive_label(self) -> Any:
        return self.schema.labels.positive

    @property
    def objective(self) -> Objective:
        return Objective.parse(self.recipe["objective"])

    @property
    def classes_(self) -> np.ndarray:
        """The two labels, sorted, as for the columns of `predict_proba`."""
        pair = self.schema.labels.decode(np.array([False, True]))
        # Such labels as 1 and "not 1" have no order but as text.
        return pair[np.argsort(pair.astype(str))] if any(isinstance(x, str) for x in pair) else np.sort(pair)

    @property
    def outputs(self) -> list[str]:
        """The columns of `predict_frame`, without reasons."""
        return ["prediction", "probability", "score"]

    def flagged(self, frame: pd.DataFrame) -> np.ndarray:
        """Which rows of a `predict_frame` belong on a worklist."""
        return (frame["prediction"] == self.schema.labels.decode([True])[0]).to_numpy()

    def urgency(self, frame: pd.DataFrame) -> pd.Series:
        """What ranks those rows, the highest first."""
        return frame["score"]

    def predict_frame(
        self,
        X: Any,
        *,
        score_threshold: float | None = None,
        probability_threshold: float | None = None,
        reasons: int = 0,
        **read_options: Any,
    ) -> pd.DataFrame:
        """`prediction`, `probability` (calibrated, of the positive class) and `score` for each row.

        Either threshold, if given, replaces the model's own for this call. `reasons` adds that many of the columns
        that raise a row's probability most. `read_options` are as for `train`.
        """
        check_thresholds(score_threshold, probability_threshold)
        check_reasons(reasons)
        watch, options = Watch(self.profile, self.schema), ReadOptions(**read_options)
        table = read_table(X, options)
        columns = watch.see(self.schema.transform(table, options))
        frame = self.predict_piece(table, columns, options, score_threshold, probability_threshold)
        if reasons:
            frame = frame.join(self.explainer.reasons(columns, table, reasons))
        watch.warn()
        return _indexed_as(X, frame)

    def explain(self, X: Any, **read_options: Any) -> pd.DataFrame:
        """The effect of each input column on each row's `probability`, and the `baseline`. A row sums to it.

        They are Shapley values, exact for trees and linear models and otherwise a seeded estimate, and are
        rescaled to pass through a blend and the calibration.
        """
        return _indexed_as(X, self.explainer.effects(self.schema.transform(X, ReadOptions(**read_options))))

    @cached_property
    def explainer(self) -> "Explainer":
        from imbtk.explain import Explainer  # scoring alone does not wait for the compiler

        return Explainer(self)

    def predict_piece(
        self,
        table: Table,
        X: Columns,
        options: ReadOptions,
        score_threshold: float | None,
        probability_threshold: float | None,
        tell: Callable[[str], None] | None = None,
    ) -> pd.DataFrame:
        """The three columns of `predict_frame`, for a table that has been read as X."""
        score = self.scores(X)
        probability = self.calibration.probability(score)
        flagged = _over(score, probability, score_threshold, probability_threshold)
        if flagged is None:
            flagged = self.flags(score, self._amounts(table, options, tell))
        return pd.DataFrame(
            {"prediction": self.schema.labels.decode(flagged), "probability": probability, "score": score}
        )

    def predict_one(
        self,
        row: Mapping[str, Any],
        *,
        score_threshold: float | None = None,
        probability_threshold: float | None = None,
        **read_options: Any,
    ) -> dict[str, Any]:
        """`prediction`, `probability` and `score` for one dict of raw values, as `predict_frame` would give them."""
        check_thresholds(score_threshold, probability_threshold)
        if not isinstance(row, dict | Mapping | pd.Series):
            raise InputError(
                f"predict_one takes one row as a dict of its columns' values; got {type(row).__name__}. "
                "For a table, use predict_frame."
            )
        row = row.to_dict() if isinstance(row, pd.Series) else row
        reader = RecordReader(self.schema, ReadOptions(**read_options)) if read_options else self._reader
        if (record := reader.read(row)) is None:
            thresholds: Any = {
                "score_threshold": score_threshold,
                "probability_threshold": probability_threshold,
            }
            return self.predict_frame([row], **thresholds, **read_options).to_dict("records")[0]
        return self._answer(reader, record, score_threshold, probability_threshold)

    def _answer(
        self,
        reader: RecordReader,
        record: tuple[list[float], Any],
        score_threshold: float | None,
        probability_threshold: float | None,
    ) -> dict[str, Any]:
        values, amount = record
        quick = self._row_scorer
        score: Any = float(quick(values) if quick else self.scorer(reader.typed(values))[0])
        probability = float(self.calibration.probability(score))
        if (flagged := _over(score, probability, score_threshold, probability_threshold)) is None:
            flagged = self.flags(score, amount)
        return {"prediction": self._labels[bool(flagged)], "probability": probability, "score": score}

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row, at the model's threshold."""
        table = read_table(X)
        score = self.scores(self.schema.transform(table))
        return self.schema.labels.decode(self.flags(score, self._amounts(table, None)))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, with one column for each of `classes_`."""
        positive = self.calibration.probability(self.scores(self.schema.transform(X)))
        columns = [1 - positive, positive]
        return np.column_stack(columns if self.classes_[1] == self.positive_label else columns[::-1])

    def encoding_notes(self) -> list[str]:
        """What was made of the columns."""
        shared, members = self.scorer.pipelines()
        return [note for step in (*shared, *members[0].split()[0]) for note in step.notes]

    def probe_scores(self) -> np.ndarray:
        # Format 1 kept its probes as the matrix that the first stage makes of typed columns.
        if "matrix" in self.probes:
            return self.scorer(self.probes["matrix"])
        return self.scores(self.schema.typed(self.probes))

    def scores_singly(self, n_rows: int) -> bool:
        """Whether a table of so many rows is scored row by row, so that `predict_one` gives the very same digits."""
        return n_rows <= FEW_ROWS and bool(self._row_scorer)

    def scores(self, X: Columns) -> np.ndarray:
        if not len(X):
            return self.probe_scores()[:0]
        if self.scores_singly(len(X)) and self._row_scorer:
            return np.array(list(map(self._row_scorer, X.records())), np.float64)
        return in_blocks(self.scorer, X)

    @cached_property
    def _row_scorer(self) -> Callable[[list[float]], Any] | None:
        return row_scorer(self.scorer, self.schema)

    @cached_property
    def _reader(self) -> RecordReader:
        return RecordReader(self.schema, DEFAULT_OPTIONS)

    @cached_property
    def _labels(self) -> list[Any]:
        return self.schema.labels.decode([False, True]).tolist()

    def scored(self, rows: Rows) -> Scored:
        score = self.scores(rows.X)
        probability = self.calibration.probability(score)
        flagged = self.flags(score, rows.amount)
        return Scored(rows.y, score, probability, flagged, rows.weight, rows.groups, rows.amount)

    def in_two(self, scored: Scored) -> Scored:
        """Its scored rows as positive or not, and flagged or not."""
        return scored

    def flags(self, score: np.ndarray, amount: np.ndarray | float | None) -> np.ndarray:
        """The model's own decisions. `amount` holds the values of the schema's `cost` column, if it has one."""
        if self.schema.cost is None:
            return score > self.threshold
        return self.objective.flags(score, self.threshold, self.calibration.probability(score), amount)

    def _amounts(
        self, table: Table, options: ReadOptions | None, tell: Callable[[str], None] | None = None
    ) -> np.ndarray | None:
        if self.schema.cost is None:
            return None
        amount = self.schema.amounts(table, options, self.schema.cost)
        if np.isnan(amount).any():
            message = (
                f"Rows with no {self.schema.cost!r} are flagged by the model's threshold, not by their cost."
            )
            if tell:
                tell(message)
            else:
                warnings.warn(message, ImbtkWarning, stacklevel=3)
        return amount


def _over(
    score: Any, probability: Any, score_threshold: float | None, probability_threshold: float | None
) -> Any:
    """The decisions at a threshold that the caller gave; None without one."""
    if probability_threshold is not None:
        return probability > probability_threshold
    return None if score_threshold is None else score > score_threshold


def _indexed_as(X: Any, frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) and len(X) == len(frame) else frame


def check_reasons(n: int) -> None:
    if isinstance(n, bool) or not isinstance(n, Integral) or not 0 <= n <= _MOST_REASONS:
        raise InputError(f"`reasons=` must be a whole number from 0 to {_MOST_REASONS}; got {n!r}.")


def check_thresholds(score: float | None, probability: float | None) -> None:
    if score is not None and probability is not None:
        raise InputError("Give a score threshold or a probability threshold, not both.")
    if score is not None and np.isnan(score):
        raise InputError("The score threshold must be a number.")
    if probability is not None and not 0 <= probability <= 1:
        raise InputError(f"The probability threshold must be from 0 to 1; got {probability}.")
