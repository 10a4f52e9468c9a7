import numpy as np
import pytest
from imbtk_baselines import (
    AdaBoostRSClassifier,
    FocalBoostClassifier,
    RHSBoostClassifier,
    SMOTEBoostClassifier,
)
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import imbtk
from imbtk.errors import InputError

X, Y = make_classification(1200, weights=[0.9], random_state=0)
STUMP = DecisionTreeClassifier(max_depth=1)


@pytest.fixture(params=["smoteboost", "rhsboost", "adaboost_rs", "focalboost"])
def booster(request):
    return imbtk.create("ensembler", request.param, n_rounds=10, random_state=0)


@pytest.mark.slow
def test_scikit_learn_checks(booster):
    exempt = {
        "check_sample_weight_equivalence_on_dense_data": "Rows are drawn and binned by count, not weight."
    }
    check_estimator(booster.set_params(n_rounds=5), expected_failed_checks=exempt, on_skip=None)


@pytest.mark.parametrize("learner", [None, KNeighborsClassifier()])
def test_it_learns(booster, learner):
    booster.set_params(estimator=learner).fit(X[:600], Y[:600])
    assert roc_auc_score(Y[600:], booster.decision_function(X[600:])) > (0.8 if learner is None else 0.65)


def test_the_minority_may_be_the_first_label(booster):
    vote = booster.fit(X, Y).decision_function(X)
    assert np.array_equal(booster.fit(X, np.where(Y, "fault", "ok")).decision_function(X), -vote)


def test_five_minority_rows_in_784_columns(booster):
    y = np.arange(300) < 5
    wide = np.random.default_rng(0).random((300, 784)) + 0.3 * y[:, None]
    assert roc_auc_score(y, booster.fit(wide, y).decision_function(wide)) > 0.95


def test_focalboost_without_focus_is_adaboost():
    ours = FocalBoostClassifier(10, gamma=0, estimator=STUMP, random_state=0).fit(X, Y)
    theirs = AdaBoostClassifier(STUMP, n_estimators=10, random_state=0).fit(X, Y)
    assert ours.alphas_ == pytest.approx(theirs.estimator_weights_)
    assert np.array_equal(ours.predict(X), theirs.predict(X))


def test_focal_update_by_hand():
    # The leaves are 3 : 1 and 1 : 3, so ε = 1/4, α = ln 3, and a missed row gains the factor 3^(0.75²).
    x, y = np.repeat([[0], [1]], 4, axis=0), [0, 0, 0, 1, 1, 1, 1, 0]
    model = FocalBoostClassifier(2, gamma=2, estimator=STUMP).fit(x, y)
    assert model.alphas_ == pytest.approx([np.log(3), np.log(3 / 3**0.5625)])


def test_adaboost_m2_by_hand():
    # The pseudo-loss is (6 · 0.25 + 2 · 0.75) / 8 = 3/8.
    x, y = np.repeat([[0], [1]], 4, axis=0), [0, 0, 0, 1, 1, 1, 1, 0]
    assert SMOTEBoostClassifier(1, 0, estimator=STUMP).fit(x, y).alphas_ == pytest.approx([np.log(5 / 3)])


def test_the_rows_and_columns_of_a_round():
    def first_tree(cls):
        return cls(1, estimator=STUMP, random_state=0).fit(X, Y).estimators_[0].tree_

    assert first_tree(SMOTEBoostClassifier).n_node_samples[0] == len(Y) + 2 * Y.sum()
    assert first_tree(RHSBoostClassifier).n_node_samples[0] == 6 * Y.sum()
    assert first_tree(AdaBoostRSClassifier).n_features == 10


def test_too_many_neighbours_are_refused_with_the_largest_usable_value():
    with pytest.raises(InputError, match=r"5 minority rows, k_neighbors .* to 4; got 5"):
        SMOTEBoostClassifier(k_neighbors=5, estimator=LogisticRegression()).fit(X, np.arange(len(X)) < 5)
