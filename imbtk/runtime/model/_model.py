"""The fitted model: the whole recipe, from raw rows to labels."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError, Note, warn
from imbtk.data.history import History, add_history
from imbtk.data.io import DEFAULT_OPTIONS, ReadOptions, Table, read_table
from imbtk.data.schema import Columns, RecordReader, Rows, Schema
from imbtk.metrics import Objective, Scored
from imbtk.runtime.model._changes import Watch
from imbtk.runtime.model._display import metric_table, short, summary_html
from imbtk.runtime.model._profile import Profile
from imbtk.runtime.model._training_rows import TrainingRowIndex
from imbtk.runtime.nodes import Chain, in_blocks, row_scorer
from imbtk.runtime.tasks import Decision, Task, task_of

if TYPE_CHECKING:
    from imbtk.explain import Explainer
    from imbtk.serving import Stream

#: Up to this many rows are quicker one by one.
FEW_ROWS = 16
_MOST_REASONS = 100
_MAIN_KINDS = ("ensembler", "learner")


@dataclass
class Model(Decision):
    """A trained model. Its methods take raw rows: a data frame, an array, or the path of a file.

    Attributes
    ----------
    threshold : float
        A row is positive when its `score` exceeds it. Under ``cost=COLUMN:5``, it applies only to rows with no value
        in that column. It is None with more than two classes.
    offsets : ndarray
        With more than two classes, these are added to the classes' log-probabilities before the highest is chosen.
    recipe : dict
        The content of its recipe file.
    evaluation : dict or None
        How the model was evaluated in training, and with what result.
    guarantee : dict or None
        For an objective such as ``recall>=0.9@95%``: whether it is `met`, and the lower `bound` of its `metric`.
    """

    schema: Schema
    scorer: Chain
    recipe: dict[str, Any]
    #: Each component's kind, name, distribution and version.
    components: list[dict[str, str]]
    training_rows: TrainingRowIndex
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
    #: What the model card says of its origin: the data, dates, library versions and warnings. It may be empty.
    card: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Model({', '.join(f'{name}={short(value)!r}' for name, value in self._facts().items())})"

    def _repr_html_(self) -> str:
        stored = self.evaluation
        title = (
            f"imbtk model, with its metrics on {stored['n_rows']:,} unseen rows" if stored else "imbtk model"
        )
        return summary_html(
            title, self._facts(), metric_table(stored["metrics"], stored["intervals"]) if stored else None
        )

    def _facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = {c["kind"]: c["name"] for c in self.components if c["kind"] in _MAIN_KINDS}
        facts |= {"target": self.schema.roles.target, **self.task.describe()}
        facts |= {"objective": self.objective.text, "threshold": self.threshold}
        facts["n_columns"] = len(self.schema.inputs)
        return {name: value for name, value in facts.items() if value is not None}

    @property
    def positive_label(self) -> Any:
        """The label of the rare class. It is None with more than two classes."""
        return self.schema.labels.positive

    @property
    def history(self) -> History | None:
        """The definition of the columns that are made from earlier events, if it was trained with `entity=`."""
        return self.schema.history

    @cached_property
    def task(self) -> Task:
        return task_of(self.schema.labels)

    @property
    def objective(self) -> Objective:
        return Objective.parse(self.recipe["objective"])

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted, as for the columns of `predict_proba`."""
        return self.schema.labels.decode(self._class_order)

    @cached_property
    def _class_order(self) -> list[int]:
        names = self.task.names
        as_text = any(isinstance(name, str) for name in names)  # 1 and "not 1" have no other order
        return sorted(range(len(names)), key=lambda code: str(names[code]) if as_text else names[code])

    @property
    def outputs(self) -> list[str]:
        """The columns of `predict_frame`, without reasons."""
        return self.task.outputs

    @property
    def usual_class(self) -> int:
        """The number of the class that is not flagged."""
        return self.task.usual_class(self)

    def flagged(self, frame: pd.DataFrame) -> np.ndarray:
        """Which rows of a `predict_frame` belong on a worklist."""
        return (frame["prediction"] != self.task.names[self.usual_class]).to_numpy()

    def predict_frame(
        self,
        X: Any,
        *,
        score_threshold: float | None = None,
        probability_threshold: float | None = None,
        reasons: int = 0,
        past: Any = None,
        related: Any = (),
        **read_options: Any,
    ) -> pd.DataFrame:
        """Return each row's `prediction`, calibrated `probability` of the positive class, and raw `score`.

        `reasons` adds that many of the columns that raise a row's probability most. With more than two classes,
        `probability` is that of the predicted class, and one `probability_LABEL` for each class replaces `score`.

        Either threshold argument replaces the model's own threshold for this call. A model with history needs the
        earlier events as `past`, and its `related` tables. `read_options` are the options for reading of `train`.
        """
        self.check_thresholds(score_threshold, probability_threshold)
        check_reasons(reasons)
        watch, options = Watch(self.profile, self.schema), ReadOptions(**read_options)
        table = self._table(X, options, past, related)
        columns = watch.see(self.schema.transform(table, options))
        frame = self.predict_piece(table, columns, options, score_threshold, probability_threshold)
        if reasons:
            frame = frame.join(self.explainer.reasons(columns, table, reasons))
        watch.warn()
        return _indexed_as(X, frame)

    def explain(self, X: Any, *, past: Any = None, related: Any = (), **read_options: Any) -> pd.DataFrame:
        """Return each input column's effect on each row's `probability`. With the `baseline`, they add up to it.

        The effects are Shapley values. They are exact for trees and linear models, and otherwise a seeded estimate.
        They are rescaled from the model's raw score to its calibrated probability.
        """
        options = ReadOptions(**read_options)
        columns = self.schema.transform(self._table(X, options, past, related), options)
        return _indexed_as(X, self.explainer.effects(columns))

    def shapes(self) -> pd.DataFrame:
        """Return an additive model's table of points, which has one row for each step of each column's function.

        Add up the `points` of the intercept and of one step for each `column`. The `score` is 1 / (1 + exp(-total)).
        The `kind` of a step is "range" (`lower` < value <= `upper`), "category" (the `value`), "other" (any category that
        is not listed) or "missing". `fraction` is the fraction of the training rows in the step.

        Raises
        ------
        imbtk.errors.InputError
            The model was not trained with ``ensembler="additive"``, or has more than two classes.
        """
        from imbtk.explain import shapes_of

        return shapes_of(self)

    def _table(self, X: Any, options: ReadOptions, past: Any, related: Any) -> Table:
        """The rows, with their history."""
        table, cautions = add_history(self.history, read_table(X, options), options, past, related)
        for caution in cautions:
            warn(caution, stacklevel=4)
        return table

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
        on_warning: Callable[[Note], None] | None = None,
    ) -> pd.DataFrame:
        """The `outputs`, for a table that has been read as X."""
        own_rule = score_threshold is None and probability_threshold is None
        amount = self._amounts(table, options, on_warning) if own_rule else None
        chosen, *answers = self.answers(self.scores(X), amount, score_threshold, probability_threshold)
        return pd.DataFrame(
            dict(zip(self.outputs, [self.schema.labels.decode(chosen), *answers], strict=True))
        )

    def predict_one(
        self,
        row: Mapping[str, Any],
        *,
        score_threshold: float | None = None,
        probability_threshold: float | None = None,
        **read_options: Any,
    ) -> dict[str, Any]:
        """Score one dict of raw values, and return a dict with the columns of `predict_frame`."""
        self.check_thresholds(score_threshold, probability_threshold)
        if not isinstance(row, dict | Mapping | pd.Series):
            raise InputError(
                f"predict_one takes one row as a dict of its columns' values; got {type(row).__name__}. "
                "For a table, use predict_frame."
            )
        row = row.to_dict() if isinstance(row, pd.Series) else row
        reader = RecordReader(self.schema, ReadOptions(**read_options)) if read_options else self._reader
        if (record := reader.read(row)) is None:
            if self.history and not all(name in row for name in self.history.names):
                raise InputError(
                    "This model needs earlier events. Call stream(past=...) and its predict_one."
                )
            thresholds: Any = {
                "score_threshold": score_threshold,
                "probability_threshold": probability_threshold,
            }
            return self.predict_frame([row], **thresholds, **read_options).to_dict("records")[0]
        (values, amount), quick = record, self._row_scorer
        score = quick(values) if quick else self.scorer(reader.typed(values, row))[0]
        chosen, *answers = self.answers(score, amount, score_threshold, probability_threshold)
        return dict(zip(self.outputs, [self.task.names[int(chosen)], *map(float, answers)], strict=True))

    def stream(
        self, past: Any = None, related: Any = (), state: str | PathLike[str] | None = None
    ) -> "Stream":
        """Score events as they happen. The stream has `predict_one(event)`, `add(name, row)` and `label(id, value)`.

        It starts from the earlier events in `past` and from the `related` tables. It keeps its state in memory, unless
        `state` is the path of a SQLite file or a redis:// URL.
        """
        from imbtk.serving import Stream

        return Stream(self, past, related, state)

    def answers(
        self,
        score: Any,
        amount: Any,
        score_threshold: float | None = None,
        probability_threshold: float | None = None,
    ) -> list[Any]:
        """The number of the predicted class, then the other `outputs`."""
        probability = self.calibration.probability(score)
        if probability_threshold is not None:
            chosen = probability > probability_threshold
        elif score_threshold is not None:
            chosen = score > score_threshold
        else:
            chosen = self.decide(score, probability, amount)
        return [chosen, *self.task.answers(score, probability, chosen)]

    def predict(self, X: Any, *, past: Any = None, related: Any = ()) -> np.ndarray:
        """Predict each row's label at the model's threshold. It need not be the most probable label."""
        table = self._table(X, DEFAULT_OPTIONS, past, related)
        chosen = self.answers(self.scores(self.schema.transform(table)), self._amounts(table, None))[0]
        return self.schema.labels.decode(chosen)

    def predict_proba(self, X: Any, *, past: Any = None, related: Any = ()) -> np.ndarray:
        """Return calibrated probabilities, with one column for each of `classes_`."""
        table = self._table(X, DEFAULT_OPTIONS, past, related)
        probability = self.calibration.probability(self.scores(self.schema.transform(table)))
        return self.task.by_class(probability)[:, self._class_order]

    def check_thresholds(self, score: float | None, probability: float | None) -> None:
        check_thresholds(score, probability)
        if score is not None or probability is not None:
            self.task.require(
                "threshold", "`probability_threshold=`" if score is None else "`score_threshold=`"
            )

    def encoding_notes(self) -> list[Note]:
        """What was made of the columns, unless each class has made its own of them."""
        shared, members = self.scorer.pipelines()
        return [note for step in (*shared, *members[0].split()[0]) for note in step.notes]

    def probe_scores(self) -> np.ndarray:
        # Format 1 kept its probes as the matrix that the first stage makes of typed columns.
        if "matrix" in self.probes:
            return self.scorer(self.probes["matrix"])
        with warnings.catch_warnings(action="ignore"):  # an encoder may find that it cannot read made-up text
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

    def scored(self, rows: Rows) -> Scored:
        score = self.scores(rows.X)
        probability = self.calibration.probability(score)
        chosen = self.decide(score, probability, rows.amount)
        return self.task.scored_type.of_rows(rows, score, probability, chosen)

    def as_binary(self, scored: Scored) -> Scored:
        """Its scored rows as positive or not, and flagged or not."""
        return self.task.as_binary(self, scored)

    def decide(self, score: Any, probability: Any, amount: Any = None) -> Any:
        """Each row's class. `amount` holds the values of the schema's `cost` column, if it has one."""
        if self.schema.cost is None:
            return self.task.decide(self, score, probability)
        return self.objective.flags(score, self.threshold, probability, amount)

    def _amounts(
        self, table: Table, options: ReadOptions | None, on_warning: Callable[[Note], None] | None = None
    ) -> np.ndarray | None:
        if self.schema.cost is None:
            return None
        amount = self.schema.amounts(table, options, self.schema.cost)
        if np.isnan(amount).any():
            text = (
                f"Rows with no {self.schema.cost!r} are flagged by the model's threshold, not by their cost."
            )
            (on_warning or partial(warn, stacklevel=3))(Note("missing-cost", text))
        return amount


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
