"""What the built-in encoders share: they take a frame or an array of any type."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from imbtk.core.errors import InputError
from imbtk.runtime.nodes import Feature, Input


class Encoder(TransformerMixin, BaseEstimator):
    """`to_nodes` says how it makes features of its inputs, and `_outputs` names them."""

    n_features_in_: int

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns that `transform` gives."""
        check_is_fitted(self)
        default = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        return np.array(self._outputs(list(default if input_features is None else input_features)), object)

    def transform(self, X: Any) -> np.ndarray:
        """The features of all columns, side by side."""
        columns = [self._values(column) for column in self._columns(X)]
        features = self.to_nodes([Input(j) for j in range(len(columns))])
        return np.column_stack([feature(columns) for feature in features])

    def to_nodes(self, inputs: list[Feature]) -> list[Feature]:
        raise NotImplementedError

    def _values(self, column: Any) -> np.ndarray:
        """A column as its node takes it."""
        return np.asarray(column, np.float64)

    def _outputs(self, names: list[str]) -> list[str]:
        return names

    def _columns(self, X: Any, *, fitting: bool = False) -> list[Any]:
        if not fitting:
            check_is_fitted(self)
        X = X if isinstance(X, pd.DataFrame) else np.asarray(X)
        if X.ndim != 2:
            raise InputError(f"X must be a frame or a 2-D array of columns; got the shape {X.shape}.")
        validate_data(self, X, reset=fitting, skip_check_array=True)
        return [column for _, column in X.items()] if isinstance(X, pd.DataFrame) else list(X.T)
