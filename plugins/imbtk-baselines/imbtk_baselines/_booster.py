"""The AdaBoost loop that the four baselines share. Inside it, the minority has the label 1."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from imbtk.errors import InputError
from imbtk.learners import HistogramTreeClassifier

#: X, y and the weights.
Rows = tuple[np.ndarray, np.ndarray, np.ndarray]

LEAST_ERROR = 1e-6


def declaration(summary: str, accepts: list[str], **search_space: dict[str, Any]) -> dict[str, Any]:
    shared = {
        "learning_rate": {"low": 0.1, "high": 1.0, "log": True},
        "max_depth": {"low": 1, "high": 6, "learner": "tree"},
    }
    return {
        "contract": 1,
        "summary": summary,
        "accepts": accepts,
        "learner": "tree",
        "votes": True,
        "search_space": shared | search_space,
    }


def check_number(name: str, value: Any, low: float, high: float = np.inf, *, whole: bool = False) -> None:
    numeric = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (numeric and low <= value <= high):
        limits = f"of at least {low}" if high == np.inf else f"from {low} to {high}"
        raise InputError(f"{name} must be a {'whole ' if whole else ''}number {limits}; got {value!r}.")


class Booster(ClassifierMixin, BaseEstimator):
    """A subclass checks its own parameters, and changes a round's columns, its rows or its update."""

    #: Learners vote with their probability, as in AdaBoost.M2, and not with their label.
    _soft: ClassVar[bool]

    n_rounds: int
    max_depth: int
    learning_rate: float
    estimator: Any
    random_state: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run the rounds. One that is no better than chance is left out, and the boosting goes on."""
        check_number("n_rounds", self.n_rounds, 1, whole=True)
        check_number("learning_rate", self.learning_rate, 1e-6, 10)
        X, y, weight = self._training_rows(X, y, sample_weight)
        self._check_params(int(y.sum()))
        self.estimators_: list[Any] = []
        self.columns_: list[np.ndarray | None] = []
        alphas = []
        for seed in check_random_state(self.random_state).randint(2**31 - 1, size=self.n_rounds).tolist():
            weight = np.maximum(weight / weight.sum(), 1e-100)
            columns = self._columns(X.shape[1], seed)
            seen = X if columns is None else X[:, columns]
            learner = self._fit_learner(*self._resample(seen, y, weight, seed), seed)
            minority = _minority_probability(learner, seen)
            loss = np.abs(y - self._vote(minority))
            if (error := max(weight @ loss, LEAST_ERROR)) < 0.5:
                alphas.append(self.learning_rate * np.log((1 - error) / error))
                weight = weight * np.exp(alphas[-1] * self._penalty(loss, 1 - np.abs(y - minority)))
                self.estimators_.append(learner)
                self.columns_.append(columns)
        self.alphas_ = np.array(alphas)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The learners' weighted vote, from −1 for `classes_[0]` to 1 for `classes_[1]`."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False)
        total = np.zeros(len(X))
        for learner, columns, alpha in zip(self.estimators_, self.columns_, self.alphas_, strict=True):
            vote = self._vote(_minority_probability(learner, X if columns is None else X[:, columns]))
            total += alpha / self.alphas_.sum() * (2 * vote - 1)
        return np.clip(total if self.minority_ == 1 else -total, -1, 1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The vote on a scale of 0 to 1. It ranks rows, but it is not calibrated."""
        second = (1 + self.decision_function(X)) / 2
        return np.column_stack([1 - second, second])

    def predict(self, X: Any) -> np.ndarray:
        """The label that wins the vote."""
        second = self.decision_function(X) > 0
        return self.classes_[second.astype(int)]

    def _check_params(self, n_minority: int) -> None:
        raise NotImplementedError

    def _columns(self, n_columns: int, seed: int) -> np.ndarray | None:
        return None

    def _resample(self, X: np.ndarray, y: np.ndarray, weight: np.ndarray, seed: int) -> Rows:
        return X, y, weight

    def _penalty(self, loss: np.ndarray, true_probability: np.ndarray) -> np.ndarray:
        return loss

    def _vote(self, probability: np.ndarray) -> np.ndarray:
        return probability if self._soft else (probability > 0.5).astype(float)

    def _training_rows(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(y)
        weight = np.ones(len(y))
        if sample_weight is not None:
            weight = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
            if weight.shape != y.shape or weight.min() < 0 or weight.max() == 0:
                raise InputError(
                    "sample_weight needs one value for each row, none negative and not all zero."
                )
            X, y, weight = X[weight > 0], y[weight > 0], weight[weight > 0]
        self.classes_, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        if len(counts) != 2:
            found = "one class" if len(counts) == 1 else f"{len(counts)} classes"
            raise InputError(f"Only binary classification is supported. y has {found}.")
        self.minority_ = int(counts[1] <= counts[0])
        return X, (codes == self.minority_).astype(int), weight

    def _fit_learner(self, X: np.ndarray, y: np.ndarray, weight: np.ndarray, seed: int) -> Any:
        learner = HistogramTreeClassifier() if self.estimator is None else clone(self.estimator)
        if isinstance(learner, HistogramTreeClassifier) and learner.max_depth is None:
            learner.set_params(max_depth=self.max_depth)
        learner.set_params(**{name: seed for name in learner.get_params() if name.endswith("random_state")})
        if has_fit_parameter(learner, "sample_weight"):
            return learner.fit(X, y, sample_weight=weight / weight.mean())
        drawn = np.random.default_rng(seed).choice(len(y), len(y), p=weight / weight.sum())
        # The heaviest row of each class is added, because a draw can miss a rare class altogether.
        rows = np.r_[drawn, np.argmax(weight * y), np.argmax(weight * (1 - y))]
        return learner.fit(X[rows], y[rows])


def _minority_probability(learner: Any, X: np.ndarray) -> np.ndarray:
    values = learner.predict_proba(X)[:, 1] if hasattr(learner, "predict_proba") else learner.predict(X)
    return np.asarray(values, dtype=np.float64)
