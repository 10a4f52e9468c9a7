import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB

import imbtk
from imbtk import ImbalancedClassifier
from imbtk.ensemblers import BaggingRUSBoostClassifier
from imbtk.errors import ImbtkWarning, InputError
from imbtk.training.tuning import _study

SMALL = {"ensembler.n_rounds": 8}
TWO_FOLDS = {"splitter.n_splits": 2}
THREE = {"ensembler.sensitivity", "ensembler.n_estimators", "threshold"}


def fit(X, y, **params):
    return ImbalancedClassifier(**{"n_trials": 0, "random_state": 0} | params).fit(X, y)


@pytest.fixture(scope="module")
def tuned():
    return fit(*make_classification(1000, weights=[0.95], random_state=0), n_trials=14, pinned=SMALL)


@pytest.mark.slow
def test_every_trial_has_all_three_parameters_and_the_first_has_the_defaults(tuned):
    trials = tuned.study_.trials
    assert len(trials) == 14 and all(set(trial.params) >= THREE for trial in trials)
    assert (trials[0].params["ensembler.sensitivity"], trials[0].params["ensembler.n_estimators"]) == (
        0.1,
        10,
    )


def test_the_model_has_the_best_trials_parameters(tuned, nodes_in):
    assert tuned.study_.best_params | SMALL == tuned.best_params_
    assert tuned.threshold_ == tuned.study_.best_params["threshold"]
    # Of 14 trials, two runners-up add three members each.
    assert len(nodes_in(tuned.model_, "trees")) == tuned.best_params_["ensembler.n_estimators"] + 2 * 3


def test_hopeless_trials_stop_between_folds(tuned):
    pruned = [trial for trial in tuned.study_.trials if trial.state.name == "PRUNED"]
    assert pruned and all(2 <= len(trial.intermediate_values) < 5 for trial in pruned)


def test_the_frame_agrees_with_the_other_methods(tuned, signal):
    frame = tuned.predict_frame(signal[0])
    assert_array_equal(frame["prediction"], frame["score"] > tuned.threshold_)
    assert_array_equal(frame["prediction"], tuned.predict(signal[0]))
    assert_array_equal(frame["probability"], tuned.predict_proba(signal[0])[:, 1])
    assert pickle.loads(pickle.dumps(tuned)).predict_frame(signal[0]).equals(frame)


def test_pins_and_ranges_are_kept(signal):
    search = {"ensembler.sensitivity": (0.3, 0.4), "threshold": (0.5, 0.6)}
    model = fit(*signal, n_trials=4, pinned=SMALL | {"ensembler.n_estimators": 3}, search=search)
    for trial in model.study_.trials:
        assert "ensembler.n_estimators" not in trial.params
        assert all(low <= trial.params[key] <= high for key, (low, high) in search.items())
    assert model.best_params_["ensembler.n_estimators"] == 3


def test_what_is_set_on_an_object_is_pinned(signal, nodes_in):
    ensembler = BaggingRUSBoostClassifier(
        2, n_rounds=3, threshold=0.25, estimator=LogisticRegression(), extractor=PCA(3)
    )
    model = fit(*signal, ensembler=ensembler, n_trials=2)
    assert set(model.study_.best_params) == {"ensembler.sensitivity", "learner.C", "threshold"}
    assert model.threshold_ == 0.25
    assert [e.weights.shape[1] for e in nodes_in(model.model_, "linear") if e.weights.ndim == 2] == [3, 3]
    assert not hasattr(ensembler, "estimators_")


def test_a_timeout_cuts_the_study_but_not_its_first_trial(signal):
    assert len(fit(*signal, n_trials=50, timeout=1e-6, pinned=SMALL).study_.trials) == 1


def test_a_timeout_stops_a_slow_trial_between_folds(signal, monkeypatch):
    clock = [0]

    class Slowing(GaussianNB):
        def fit(self, X, y):
            clock[0] += 1 if clock[0] < 5 else 30  # the first trial's five folds are quick
            return super().fit(X, y)

    monkeypatch.setattr(_study, "monotonic", lambda: clock[0])
    search = {"learner.var_smoothing": (1e-9, 1e-3)}
    model = fit(*signal, ensembler="single", learner=Slowing(), search=search, n_trials=2, timeout=100)
    assert [len(trial.intermediate_values) for trial in model.study_.trials] == [5, 1]


@pytest.mark.slow
@pytest.mark.parametrize(
    "recipe",
    [
        {"pinned": SMALL},
        {"sampler": "smote", "extractor": "pca", "pinned": TWO_FOLDS},
        {"ensembler": "single", "learner": "extra_trees", "pinned": {"learner.n_estimators": 10}},
        {"ensembler": "auto", "pinned": TWO_FOLDS | {"ensembler.members": "lightgbm,logistic,under_bagging"}},
    ],
)
def test_one_job_and_two_give_the_same_model(signal, recipe):
    one, two = (fit(*signal, n_trials=3, n_jobs=jobs, **recipe) for jobs in (1, 2))
    assert one.best_params_ == two.best_params_
    assert one.predict_frame(signal[0]).equals(two.predict_frame(signal[0]))


def test_the_mean_probability_on_new_rows_is_near_the_prevalence():
    X, y = make_classification(24_000, weights=[0.96], class_sep=0.7, random_state=1)
    assert fit(X[:4000], y[:4000]).predict_proba(X[4000:])[:, 1].mean() == pytest.approx(
        y[4000:].mean(), rel=0.2
    )


def test_the_commoner_label_can_be_the_positive_one(signal):
    X, y = signal
    model = fit(X, y, pos_label=0, pinned=SMALL)
    assert roc_auc_score(y == 0, model.predict_frame(X)["score"]) > 0.9
    assert_allclose(model.predict_frame(X)["probability"], model.predict_proba(X)[:, 0])


def test_it_works_inside_scikit_learn(signal):
    model = ImbalancedClassifier(n_trials=0, pinned=SMALL, random_state=0)
    assert cross_val_score(model, *signal, cv=2, scoring="roc_auc").min() > 0.8


class Counting(TransformerMixin, BaseEstimator):
    fits = 0

    def fit(self, X, y):
        type(self).fits += 1
        return self

    def transform(self, X):
        return X


def test_a_study_does_not_refit_an_extractor_whose_parameters_stay(signal):
    before = Counting.fits
    fit(*signal, extractor=Counting(), n_trials=4, pinned=SMALL)
    assert Counting.fits - before == 5 + 1


def test_copies_of_a_row_stay_on_one_side_of_every_fold(noise):
    X, y = np.repeat(noise[0], 3, axis=0), np.repeat(noise[1], 3)
    model = fit(X, y, ensembler="single", learner="weighted_knn", splitter=KFold(4, shuffle=True))
    assert model.out_of_fold_metrics_["roc_auc"] < 0.65  # with copies on both sides it would be near 1


def test_a_splitter_that_ignores_groups_or_time_is_refused(signal):
    model = ImbalancedClassifier(splitter="stratified")
    with pytest.raises(InputError, match="a group on both sides"):
        model.fit(*signal, groups=np.arange(1000) // 4)
    with pytest.raises(InputError, match="later than"):
        model.fit(*signal, time=np.arange(1000))


def test_a_floor_out_of_reach_is_reported(noise):
    with pytest.warns(ImbtkWarning, match="best precision that can be reached is 0"):
        fit(*noise, objective="precision>=0.99", ensembler="single", learner="logistic")


@pytest.mark.slow
def test_auto_blends_without_trials_and_reuses_what_a_study_found(nodes_in):
    table = imbtk.demo_table(1200)
    X, y = table.drop(columns="fraud"), table["fraud"]
    untuned = fit(X, y, ensembler="auto", n_jobs=2, pinned=TWO_FOLDS)
    (blend,) = nodes_in(untuned.model_, "blend")
    assert len(blend.parts) >= 3 and sum(blend.weights) == pytest.approx(1)
    assert untuned.out_of_fold_metrics_["roc_auc"] > 0.8
    tuned = fit(
        X, y, ensembler="auto", n_trials=3, pinned=TWO_FOLDS | {"ensembler.members": ["logistic", "lightgbm"]}
    )
    assert fit(X, y, config=tuned.model_.recipe).predict_frame(X).equals(tuned.predict_frame(X))


def test_auto_out_of_time_still_gives_a_model(signal, nodes_in):
    model = fit(*signal, ensembler="auto", n_trials=30, timeout=1e-3)
    assert nodes_in(model.model_, "blend")[0].names == ["bagging_rusboost"]
    assert any("no time" in note for note in model.notes_)


CELLS = [
    st.floats(width=64),
    st.integers(-3, 3),
    st.integers(-(2**62), 2**62),
    st.booleans(),
    st.sampled_from(["a", "B", " b", "", "?", "1,5", "2024-01-31"]),
    st.text(max_size=4),
    st.dates(),
    st.just(7),
]


@st.composite
def tables(draw):
    n = draw(st.integers(1, 60) | st.integers(40, 60))
    rng = np.random.default_rng(draw(st.integers(0, 100)))
    columns = {}
    for j in range(draw(st.integers(1, 4))):
        pool = draw(st.lists(draw(st.sampled_from(CELLS)) | st.none(), min_size=1, max_size=12))
        columns[f"c{j}"] = [pool[i] for i in rng.integers(len(pool), size=n)]
    if draw(st.booleans()):
        columns["distinct"] = rng.normal(size=n)
    return pd.DataFrame(columns), rng.random(n) < draw(st.sampled_from([0.1, 0.3, 0.5]))


RECIPES = [
    {"pinned": {"ensembler.n_rounds": 2, "ensembler.n_estimators": 2}},
    {"sampler": "smote", "learner": "logistic"},
    {"extractor": "pca", "ensembler": "single", "learner": "weighted_knn"},
    {"ensembler": "under_bagging", "pinned": {"learner.n_estimators": 2, "ensembler.n_estimators": 2}},
]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@settings(max_examples=100, suppress_health_check=list(HealthCheck))
@given(tables(), st.sampled_from(RECIPES))
def test_a_table_is_refused_only_for_too_few_rows_or_for_a_column_that_is_named(table, recipe):
    X, y = table
    try:
        model = fit(X, y, **recipe)
    except InputError as error:
        if min(y.sum(), (~y).sum()) < 10 or "distinct" not in X:
            assert re.search(r"only one class|has only \d+ |no row of the class|No column|'c\d'", str(error))
            return
        assert re.search(r"Column 'c\d'", str(error))
        X = X[["distinct"]]
        model = fit(X, y, **recipe)
    frame = model.predict_frame(X)
    assert len(frame) == len(X) and frame["probability"].between(0, 1).all()
