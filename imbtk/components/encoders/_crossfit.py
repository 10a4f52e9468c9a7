"""Parts of the training rows, each of which is encoded by what the others teach."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from imbtk.components.base import moments, nearest_cuts, row_values
from imbtk.core.errors import InputError

Part = tuple[np.ndarray, np.ndarray]


def crossfit_parts(
    y: np.ndarray, groups: Any, time: Any, n_parts: int, random_state: Any, known: Any = None
) -> Iterator[Part]:
    """Masks of the rows to learn from and of the rows to encode. Every row is encoded once.

    A row never learns from its own group. With `time`, it learns only from earlier periods, so the first
    period learns from nothing. With `known` too, it learns only the labels that were known before its period.
    """
    rng = check_random_state(random_state)
    group = (
        None if groups is None else np.unique(row_values("groups", groups, len(y)), return_inverse=True)[1]
    )
    unit = np.arange(len(y)) if group is None else group
    if time is not None:
        moment = moments(time := row_values("time", time, len(y)))
        part = np.searchsorted(nearest_cuts(moment, np.arange(1, n_parts) / n_parts), moment, "right")
    else:
        # Dealt out by class, since a part with more positives would otherwise learn a lower rate.
        shuffled = rng.permutation(unit.max() + 1)
        order = shuffled[np.argsort(np.bincount(unit, y)[shuffled] > 0, kind="stable")]
        part = (np.argsort(order) % n_parts)[unit]
    for number in np.unique(part):
        encoded = part == number
        taught = ~encoded if time is None else part < number
        if time is not None and known is not None:
            taught &= row_values("known", known, len(y)) < time[encoded].min()
        if time is not None and group is not None:
            taught &= ~np.isin(group, group[encoded], kind="table")
        yield taught, encoded


def positive_rows(y: Any, n_rows: int) -> np.ndarray:
    """Which rows have the later of two labels."""
    y = row_values("y", y, n_rows)
    if len(labels := np.unique(y)) != 2:
        raise InputError(f"y must have two classes; got {len(labels)} class{'es' * (len(labels) != 1)}.")
    return y == labels[1]


def rare_class_sample(y: np.ndarray, size: int, random_state: Any) -> np.ndarray:
    """At most `size` ascending positions, up to half of them of the rarer class."""
    if len(y) <= size:
        return np.arange(len(y))
    rng = check_random_state(random_state)
    rare, common = sorted((np.flatnonzero(y), np.flatnonzero(~y)), key=len)
    rare = rng.permutation(rare)[: size // 2]
    return np.sort(np.concatenate([rare, rng.permutation(common)[: size - len(rare)]]))
