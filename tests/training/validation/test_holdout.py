import numpy as np
import pytest

from imbtk.errors import InputError
from imbtk.training.validation import copy_sets, split_holdout


def table(n, seed=0):
    rng = np.random.default_rng(seed)
    return rng.integers(2**64, size=n, dtype=np.uint64), (np.arange(n) % 20 == 0).astype(int)


def test_units_are_numbered_by_first_appearance():
    assert copy_sets(np.array([9, 3, 9, 7, 3], np.uint64), np.array([0, 0, 1, 0, 0])).tolist() == [
        0,
        1,
        0,
        2,
        1,
    ]


def test_rows_of_a_very_large_set_are_units_of_their_own():
    hashes, y = table(1000)
    hashes[:300], hashes[300:330] = 1, 2
    assert copy_sets(hashes, y).tolist() == [*range(300), *[300] * 30, *range(301, 971)]


def test_a_set_with_many_of_the_positives_is_very_large():
    hashes, y = table(2000)
    hashes[np.flatnonzero(y)[:30]] = 1
    assert copy_sets(hashes, y).max() == 1999


def test_the_holdout_is_the_lowest_hashed_share_of_each_class():
    hashes, y = table(1000)
    train, held = split_holdout(hashes, y, 0.2)
    assert set(hashes[held]) == {*np.sort(hashes[y == 1])[:10], *np.sort(hashes[y == 0])[:190]}
    assert train.tolist() == sorted(set(range(1000)) - set(held))


def test_row_order_does_not_matter():
    hashes, y = table(1000)
    hashes[:300], hashes[300:600] = 1, hashes[600:900]
    order = np.random.default_rng(1).permutation(1000)
    first, second = split_holdout(hashes, y, 0.2)[1], order[split_holdout(hashes[order], y[order], 0.2)[1]]
    assert sorted(zip(hashes[first], y[first], strict=True)) == sorted(
        zip(hashes[second], y[second], strict=True)
    )


def test_few_rows_change_sides_when_the_file_grows():
    hashes, y = table(11_000)
    before, after = split_holdout(hashes[:10_000], y[:10_000], 0.2)[1], split_holdout(hashes, y, 0.2)[1]
    assert len(set(before) ^ set(after[after < 10_000])) < 60


def test_copies_stay_together_even_with_conflicting_labels():
    hashes, y = table(999)
    hashes = np.repeat(hashes[:333], 3)
    train, held = split_holdout(hashes, y, 0.2)
    assert not set(hashes[train]) & set(hashes[held])
    assert y[held].sum() == 10
    assert len(held) == pytest.approx(200, abs=2)


@pytest.mark.parametrize("n_copies", [300, 1000])
def test_a_very_large_set_is_divided_in_proportion(n_copies):
    hashes, y = table(1000)
    hashes[:n_copies] = 0
    _, held = split_holdout(hashes, y, 0.2)
    assert ((held < n_copies).sum(), y[held].sum(), len(held)) == (n_copies // 5, 10, 200)


def test_groups_are_taken_whole_and_both_sides_get_positives():
    groups = np.repeat(np.arange(10, dtype=np.uint64), 10)
    y = np.isin(np.arange(100), [70, 80]).astype(int)
    _, held = split_holdout(table(100)[0], y, 0.2, groups)
    assert held.tolist() == [*range(10), *range(70, 80)]


def test_a_giant_group_stays_in_training():
    hashes, y = table(1000)
    groups = np.maximum(np.arange(1000, dtype=np.uint64) // 20, 34)
    assert split_holdout(hashes, y, 0.2, groups)[1].tolist() == list(range(700, 900))


def test_time_holds_out_the_latest_rows_with_ties_together():
    time = np.array([5.0, 1, 1, 4, 2, 2, 3, 3, 4, 4])
    assert split_holdout(*table(10), 0.3, time=time)[1].tolist() == [0, 3, 8, 9]
    assert split_holdout(*table(10), 0.01, time=time)[1].tolist() == [0]


def test_groups_and_time_both_hold():
    time, groups = np.divmod(np.arange(2100), 42)
    hashes, y = table(2100)
    train, held = split_holdout(hashes, y, 0.2, groups.astype(np.uint64), time.astype(float))
    assert time[train].max() < time[held].min() == 40
    assert not set(groups[train]) & set(groups[held])
    assert len(held) / (len(train) + len(held)) == pytest.approx(0.2, abs=0.02)
    assert min(y[train].sum(), y[held].sum()) >= 10


def test_the_share_is_checked():
    with pytest.raises(InputError, match=r"between 0 and 1; got 1\.5"):
        split_holdout(*table(10), 1.5)
