import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from imbtk import demo_table
from imbtk.data.schema import from_arrays
from imbtk.training.validation._leaks import leak_warnings


def leaks(X, y, **beside):
    data = from_arrays(X, y, **beside)
    return leak_warnings(data.rows, data.schema)


LEAKS = {
    "number": lambda y, rng: 8 * y + rng.normal(size=len(y)),
    "low number, some missing": lambda y, rng: np.where(
        rng.random(len(y)) < 0.03, np.nan, rng.random(len(y)) - y
    ),
    "code in the middle": lambda y, rng: np.where(y, 3, rng.choice([1, 2, 4, 5], len(y))),
    "category": lambda y, rng: np.where(y, rng.choice(["b", "x"], len(y)), rng.choice(list("acz"), len(y))),
    "filled for positives": lambda y, rng: np.where(y, rng.normal(size=len(y)), np.nan),
    "missing for positives": lambda y, rng: np.where(y, np.nan, rng.normal(size=len(y))),
    "copy with mistakes": lambda y, rng: (y ^ (rng.random(len(y)) < 0.005)).astype(int),
    "date": lambda y, rng: (
        pd.Timestamp("2020") + pd.to_timedelta(900 * y + rng.integers(300, size=len(y)), "D")
    ),
}


@pytest.mark.parametrize("kind", LEAKS)
def test_a_leak_is_named_once(kind):
    table = demo_table().drop(columns="payment_id")
    y = (table.pop("fraud") == "yes").to_numpy()
    (warning,) = leaks(table.assign(after=LEAKS[kind](y, np.random.default_rng(0))), y)
    assert "'after' is a likely leak" in warning
    assert ("missing" in warning) == kind.endswith("for positives")


@pytest.mark.slow
@pytest.mark.parametrize(("n_rows", "n_positive"), [(12, 2), (40, 3), (60, 10), (2000, 2), (2000, 20)])
def test_noise_is_no_leak(n_rows, n_positive):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_rows, 300))).add_prefix("n").mask(rng.random((n_rows, 300)) < 0.1)
    levels = {f"c{i}": rng.integers(n_rows // 2, size=n_rows) for i in range(30)}
    table = table.join(pd.DataFrame(levels).map("level {}".format))
    assert leaks(table, np.arange(n_rows) < n_positive) == []


def test_a_strong_column_is_no_leak():
    y = np.arange(5000) < 100
    assert leaks((2.5 * y + np.random.default_rng(0).normal(size=5000))[:, None], y) == []


def test_few_positives_in_a_long_table_are_enough():
    y = np.arange(100_000) % 20_000 == 7
    assert len(leaks((y + np.random.default_rng(0).random(len(y)))[:, None], y)) == 1


def test_a_wide_sparse_matrix():
    y = np.arange(1000) < 30
    noise = sparse.random_array((1000, 50_000), density=0.001, rng=0)
    (warning,) = leaks(sparse.hstack([noise, 1.0 * y[:, None]]).tocsr(), y)
    assert "'x50000'" in warning


def test_many_leaks_are_summed_up():
    y = np.arange(200) < 20
    found = leaks(y[:, None] + np.random.default_rng(0).random((200, 40)), y)
    assert len(found) == 6
    assert "40 columns" in found[-1]


@pytest.mark.parametrize("elsewhere", [0, 0.0005])
def test_risky_shops_among_many_are_no_leak(elsewhere):
    rng = np.random.default_rng(0)
    shop = rng.integers(12_000, size=60_000)
    y = rng.random(len(shop)) < np.where(shop < 100, 0.5, elsewhere)
    assert leaks(pd.DataFrame({"shop": shop}).map("s{}".format), y) == []


@pytest.mark.parametrize("codes", ["many for each class", "one for each positive"])
def test_a_leak_with_many_values_is_named(codes):
    rng, row = np.random.default_rng(0), np.arange(10_000)
    y = row < 1000
    status = 2 * rng.integers(100, size=len(y)) + y if codes.startswith("many") else np.where(y, row, -1)
    assert len(leaks(pd.DataFrame({"status": status, "x": row % 997}).map("s{}".format), y)) == 1


def test_the_rows_of_a_group_with_one_label_count_once():
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(30), 50)
    y, traits = patient < 2, rng.normal(size=(30, 400))[patient]
    X = np.column_stack([traits, rng.normal(size=len(y))])
    assert leaks(X, y) and not leaks(X, y, groups=patient)
