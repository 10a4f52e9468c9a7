"""AdaBoostRS (Yang, Lin and Zhu, 2019), reconstructed from a short description."""

from typing import Any

import numpy as np

from imbtk_baselines._booster import Booster, Rows, check_number, declaration
from imbtk_baselines._synthesis import check_smote, with_smote_rows


class AdaBoostRSClassifier(Booster):
    """AdaBoost in which each round picks random columns, and runs SMOTE in them. It is a reconstruction.

    Parameters
    ----------
    n_rounds : int
    max_features : float
        The share of the columns that a round uses.
    oversampling : float
        Synthetic rows in each round, for each minority row.
    k_neighbors : int, optional
        SMOTE's neighbours. Left unset, it is 5, or all the other minority rows if they are fewer.
    max_depth : int
        The depth of the default trees. Other learners keep their own.
    learning_rate : float
        Scales each round's weight α.
    estimator : classifier, optional
        The weak learner; imbtk's `HistogramTreeClassifier` unless given.
    random_state : int, optional

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from imbtk_baselines import AdaBoostRSClassifier
    >>> X, y = make_classification(500, weights=[0.9], random_state=0)
    >>> AdaBoostRSClassifier(n_rounds=5, random_state=0).fit(X, y).predict_proba(X).shape
    (500, 2)
    """

    imbtk_declaration = declaration(
        "Boosting with SMOTE in a random subspace in each round (a reconstruction).",
        [],
        max_features={"low": 0.1, "high": 1.0},
        oversampling={"low": 0.5, "high": 10.0, "log": True},
    )
    _soft = False

    def __init__(
        self,
        n_rounds: int = 50,
        max_features: float = 0.5,
        oversampling: float = 2.0,
        k_neighbors: int | None = None,
        max_depth: int = 3,
        learning_rate: float = 1.0,
        estimator: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_rounds = n_rounds
        self.max_features = max_features
        self.oversampling = oversampling
        self.k_neighbors = k_neighbors
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.estimator = estimator
        self.random_state = random_state

    def _check_params(self, n_minority: int) -> None:
        check_number("max_features", self.max_features, 0, 1)
        check_smote(self.oversampling, self.k_neighbors, n_minority)

    def _columns(self, n_columns: int, seed: int) -> np.ndarray:
        size = max(1, int(np.ceil(self.max_features * n_columns)))
        return np.sort(np.random.default_rng(seed).choice(n_columns, size, replace=False))

    def _resample(self, X: np.ndarray, y: np.ndarray, weight: np.ndarray, seed: int) -> Rows:
        return with_smote_rows((X, y, weight), self.oversampling, self.k_neighbors, seed)
