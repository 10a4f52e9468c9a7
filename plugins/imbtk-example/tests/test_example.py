import numpy as np
import pytest
from sklearn.datasets import make_classification

import imbtk
from imbtk.testing import check_component

pytest.importorskip("imbtk_example", reason="pip install --no-deps -e plugins/imbtk-example")

COMPONENTS = {
    "sampler": "jitter",
    "splitter": "blocked",
    "extractor": "prototype_distances",
    "learner": "svm",
    "ensembler": "roughly_balanced",
}


@pytest.mark.parametrize(("kind", "name"), COMPONENTS.items())
def test_each_component_keeps_the_contract(kind, name):
    check_component(kind, name)


def test_all_five_learn_in_one_recipe():
    X, y = make_classification(400, n_features=6, weights=[0.9], class_sep=2, random_state=0)
    pinned = {"ensembler.n_estimators": 3}
    model = imbtk.ImbalancedClassifier(**COMPONENTS, n_trials=2, pinned=pinned, random_state=0).fit(X, y)
    assert model.out_of_fold_metrics_["roc_auc"] > 0.85


def test_blocks_cover_the_rows_and_keep_their_gap():
    y = (np.arange(100) % 10 == 0).astype(int)
    folds = list(imbtk.create("splitter", "blocked", gap=3).split(None, y))
    assert np.array_equal(np.concatenate([test for _, test in folds]), np.arange(100))
    assert all(np.abs(train[:, None] - test).min() == 4 for train, test in folds)
