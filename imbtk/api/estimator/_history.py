"""The history step as a scikit-learn transformer."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from imbtk.api._command import declared_types
from imbtk.core.errors import InputError, warn
from imbtk.core.parameters import check_types, constructor_checks_names
from imbtk.data.history import ROWS, EventOptions, History, Step, add_history, open_in_memory, training_step
from imbtk.data.io import DEFAULT_OPTIONS, Table, read_table
from imbtk.data.schema import Roles

#: LightGBM and XGBoost refuse these characters in a column's name.
_SAFE_NAME = str.maketrans({":": " -"} | dict(zip(',"[]{}<', ";'()()‹", strict=True)))


def frame_with(X: Any, **vectors: Any) -> tuple[pd.DataFrame, dict[str, str]]:
    """X as a frame with further columns, and the name that each got: its own if that is free, or else its keyword."""
    if not isinstance(X, pd.DataFrame):
        table = read_table(X)
        X = pd.DataFrame({name: table.column(name) for name in table.columns})
    names = {}
    for role, values in vectors.items():
        if values is not None:
            if len(values) != len(X):
                raise InputError(
                    f"{role} must have one value for each of the {len(X):,} rows, not {len(values):,}."
                )
            own = getattr(values, "name", None)
            names[role] = own if isinstance(own, str) else role
            if names[role] in X and not np.array_equal(X[names[role]], values):
                raise InputError(
                    f"X has a column {names[role]!r} that differs from {role}. Rename one of them."
                )
            X = X.assign(**{names[role]: values.array if isinstance(values, pd.Series) else np.ravel(values)})
    return X, names


@constructor_checks_names
@dataclass(eq=False, repr=False)
class HistoryFeatures(TransformerMixin, BaseEstimator):
    """Add columns that summarise each entity's earlier events to a data frame.

    A row sees only events that are strictly earlier, and only labels that were known by then. The rows given to `fit`
    count as earlier events for the rows given to `transform`. A row that is in both counts once. The result has every
    column that `imbtk.train` would try, so a later step should select among them (see docs/events.md).

    Parameters
    ----------
    entity : str or list of str
        The columns that identify the card, machine or patient to which each event belongs.
    time : str
        The column with each row's time, as dates or numbers.
    label_delay : str or float, optional
        How long after an event its label is known, such as ``"7d"``. Without it, no column uses y.
    age : str, optional
        A column to use in place of `time`, where each entity has its own clock, such as an engine's cycles.
    related : list of paths or dict of tables, optional
        Tables that share an entity column. A row sees only what they held at its own time.
    keep_keys : bool
        False leaves the time and the entity columns out of the result.

    Attributes
    ----------
    history_ : dict
        The definition of the columns, as a model stores it.
    past_ : DataFrame
        The rows that were given to `fit`, with their labels.

    Examples
    --------
    >>> import pandas as pd, imbtk
    >>> X = pd.DataFrame({"day": [1, 2, 3, 4], "card": ["a", "b", "a", "a"], "amount": [10, 99, 30, 80]})
    >>> imbtk.HistoryFeatures("card", "day").fit_transform(X)["card - amount as a multiple of its mean"].tolist()
    [nan, nan, 3.0, 4.0]
    """

    entity: Any = ()
    time: str | None = None
    _: KW_ONLY
    label_delay: Any = None
    age: str | None = None
    related: Any = ()
    keep_keys: bool = True

    def fit(self, X: Any, y: Any = None) -> Self:
        """Define the history columns and their half-lives, and keep the rows as earlier events."""
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> pd.DataFrame:
        """Fit, and return the rows with their history columns."""
        step, opened = self._fit(X, y)
        return self._result(X, step.in_memory(opened))

    def transform(self, X: Any, y: Any = None) -> pd.DataFrame:
        """Return the rows with their history columns. Labels in y count for later rows once their delay has passed."""
        check_is_fitted(self)
        history = History.restore(self.history_)
        rows = frame_with(X, **{str(history.target): None if y is None else np.asarray(y)})[0]
        table, cautions = add_history(history, read_table(rows), DEFAULT_OPTIONS, self.past_, self.related)
        for caution in cautions:
            warn(caution)
        return self._result(X, table)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The columns that `transform` gives."""
        check_is_fitted(self)
        return np.array(list(self._output_names().values()), object)

    def _output_names(self) -> dict[str, str]:
        history = History.restore(self.history_)
        keys = () if self.keep_keys else (*history.entities, *[history.clock.name] * (self.age is None))
        given = {name: name for name in self.feature_names_in_ if name not in keys}
        return given | {name: name.translate(_SAFE_NAME) for name in history.names}

    def _fit(self, X: Any, y: Any) -> tuple[Step, Any]:
        check_types(vars(self), declared_types("train") | {"keep_keys": "bool"})
        events = EventOptions(self.entity, self.label_delay, age=self.age, related=self.related)
        if "entity" not in events.given:
            raise InputError(
                "HistoryFeatures needs `entity=`, the column that says whose events the rows are."
            )
        if y is None and self.label_delay is not None:
            raise InputError(
                "`label_delay=` is for columns that are made from earlier labels, so fit needs y."
            )
        events.check(self.time)
        X = frame_with(X)[0]
        self.past_, names = frame_with(X, label=np.zeros(len(X)) if y is None else y)
        opened = open_in_memory({ROWS: self.past_, **events.tables}, DEFAULT_OPTIONS)
        step = training_step(opened, Roles(names["label"], time=self.time), events, trains=False)[0]
        self.history_, self.n_features_in_ = step.history.describe(), X.shape[1]
        self.feature_names_in_ = np.array([name for name in X.columns if name != names["label"]], object)
        return step, opened

    def _result(self, X: Any, table: Table) -> pd.DataFrame:
        frame = pd.DataFrame(
            {new: table.column(old) for old, new in self._output_names().items()}, copy=False
        )
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame
