"""Adds the history columns to a source, before it becomes a dataset."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from imbtk.core.errors import Note
from imbtk.data.history import PAST, ROWS, History, scoring_step, training_step, unused_tables
from imbtk.data.io import ReadOptions
from imbtk.data.schema import Schema
from imbtk.training.datasets._dataset import Dataset
from imbtk.training.datasets._options import TrainingOptions
from imbtk.training.out_of_core import InPieces, Resources, open_tables, run_step


def with_history(
    schema: Schema,
    data: Any,
    reading: ReadOptions,
    resources: Resources,
    past: Any = None,
    related: Any = (),
    outcomes: Any = None,
    first: ReadOptions | None = None,
) -> tuple[Any, list[Note]]:
    """Add the model's history columns to the rows to be scored. Return them as a `Table` or a `Scan`, with warnings.

    If the rows are a second table, such as test data, the past and the related tables take the options of the `first`.
    """
    if schema.history is None:
        return data, unused_tables(past, related, outcomes)
    opened = open_tables({ROWS: data}, reading, resources)
    open_all, rows = partial(open_tables, options=first or reading, resources=resources), opened[ROWS]
    step, warnings = scoring_step(schema.history, opened, open_all, past, related, outcomes)
    if step is None:
        return rows.scan if isinstance(rows, InPieces) else rows.head, warnings
    return run_step(step, data, opened, resources), warnings


def for_training(
    source: Any, options: TrainingOptions
) -> tuple[Any, TrainingOptions, History | None, list[Note]]:
    """Return the rows whose label is due with every candidate column, the options for that table, its history and notes.

    In those options, `past` is the past of any test data: the training table, and the past that was given with it.
    """
    events = options.events
    if not events.given:
        return source, options, None, []
    events.check(options.roles.time)
    opened = open_tables({ROWS: source, **events.tables}, options.reading, options.resources)
    step, roles, notes = training_step(opened, options.roles, events)
    table = run_step(step, source, opened, options.resources)
    past = tuple(opened[name] for name in (ROWS, PAST) if name in opened)
    options = replace(options, roles=roles, events=replace(events, past=past))
    return table, options, step.history if roles.entity else None, notes


def with_room_for_folds(dataset: Dataset, options: TrainingOptions) -> Dataset:
    """Split a table without a gap if it is too short for one, provided that it has a past or needs no holdout."""
    data, delay = dataset.labelled, options.roles.label_delay
    has_past = isinstance(options.events.past, tuple) and len(options.events.past) > 1
    if dataset.streamed or not delay or options.outer_folds or (options.fraction and not has_past):
        return dataset
    if data.rows.time is not None and np.ptp(data.rows.time) < 1.5 * delay:
        text = (
            "The labelled rows span too short a time to leave a gap for `label_delay=` in their splits, so they were "
            "split without one. The threshold and the metrics from those splits may be optimistic. The history columns "
            "and the metrics on `test_data=` are not affected. For a gap, train on rows from a longer time."
        )
        warnings = [*data.warnings, Note("no-room-for-gap", text)]
        dataset.labelled = replace(data, rows=replace(data.rows, known=None), warnings=warnings)
    return dataset
