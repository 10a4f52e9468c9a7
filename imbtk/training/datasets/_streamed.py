"""A table that does not fit in memory. Training uses a weighted sample, and scoring reads the table piece by piece."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from imbtk.core.errors import Note
from imbtk.data.schema import Labelled, Roles, Schema, label_name, read_training, with_costs
from imbtk.metrics import Objective, Scored
from imbtk.runtime.model import Model
from imbtk.runtime.tasks import task_of
from imbtk.training.datasets._dataset import Dataset
from imbtk.training.datasets._options import TrainingOptions
from imbtk.training.out_of_core import (
    HELD,
    NEITHER,
    TRAINING,
    Sample,
    Scan,
    Scoring,
    draw_sample,
    score_all,
    score_held,
)
from imbtk.training.validation import with_repeats_told_apart

#: A count of fewer sampled rows than this is uncertain by over a third.
_FEWEST_FLAGGED = 30


class StreamedDataset(Dataset):
    streamed = True

    def __init__(self, scan: Scan, schema: Schema) -> None:
        self.scan, self.schema, self.head = scan, schema, scan.head

    @classmethod
    def for_training(
        cls, scan: Scan, options: TrainingOptions, encoding: int, objective: Objective
    ) -> "StreamedDataset":
        """Draw the sample, and infer the schema from it."""
        roles, seed = options.roles, int(options.seed)
        sample = draw_sample(scan, roles, encoding, options.fraction, seed, fine=objective.counts_alarms)
        data = read_training(sample.table, roles, options.reading, encoding, sample.split.labels)
        sample.check(data.schema)
        own_weight = data.rows.weight
        if sample.draw.blanked:
            data = replace(data, rows=replace(data.rows, hashes=sample.hashes))
        data = with_repeats_told_apart(replace(data, rows=sample.weighted(data.rows)))
        sample = sample.dividing(data.rows)
        rows = sample.weighted(replace(data.rows, weight=own_weight))
        data = replace(data, rows=rows, notes=[*_sample_notes(sample), *data.notes])
        data = with_costs(data, objective.column, options.reading)
        dataset = cls(scan, data.schema)
        dataset.sample, dataset.labelled = sample, data
        dataset.sampled = bool((sample.drawn < sample.counts)[[TRAINING, HELD]].any())
        return dataset

    @cached_property
    def sample(self) -> Sample:
        """Where the schema comes from a model, the sample is drawn only when it is needed."""
        schema, reading = self.schema, self.scan.options
        dropped = tuple(name for name in schema.roles.drop if self.head.find(name) is not None)
        roles = Roles(target=label_name(schema, self.head, reading), drop=dropped)
        # Options that name columns were for the training table, and the schema carries them.
        plain = replace(self.scan, options=replace(reading, keep_case=(), categorical=()))
        return draw_sample(plain, roles, schema.encoding, None, 0, schema.labels)

    @cached_property
    def labelled(self) -> Labelled:  # type: ignore[override]  # a cached property can be set
        data = self.schema.labelled(self.sample.table, self.scan.options)
        return replace(data, rows=self.sample.weighted(data.rows))

    @property
    def digest(self) -> str:
        return self.sample.digest

    def split(self) -> tuple[np.ndarray, np.ndarray]:
        return np.flatnonzero(self.sample.sides == TRAINING), np.flatnonzero(self.sample.sides == HELD)

    def sizes(self, n_training: int) -> tuple[np.ndarray, dict[str, int]]:
        counts = self.sample.counts
        sizes = {"n_training_rows": int(counts[TRAINING].sum()), "n_sampled_rows": n_training}
        return counts.sum(axis=0), sizes

    def score(self, model: Model) -> Scoring:
        return score_all(model, self.scan)

    def score_holdout(self, model: Model, sampled: Scored) -> Scoring:
        return score_held(model, self.sample, sampled)

    def threshold_warnings(self, out_of_fold: Scored) -> list[Note]:
        if "threshold" in task_of(self.schema.labels).unsupported:
            return []
        flagged = int((out_of_fold.flagged & (out_of_fold.y == 0)).sum())
        text = (
            f"Only {flagged} of the sampled negatives are above the threshold, so the threshold is imprecise. The "
            "metrics on unseen rows are still exact. More `memory=` may allow a larger sample."
        )
        coarse = flagged < _FEWEST_FLAGGED and self.sample.draw.rates[0] <= 0.5
        return [Note("coarse-threshold", text)] if coarse else []


def _sample_notes(sample: Sample) -> Iterator[Note]:
    sizes = zip(sample.drawn[TRAINING], sample.counts[TRAINING], strict=True)
    kept = [f"all {n:,}" if k == n else f"{k:,} of the {n:,}" for k, n in sizes]
    text = (
        f"{sample.scan.reason}, so it was read piece by piece. Training used {task_of(sample.split.labels).in_words(kept)}"
        ". They are weighted, so the threshold and the probabilities hold for the whole table."
    )
    yield Note("out-of-core", text)
    if n_neither := sample.counts[NEITHER].sum():
        text = (
            f"{n_neither:,} rows are neither trained on nor held out. Their groups have rows before and after the "
            "holdout's start, and each group is kept on one side."
        )
        yield Note("groups-across-holdout", text)
    yield from sample.scan.memory_notes()
