"""UnderBagging K-Fold: a splitter that undersamples while it splits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator, train_test_split
from sklearn.utils import check_random_state

from imbtk.components.base import check_number, count_rows, row_values, undersample
from imbtk.core.errors import InputError


@dataclass(eq=False, repr=False)
class UnderBaggingKFold(BaseCrossValidator):
    """Folds that each undersample every class to the size of the rarest, and then split the kept rows.

    Any library that accepts folds does under-bagging with it. It is a way to train, not to estimate:
    the test parts overlap, and do not have the real class ratio.

    Parameters
    ----------
    n_splits : int
        The number of folds.
    shuffle : bool
        False tests on the last kept rows of each class instead of on random ones.
    random_states : sequence of int, optional
        One seed for each fold. Its length replaces `n_splits`.
    test_size : float
        The fraction of the kept rows that is tested on.
    whole_testing : bool
        Appends every row that was not kept to the test part.
    random_state : int, optional
        Draws the folds' seeds when `random_states` is not given.

    Examples
    --------
    >>> from imbtk.splitters import UnderBaggingKFold
    >>> y = [1] * 4 + [0] * 16
    >>> next(UnderBaggingKFold(random_states=range(5)).split(y, y))
    (array([13,  0,  2, 12, 10,  1]), array([3, 5]))
    """

    n_splits: int = 5
    shuffle: bool = True
    random_states: Sequence[int] | None = None
    test_size: float = 0.2
    whole_testing: bool = False
    random_state: Any = None

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        if self.random_states is None:
            return int(check_number("n_splits", self.n_splits, 1, whole=True))
        if not hasattr(self.random_states, "__len__") or len(self.random_states) == 0:
            raise InputError(f"random_states must list one seed for each fold; got {self.random_states!r}.")
        return len(self.random_states)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Give each fold's train and test indices. X may be 1-D, and `groups` is ignored."""
        y = row_values("y", y, count_rows(X))
        n_splits, seeds = self.get_n_splits(), self.random_states
        if seeds is None:
            seeds = check_random_state(self.random_state).randint(2**31 - 1, size=n_splits).tolist()
        classes = [np.flatnonzero(y == label) for label in np.unique(y)]
        self._check_sizes(classes)
        for seed in seeds:
            kept = undersample(classes, seed)
            if self.shuffle:
                train, test = train_test_split(
                    kept, test_size=self.test_size, stratify=y[kept], random_state=seed
                )
            else:
                by_class = np.sort(kept.reshape(len(classes), -1))
                cut = max(1, by_class.shape[1] - int(np.ceil(self.test_size * by_class.shape[1])))
                train, test = np.sort(by_class[:, :cut], axis=None), np.sort(by_class[:, cut:], axis=None)
            if self.whole_testing:
                unkept = np.ones(len(y), dtype=bool)
                unkept[kept] = False
                test = np.concatenate([test, np.flatnonzero(unkept)])
            yield train, test

    def _check_sizes(self, classes: list[np.ndarray]) -> None:
        if not isinstance(self.test_size, float | np.floating) or not 0 < self.test_size < 1:
            raise InputError(f"test_size must be a fraction between 0 and 1; got {self.test_size!r}.")
        if len(classes) < 2:
            raise InputError("y needs at least two classes to be undersampled; got one class.")
        rarest = min(map(len, classes))
        n_test = np.ceil(self.test_size * (rarest * len(classes)))
        if min(n_test, rarest * len(classes) - n_test) < len(classes):
            raise InputError(
                f"The rarest class has {rarest} rows, too few to be in both parts of a fold with "
                f"test_size={self.test_size}. Give more rows of it, or a test_size nearer 0.5."
            )
