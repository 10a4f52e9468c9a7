"""Distances to prototypes as features."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.metrics import euclidean_distances


class PrototypeDistances(TransformerMixin, BaseEstimator):
    """Appends each row's distances to k-means centres of each class.

    The rare class gets as many centres as the other, and a tree can cut out a round cluster in one split.

    Parameters
    ----------
    n_prototypes : int
        Centres for each class.
    random_state : int, optional
    """

    def __init__(self, n_prototypes: int = 3, random_state: int | None = None) -> None:
        self.n_prototypes = n_prototypes
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        clusters = KMeans(self.n_prototypes, random_state=self.random_state)
        centres = [clusters.fit(X[y == label]).cluster_centers_ for label in np.unique(y)]
        self.prototypes_ = np.vstack(centres).astype(np.float64)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return np.hstack([X, euclidean_distances(X, self.prototypes_)])
