"""What the built-in encoders share: they take a frame or an array of any type."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from imbtk.core.errors import InputError


class Encoder(TransformerMixin, BaseEstimator):
    """`_outputs` names what it makes."""

    n_features_in_: int

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns that `transform` gives."""
        check_is_fitted(self)
        default = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        return np.array(self._outputs(list(default if input_features is None else input_features)), object)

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
