"""Oversampling with noise."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state


class JitterSampler(BaseEstimator):
    """Adds copies of random positive rows, with Gaussian noise.

    Parameters
    ----------
    noise : float
        The noise's standard deviation, as a share of the positive rows' own in each column.
    ratio : float
        Rows are added until there are this many positive rows for each negative one.
    random_state : int, optional
    """

    def __init__(self, noise: float = 0.2, ratio: float = 0.5, random_state: int | None = None) -> None:
        self.noise = noise
        self.ratio = ratio
        self.random_state = random_state

    def fit_resample(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rng, positive = check_random_state(self.random_state), X[y == 1]
        count = max(0, round(self.ratio * np.sum(y == 0)) - len(positive))
        copies = positive[rng.randint(len(positive), size=count)]
        made = copies + self.noise * positive.std(axis=0) * rng.standard_normal(copies.shape)
        return np.vstack([X, made]), np.concatenate([y, np.ones(count, y.dtype)])
