"""Chooses the history columns that help."""

from dataclasses import replace

from imbtk.core.errors import Note
from imbtk.data.history import History
from imbtk.training.datasets._dataset import Dataset
from imbtk.training.datasets._options import TrainingOptions


def with_useful_history(
    dataset: Dataset, history: History | None, notes: list[Note], options: TrainingOptions
) -> Dataset:
    data = dataset.labelled
    schema, rows = data.schema, data.rows
    if history:
        kept = [c.name for c in schema.input_columns if c.derived]
        schema = replace(schema, history=history.only(kept))
    dataset.schema, dataset.labelled = (
        schema,
        replace(data, schema=schema, rows=rows, notes=notes + data.notes),
    )
    return dataset
