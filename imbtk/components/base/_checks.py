"""Checks the parameters and the rows that a component is given."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from imbtk.core.errors import InputError


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def row_values(name: str, values: Any, n_rows: int) -> np.ndarray:
    """`values` as an array with one entry for each row."""
    if values is None:
        raise InputError(
            f"This splitter needs {name}, with one value for each row; got None. For a table, pass `group=`."
        )
    array = np.asarray(values)
    if array.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(
            f"{name} needs one value for each of the {n_rows} rows; got the shape {array.shape}."
        )
    return array.reshape(-1)


def check_number(
    name: str, value: Any, low: float, high: float = np.inf, *, whole: bool = False, auto: bool = False
) -> Any:
    is_number: bool = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (low <= value <= high and value < np.inf if is_number else auto and value == "auto"):
        limits = (f"of at least {low}" if high == np.inf else f"from {low} to {high}") + " or 'auto'" * auto
        raise InputError(f"{name} must be a {'whole ' if whole else ''}number {limits}; got {value!r}.")
    return value


def check_choice(name: str, value: Any, *choices: Any) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_directions(directions: Any, n_columns: int) -> np.ndarray:
    """A `monotonic_cst` parameter as an array, with zeros in place of None."""
    given = np.zeros(n_columns) if directions is None else np.asarray(directions)
    if given.shape != (n_columns,) or not np.isin(given, (-1, 0, 1)).all():
        raise InputError(
            f"monotonic_cst needs -1, 0 or 1 for each of the {n_columns} columns; got {directions!r}."
        )
    return given.astype(np.int8)
