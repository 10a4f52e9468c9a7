"""What imbtk's two-class estimators share: checking labels and weights."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from imbtk.core.errors import InputError


class BinaryClassifier(ClassifierMixin, BaseEstimator):
    """A classifier of any two labels. Subclasses fit on the result of `_check_training`."""

    classes_: np.ndarray

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags

    def predict(self, X: Any) -> np.ndarray:
        """The more probable label of each row."""
        second = self.predict_proba(X)[:, 1] > 0.5
        return self.classes_[second.astype(int)]

    def _input_form(self) -> dict[str, Any]:
        """How `validate_data` converts X. Values are not scanned: the learner judges them."""
        sparse = self.__sklearn_tags__().input_tags.sparse
        return {"ensure_all_finite": False, "accept_sparse": "csr" if sparse else False}

    def _check_training(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Any, np.ndarray, np.ndarray | None]:
        """Set `classes_`; give X, which rows have the second label, and the weights. Weight 0 drops a row."""
        X, y = validate_data(self, X, y, **self._input_form())
        weight = None
        if sample_weight is not None:
            weight = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
            if weight.shape != y.shape:
                raise InputError(f"sample_weight needs the shape {y.shape}; got {weight.shape}.")
            if weight.min() < 0 or weight.max() == 0:
                raise InputError("No sample weight may be negative, and they cannot all be zero.")
            if weight.min() == 0:
                X, y, weight = X[weight > 0], y[weight > 0], weight[weight > 0]
        check_classification_targets(y)
        classes = np.unique(y)
        if len(classes) > 2:
            raise InputError(f"Only binary classification is supported. y has {len(classes)} classes.")
        if len(classes) < 2:
            raise InputError(f"y has only one class, {classes[0]}; two are needed.")
        self.classes_ = classes
        return X, y == classes[1], weight

    def _check_query(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **self._input_form())


class Ensembler(BinaryClassifier):
    """A two-class estimator over the learner `estimator`. It takes the input that its learner takes."""

    estimator: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.estimator is not None:
            learner = get_tags(self.estimator).input_tags
            tags.input_tags.allow_nan, tags.input_tags.sparse = learner.allow_nan, learner.sparse
        return tags
