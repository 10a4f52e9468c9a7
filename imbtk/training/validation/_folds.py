"""Makes the folds on which recipes are scored, and refuses folds that would mislead."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np

from imbtk.components.splitters import stratifies, stratifies_groups
from imbtk.core.errors import ImbtkError, InputError
from imbtk.data.schema import Labels, Rows
from imbtk.runtime.tasks import Task, task_of
from imbtk.training.validation._holdout import copy_sets
from imbtk.training.validation._label_delay import check_gap


def pinned_folds(n_splits: int) -> str:
    return f"`pinned={{'splitter.n_splits': {n_splits}}}`"


@dataclass(frozen=True)
class Fold:
    """Positions in the rows that a `FoldFitter` holds."""

    train: np.ndarray
    test: np.ndarray
    #: Rows that are scored too, only to compare the fold's model with the final one.
    reference: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    #: Rows of the training part on which pairs of columns are searched for, once for all folds that share them.
    searched: "Fold | None" = None
    #: If given, an ensembler that can do so fits only this many of its members.
    n_members: int | None = None

    @cached_property
    def key(self) -> str:
        """Names the training part, so that what was fitted on it can be reused, also by another recipe."""
        digest = sha256(np.ascontiguousarray(self.train, np.int64).data).hexdigest()
        return digest + (self.searched.key if self.searched else "")


def make_folds(
    splitter: Any,
    rows: Rows,
    labels: Labels,
    subset: np.ndarray | None = None,
    option: Callable[[int], str] = pinned_folds,
    sees_table: bool = False,
) -> list[Fold]:
    """Split `rows`, or the `subset` of them. `option` says how the user asks for a number of folds, if it can work."""
    name = type(splitter).__name__
    position = np.arange(len(rows), dtype=np.min_scalar_type(-len(rows))) if subset is None else subset
    rows = rows if subset is None else rows.take(subset)
    # The splitter sees one row of each set of copies, so that any splitter keeps them on one side.
    unit = np.arange(len(rows)) if rows.hashes is None else copy_sets(rows.hashes, rows.y)
    n_units = int(unit.max()) + 1
    units = rows if n_units == len(rows) else rows.take(np.unique(unit, return_index=True)[1])
    task, n_splits = (
        task_of(labels),
        getattr(splitter, "n_splits", getattr(splitter, "cvargs", {}).get("n_splits", 2)),
    )
    task.check_class_sizes(rows, unit, n_splits, stratifies_groups(splitter), option)
    y = task.labels_to_split(rows.y, unit, stratifies(splitter))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            parts = list(
                splitter.split(
                    units.table.frame() if sees_table else units.X.matrix(),
                    y,
                    **units.context(splitter.split),
                )
            )
    except ImbtkError:
        raise
    except Exception as error:
        raise InputError(f"The splitter {name} cannot split these rows: {error}") from error
    if not parts:
        raise InputError(f"The splitter {name} gave no folds.")

    fewer = "fewer folds" + f", such as {option(2)}" * bool(option(2))
    folds, fewer = [], fewer if len(parts) > 2 else "more rows of each class"
    for number, part in enumerate(parts, 1):
        train, test = (np.flatnonzero(np.isin(unit, side, kind="table")) for side in part)
        _check_fold(f"Fold {number} of {name}", rows, train, test, task, fewer)
        # Within a single period, folds are drawn at random and have no order to leave a gap in.
        if rows.known is not None and rows.time is not None and np.ptp(rows.time):
            train = train[rows.known[train] < rows.time[test].min()]
            check_gap(f"fold {number} of {name}", rows.y[train], task, fewer)
        folds.append(Fold(position[train], position[test]))
    return folds


def _check_fold(fold: str, rows: Rows, train: np.ndarray, test: np.ndarray, task: Task, way_out: str) -> None:
    if np.isin(test, train, kind="table").any():
        raise InputError(f"{fold} scores rows that it trains on.")
    for side, part in (("training", train), ("test", test)):
        for label in task.absent_class(rows.y[part], learned_from=part is train):
            raise InputError(f"{fold} has no row of the class {label!r} in its {side} part. Use {way_out}.")
    if rows.groups is not None and np.isin(rows.groups[test], rows.groups[train]).any():
        raise InputError(f"{fold} has a group on both sides. With groups, use the splitter group or time.")
    if rows.time is not None and rows.time[train].max() > rows.time[test].min():
        raise InputError(
            f"{fold} trains on rows later than those it scores. With a time, use the splitter time."
        )
