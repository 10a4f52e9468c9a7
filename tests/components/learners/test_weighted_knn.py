import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import check_estimator

from imbtk.errors import InputError
from imbtk.learners import ClassWeightedKNeighborsClassifier as KNN


def test_scikit_learn_checks():
    check_estimator(KNN(), on_skip=None)


@pytest.mark.parametrize(
    ("class_weight", "weights", "expected"),
    [
        (None, "uniform", [[2641, 67], [167, 125]]),
        ("balanced", "raw_distance", [[2252, 456], [80, 212]]),
        ("balanced", "uniform", [[2229, 479], [77, 215]]),
        ("balanced", "inverse_distance", [[2258, 450], [82, 210]]),
    ],
)
def test_published_confusion_matrices(class_weight, weights, expected):
    X, y = make_classification(
        10000, 2, n_redundant=0, weights=[0.9, 0.1], flip_y=0, class_sep=0.5, random_state=5
    )
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=0)
    model = KNN(5, weights, class_weight).fit(X_train, y_train)
    assert confusion_matrix(y_test, model.predict(X_test)).tolist() == expected
    assert model.class_weights_ == pytest.approx([1.112524, 9.887006] if class_weight else [1, 1])


def test_three_classes_by_hand():
    # The class weights are 2, 4 and 4, and the distances 1, 2, 4 and 8.
    model = KNN(4).fit([[1], [2], [4], [8]], ["a", "a", "b", "c"])
    assert model.predict_proba([[0]])[0] == pytest.approx(np.array([3, 1, 0.5]) / 4.5)


@pytest.mark.parametrize("n_columns", [1, 40])
@pytest.mark.parametrize(("k", "weights"), [(3, "inverse_distance"), (2, "raw_distance")])
def test_neighbours_at_distance_zero(n_columns, k, weights):
    X = np.random.default_rng(0).normal(100, size=(3, n_columns))[[0, 0, 1, 2]]
    assert KNN(k, weights).fit(X, [0, 1, 0, 0]).predict_proba(X[:1])[0] == pytest.approx([0.25, 0.75])


def test_many_chunks_agree_with_scikit_learn_in_bounded_memory():
    X, y = make_classification(5000, 20, n_informative=5, n_classes=3, random_state=0)
    model = KNN(class_weight=None).fit(X, y)
    tracemalloc.start()
    ours = model.predict_proba(X + 0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(X) ** 2 * 0.75
    assert np.allclose(ours, KNeighborsClassifier(weights="distance").fit(X, y).predict_proba(X + 0.5))


@pytest.mark.parametrize(
    "params", [{"n_neighbors": 9}, {"weights": "near"}, {"class_weight": "auto"}, {"class_weight": {7: 1}}]
)
def test_bad_parameters_are_named(params):
    with pytest.raises(InputError, match=next(iter(params))):
        KNN(**params).fit(np.eye(6), [0, 1] * 3)
