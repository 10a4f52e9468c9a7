import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

import imbtk
from imbtk.components.ensemblers._under_bagging import stopping_fold
from imbtk.ensemblers import UnderBaggingClassifier
from imbtk.errors import ImbtkWarning, InputError
from imbtk.splitters import UnderBaggingKFold

X, Y = make_classification(6000, 6, weights=[0.9], flip_y=0.05, random_state=0)
ROWS = np.arange(6000)


@pytest.fixture(params=["lightgbm", "xgboost"])
def booster(request):
    pytest.importorskip(request.param)
    return imbtk.create("learner", request.param)


def test_scikit_learn_checks():
    exempt = {"check_sample_weight_equivalence_on_dense_data": "Rows are drawn by count, not by weight."}
    check_estimator(UnderBaggingClassifier(2), expected_failed_checks=exempt, on_skip=None)


def test_members_have_the_rows_of_the_splitters_folds():
    folds = UnderBaggingKFold(random_state=3).split(X, Y)
    members = [LogisticRegression().fit(X[rows], Y[rows]) for rows in map(np.concatenate, folds)]
    model = UnderBaggingClassifier(estimator=LogisticRegression(), random_state=3).fit(X, Y)
    assert model.predict_proba(X) == pytest.approx(np.mean([m.predict_proba(X) for m in members], axis=0))


@pytest.mark.parametrize("metric", ["auc", "logloss"])
def test_boosters_stop_early_and_threads_change_nothing(booster, metric):
    one, two = (
        UnderBaggingClassifier(3, booster, stopping_metric=metric, n_jobs=n_jobs, random_state=0).fit(
            X[:4000], Y[:4000], sample_weight=1 + ROWS[:4000] % 2
        )
        for n_jobs in (1, 2)
    )
    assert all(1 <= rounds < 90 for rounds in one.best_rounds_)
    assert np.array_equal(one.predict_proba(X), two.predict_proba(X))
    assert roc_auc_score(Y[4000:], one.predict_proba(X[4000:])[:, 1]) > 0.8


def test_with_time_members_are_refitted_for_their_best_rounds(booster):
    weight = np.minimum(ROWS, 1)
    model = UnderBaggingClassifier(2, booster, random_state=0).fit(X, Y, weight, ROWS // 7, ROWS)
    assert [member.n_estimators for member in model.estimators_] == model.best_rounds_


@pytest.mark.parametrize(
    ("groups", "time"), [(ROWS % 300, None), (None, ROWS // 50), (ROWS % 300, ROWS // 50)]
)
def test_the_stopping_rows_respect_groups_and_time(groups, time):
    train, test = stopping_fold(ROWS // 300 % 2, ROWS, groups, time, 0.2, 0)
    assert len(test) / (len(train) + len(test)) == pytest.approx(0.2, abs=0.01)
    assert groups is None or not set(groups[train]) & set(groups[test])
    assert time is None or time[train].max() < time[test].min()


def test_too_few_groups_turn_stopping_off():
    assert UnderBaggingClassifier(1, random_state=0).fit(X, Y, groups=ROWS % 2).best_rounds_ == [None]


def test_six_positives_are_all_trained_on_and_can_be_split():
    y = ROWS[:300] < 6
    shifted = X[:300] + 6 * y[:, None]
    model = UnderBaggingClassifier(random_state=0).fit(shifted, y)
    assert model.best_rounds_ == [None] * 5
    assert roc_auc_score(y, model.predict_proba(shifted)[:, 1]) > 0.95


def test_a_leaf_size_that_the_user_set_is_kept_with_a_warning():
    learner = imbtk.create("learner", "lightgbm", min_child_samples=30)
    with pytest.warns(ImbtkWarning, match="min_child_samples=30.*Use 6 or less"):
        model = UnderBaggingClassifier(1, learner).fit(X, ROWS < 6)
    assert model.estimators_[0].min_child_samples == 30


def test_the_table_is_not_copied():
    table, y = np.ones((50_000, 200), np.float32), np.arange(50_000) < 50
    model = UnderBaggingClassifier(1, LogisticRegression())
    tracemalloc.start()
    model.fit(table, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.nbytes / 8


@pytest.mark.parametrize(
    "params", [{"test_size": 0.9}, {"stopping_metric": "f1"}, {"early_stopping_rounds": 0}]
)
def test_bad_parameters_are_named(params):
    with pytest.raises(InputError, match=next(iter(params))):
        UnderBaggingClassifier(**params).fit(X, Y)


def test_a_member_stops_without_the_labels_that_came_after_its_latest_rows_began():
    time = np.arange(1000)
    train, test = stopping_fold(time % 2, time, None, time, 0.2, 0, known=time + 50)
    assert (train.max(), test.min()) == (749, 800)
