"""k-nearest neighbours in which a rare class's vote counts for more."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from imbtk.components.base import check_choice, check_number
from imbtk.core.errors import InputError

#: Numbers in the largest array that one chunk of query rows needs: 32 MB.
_CHUNK_VALUES = 2**22
#: With more columns, a k-d tree visits most rows anyway.
_TREE_COLUMNS = 15


@dataclass(eq=False, repr=False)
class ClassWeightedKNeighborsClassifier(ClassifierMixin, BaseEstimator):
    """Nearest neighbours whose votes are weighted by their class and their distance, for any number of classes.

    Parameters
    ----------
    n_neighbors : int
        The number of neighbours that vote.
    weights : {"inverse_distance", "uniform", "raw_distance"}
        How a vote depends on the distance d: as 1/d, 1 or d. Under the first, neighbours at distance zero share the
        whole vote. The last favours far neighbours, and is there to reproduce the published result.
    class_weight : "balanced", dict or None
        With "balanced", a class weighs the number of all rows divided by its own. A label that a dict lacks weighs 1.

    Attributes
    ----------
    class_weights_ : ndarray
        In the order of `classes_`.
    rows_, row_classes_ : ndarray
        The training rows, and each one's position in `classes_`.

    Examples
    --------
    >>> from imbtk.learners import ClassWeightedKNeighborsClassifier
    >>> X, y = [[0], [1], [2], [3], [4]], ["ok", "ok", "ok", "ok", "fault"]
    >>> ClassWeightedKNeighborsClassifier(3).fit(X, y).predict([[3.4]]).tolist()
    ['fault']
    """

    n_neighbors: int = 5
    weights: str = "inverse_distance"
    class_weight: Any = "balanced"

    def fit(self, X: Any, y: Any) -> Self:
        """Keep the rows, and weigh the classes."""
        check_number("n_neighbors", self.n_neighbors, 1, whole=True)
        check_choice("weights", self.weights, "inverse_distance", "uniform", "raw_distance")
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32], order="C", copy=True)
        check_classification_targets(y)
        if self.n_neighbors > len(X):
            raise InputError(
                f"n_neighbors can be at most the number of rows, n_samples={len(X)}; got {self.n_neighbors}."
            )
        self.classes_, self.row_classes_, counts = np.unique(y, return_inverse=True, return_counts=True)
        self.class_weights_ = self._weigh_classes(counts)
        self.rows_ = X
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's fraction of the neighbours' votes."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=[np.float64, np.float32])
        shares = []
        for distances, neighbours in _nearest(self.rows_, X, self.n_neighbors):
            classes = self.row_classes_[neighbours]
            votes = np.zeros((len(classes), len(self.classes_)))
            strength = self.class_weights_[classes] * distance_term(distances, self.weights)
            np.add.at(votes, (np.arange(len(classes))[:, None], classes), strength)
            shares.append(votes / votes.sum(axis=1, keepdims=True))
        return np.concatenate(shares)

    def predict(self, X: Any) -> np.ndarray:
        """The label with the most votes."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _weigh_classes(self, counts: np.ndarray) -> np.ndarray:
        if not isinstance(self.class_weight, Mapping):
            if self.class_weight not in ("balanced", None):
                raise InputError(
                    f"class_weight must be 'balanced', a dict or None; got {self.class_weight!r}."
                )
            return counts.sum() / counts if self.class_weight else np.ones(len(counts))
        labels = self.classes_.tolist()
        for label, weight in self.class_weight.items():
            check_choice("A key of class_weight", label, *labels)
            check_number(f"class_weight[{label!r}]", weight, 1e-12)
        return np.array([self.class_weight.get(label, 1) for label in labels], dtype=np.float64)


def distance_term(distances: np.ndarray, weights: str) -> np.ndarray:
    """1/d, 1 or d for each neighbour, up to a factor for each row, and never all zero."""
    if weights == "uniform":
        return np.ones(distances.shape)
    if weights == "raw_distance":
        return np.where(distances.any(axis=1, keepdims=True), distances, 1.0)
    nearest = distances.min(axis=1, keepdims=True)
    return np.divide(nearest, distances, out=np.ones(distances.shape), where=distances > 0)


def _nearest(rows: np.ndarray, X: np.ndarray, k: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The distances and indices of the k nearest `rows`, for one chunk of X after another."""
    from sklearn.neighbors import KDTree  # The other learners do not wait for it.

    rows = rows.astype(np.float64, copy=False)
    tree = KDTree(rows) if rows.shape[1] <= _TREE_COLUMNS else None
    norms = np.einsum("ij,ij->i", rows, rows)
    step = max(1, _CHUNK_VALUES // max(k * rows.shape[1], len(rows) if tree is None else 0))
    for start in range(0, len(X), step):
        chunk = X[start : start + step].astype(np.float64)
        if tree is not None:
            yield tree.query(chunk, k)
            continue
        rough = euclidean_distances(chunk, rows, Y_norm_squared=norms, squared=True)
        neighbours = np.argpartition(rough, k - 1, axis=1)[:, :k]
        # Distances from dot products are rounded, so a copy of a row would not be at exactly zero.
        yield np.linalg.norm(rows[neighbours] - chunk[:, None], axis=2), neighbours
