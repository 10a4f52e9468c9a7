"""A kernel machine that keeps no training row."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit, ndtri
from sklearn.utils import Tags, check_random_state

from imbtk.components.base import BinaryClassifier, check_choice, check_number
from imbtk.runtime.nodes import FourierTerms, Link, Node, chain


@dataclass(eq=False, repr=False)
class KernelSVMClassifier(BinaryClassifier):
    """A support vector machine on random Fourier features: its margin is a sum of sine waves.

    The columns should be standardised. Each is squashed to within ±3, so that no outlier decides a distance.

    Parameters
    ----------
    kernel : {"gaussian", "laplace"}
        exp(−2r²) or exp(−r) of the scaled distance r. The second can follow a rougher border.
    C : float
        The penalty for a row on the wrong side of the margin.
    width : float
        The distance at which r is 1, as a multiple of the usual distance between two rows.
    balance : float
        The rarer class is weighted by the classes' ratio to this power. 0 weighs rows alike, and 1 classes alike.
    n_waves : int
        The number of random Fourier features.
    max_rows : int
        With more rows, a first fit on a sample finds the hard ones, and a second fit takes those too.
    random_state : int, optional
        The seed of the random draws.

    Attributes
    ----------
    frequencies_ : ndarray of shape (columns, n_waves)
    phases_, amplitudes_ : ndarray of shape (n_waves,)
    intercept_ : float

    Examples
    --------
    >>> from imbtk.learners import KernelSVMClassifier
    >>> X, y = [[-2], [-1.5], [0], [0.1], [1.5], [2]], [0, 0, 1, 1, 0, 0]
    >>> KernelSVMClassifier(random_state=0).fit(X, y).predict([[-1.8], [0.05], [1.8]])
    array([0, 1, 0])
    """

    kernel: str = "gaussian"
    C: float = 3.0
    width: float = 1.0
    balance: float = 0.5
    n_waves: int = 1024
    max_rows: int = 1500
    random_state: Any = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        return tags

    def _input_form(self) -> dict[str, Any]:
        return {"dtype": [np.float64, np.float32]}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Draw the frequencies, and fit each wave's amplitude and phase."""
        check_choice("kernel", self.kernel, "gaussian", "laplace")
        check_number("C", self.C, 1e-12)
        check_number("width", self.width, 1e-12)
        check_number("balance", self.balance, 0, 1)
        check_number("n_waves", self.n_waves, 1, whole=True)
        check_number("max_rows", self.max_rows, 4, whole=True)
        X, positive, weight = self._check_training(X, y, sample_weight)
        rng, weight = check_random_state(self.random_state), np.ones(len(X)) if weight is None else weight
        weight = (
            weight * np.where(positive, weight[~positive].sum() / weight[positive].sum(), 1) ** self.balance
        )
        rows = np.arange(len(X))
        if len(X) > self.max_rows:
            classes = (np.flatnonzero(positive), np.flatnonzero(~positive))
            rows = np.concatenate([rng.permutation(own)[: self.max_rows // 3] for own in classes])
        self.frequencies_ = self._drawn_frequencies(FourierTerms.squashed(X[rows]), rng)
        self._fit_waves(X[rows], positive[rows], weight[rows])
        if len(rest := np.delete(np.arange(len(X)), rows)):
            lead = self._margin(X[rest]) * np.where(positive[rest], 1, -1)
            rows = np.append(rows, rest[np.argsort(lead, kind="stable")[: self.max_rows - len(rows)]])
            self._fit_waves(X[rows], positive[rows], weight[rows])
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The margin, which is positive for the second label."""
        X = self._check_query(X)
        return self._margin(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The margin through the logistic function. It ranks, and is not calibrated."""
        second = expit(self.decision_function(X))
        return np.column_stack([1 - second, second])

    def to_nodes(self) -> Node:
        return chain(self._margin, Link("logistic"))

    def _drawn_frequencies(self, X: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
        distance = self.width * (np.sqrt(2 * X.var(axis=0).sum()) or 1.0)
        # A normal over a half-normal is Cauchy, the Laplace kernel's spectrum. Its highest 2% would be noise.
        lengths = 2.0 if self.kernel == "gaussian" else 1 / ndtri(np.linspace(0.51, 1, self.n_waves, False))
        return (rng.standard_normal((X.shape[1], self.n_waves)) * lengths / distance).astype(np.float32)

    def _fit_waves(self, X: np.ndarray, positive: np.ndarray, weight: np.ndarray) -> None:
        from sklearn.svm import SVC  # scoring does not wait for it

        angles = (FourierTerms.squashed(X) @ self.frequencies_).astype(np.float32)
        waves = np.hstack([np.sin(angles), np.cos(angles)])
        machine = SVC(C=self.C, kernel="precomputed")
        machine.fit(waves @ waves.T / self.n_waves, positive, sample_weight=weight / weight.mean())
        of_sine, of_cosine = np.split(machine.dual_coef_[0] @ waves[machine.support_] / self.n_waves, 2)
        self.amplitudes_, self.phases_ = np.hypot(of_sine, of_cosine), np.arctan2(of_cosine, of_sine)
        self.intercept_ = float(machine.intercept_[0])

    @property
    def _margin(self) -> FourierTerms:
        return FourierTerms(self.frequencies_, self.phases_, self.amplitudes_, self.intercept_)
