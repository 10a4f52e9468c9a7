import numpy as np
import pytest
import sklearn
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_validate

from imbtk.errors import InputError
from imbtk.splitters import BalancedGroupKFold


@pytest.mark.parametrize("n_groups", [200, 100_000])
def test_groups_stay_whole_and_classes_are_spread(n_groups):
    rng = np.random.default_rng(0)
    groups, y = rng.integers(n_groups, size=3 * n_groups), rng.random(3 * n_groups) < 0.05
    folds = list(BalancedGroupKFold(random_state=0).split(y, y, groups))
    assert np.array_equal(np.sort(np.concatenate([test for _, test in folds])), np.arange(len(y)))
    for train, test in folds:
        assert not set(groups[train]) & set(groups[test])
        assert y[test].sum() == pytest.approx(y.sum() / 5, abs=1)
        assert len(test) == pytest.approx(len(y) / 5, abs=3)


def test_the_seed_decides_even_when_all_sizes_differ():
    groups = np.repeat(np.arange(20), 2 * np.arange(1, 21)).astype(str)
    y = np.arange(len(groups)) % 2

    def tested(seed):
        return sorted(test.tolist() for _, test in BalancedGroupKFold(random_state=seed).split(y, y, groups))

    assert tested(0) == tested(0) != tested(1)


def test_too_few_positive_groups_are_refused_with_their_count():
    groups = np.arange(100) // 10
    y = (groups < 2).astype(int)
    with pytest.raises(InputError, match=r"only 2 of the 10 groups.*n_splits=2"):
        next(BalancedGroupKFold().split(y, y, groups))
    with pytest.raises(InputError, match="needs groups"):
        next(BalancedGroupKFold().split(y, y))


def test_groups_arrive_through_metadata_routing(signal):
    with sklearn.config_context(enable_metadata_routing=True):
        params = {"groups": np.arange(1000) // 4}
        result = cross_validate(DummyClassifier(), *signal, cv=BalancedGroupKFold(), params=params)
    assert len(result["test_score"]) == 5
