"""The rows of a training job: read, checked, and parted into those to fit and those to score."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from warnings import warn

import numpy as np

from imbtk.api._many_classes import IN_PASSES
from imbtk.api._options import Options
from imbtk.components.base import check_number
from imbtk.core.errors import ImbtkWarning, InputError
from imbtk.data.io import Table, options_beside
from imbtk.data.schema import Labelled, Roles, Rows, label_name, read_training, with_costs
from imbtk.metrics import Objective, Scored
from imbtk.runtime.model import Lineage, Model
from imbtk.tracking import portability_warnings
from imbtk.training.execution import Backend, open_backend
from imbtk.training.fitting import Workspace
from imbtk.training.out_of_core import (
    Sample,
    Scan,
    check_passes,
    draw_sample,
    fresh_negatives,
    open_source,
    refusal,
    score_all,
    score_held,
)
from imbtk.training.recipe import Recipe, Spec, resolve_recipe
from imbtk.training.selection import check_recipe, make_outer_folds
from imbtk.training.validation import Fold, data_cautions, split_holdout

DEFAULT_HOLDOUT = 0.2


@dataclass
class TrainingData:
    data: Labelled
    #: The training rows.
    workspace: Workspace
    #: Where they are in `data`.
    positions: np.ndarray
    #: "holdout", "test_data" or "nested_cv".
    kind: str
    #: None under nested cross-validation.
    unseen: Rows | None
    #: Empty but under nested cross-validation.
    outer: list[Fold]
    options: Options
    digest: str
    #: The share that is held out, the test data's digest or the number of outer folds.
    setting: Any
    notes: list[str]
    warnings: list[str]
    #: The unseen rows as they were written; all rows under nested cross-validation.
    written: Table
    #: Of a table that is read in passes. `data` then holds just these rows.
    sample: Sample | None = None
    #: Test data that is read in passes. `unseen` is then a sample of it.
    test_scan: Scan | None = None
    #: The scores of the outer folds, if a comparison has them already.
    nested: Scored | None = None

    def describe(self) -> dict[str, Any]:
        y, schema, sample = self.data.rows.y, self.data.schema, self.sample
        counts, classes = (
            (np.bincount(y) if sample is None else sample.counts.sum(axis=0)).tolist(),
            schema.labels.classes,
        )
        return {
            "name": self.data.table.name,
            "digest": self.digest,
            "target": schema.roles.target,
            "n_rows": sum(counts),
            **(
                {"classes": dict(zip(classes, counts, strict=True))} if classes else {"n_positive": counts[1]}
            ),
            "n_columns": len(schema.inputs),
            "n_training_rows": len(self.positions) if sample is None else int(sample.counts[0].sum()),
        } | ({} if sample is None else {"n_sampled_rows": len(self.positions)})

    @property
    def fresh(self) -> Any:
        """As `select` takes it."""
        return self.sample and partial(fresh_negatives, self.sample)

    def score_unseen(self, model: Model, sampled: Scored) -> Scored:
        """Every unseen row, given the scores of `unseen`, which may be only a sample of them."""
        if self.test_scan is not None:
            scoring = score_all(model, self.test_scan)
            self.warnings += model.lineage.overlap(scoring.shared, self.test_scan.head.name)
        elif self.sample is not None and self.kind == "holdout":
            scoring = score_held(model, self.sample, sampled.score[sampled.y == 1])
        else:
            return sampled
        self.notes += scoring.notes
        self.warnings += scoring.warnings
        return scoring.scored

    def check(self, recipe: Recipe) -> None:
        """Refuse a recipe that cannot work on these rows, and warn of what the user should hear before the fitting."""
        for subset in (None, *(fold.train for fold in self.outer)):
            check_recipe(recipe, self.workspace, subset)
        for message in portability_warnings(recipe):
            warn(message, ImbtkWarning, stacklevel=3)
            self.warnings.append(message)

    def backend(self, all_rows: bool = False) -> AbstractContextManager[Backend]:
        """On the training rows, or with the holdout's too."""
        workspace = self.workspace
        if all_rows:
            workspace = Workspace(self.data.rows, workspace.schema, workspace.seed)
        return open_backend(workspace, self.options.running.jobs, self.options.running.scheduler)

    def settings(self) -> dict[str, Any]:
        """What `retrain` repeats, as far as neither the recipe nor the schema holds it."""
        reading, carried = self.options.reading, self.data.schema.options
        # A line further down, such as one of totals, would be a row of data in the next file.
        top = self.data.table if self.sample is None else self.sample.scan.head
        above = [line for line in reading.skip_lines if line < (top.line(0) or 0)]
        settings = {name: value for name, value in vars(reading).items() if not getattr(carried, name)}
        settings = {name: value for name, value in (settings | {"skip_lines": above}).items() if value}
        return settings | {"seed": self.workspace.seed, "real_example": self.options.recording.real_example}

    def run_params(self, recipe: Recipe) -> dict[str, Any]:
        """Under keys of their own: `mlflow run` has logged what the user typed, and a key takes one value only."""
        return {f"data.{name}": value for name, value in self.describe().items()} | {
            "data.positive_label": self.data.schema.labels.positive,
            "run.seed": self.workspace.seed,
            "run.objective": recipe.objective.text,
            "run.trials": self.options.budget.n_trials,
            "run.evaluation": self.kind,
        }


def read_training_data(
    source: Any,
    options: Options,
    encoding: int,
    objective: Objective,
    specs: Sequence[Spec],
    outer_folds: int | None = None,
) -> TrainingData:
    """If the table is to be read in passes, any of the `specs` that cannot work so is refused first."""
    holdout, test_data, seed = options.running.holdout, options.running.test_data, options.running.seed
    if sum(choice is not None for choice in (holdout, test_data, outer_folds)) > 1:
        raise InputError("Give only one of `holdout=`, `test_data=` and `outer_folds=`.")
    if options.running.refit and (test_data is not None or outer_folds is not None):
        raise InputError(
            "`refit=` adds the holdout's rows to the model, and there is no holdout: with `test_data=` or "
            "`outer_folds=`, the model already learns from the whole table."
        )
    if options.running.refit and objective.confidence:
        raise InputError(
            f"`refit=` would fit on the rows that vouch for {objective.text}, and so void the guarantee. "
            f"To do without a holdout, use {options.every_row}."
        )
    check_number("`seed=`", seed, 0, 2**31 - 1, whole=True)
    if holdout is not None and not 0 < holdout < 1:
        raise InputError(
            f"`holdout=` must be a share between 0 and 1; got {holdout}. To train on all rows, use {options.every_row}."
        )
    share = (holdout or DEFAULT_HOLDOUT) if outer_folds is None and test_data is None else None
    source = open_source(source, options.reading, options.running.resources)
    sample = test_scan = unseen = None
    if isinstance(source, Scan):
        check_passes(source, IN_PASSES if options.roles.multiclass else None)
        every_row = "`outer_folds=` would score every row with several models. Use the holdout"
        check_passes(source, every_row if outer_folds is not None else None)
        for spec in specs:
            check_passes(source, refusal(resolve_recipe(spec)))
        sample = draw_sample(source, options.roles, encoding, share, int(seed), fine=objective.counts_alarms)
        data = read_training(sample.table, options.roles, options.reading, encoding, sample.split.labels)
        sample.check(data.schema)
        data = replace(data, rows=sample.weighted(data.rows), notes=sample.notes() + data.notes)
    else:
        data = read_training(source, options.roles, options.reading, encoding)
    data = with_costs(data, objective.column, options.reading)
    rows, notes, warnings = data.rows, list(data.notes), list(data.warnings)
    positions, written = np.arange(len(rows)), data.table
    setting: Any
    if outer_folds is not None:
        kind, setting = "nested_cv", outer_folds
    elif share is None:
        kind, (test, setting, test_scan) = "test_data", _test_data(data, options)
        unseen, written, lineage = test.rows, test.table, Lineage.of(rows, positions)
        if test_scan is None:
            notes += test.notes
            warnings += test.warnings + lineage.overlap(lineage.shared(unseen), test.table.name)
        _check_classes(unseen, data, f"{test.table.name} has", "")
    else:
        kind, setting = "holdout", share
        assert rows.hashes is not None
        positions, held = (
            split_holdout(rows.hashes, rows.y, share, rows.groups, rows.time)
            if sample is None
            else (sample.training, sample.held)
        )
        rows, unseen, written = rows.take(positions), rows.take(held), data.table.take(held)
        count = f" The table has {int(data.rows.y.sum())} positives in all."
        larger = f"{count} Use a larger `holdout=`{f', or {options.every_row}' * (sample is None)}."
        _check_classes(unseen, data, "The holdout would have", larger)
        _check_classes(rows, data, "The training part would have", f"{count} Use a smaller `holdout=`.")
    remarks, cautions = data_cautions(data, positions)
    notes, warnings = notes + remarks, warnings + cautions
    workspace = Workspace(rows, data.schema, int(seed))
    outer = [] if outer_folds is None else make_outer_folds(workspace, outer_folds, options.comparing)
    digest = (data.table if sample is None else sample).digest
    return TrainingData(
        data,
        workspace,
        positions,
        kind,
        unseen,
        outer,
        options,
        digest,
        setting,
        notes,
        warnings,
        written,
        sample,
        test_scan,
    )


def _test_data(data: Labelled, options: Options) -> tuple[Labelled, str, Scan | None]:
    """The rows and their digest; or, of more than fit in memory, a sample and the way to all."""
    schema, given = data.schema, options.running.test_data
    reading = options_beside(given, options.reading)
    source = open_source(given, reading, options.running.resources)
    if not isinstance(source, Scan):
        test = schema.labelled(source, reading)
        return test, test.table.digest, None
    check_passes(source, IN_PASSES if schema.labels.classes else None)
    roles = Roles(target=label_name(schema, source.head, reading))
    # Options that name columns were for the training table, and the schema carries them.
    plain = replace(source, options=replace(reading, keep_case=(), categorical=()))
    sample = draw_sample(plain, roles, schema.encoding, None, 0, schema.labels)
    test = schema.labelled(sample.table, reading)
    return replace(test, rows=sample.weighted(test.rows)), sample.digest, source


def _check_classes(rows: Rows, data: Labelled, subject: str, advice: str) -> None:
    if (
        data.schema.labels.classes
    ):  # the folds name a class that training lacks, and the figures do without one
        if not len(rows):
            raise InputError(f"{subject} no rows. Use another `holdout=`.")
        return
    for value, label in ((1, data.schema.labels.positive), (0, data.schema.labels.negative)):
        if not (rows.y == value).any():
            raise InputError(f"{subject} no row of the class {label!r}.{advice}")
