"""The rows of a training job: read, checked, and parted into those to fit and those to score."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any
from warnings import warn

import numpy as np

from imbtk.errors import ImbtkWarning, InputError
from imbtk.fitting import Workspace
from imbtk.io import ReadOptions, read_table
from imbtk.report import leak_warnings
from imbtk.schema import Labelled, Roles, Rows, read_training
from imbtk.validation import split_holdout

DEFAULT_HOLDOUT = 0.2


@dataclass
class Job:
    data: Labelled
    #: The training rows.
    workspace: Workspace
    #: Where they are in `data`.
    positions: np.ndarray
    #: "holdout", "test_data" or "nested_cv".
    kind: str
    #: None under nested cross-validation.
    unseen: Rows | None
    #: What decides how the rows are used, by name, for telling whether two jobs are the same.
    settings: dict[str, Any]
    notes: list[str]
    warnings: list[str]

    def describe(self) -> dict[str, Any]:
        rows, schema = self.data.rows, self.data.schema
        return {
            "name": self.data.table.name,
            "digest": self.settings["data"],
            "target": schema.roles.target,
            "n_rows": len(rows),
            "n_positive": int(rows.y.sum()),
            "n_columns": len(schema.inputs),
            "n_training_rows": len(self.positions),
        }

    def warn_now(self, message: str) -> None:
        """For what the user should hear before the fitting, not only after it."""
        warn(message, ImbtkWarning, stacklevel=3)
        self.warnings.append(message)

    def fingerprint(self, **more: Any) -> dict[str, str]:
        settings = self.settings | more
        return {
            name: hashlib.sha256(repr(value).encode()).hexdigest()[:12] for name, value in settings.items()
        }


def load_job(
    source: Any,
    roles: Roles,
    options: ReadOptions,
    seed: int,
    holdout: float | None = None,
    test_data: Any = None,
    outer_folds: int | None = None,
) -> Job:
    if sum(choice is not None for choice in (holdout, test_data, outer_folds)) > 1:
        raise InputError("Give only one of `holdout=`, `test_data=` and `outer_folds=`.")
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**31:
        raise InputError(f"`seed=` must be a whole number from 0 to {2**31 - 1}; got {seed!r}.")
    if holdout is not None and not 0 < holdout < 1:
        raise InputError(
            f"`holdout=` must be a share between 0 and 1; got {holdout}. To train on all rows, use `outer_folds=5`."
        )
    table = read_table(source, options)
    # `mlflow run` takes a parameter only once, so several names may come in one.
    drop = [
        part for name in roles.drop for part in ([name] if table.find(name) is not None else name.split(","))
    ]
    data = read_training(table, replace(roles, drop=tuple(drop)), options)
    rows, notes, warnings = data.rows, list(data.notes), list(data.warnings)
    settings = {"data": table.digest, "columns": data.schema.to_dict(), "lines": options, "seed": int(seed)}
    positions, unseen = np.arange(len(rows)), None
    if outer_folds is not None:
        kind, settings["evaluation"] = "nested_cv", outer_folds
    elif test_data is not None:
        test = data.schema.labelled(test_data, options)
        kind, unseen, settings["evaluation"] = "test_data", test.rows, test.table.digest
        notes, warnings = notes + test.notes, warnings + test.warnings + _overlap(rows, test)
        _check_classes(unseen, data, f"{test.table.name} has", "")
    else:
        kind, settings["evaluation"] = "holdout", holdout or DEFAULT_HOLDOUT
        assert rows.hashes is not None
        positions, held = split_holdout(
            rows.hashes, rows.y, holdout or DEFAULT_HOLDOUT, rows.groups, rows.time
        )
        rows, unseen = rows.take(positions), rows.take(held)
        count = f" The table has {int(data.rows.y.sum())} positives in all."
        _check_classes(
            unseen, data, "The holdout would have", f"{count} Use a larger `holdout=`, or `outer_folds=`."
        )
        _check_classes(rows, data, "The training part would have", f"{count} Use a smaller `holdout=`.")
    warnings += leak_warnings(rows, data.schema)
    return Job(
        data, Workspace(rows, data.schema, int(seed)), positions, kind, unseen, settings, notes, warnings
    )


def names(given: str | Iterable[str] | None) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())


def _check_classes(rows: Rows, data: Labelled, subject: str, advice: str) -> None:
    for value, label in ((1, data.schema.labels.positive), (0, data.schema.labels.negative)):
        if not (rows.y == value).any():
            raise InputError(f"{subject} no row of the class {label!r}.{advice}")


def _overlap(training: Rows, test: Labelled) -> list[str]:
    found = []
    for field, what in (
        ("hashes", "are also training rows"),
        ("groups", "are in groups that are trained on"),
    ):
        ours, theirs = getattr(training, field), getattr(test.rows, field)
        if ours is not None and theirs is not None and (count := int(np.isin(theirs, ours).sum())):
            found.append(
                f"{count:,} of the {len(theirs):,} rows of {test.table.name} {what}, which flatters the model."
            )
    if (
        training.time is not None
        and test.rows.time is not None
        and test.rows.time.min() < training.time.max()
    ):
        found.append(
            f"{test.table.name} has rows from before the end of the training data, which flatters the model."
        )
    return found
