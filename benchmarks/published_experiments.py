"""The published experiments: which rows each one fits on, and which it scores."""

import gzip
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

ASSAYS = ("AID362red", "AID1608red")
N_FOLDS = 10
N_MAJORITY = 3000
N_RESERVED = 1000
SIZES = (30, 25, 20, 15, 10, 5)

_DRESS, _COAT, _SHIRT = 3, 4, 6
_N_VALIDATION = 1000


class ImageTask(NamedTuple):
    title: str
    minority: int
    majority: tuple[int, ...]
    #: The minority size for which the paper quotes figures.
    quoted_size: int


IMAGE_TASKS = {
    "shirt": ImageTask("shirt against coat", _SHIRT, (_COAT,), 5),
    "dress": ImageTask("dress against the rest", _DRESS, tuple(c for c in range(10) if c != _DRESS), 10),
}


class Split(NamedTuple):
    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    #: Majority rows of the training file on which nothing is fitted. They only set a threshold.
    X_reserved: np.ndarray


@dataclass(frozen=True)
class Bioassay:
    """One assay, cross-validated on its training file, or fitted on that file and scored on its test file."""

    folder: Path
    assay: str
    cross_validated: bool
    image_shape = None
    quoted = True

    @property
    def name(self) -> str:
        return f"{self.assay}-{'cv' if self.cross_validated else 'test'}"

    @property
    def title(self) -> str:
        return f"{self.assay}, {f'{N_FOLDS}-fold CV' if self.cross_validated else 'test file'}"

    def files(self) -> list[Path]:
        return [self.folder / f"{self.assay}_{part}.csv" for part in ("train", "test")]

    def repeats(self, seeds: list[int]) -> list[int]:
        return list(range(N_FOLDS)) if self.cross_validated else seeds

    def split(self, repeat: int) -> Split:
        train_file, test_file = self.files()
        X, y = _read_assay(train_file)
        if not self.cross_validated:
            return Split(X, y, *_read_assay(test_file), X[:0])
        train, test = list(StratifiedKFold(N_FOLDS, shuffle=True, random_state=0).split(X, y))[repeat]
        return Split(X[train], y[train], X[test], y[test], X[:0])


@dataclass(frozen=True)
class Fashion:
    """One Fashion-MNIST task at one minority size. A seed's larger minorities hold its smaller ones."""

    folder: Path
    task: str
    size: int
    #: Score training images that were not drawn, and leave the test images unread.
    validation: bool
    image_shape = (28, 28)

    @property
    def name(self) -> str:
        return f"{self.task}-{self.size}{'-validation' if self.validation else ''}"

    @property
    def title(self) -> str:
        return (
            f"{IMAGE_TASKS[self.task].title}, {self.size} images{', validation' if self.validation else ''}"
        )

    @property
    def quoted(self) -> bool:
        return self.size == IMAGE_TASKS[self.task].quoted_size

    def files(self) -> list[Path]:
        kinds = ("images-idx3", "labels-idx1")
        return [self.folder / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k") for kind in kinds]

    def repeats(self, seeds: list[int]) -> list[int]:
        return seeds

    def split(self, repeat: int) -> Split:
        task, files, rng = IMAGE_TASKS[self.task], self.files(), np.random.default_rng(repeat)
        X, labels = _read_images(*files[:2])
        rare = rng.permutation(np.flatnonzero(labels == task.minority))
        common = rng.permutation(np.flatnonzero(np.isin(labels, task.majority)))
        train = np.r_[rare[: self.size], common[:N_MAJORITY]]
        if self.validation:
            X_test, test_labels, test = X, labels, np.r_[rare[-_N_VALIDATION:], common[-_N_VALIDATION:]]
        else:
            X_test, test_labels = _read_images(*files[2:])
            test = np.flatnonzero(np.isin(test_labels, (task.minority, *task.majority)))
        return Split(
            X[train].astype(np.float32),
            (labels[train] == task.minority).astype(int),
            X_test[test].astype(np.float32),
            (test_labels[test] == task.minority).astype(int),
            X[common[N_MAJORITY : N_MAJORITY + N_RESERVED]].astype(np.float32),
        )


Experiment = Bioassay | Fashion


@cache
def _read_assay(path: Path) -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_csv(path)
    active = table.pop("Outcome") == "Active"
    return table.to_numpy(float), active.to_numpy(int)


@cache
def _read_images(images: Path, labels: Path) -> tuple[np.ndarray, np.ndarray]:
    # An IDX file's header is 4 bytes, and 4 more for each dimension.
    pixels = np.frombuffer(gzip.decompress(images.read_bytes()), np.uint8, offset=16)
    return pixels.reshape(-1, 28 * 28), np.frombuffer(
        gzip.decompress(labels.read_bytes()), np.uint8, offset=8
    )
