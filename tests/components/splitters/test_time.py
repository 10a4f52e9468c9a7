import numpy as np
import pytest
from sklearn.model_selection import TimeSeriesSplit

from imbtk.errors import InputError
from imbtk.splitters import ExpandingWindowSplit


def test_row_order_gives_scikit_learns_folds():
    X = np.empty(60)
    for ours, theirs in zip(ExpandingWindowSplit().split(X), TimeSeriesSplit().split(X), strict=True):
        assert [part.tolist() for part in ours] == [part.tolist() for part in theirs]


@pytest.mark.parametrize("dtype", ["float64", "datetime64[D]"])
def test_equal_times_never_straddle_a_cut(dtype):
    time = np.random.default_rng(0).integers(9, size=300).astype(dtype)
    for train, test in ExpandingWindowSplit().split(time, time=time):
        assert time[train].max() < time[test].min()
        assert len(train) + len(test) == (time <= time[test].max()).sum()


@pytest.mark.parametrize(
    ("positives", "starts"), [([2, 4, 6], [4, 6]), ([22, 24, 26], [23, 25]), ([5, 15, 25], [10, 20])]
)
def test_cuts_move_only_as_far_as_positives_need(positives, starts):
    y = np.isin(np.arange(30), positives)
    assert [test[0] for _, test in ExpandingWindowSplit(2).split(y, y)] == starts


def test_groups_that_span_the_whole_period_are_kept_apart():
    time, groups = np.divmod(np.arange(2400), 40)
    y = np.random.default_rng(0).random(2400) < 0.03
    for train, test in ExpandingWindowSplit().split(y, y, groups.astype(str), time):
        assert time[train].max() < time[test].min()
        assert not set(groups[train]) & set(groups[test])
        assert len(set(groups[test])) == pytest.approx(20, abs=2)
        assert y[train].any()
        assert y[test].any()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"y": np.arange(30) % 10 == 0}, "n_splits=2 or fewer"),
        ({"time": np.zeros(30)}, "No split by time"),
        ({"time": np.r_[np.nan, np.arange(29)]}, "missing in 1 rows"),
        ({"time": np.arange(3)}, "each of the 30 rows"),
        ({"groups": np.zeros(30)}, "1 groups"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(InputError, match=message):
        next(ExpandingWindowSplit().split(np.empty(30), **given))
