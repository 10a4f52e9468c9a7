"""Makes a dataset of a source: in memory if the table fits, and streamed if it does not."""

from collections.abc import Callable
from typing import Any

from imbtk.data.io import ReadOptions
from imbtk.data.schema import Schema, read_training, with_costs
from imbtk.metrics import Objective
from imbtk.training.datasets._dataset import Dataset, InMemoryDataset
from imbtk.training.datasets._options import TrainingOptions
from imbtk.training.datasets._splitter_table import for_splitter
from imbtk.training.datasets._streamed import StreamedDataset
from imbtk.training.out_of_core import Resources, Scan, open_source


def training_dataset(
    source: Any,
    options: TrainingOptions,
    encoding: int,
    objective: Objective,
    refusal: Callable[[], str | None],
) -> Dataset:
    """Open a training table and infer its schema. `refusal` says why the job cannot work out of core, if it cannot."""
    table = open_source(source, options.reading, options.resources)
    if not isinstance(table, Scan):
        data = read_training(table, options.roles, options.reading, encoding)
        data = with_costs(data, objective.column, options.reading)
        return InMemoryDataset(for_splitter(data, options.table_splitter, options.reading), options.fraction)
    if options.table_splitter is not None:
        raise table.refuse("The splitter needs the whole table at once. Give its groups with `group=`")
    if options.outer_folds is not None:
        raise table.refuse(
            "The outer folds would hold every row. Give `holdout=0.2`"
            if options.comparing
            else "`outer_folds=` would score every row with several models. Use the holdout"
        )
    if reason := refusal():
        raise table.refuse(reason)
    return StreamedDataset.for_training(table, options, encoding, objective)


def scoring_dataset(source: Any, schema: Schema, reading: ReadOptions, resources: Resources) -> Dataset:
    """Open a labelled table, and read it by the schema from training."""
    table = open_source(source, reading, resources)
    if isinstance(table, Scan):
        return StreamedDataset(table, schema)
    return InMemoryDataset(schema.labelled(table, reading))
