"""What `auto` makes of an encoder's sparse output."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator

import imbtk
from imbtk.errors import InputError


class Parts(BaseEstimator):
    """A column for each of the numbers in a value such as p3-17-40."""

    imbtk_declaration: ClassVar = {"contract": 2, "stateless": True}

    def __init__(self, width=256, dense=False):
        self.width, self.dense = width, dense

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        matrix = np.zeros((len(X), self.width))
        for row, text in zip(matrix, X.iloc[:, 0], strict=True):
            row[[int(part) for part in str(text)[1:].split("-") if part.isdigit()]] = 1
        return matrix if self.dense else sparse.csr_matrix(matrix)


def fit(encoder, n_trials=0, **pinned):
    parts = np.random.default_rng(0).integers(30, size=(150, 5))
    X = pd.DataFrame({"parts": ["p" + "-".join(map(str, row)) for row in parts]})
    pinned = {"splitter.n_splits": 2} | {f"ensembler.{key}": value for key, value in pinned.items()}
    options = {"encoders": {"parts": encoder}, "n_trials": n_trials, "pinned": pinned, "random_state": 0}
    return imbtk.ImbalancedClassifier("auto", **options).fit(X, (parts == 7).any(axis=1))


def test_wide_sparse_output_has_its_own_members_and_the_forests_get_no_trials():
    small = {f"{name}.learner.n_estimators": 15 for name in ("extra_trees", "random_forest", "lightgbm")}
    model = fit(Parts(), 1, **small)
    assert model.out_of_fold_metrics_["roc_auc"] > 0.99
    (blend,) = (note for note in model.notes_ if note.code == "blend")
    assert "extra_trees" in blend and "svm" not in blend and "bagging" not in blend
    assert "learner.num_leaves" in model.study_.best_params


@pytest.mark.parametrize("encoder", [Parts(width=255), Parts(dense=True)])
def test_other_output_keeps_the_usual_members(encoder):
    with pytest.raises(InputError, match="auto has no member 'random_forest'"):
        fit(encoder, members="random_forest")
