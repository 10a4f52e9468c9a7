"""The whole procedure as one scikit-learn classifier."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, asdict, dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import parallel_config
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state, estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from imbtk.api._command import declared_types
from imbtk.api.estimator._history import frame_with
from imbtk.api.estimator._nested_params import as_nested, as_pinned
from imbtk.core.errors import InputError, warn
from imbtk.core.parameters import check_types, constructor_checks_names
from imbtk.data.history import EventOptions
from imbtk.data.io import ReadOptions, Table, read_table
from imbtk.data.schema import ENCODING, Column, Roles, from_arrays, with_costs
from imbtk.lifecycle.segments import Breakdown, SegmentColumns, add_breakdown, measure_segments
from imbtk.metrics import Objective
from imbtk.runtime.tasks import task_of, task_type
from imbtk.training.datasets import Fitted, InMemoryDataset, TrainingJob, TrainingOptions, for_splitter
from imbtk.training.out_of_core import Resources
from imbtk.training.recipe import Recipe, RecipeConfig, chosen_slots, resolve_recipe
from imbtk.training.tuning import Budget

_READ_OPTIONS = ("categorical", "keep_case", "decimal", "date_order", "date_format", "time_zone", "missing")


@constructor_checks_names
@dataclass(eq=False, repr=False)
class ImbalancedClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier that tunes a recipe, sets its threshold and calibrates it. It needs no MLflow.

    X may be an array, a sparse matrix, or a data frame with numbers, text, categories, dates and missing values.

    Parameters
    ----------
    ensembler, learner, sampler, extractor, splitter : str or object, optional
        A component's name, or an object. Parameters that are set on an object are not tuned. The default ensembler is
        ``bagging_rusboost``, or ``single`` when a sampler is given. The default splitter respects `time` or `groups`.
    objective : str, optional
        What to optimise. The default is the objective of `config`, or else ``g_mean``. The others are ``f1``, ``f2``,
        ``balanced_accuracy``, ``mcc``, ``average_precision``, ``roc_auc``, ``recall>=0.9``, ``precision>=0.5``,
        ``cost=50:1``, ``top=2%`` and ``top=100/1d``. ``recall>=0.9@95%`` holds on new rows with that confidence.
        ``cost=amount:5`` takes the cost of a miss from a column of X. With more than two classes, the choices are
        ``balanced_accuracy`` (the default), ``macro_f1`` and ``g_mean``. See docs/choosing.md.
    pos_label : label or list, optional
        The positive label, or a list of labels to merge. All others are the negative class. By default the rarer of
        two labels is positive, and more than two labels each stay a class (see docs/multiclass.md).
    n_trials : int
        The number of tuning trials. With 0, nothing is tuned, but the threshold and the calibration are still fitted.
    timeout : float, optional
        The seconds allowed for tuning or, with the ensembler ``auto``, for the whole fit.
    n_jobs : int, optional
        The number of threads, or -1 for all cores. The model is the same for any number.
    random_state : int, optional
        The seed. The same seed gives the same model.
    pinned : dict, optional
        Parameters that are fixed and not tuned, such as ``{"ensembler.sensitivity": 0.2}``.
    search : dict, optional
        The values to try for a parameter, as ``(low, high)`` or a list, such as ``{"threshold": (-0.1, 0.1)}``.
    config : path or dict, optional
        A recipe file, or its content. The other arguments override it.
    drop, categorical, text, keep_case : str or list of str
        Columns of X to leave out, to read as categories, to read as free text, and in which values that differ only
        in case stay distinct.
    encoders : dict, optional
        An encoder's name, or an object, for a column of X or for all ``category``, ``text``, ``date`` or ``number`` columns.
    decimal, date_order : str, optional
        The decimal mark (``"."`` or ``","``) and the order of dates (``"dmy"``, ``"mdy"`` or ``"ymd"``), where values
        that are written as text could be read in several ways.
    date_format, time_zone, missing : optional
        As for `imbtk.train`, such as ``{"born": "%Y%m%d"}``, ``"Asia/Tokyo"`` and ``[-999, "unknown"]``.
    increasing, decreasing : str or list of str
        Columns of X in which a higher value must never lower, or never raise, the probability (see docs/directions.md).
    prevalence : str or float, optional
        The true fraction of positives, such as ``"0.1%"``, where the rows were sampled by class.
    segment : str or list of str
        Columns of X for whose values, or quartiles, the metrics are given separately (see docs/segments.md).
    time, entity, label_delay, age, related : optional
        As for `imbtk.train`, where the rows of X are events over time (see docs/events.md). The rows given to `fit`
        are kept as `past_`. They count as the earlier events of new rows, unless a method is given others as `past`.

    Attributes
    ----------
    best_params_ : dict
        The tuned and the fixed parameters, with keys as in `pinned`.
    threshold_ : float
        A row is positive when its score exceeds it. It is None with more than two classes.
    pos_label_ : label
        The positive label. It is None with more than two classes.
    feature_importances_ : ndarray
        How far the probabilities move when each column of X is shuffled, as fractions that sum to 1.
    out_of_fold_metrics_ : dict
        The metrics from cross-validation. They are optimistic, because the same rows chose the parameters.
    segments_, segment_gaps_ : list of dict
        Those metrics for each segment, and the largest gaps between segments. They are empty without `segment`.
    study_ : optuna.Study or None
        The tuning trials. A trial's value is the objective. The best trial is the one with the highest selection
        score, which Optuna sees as a constraint.
    beside_ : tuple
        What `fit` was given besides X. `imbtk.log_model` names the label, groups, time and weights after it.
    model_ : Model
        The fitted model, as `imbtk.load_model` returns it.

    Examples
    --------
    >>> import imbtk
    >>> table = imbtk.demo_table()
    >>> X, y = table.drop(columns="fraud"), table["fraud"]
    >>> model = imbtk.ImbalancedClassifier(n_trials=2, random_state=0).fit(X, y)
    >>> list(model.predict_frame(X).columns)
    ['prediction', 'probability', 'score']
    """

    ensembler: Any = None
    learner: Any = None
    sampler: Any = None
    extractor: Any = None
    splitter: Any = None
    objective: str | None = None
    pos_label: Any = None
    n_trials: int = 30
    timeout: float | None = None
    n_jobs: int | None = None
    random_state: Any = None
    _: KW_ONLY
    pinned: Mapping[str, Any] | None = None
    search: Mapping[str, Any] | None = None
    config: Any = None
    drop: Any = ()
    categorical: Any = ()
    text: Any = ()
    encoders: Mapping[str, Any] | None = None
    keep_case: Any = ()
    decimal: str | None = None
    date_order: str | None = None
    date_format: Any = None
    time_zone: str | None = None
    missing: Any = None
    prevalence: str | float | None = None
    time: str | None = None
    entity: Any = ()
    label_delay: Any = None
    age: str | None = None
    related: Any = ()
    increasing: Any = ()
    decreasing: Any = ()
    segment: Any = ()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.string = True
        return tags

    def _repr_html_(self) -> str:
        """In a notebook, a fitted classifier shows its model's summary."""
        return self.model_._repr_html_() if hasattr(self, "model_") else estimator_html_repr(self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        html = {"text/html": self._repr_html_()} if get_config()["display"] == "diagram" else {}
        return {"text/plain": repr(self), **html}

    def __getstate__(self) -> dict[str, Any]:
        """A pickle names no internal class. The model goes into it in its stored format."""
        state = super().__getstate__()
        return state | (
            {"beside_": [asdict(column) for column in self.beside_]} if "beside_" in state else {}
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "beside_" in state:
            self.beside_: tuple[Column, ...] = tuple(Column(**fields) for fields in state["beside_"])

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters. `deep` adds the fixed ones of named components, such as ``learner__num_leaves``."""
        return super().get_params(deep) | (as_nested(self) if deep else {})

    def set_params(self, **params: Any) -> Self:
        """For a component that is given by name, or left to its default, ``learner__num_leaves`` goes into `pinned`."""
        return super().set_params(**as_pinned(self, params))

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None) -> Self:
        """Tune and fit. No fold divides one of the `groups`, or trains on a later `time` than it scores."""
        types = declared_types("train")
        check_types(vars(self), types | {"pos_label": types["positive"], "n_trials": "int", "n_jobs": "int"})
        budget = Budget(self.n_trials, self.timeout)
        slots = chosen_slots(self, self.encoders)
        recipe_config = (
            RecipeConfig.read(self.config)
            .directed(vars(self))
            .overridden(slots, self.objective, self.pinned, self.search)
        )
        reading = ReadOptions(**{name: getattr(self, name) for name in _READ_OPTIONS})
        roles = Roles(positive=self.pos_label, drop=self.drop, text=self.text)
        given = self.random_state
        seed = int(given if isinstance(given, Integral) else check_random_state(given).randint(2**31 - 1))
        options = TrainingOptions(
            roles, reading, Resources(jobs=self.n_jobs), budget, seed, prevalence=self.prevalence
        )
        job, recipe = self._job(X, y, options, recipe_config, weight=sample_weight, groups=groups, time=time)
        data = job.dataset.labelled
        columns = SegmentColumns.of(self.segment, data.table, reading, data.schema)
        with job.backend() as backend:
            fitted = job.fit(recipe, backend, budget)
        self._measure_segments(fitted, columns, data.table)
        for message in fitted.warnings:
            warn(message)

        model, selection = fitted.final, fitted.selection
        self.model_, self.beside_, self.notes_ = model, data.fit_metadata, fitted.notes
        self.study_, self.best_params_ = selection.tuned.study_with(model.threshold), selection.best_params
        self.threshold_, self.pos_label_ = model.threshold, model.positive_label
        table = data.table if model.schema.roles.target is None else read_table(X)
        self.classes_, self.n_features_in_ = model.classes_, table.n_columns
        if not table.n_unnamed:
            self.feature_names_in_ = np.asarray(table.columns, dtype=object)
        self.out_of_fold_metrics_ = selection.out_of_fold.metrics()
        return self

    def _measure_segments(self, fitted: Fitted, columns: SegmentColumns, table: Table) -> None:
        found = Breakdown()
        if columns.edges:
            tested, first = np.unique(
                fitted.selection.tested, return_index=True
            )  # repeated folds score a row again
            values = columns.read(table.take(tested))
            found = measure_segments(fitted.model, columns, fitted.selection.out_of_fold.take(first), values)
            add_breakdown(fitted, found, columns)
            fitted.final.settings |= columns.stored()
        self.segments_, self.segment_gaps_ = found.segments, found.segment_gaps

    def _job(
        self, X: Any, y: Any, options: TrainingOptions, config: RecipeConfig, **beside: Any
    ) -> tuple[TrainingJob, Recipe]:
        events = EventOptions(self.entity, self.label_delay, age=self.age, related=self.related)
        if self.time is None and not events.given:
            options = options.for_recipes([config])
            data = from_arrays(X, y, options.roles, options.reading, **beside)
            data = for_splitter(data, options.table_splitter, options.reading)
            recipe = resolve_recipe(config, data)
            task_of(data.schema.labels).check_objective(recipe.objective)
            recipe.objective.check_budget(data.schema.time_column, options.prevalence)
            data = with_costs(data, recipe.objective.column, options.reading)
            return TrainingJob(InMemoryDataset(data), options, in_fit=True), recipe
        # Events are read as `train` reads them, from one table.
        table, names = frame_with(X, label=y, **beside)
        if events.entity and "time" in names and names["time"] not in frame_with(X)[0]:
            raise InputError(
                "History needs the time of new rows too. Make it a column of X, and name it with `time=`."
            )
        multiclass = self.pos_label is None and table[names["label"]].nunique() > 2
        named: Any = {
            "weight": names.get("weight"),
            "group": names.get("groups"),
            "time": names.get("time", self.time),
        }
        rest = "rest" if self.pos_label is not None and table[names["label"]].nunique() > 2 else None
        roles = replace(options.roles, target=names["label"], negative=rest, multiclass=multiclass, **named)
        task = task_type(multiclass)
        task.check_objective(objective := Objective.parse(config.objective or task.default_objective))
        options = replace(options, roles=roles, events=events, evaluated=False)
        job = TrainingJob.read(table, options, ENCODING, objective, lambda: None, [config], in_fit=True)
        if job.dataset.schema.history:
            self.past_ = table
        return job, resolve_recipe(config, job.dataset.labelled)

    @contextmanager
    def _scoring(self, past: Any) -> Iterator[dict[str, Any]]:
        """Score on `n_jobs` threads. It gives the arguments that hold the earlier events."""
        check_is_fitted(self)
        with parallel_config("threading", n_jobs=self.n_jobs or 1):
            if self.model_.history is None:
                yield {"past": past}
            else:
                yield {"past": self.past_ if past is None else past, "related": self.related}

    @property
    def feature_importances_(self) -> np.ndarray:
        check_is_fitted(self)
        schema, profile = self.model_.schema, self.model_.profile
        if profile is None or np.isnan(profile.reliance).all():
            raise AttributeError(
                "feature_importances_ was not measured, since this model is too slow to score. "
                "Use explain(X).abs().mean() on a few rows."
            )
        if schema.roles.target is not None:  # a history column counts for its entity, or for the time
            sources = schema.history.origins if schema.history else {}
            names = [sources.get(name, name) for name in schema.inputs]
            by_name = (
                pd.Series(np.nan_to_num(profile.reliance), np.array(names)[profile.places])
                .groupby(level=0)
                .sum()
            )
            return by_name.reindex(self.feature_names_in_, fill_value=0).to_numpy() / (by_name.sum() or 1)
        is_input = [True] * schema.sparse_width or [c.width > 0 for c in schema.columns if not c.fit_metadata]
        shares = np.zeros(self.n_features_in_)
        shares[np.flatnonzero(is_input)[profile.places]] = np.nan_to_num(profile.reliance)
        return shares / (shares.sum() or 1)

    def predict_frame(self, X: Any, *, reasons: int = 0, past: Any = None) -> pd.DataFrame:
        """Return each row's `prediction`, calibrated `probability` of the positive class, and raw `score`.

        `reasons` adds that many of the columns that raise a row's probability most. With more than two classes,
        `probability` is that of the predicted class, and one `probability_LABEL` for each class replaces `score`.
        """
        with self._scoring(past) as history:
            return self.model_.predict_frame(X, reasons=reasons, **history)

    def explain(self, X: Any, *, past: Any = None) -> pd.DataFrame:
        """Return each input column's effect on each row's `probability`. With the `baseline`, they add up to it."""
        with self._scoring(past) as history:
            return self.model_.explain(X, **history)

    def shapes(self) -> pd.DataFrame:
        """Return the table of points of a model that was fitted with ``ensembler="additive"`` (see docs/additive.md)."""
        check_is_fitted(self)
        return self.model_.shapes()

    def predict(self, X: Any, *, past: Any = None) -> np.ndarray:
        """Predict the label of each row, at the tuned threshold."""
        with self._scoring(past) as history:
            return self.model_.predict(X, **history)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. Labels that `pos_label` merges into one class count as that class."""
        check_is_fitted(self)
        labels = self.model_.schema.labels
        if labels.others == "negative" or labels.merged:
            y = labels.decode(labels.encode(read_table(pd.DataFrame({"y": np.ravel(y)})), 0)[0] == 1)
            return float(np.average(y == self.predict(X), weights=sample_weight))
        return super().score(X, y, sample_weight)

    def predict_proba(self, X: Any, *, past: Any = None) -> np.ndarray:
        """Return calibrated probabilities, with one column for each of `classes_`."""
        with self._scoring(past) as history:
            return self.model_.predict_proba(X, **history)
