"""Checks what a splitter is given. Of X, only the length is ever read."""

from numbers import Integral
from typing import Any

import numpy as np

from imbtk.errors import InputError


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def row_values(name: str, values: Any, n_rows: int) -> np.ndarray:
    """`values` as an array with one entry for each row."""
    if values is None:
        raise InputError(
            f"This splitter needs {name}, with one value for each row; got None. In a command, use --group."
        )
    array = np.asarray(values)
    if array.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(
            f"{name} needs one value for each of the {n_rows} rows; got the shape {array.shape}."
        )
    return array.reshape(-1)


def check_n_splits(n_splits: Any, least: int) -> int:
    if isinstance(n_splits, bool) or not isinstance(n_splits, Integral) or int(n_splits) < least:
        raise InputError(f"n_splits must be a whole number of at least {least}; got {n_splits!r}.")
    return int(n_splits)
