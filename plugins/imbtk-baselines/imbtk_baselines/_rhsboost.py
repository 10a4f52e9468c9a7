"""RHSBoost (Gong and Kim, 2017), reconstructed from a short description."""

from typing import Any

import numpy as np
from imblearn.over_sampling import RandomOverSampler

from imbtk_baselines._booster import Booster, Rows, check_number, declaration
from imbtk_baselines._synthesis import with_synthetic_rows


class RHSBoostClassifier(Booster):
    """Boosting on balanced rounds: random majority rows, the minority and ROSE rows. It is a reconstruction.

    Parameters
    ----------
    n_rounds : int
    oversampling : float
        Synthetic rows in each round, for each minority row.
    shrinkage : float
        Scales the noise that makes a ROSE row from a minority row. 0 gives copies.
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
    >>> from imbtk_baselines import RHSBoostClassifier
    >>> X, y = make_classification(500, weights=[0.9], random_state=0)
    >>> RHSBoostClassifier(n_rounds=5, random_state=0).fit(X, y).predict_proba(X).shape
    (500, 2)
    """

    imbtk_declaration = declaration(
        "Boosting with undersampling and ROSE rows in each round (a reconstruction).",
        ["unscaled"],
        oversampling={"low": 0.5, "high": 10.0, "log": True},
        shrinkage={"low": 0.0, "high": 1.5},
    )
    _soft = True

    def __init__(
        self,
        n_rounds: int = 50,
        oversampling: float = 2.0,
        shrinkage: float = 1.0,
        max_depth: int = 3,
        learning_rate: float = 1.0,
        estimator: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_rounds = n_rounds
        self.oversampling = oversampling
        self.shrinkage = shrinkage
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.estimator = estimator
        self.random_state = random_state

    def _check_params(self, n_minority: int) -> None:
        check_number("oversampling", self.oversampling, 0)
        check_number("shrinkage", self.shrinkage, 0)

    def _resample(self, X: np.ndarray, y: np.ndarray, weight: np.ndarray, seed: int) -> Rows:
        rare, common = np.flatnonzero(y), np.flatnonzero(y == 0)
        size = min(len(common), len(rare) + round(self.oversampling * len(rare)))
        kept = np.r_[rare, np.random.default_rng(seed).choice(common, size, replace=False)]
        rose = RandomOverSampler(shrinkage=float(self.shrinkage), random_state=seed)
        X, y, weight = with_synthetic_rows((X[kept], y[kept], weight[kept]), self.oversampling, rose)
        return X, y, weight / np.bincount(y, weights=weight)[y]
