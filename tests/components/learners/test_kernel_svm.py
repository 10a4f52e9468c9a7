import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from imbtk.errors import InputError
from imbtk.explain._parts import FeatureGroups, FourierPart
from imbtk.learners import KernelSVMClassifier
from imbtk.runtime.nodes import FourierTerms


def rings(sizes, seed):
    X, y = make_circles(sizes, noise=0.12, factor=0.4, random_state=seed)
    return X / 0.7, y


def test_scikit_learn_checks():
    copies = {"check_sample_weight_equivalence_on_dense_data": "Copies change the usual distance."}
    check_estimator(KernelSVMClassifier(n_waves=64), on_skip=None, expected_failed_checks=copies)


@pytest.mark.parametrize(
    ("kernel", "of_distance"), [("gaussian", lambda r: np.exp(-2 * r**2)), ("laplace", lambda r: np.exp(-r))]
)
def test_many_waves_give_the_margin_of_the_exact_kernel(kernel, of_distance):
    (X, y), (Z, _) = rings((200, 30), 0), rings((50, 50), 1)
    model = KernelSVMClassifier(kernel, n_waves=10_000, random_state=0).fit(X, y)
    known, new = (A / np.sqrt(1 + (A / 3) ** 2) for A in (X, Z))
    usual = np.sqrt(np.mean(cdist(known, known) ** 2))
    weights = np.sqrt([1, 200 / 30])
    exact = SVC(
        C=3,
        class_weight=dict(enumerate(weights / weights[y].mean())),
        kernel=lambda A, B: of_distance(cdist(A, B) / usual),
    ).fit(known, y)
    assert model.decision_function(Z) == pytest.approx(exact.decision_function(new), abs=0.15)


def test_a_sample_and_its_hard_rows_rank_as_well_as_all_rows():
    (X, y), (Z, truth) = rings((2000, 60), 0), rings((4000, 120), 1)
    few, whole = (KernelSVMClassifier(max_rows=n, n_waves=128, random_state=0).fit(X, y) for n in (300, 3000))
    on_few, on_all = (average_precision_score(truth, each.decision_function(Z)) for each in (few, whole))
    assert on_few > on_all - 0.01 > 0.9
    assert few.predict(Z).sum() == pytest.approx(whole.predict(Z).sum(), rel=0.05)


def test_positives_that_are_outnumbered_everywhere_are_still_ranked():
    rng, y = np.random.default_rng(0), np.arange(1000) < 100
    X, Z = rng.normal(size=(2, 1000, 2)) + np.outer(y, [1, 0])
    margin = KernelSVMClassifier(random_state=0).fit(X, y).decision_function(Z)
    assert roc_auc_score(y, margin) > roc_auc_score(y, Z[:, 0]) - 0.1


def test_what_is_kept_does_not_grow_with_the_rows():
    model = KernelSVMClassifier(n_waves=16).fit(*rings((300, 30), 0))
    assert sum(value.size for value in vars(model).values() if isinstance(value, np.ndarray)) == 4 * 16 + 2


def test_constant_columns_and_huge_values_give_numbers():
    model = KernelSVMClassifier(n_waves=16).fit(np.zeros((10, 2)), [0] * 8 + [1] * 2)
    assert np.isfinite(model.predict_proba([[1e300, -1e300]])).all()


def test_effects_are_the_gradient_integrated_step_by_step():
    X, y = rings((200, 30), 0)
    model = KernelSVMClassifier(n_waves=64, random_state=0).fit(X, y)
    path = np.linspace(*FourierTerms.squashed(np.array([X.mean(axis=0), X[3]])), 2000)
    path = path / np.sqrt(1 - path**2 / 9)
    corners = model.decision_function(np.column_stack([path[1:, 0], path[:-1, 1]]))
    margins = model.decision_function(path)
    by_steps = [(corners - margins[:-1]).sum(), (margins[1:] - corners).sum()]
    effects = FourierPart(model.to_nodes().steps[0], X.mean(axis=0), FeatureGroups(np.arange(2), 2)).effects(
        X[[3]]
    )
    assert effects[0] == pytest.approx(by_steps, abs=0.005)


@pytest.mark.parametrize(
    "faulty", [{"kernel": "rbf"}, {"C": 0}, {"balance": 2}, {"n_waves": 1.5}, {"max_rows": 2}]
)
def test_a_faulty_parameter_is_named(faulty):
    with pytest.raises(InputError, match=next(iter(faulty))):
        KernelSVMClassifier(**faulty).fit(*rings((20, 5), 0))
