"""Checks of the autoencoder's parameters and labels."""

import re
from typing import Any

import numpy as np

from imbtk.components.base import check_number
from imbtk.core.errors import InputError


def check_device(value: Any) -> None:
    if not isinstance(value, str) or not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]*))?", value):
        raise InputError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N'; got {value!r}.")


def image_shape_of(value: Any) -> tuple[int, ...] | None:
    """(height, width, channels), or None for a table."""
    if value is None:
        return None
    if not isinstance(value, tuple | list) or len(value) not in (2, 3):
        raise InputError(
            f"image_shape must be None, (height, width) or (height, width, channels); got {value!r}."
        )
    for size in value:
        check_number(f"Each size of image_shape {value!r}", size, 1, whole=True)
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
