import numpy as np
import pytest
from imblearn.under_sampling import RandomUnderSampler
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate, train_test_split

from imbtk.errors import InputError
from imbtk.splitters import UnderBaggingKFold

Y = (np.arange(20) < 4).astype(int)


def folds(splitter, y=Y):
    return [(train.tolist(), test.tolist()) for train, test in splitter.split(np.empty(len(y)), y)]


def test_published_folds():
    assert folds(UnderBaggingKFold(random_states=range(5))) == [
        ([13, 0, 2, 12, 10, 1], [3, 5]),
        ([7, 0, 11, 2, 6, 1], [17, 3]),
        ([3, 1, 0, 4, 8, 9], [16, 2]),
        ([0, 2, 17, 11, 1, 5], [3, 8]),
        ([2, 3, 0, 4, 7, 16], [10, 1]),
    ]


def test_whole_testing_appends_the_unkept_rows():
    [(_, test)] = folds(UnderBaggingKFold(random_states=[0], whole_testing=True))
    assert test == [3, 5, 4, 6, 7, 8, 9, 11, 14, 15, 16, 17, 18, 19]


@pytest.mark.parametrize("sizes", [(10, 50, 30), (40, 12, 12), (9, 9, 9)])
def test_agrees_with_imbalanced_learn_on_three_classes(sizes):
    y = np.random.default_rng(0).permutation(np.repeat(["a", "b", "c"], sizes))
    sampler = RandomUnderSampler(random_state=7)
    sampler.fit_resample(np.zeros((len(y), 1)), y)
    kept = sampler.sample_indices_
    train, test = train_test_split(kept, test_size=0.2, stratify=y[kept], random_state=7)
    assert folds(UnderBaggingKFold(random_states=[7]), y) == [(train.tolist(), test.tolist())]


def test_one_seed_gives_the_same_unlike_folds():
    splitter = UnderBaggingKFold(3, random_state=0)
    assert folds(splitter) == folds(splitter)
    assert len({str(fold) for fold in folds(splitter)}) == splitter.get_n_splits() == 3


def test_without_shuffling_the_last_kept_rows_are_tested():
    assert folds(UnderBaggingKFold(shuffle=False, random_states=[0])) == [([0, 1, 2, 5, 10, 12], [3, 13])]


def test_works_in_cross_validate(signal):
    result = cross_validate(LogisticRegression(), *signal, cv=UnderBaggingKFold(random_state=0))
    assert len(result["test_score"]) == 5
    assert result["test_score"].mean() > 0.7


def test_works_in_lightgbm(signal):
    import lightgbm

    params = {"objective": "binary", "metric": "auc", "verbose": -1, "num_threads": 1}
    result = lightgbm.cv(params, lightgbm.Dataset(*signal), 5, folds=UnderBaggingKFold(random_state=0))
    assert result["valid auc-mean"][-1] > 0.8


def test_works_in_xgboost(signal):
    xgboost = pytest.importorskip("xgboost")
    params = {"objective": "binary:logistic", "eval_metric": "auc", "nthread": 1}
    result = xgboost.cv(params, xgboost.DMatrix(*signal), 5, folds=UnderBaggingKFold(random_state=0))
    assert result["test-auc-mean"].iloc[-1] > 0.8


@pytest.mark.parametrize(
    ("params", "y", "message"),
    [
        ({"n_splits": 0}, Y, "n_splits"),
        ({"test_size": 1.5}, Y, "test_size.*1.5"),
        ({"random_states": 3}, Y, "random_states"),
        ({}, Y[2:], "2 rows"),
        ({}, Y[4:], "one class"),
    ],
)
def test_refusals(params, y, message):
    with pytest.raises(InputError, match=message):
        folds(UnderBaggingKFold(**params), y)
