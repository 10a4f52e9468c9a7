import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeClassifier

from imbtk.learners import HistogramTreeClassifier
from imbtk.trees import bin_columns


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("seed", range(3))
def test_it_grows_scikit_learns_tree_when_every_value_has_a_bin(seed, missing):
    rng = np.random.default_rng(seed)
    X = rng.integers(20, size=(2000, 5)).astype(float)
    y = X[:, 0] - X[:, 1] + rng.normal(0, 8, 2000) > 6
    X[rng.random(X.shape) < missing] = np.nan
    weight = rng.uniform(0.5, 2, 2000)
    ours = HistogramTreeClassifier(max_depth=3, min_leaf_weight=0).fit(X, y, weight)
    theirs = DecisionTreeClassifier(max_depth=3).fit(X, y, weight)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("random_cuts", [0, 1])
def test_being_missing_is_a_signal_and_infinity_is_not_missing(random_cuts):
    X, y = np.array([[1.0]] * 8 + [[2.0]] * 8 + [[np.nan]] * 4), np.arange(20) >= 16
    tree = HistogramTreeClassifier(random_cuts=random_cuts, random_state=0).fit(X, y)
    assert_array_equal(tree.predict([[np.nan], [1.5], [1e300], [np.inf], [-np.inf]]), [True] + [False] * 4)


def test_a_rare_class_in_a_tail_gets_bins_of_its_own():
    X = np.arange(100_000, dtype=np.float32)[:, None]
    positive = X[:, 0] >= 99_900
    bins = bin_columns(X, positive, 63)
    assert len(np.unique(bins.codes[positive])) >= 30
    assert_array_equal(bins.codes[:, 0], np.searchsorted(bins.edges[:, 0], X[:, 0]))
