"""Nodes that take a matrix of features, and the functions that are applied to what they give."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from imbtk.data.io import row_blocks
from imbtk.runtime.nodes._base import Node

_CELLS_AT_ONCE = 2**20


class Select(Node, name="select"):
    columns: np.ndarray

    def __call__(self, X: Any) -> Any:
        return X[:, self.columns]


class Linear(Node, name="linear"):
    """X · weights + intercept, in the weights' precision. A vector of weights gives a score, and a matrix features."""

    weights: np.ndarray
    intercept: Any

    def __call__(self, X: Any) -> np.ndarray:
        if self.weights.ndim > 1 or not isinstance(X, np.ndarray):
            return X @ self.weights + self.weights.dtype.type(self.intercept)
        # BLAS adds in an order that depends on the number of rows, which would show in a score's last digits.
        total = np.einsum("ij,j->i", X, self.weights, dtype=np.float64, order="C")
        return total.astype(np.result_type(X, self.weights)) + self.weights.dtype.type(self.intercept)


class FourierTerms(Node, name="fourier_terms"):
    """A sum of sine waves over the squashed features."""

    frequencies: np.ndarray
    phases: np.ndarray
    amplitudes: np.ndarray
    intercept: float

    def __call__(self, X: np.ndarray) -> np.ndarray:
        margin = np.empty(len(X))
        for rows in row_blocks(len(X), len(self.phases), _CELLS_AT_ONCE):
            margin[rows] = np.sin(self.squashed(X[rows]) @ self.frequencies + self.phases) @ self.amplitudes
        return margin + self.intercept

    @staticmethod
    def squashed(X: np.ndarray) -> np.ndarray:
        """Each value, brought within ±3."""
        X = np.clip(np.asarray(X, np.float64), -1e30, 1e30)
        return X / np.sqrt(1 + X * X / 9)


_LINKS: dict[str, Callable[[Any], Any]] = {
    "logistic": lambda x: np.float64(expit(x)),
    "softmax": lambda x: softmax(x, axis=-1),
    "sign": np.sign,
    # A classifier's label as −1 or 1, from its probability.
    "label": lambda x: 2.0 * (x > 0.5) - 1,
    # Rounding can take a vote just past ±1.
    "within_one": lambda x: min(max(x, -1.0), 1.0) if isinstance(x, float) else np.clip(x, -1.0, 1.0),
}


class Link(Node, name="link"):
    """A rising function of a score, by its name."""

    function: str

    def __call__(self, X: Any) -> Any:
        return _LINKS[self.function](X)


class LogOdds(Node, name="log_odds"):
    """A score's calibrated log-odds."""

    calibration: Any

    def __call__(self, X: Any) -> Any:
        return self.calibration.log_odds(X)


class Opaque(Node, name="opaque"):
    """A component that cannot describe itself, and so is called."""

    component: Any
    #: "probability" (of the label 1), "probabilities", "vote" or "features".
    output: str = "probability"

    def __call__(self, X: Any) -> Any:
        if self.output == "features":
            made = self.component.transform(X)
            return made if sparse.issparse(made) else np.asarray(made)
        if self.output == "probability":
            return positive_probability(self.component, X)
        method = self.component.decision_function if self.output == "vote" else self.component.predict_proba
        return np.asarray(method(X), np.float64)


def positive_probability(learner: Any, X: Any) -> np.ndarray:
    """P(label 1) from a learner fitted on labels 0 and 1, or what stands in for it."""
    if hasattr(learner, "predict_proba"):
        return np.asarray(learner.predict_proba(X), dtype=np.float64)[:, 1]
    if hasattr(learner, "decision_function"):
        return expit(np.asarray(learner.decision_function(X), dtype=np.float64))
    return np.asarray(learner.predict(X), dtype=np.float64)
