import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from imbtk.components.ensemblers._self_paced import draw_chances, pace
from imbtk.ensemblers import SelfPacedClassifier
from imbtk.errors import InputError
from imbtk.learners import ClassWeightedKNeighborsClassifier


def test_scikit_learn_checks():
    exempt = {"check_sample_weight_equivalence_on_dense_data": "Rows are drawn by count, not by weight."}
    check_estimator(SelfPacedClassifier(5), expected_failed_checks=exempt, on_skip=None)


def test_pace_rises_from_zero():
    assert [pace(i, 5) for i in range(3)] == pytest.approx([0, np.sqrt(2) - 1, 1])


def test_chances_by_hand():
    # The bins' means are 0.1 and 0.9, so with a = 0.1 their shares are 5 : 1.
    hardness = np.array([0, 0.1, 0.2, 0.8, 1])
    assert draw_chances(hardness, 0.1, 2) == pytest.approx([5 / 18] * 3 + [1 / 12] * 2)
    assert draw_chances(np.zeros(4), 0, 5).tolist() == [0.25] * 4


def test_the_first_member_has_the_minority_and_as_many_others(signal):
    X, y = signal
    root = (
        SelfPacedClassifier(3, estimator=DecisionTreeClassifier(), random_state=0)
        .fit(X, y)
        .estimators_[0]
        .tree_
    )
    assert root.n_node_samples[0] == 2 * y.sum()
    assert root.value[0, 0].tolist() == [0.5, 0.5]


@pytest.mark.parametrize("learner", [None, LogisticRegression(), ClassWeightedKNeighborsClassifier()])
def test_it_learns_with_any_learner(signal, learner):
    model = SelfPacedClassifier(10, estimator=learner, random_state=0)
    assert cross_val_score(model, *signal, scoring="roc_auc").mean() > 0.8


def test_either_label_may_be_rare_and_rows_may_be_sparse(signal):
    X, y = signal
    model = SelfPacedClassifier(5, estimator=LogisticRegression(tol=1e-8), random_state=0)
    expected = model.fit(X, y).predict_proba(X)[:, ::-1]
    model.fit(sparse.csr_array(X), np.where(y, "fault", "ok"))
    assert model.predict_proba(X) == pytest.approx(expected, abs=1e-4)


def test_bad_parameters_are_named(signal):
    with pytest.raises(InputError, match=r"n_bins .* got 0"):
        SelfPacedClassifier(n_bins=0).fit(*signal)
