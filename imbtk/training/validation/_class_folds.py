"""Folds for many classes, of which some may have fewer rows than there are folds."""

import warnings
from typing import Any

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedKFold

from imbtk.components.splitters import BalancedGroupKFold
from imbtk.core.errors import InputError, Note
from imbtk.data.schema import Labels, Rows, class_counts
from imbtk.metrics import rarity

#: With fewer, a fold would learn a class from one row.
_FEWEST = 3
#: With fewer, a class is learned mostly by luck.
_FEW = 10
_WAYS_OUT = "Collect more, or in the table give such rows a related label, or none, which leaves them out."


def check_class_sizes(rows: Rows, labels: Labels, splitter: Any, option: str) -> None:
    n_splits = getattr(splitter, "n_splits", getattr(splitter, "cvargs", {}).get("n_splits", _FEWEST))
    by_group = isinstance(splitter, BalancedGroupKFold)
    fewest = n_splits if by_group else min(_FEWEST, max(n_splits, 2))
    if named := _small_classes(rows, labels, fewest):
        least = class_counts(rows, labels).min()
        fewer = f" Or use fewer folds: {option % least}." * bool(least >= 2)
        raise InputError(f"{named}, and each class needs {fewest}. {_WAYS_OUT}{fewer}")


def small_class_warnings(rows: Rows, labels: Labels) -> list[Note]:
    named = _small_classes(rows, labels, _FEW)
    text = f"{named}, which is too few to learn a class reliably. {_WAYS_OUT}"
    return [Note("small-class", text)] * bool(named)


def _small_classes(rows: Rows, labels: Labels, fewest: int) -> str:
    counts = class_counts(rows, labels)
    small = [f"{labels.classes[code]!r} has only {n}" for code, n in enumerate(counts) if n < fewest]
    listed = ", ".join(small[:8]) + f" (and {len(small) - 8} more classes are as small)" * (len(small) > 8)
    noun = "distinct rows" if rows.groups is None else "groups"
    return f"Of the {noun} to train on, the class {listed}" if small else ""


def split_classes(splitter: Any, units: Rows, unit: np.ndarray, classes: np.ndarray) -> list[Any]:
    """Splitters that are known to stratify any labels get them. Any other sees the commonest class and the rest."""
    # Copies that differ in their label go by the rarest of them.
    order = np.lexsort([rarity(classes), unit])
    y = classes[order][np.unique(unit[order], return_index=True)[1]]
    if not isinstance(splitter, StratifiedKFold | RepeatedStratifiedKFold | BalancedGroupKFold):
        y = (y != np.argmax(np.bincount(y))).astype(np.int8)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return list(splitter.split(units.X.matrix(), y, **units.context(splitter.split)))


def check_classes_learned(fold: str, y: np.ndarray, labels: Labels, option: str) -> None:
    """`y` is that of a fold's training part. Its test part may lack a class."""
    for code in np.flatnonzero(np.bincount(y, minlength=len(labels.classes)) == 0):
        raise InputError(
            f"{fold} has no row of the class {labels.classes[code]!r} to learn from. {_WAYS_OUT} "
            f"With a time, fewer folds, such as {option % 2}, start from more rows."
        )
