"""Checks of the autoencoder's parameters and labels."""

import math
import re
from numbers import Integral, Real
from typing import Any

import numpy as np

from imbtk.errors import InputError


def check_whole(name: str, value: Any, least: int, *, auto: bool = False) -> None:
    _require(_is_whole(value, least), name, value, f"a whole number of at least {least}", auto)


def check_real(name: str, value: Any, *, zero: bool, auto: bool = False) -> None:
    number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    valid = number and (value >= 0 if zero else value > 0)
    _require(valid, name, value, "a number of at least 0" if zero else "a number above 0", auto)


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False; got {value!r}.")


def check_device(value: Any) -> None:
    if not isinstance(value, str) or not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]*))?", value):
        raise InputError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N'; got {value!r}.")


def image_shape_of(value: Any) -> tuple[int, ...] | None:
    """(height, width, channels), or None for a table."""
    if value is None:
        return None
    if not (isinstance(value, tuple | list) and len(value) in (2, 3) and all(_is_whole(n, 1) for n in value)):
        raise InputError(
            "image_shape must be None, (height, width) or (height, width, channels), in whole numbers "
            f"above 0; got {value!r}."
        )
    return (*map(int, value), 1)[:3]


def generator_of(random_state: Any) -> np.random.Generator:
    """Unlike scikit-learn's `check_random_state`, this never draws from NumPy's global state."""
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise InputError(
            "random_state must be None, a whole number of at least 0 or a NumPy generator; "
            f"got {random_state!r}."
        ) from error


def minority_of(y: np.ndarray) -> np.ndarray:
    """Which rows have the rarer of two labels; in a tie, the later one."""
    labels, counts = np.unique(y, return_counts=True)
    if len(labels) != 2:
        found = "1 class" if len(labels) == 1 else f"{len(labels)} classes"
        raise InputError(f"y must have two classes, which the autoencoder pushes apart; got {found}.")
    return np.asarray(y == labels[int(counts[1] <= counts[0])])


def _is_whole(value: Any, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def _require(valid: bool, name: str, value: Any, allowed: str, auto: bool) -> None:
    if not valid and not (auto and isinstance(value, str) and value == "auto"):
        allowed += " or 'auto'" if auto else ""
        raise InputError(f"{name} must be {allowed}; got {value!r}.")
