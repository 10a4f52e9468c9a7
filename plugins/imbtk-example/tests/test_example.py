from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_classification

import imbtk
from imbtk.runtime.storage import write_model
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
    check_component(kind, name, end_to_end=False)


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


@pytest.mark.system
def test_the_foreign_learner_has_onnx_exact_reasons_and_no_skops(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_component("learner", "hist_boosting", end_to_end=False)
    table = imbtk.demo_table(600)
    X, pinned = table.drop(columns="fraud"), {"splitter.n_splits": 2, "learner.max_iter": 20}
    options = {"ensembler": "single", "learner": "hist_boosting", "n_trials": 0, "random_state": 0}
    model = imbtk.ImbalancedClassifier(pinned=pinned, **options).fit(X, table["fraud"]).model_
    assert write_model(model, Path("model")) == set() and not list(Path("model").glob("*.skops"))
    effects = model.explain(X[:20])
    assert model.explainer.attribution.is_exact
    np.testing.assert_allclose(effects.sum(axis=1), model.predict_frame(X[:20])["probability"], atol=1e-6)
    pytest.importorskip("onnxruntime")
    assert imbtk.export(model, "model.onnx").largest_difference < 1e-6


def test_the_foreign_learner_has_no_nodes_for_what_they_cannot_say():
    from imbtk_example.boosting import boosting_nodes

    X = np.random.default_rng(0).integers(4, size=(200, 2)).astype(np.float32)
    fitted = imbtk.create("learner", "hist_boosting", max_iter=2).fit(X, X[:, 0] == 1)
    np.testing.assert_allclose(boosting_nodes(fitted)(X), fitted.predict_proba(X)[:, 1])
    del fitted._predictors
    assert boosting_nodes(fitted) is None
    assert boosting_nodes(fitted.set_params(categorical_features=[0]).fit(X, X[:, 0] == 1)) is None
