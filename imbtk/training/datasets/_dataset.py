"""The interface of a labelled table for training and evaluation, and its implementation in memory."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from imbtk.core.errors import Note
from imbtk.data.io import Table
from imbtk.data.schema import Labelled, Schema
from imbtk.metrics import Scored
from imbtk.runtime.model import Model
from imbtk.runtime.tasks import task_of
from imbtk.training.out_of_core import Scoring
from imbtk.training.validation import split_holdout


class Dataset(ABC):
    """A labelled table that splits itself, gives its training rows, and scores a model."""

    #: The rows that are held in memory.
    labelled: Labelled
    #: Whether the table is read out of core, and whether `labelled` then lacks some of its rows.
    streamed = sampled = False
    schema: Schema
    #: The first rows as they were written, or all of them.
    head: Table

    @property
    def name(self) -> str:
        return self.head.name

    @property
    @abstractmethod
    def digest(self) -> str:
        """A hash of the whole table's content."""

    @abstractmethod
    def split(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions in `labelled` of the training rows, and of the holdout's."""

    @abstractmethod
    def sizes(self, n_training: int) -> tuple[np.ndarray, dict[str, int]]:
        """Count the whole table's rows of each class, and its training rows. `n_training` of those are in memory."""

    @abstractmethod
    def score(self, model: Model) -> Scoring:
        """Score every row of the table."""

    def score_holdout(self, model: Model, sampled: Scored) -> Scoring:
        """Score the whole holdout, given the scores of those of its rows that are in memory."""
        return Scoring(sampled)

    def threshold_warnings(self, out_of_fold: Scored) -> list[Note]:
        """Warn if the rows in memory were too few to set the threshold on."""
        return []

    def describe(self, n_training: int) -> dict[str, Any]:
        counts, training = self.sizes(n_training)
        return {
            "name": self.name,
            "digest": self.digest,
            "target": self.schema.roles.target,
            "n_rows": int(counts.sum()),
            **task_of(self.schema.labels).describe(counts.tolist()),
            "n_columns": len(self.schema.inputs),
            **training,
        }


class InMemoryDataset(Dataset):
    def __init__(self, labelled: Labelled, holdout: float | None = None) -> None:
        self.labelled, self._holdout = labelled, holdout
        self.schema, self.head = labelled.schema, labelled.table

    @property
    def digest(self) -> str:
        return self.head.digest

    def split(self) -> tuple[np.ndarray, np.ndarray]:
        rows = self.labelled.rows
        if self._holdout is None:
            return np.arange(len(rows)), np.arange(0)
        assert rows.hashes is not None
        return split_holdout(rows.hashes, rows.y, self._holdout, rows.groups, rows.time, rows.known)

    def sizes(self, n_training: int) -> tuple[np.ndarray, dict[str, int]]:
        return np.bincount(self.labelled.rows.y), {"n_training_rows": n_training}

    def score(self, model: Model) -> Scoring:
        read, rows = self.labelled, self.labelled.rows
        shared = model.training_rows.shared(rows)
        return Scoring(model.scored(rows), read.notes, read.warnings, shared, rows.hashes is not None)
