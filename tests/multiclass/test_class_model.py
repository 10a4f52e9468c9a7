"""`ImbalancedClassifier` and its model, on many classes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import balanced_accuracy_score

import imbtk
from imbtk.errors import ImbtkWarning, InputError
from imbtk.runtime.storage import write_model

CLASSES = ["<b>dent</b>", "crack", "fine"]
EACH = [f"probability_{label}" for label in CLASSES]
SMALL_AUTO = {
    "ensembler.members": "lightgbm, extra_trees",
    "ensembler.lightgbm.learner.n_estimators": 25,
    "ensembler.extra_trees.learner.n_estimators": 8,
    "splitter.n_splits": 2,
    "pairs": 0,
}


def test_it_predicts_a_class_and_a_probability_for_each(fitted, faults):
    new = faults(2000, 1)
    frame, probability = fitted.predict_frame(new), fitted.predict_proba(new)
    assert list(frame) == ["prediction", "probability", *EACH] and list(fitted.classes_) == CLASSES
    assert np.allclose(probability.sum(axis=1), 1) and np.array_equal(frame[EACH], probability)
    chosen = np.argmax(np.log(probability) + fitted.model_.offsets, axis=1)
    assert list(frame["prediction"]) == list(fitted.predict(new)) == [CLASSES[i] for i in chosen]
    assert np.array_equal(frame["probability"], probability[np.arange(2000), chosen])
    assert balanced_accuracy_score(new["fault"], frame["prediction"]) > 0.8
    assert probability.mean(axis=0) == pytest.approx([0.1, 0.2, 0.7], abs=0.03)
    assert fitted.feature_importances_.argmin() == 1 and fitted.predict_frame(new[:0]).shape == (0, 5)


def test_reasons_are_those_of_the_predicted_class(fitted):
    rows = pd.DataFrame({"width": [4.0, 0.0], "noise": 0.0, "shift": ["day", "night"]})
    frame = fitted.predict_frame(rows, reasons=1)
    assert frame[["prediction", "reason_1"]].to_numpy().tolist() == [
        ["crack", "width"],
        ["<b>dent</b>", "shift"],
    ]
    assert np.allclose(fitted.explain(rows).sum(axis=1), frame["probability"])


@pytest.mark.parametrize(
    "recipe",
    [
        {
            "pinned": {
                "ensembler.n_estimators": 2,
                "ensembler.n_rounds": 5,
                "splitter.n_splits": 2,
                "pairs": 0,
            }
        },
        {"ensembler": "auto", "pinned": SMALL_AUTO},
    ],
    ids=["default", "auto"],
)
def test_a_stored_model_answers_as_the_fitted_one_on_any_threads(recipe, faults, tmp_path):
    table = faults(250).assign(fault=lambda t: t["fault"].map(dict(zip(CLASSES, [30, 2, 10], strict=True))))
    # A code with many values is encoded by each class's own rates.
    table.insert(0, "line", [f"line {n % 40}" for n in range(250)])
    X, y, new = table.drop(columns="fault"), table["fault"], table[:6]
    one, two = (
        imbtk.ImbalancedClassifier(**recipe, n_trials=0, n_jobs=n, random_state=0).fit(X, y) for n in (1, 2)
    )
    write_model(one.model_, tmp_path / "model")
    loaded, expected = imbtk.load_model(tmp_path / "model"), one.predict_frame(new)
    assert list(expected)[2:] == ["probability_2", "probability_10", "probability_30"]
    assert loaded.predict_one(new.iloc[0].to_dict()) == pytest.approx(expected.iloc[0].to_dict())
    for other in (two, loaded, pickle.loads(pickle.dumps(loaded))):
        pd.testing.assert_frame_equal(other.predict_frame(new), expected)
    assert np.allclose(loaded.explain(new).sum(axis=1), expected["probability"])


@pytest.mark.slow
def test_random_labels_are_at_chance_on_unseen_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 4)), rng.choice(4, 600, p=[0.55, 0.25, 0.1, 0.1])
    result = imbtk.train(
        pd.DataFrame(X, columns=list("abcd")).assign(y=y),
        multiclass=True,
        ensembler="auto",
        pinned=SMALL_AUTO,
        outer_folds=2,
        control=False,
        report=False,
    )
    # Its standard error is 0.02. The forest knows its own training rows by heart, so a leak would show.
    assert result.metrics["balanced_accuracy"] == pytest.approx(1 / 4, abs=0.06)
    assert result.evaluation["n_rows"] == 600


def test_a_sampler_sees_two_classes_and_a_sparse_matrix_stays_sparse(faults, quick):
    table = faults()
    X = sparse.csr_matrix(np.column_stack([table["width"], table["shift"] == "night"]))
    model = imbtk.ImbalancedClassifier(**quick, sampler="random_under", n_trials=0, random_state=0)
    assert balanced_accuracy_score(table["fault"], model.fit(X, table["fault"]).predict(X)) > 0.8


@pytest.mark.parametrize("beside", ["groups", "time", "sample_weight"])
def test_groups_times_and_weights_are_taken(beside, faults, quick):
    table, n = faults(), np.arange(400)
    values = {"groups": n // 4, "time": n, "sample_weight": np.where(table["fault"] == "crack", 9.0, 1.0)}[
        beside
    ]
    model = imbtk.ImbalancedClassifier(**quick, n_trials=0, random_state=0)
    model.fit(table.iloc[:, :3], table["fault"], **{beside: values})
    assert model.out_of_fold_metrics_["balanced_accuracy"] > 0.75
    assert (model.predict_proba(table)[:, 1].mean() > 0.25) == (beside == "sample_weight")


def test_a_class_with_too_few_rows_is_named(faults):
    table, model = faults(), imbtk.ImbalancedClassifier("single", "logistic", n_trials=1, pinned={"pairs": 0})
    table.loc[:3, "fault"] = "rust"
    with pytest.warns(ImbtkWarning, match="'rust' has only 4"):
        model.fit(table.iloc[:, :3], table["fault"])
    assert len(model.classes_) == 4 and "no row of 'rust' to judge a trial" in " ".join(model.notes_)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"objective": "recall>=0.9@95%"}, "is for two classes"),
        ({"objective": "cost=absent:5"}, "is for two classes"),
        ({"pinned": {"threshold": 0.1}}, "A threshold is for two classes"),
        ({"ensembler": "auto", "pinned": {"ensembler.members": "self_paced"}}, "no member 'self_paced'"),
    ],
)
def test_what_needs_two_classes_is_refused(given, message, faults):
    table = faults()
    with pytest.raises(InputError, match=message):
        imbtk.ImbalancedClassifier(**given).fit(table.iloc[:, :3], table["fault"])


@pytest.mark.parametrize(("named", "classes"), [([1, 2], ["1 or 2", "not 1 or 2"]), (2, [2, "not 2"])])
def test_named_labels_are_one_class_against_the_rest(named, classes, quick):
    y = np.arange(200) % 4
    X = np.random.default_rng(0).normal(np.isin(y, named))[:, None]
    merged, plain = (imbtk.ImbalancedClassifier(**quick, n_trials=0, random_state=0) for _ in range(2))
    merged.set_params(pos_label=named).fit(X, y)
    plain.set_params(pos_label=True).fit(X, np.isin(y, named))
    assert list(merged.classes_) == classes
    assert np.array_equal(merged.predict_proba(X)[:, 0], plain.predict_proba(X)[:, 1])
