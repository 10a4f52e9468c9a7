"""FocalBoost, reconstructed from a short description."""

from typing import Any

import numpy as np

from imbtk_baselines._booster import Booster, check_number, declaration


class FocalBoostClassifier(Booster):
    """AdaBoost whose weight update is scaled like the focal loss. It is a reconstruction.

    Parameters
    ----------
    n_rounds : int
    gamma : float
        γ in (1 − p)^γ, where p is the probability of the true class. 0 gives plain AdaBoost.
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
    >>> from imbtk_baselines import FocalBoostClassifier
    >>> X, y = make_classification(500, weights=[0.9], random_state=0)
    >>> FocalBoostClassifier(n_rounds=5, random_state=0).fit(X, y).predict_proba(X).shape
    (500, 2)
    """

    imbtk_declaration = declaration(
        "AdaBoost whose weight update is scaled like the focal loss (a reconstruction).",
        ["unscaled"],
        gamma={"low": 0.0, "high": 5.0},
    )
    _soft = False

    def __init__(
        self,
        n_rounds: int = 50,
        gamma: float = 2.0,
        max_depth: int = 3,
        learning_rate: float = 1.0,
        estimator: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_rounds = n_rounds
        self.gamma = gamma
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.estimator = estimator
        self.random_state = random_state

    def _check_params(self, n_minority: int) -> None:
        check_number("gamma", self.gamma, 0)

    def _penalty(self, loss: np.ndarray, true_probability: np.ndarray) -> np.ndarray:
        return loss * (1 - true_probability) ** self.gamma
