"""No digit is lost between the file and the split point, or the row's identity."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import imbtk
from imbtk.data.io import ReadOptions
from imbtk.data.schema import Roles, from_arrays, read_training
from imbtk.runtime.storage import describe_schema
from imbtk.runtime.storage._schema import restore_schema

CODES = np.arange(300) % 60
Y = np.isin(CODES, [7, 23, 41])


def hashes(values, encoding=2, **options):
    frame = pd.DataFrame({"v": values, "w": 1, "y": np.arange(len(values)) == 0})
    return read_training(
        frame, Roles(drop=options.pop("drop", ())), ReadOptions(**options), encoding
    ).rows.hashes


@pytest.mark.parametrize("base", [2**53, 10**18, -(10**18), 2**63 + 5, 10**30 + 7 * 10**9])
def test_long_whole_numbers_keep_their_differences(base):
    whole = [base + int(code) for code in CODES]
    forms = [whole, list(map(str, whole)), [f"{n:,}" for n in whole], list(map(Decimal, whole))]
    trained = from_arrays(pd.DataFrame({"v": whole}), Y, options=ReadOptions(decimal="."))
    schema = restore_schema(describe_schema(trained.schema))
    for form in forms:
        X = schema.transform(pd.DataFrame({"v": form})).matrix().ravel()
        assert (X - X[0]).tolist() == CODES.tolist()
        assert (
            schema.labelled(pd.DataFrame({"v": form, "y": Y})).rows.hashes.tolist()
            == trained.rows.hashes.tolist()
        )
    assert len(set(trained.rows.hashes)) == 60
    assert np.abs(schema.transform(schema.example()).matrix()).max() <= 100


def test_long_whole_numbers_in_an_array_keep_their_differences():
    X = (10**18 + CODES)[:, None]
    assert np.ptp(from_arrays(X, Y).rows.X.matrix()) == 59 and X[1, 0] == 10**18 + 1


@pytest.mark.parametrize("base", [900_000_000, -900_000_000, 9e8 + 0.5, 10**18])
def test_large_values_in_a_sparse_matrix_stay_apart_and_in_order(base):
    column = np.where(np.arange(300) < 240, base + CODES, 0)
    trained = from_arrays(sparse.csr_matrix(np.column_stack([column, CODES])), Y)
    assert len(set(trained.rows.hashes)) == 120
    new = np.append(column, np.array([5, -5, base // 2], column.dtype))
    X = (
        restore_schema(describe_schema(trained.schema))
        .transform(sparse.csr_matrix(np.column_stack([new, new])))
        .matrix()
    )
    assert (
        X.dtype == np.float32
        and X[:300, 0].toarray().tolist() == trained.rows.X.matrix()[:, 0].toarray().tolist()
    )
    ranks = [
        np.unique(values, return_inverse=True)[1].tolist() for values in (X[:, 0].toarray().ravel(), new)
    ]
    assert ranks[0] == ranks[1]


def test_dates_count_to_the_millisecond():
    moments = pd.Timestamp("2024-03-15 21:00") + pd.to_timedelta(CODES, "ms")
    for values in (moments, moments.astype(str)):
        trained = from_arrays(pd.DataFrame({"at": values}), Y)
        days = restore_schema(describe_schema(trained.schema)).transform({"at": values}).matrix()[:, 0]
        np.testing.assert_allclose((days - days[0]) * 86_400_000, CODES, atol=0.01)
        assert len(set(trained.rows.hashes)) == 60


@pytest.mark.parametrize("options", [{}, {"drop": ("v",)}, {"categorical": ("v",)}])
@pytest.mark.parametrize("base", [900_000_000, 10**15, 10**17, 10**25])
def test_the_next_account_is_another_row(base, options):
    accounts = [base + 2 * n for n in range(300)]
    known = hashes(accounts, **options)
    assert hashes(list(map(str, accounts)), **options).tolist() == known.tolist() == hashes(accounts).tolist()
    assert len({*known, *hashes([account + 1 for account in accounts], **options)}) == 600
    assert len(set(hashes(accounts, 1, **options))) < 20


def test_identity_is_that_of_format_1_where_float32_carried_the_value():
    rng = np.random.default_rng(0)
    single = (rng.normal(size=5000) * 10.0 ** rng.integers(-20, 6, 5000)).astype(np.float32)
    for values in (
        single,
        single.astype(np.float64),
        single.astype(str),
        rng.lognormal(4, 1, 5000).round(2),
        rng.integers(2**24, size=5000),
    ):
        assert hashes(values).tolist() == hashes(values, 1).tolist()


def test_fractions_count_to_ten_digits_and_survive_being_written():
    assert (
        len(set(hashes([51.12345678, 51.12345679, 12345678.91, 12345678.92, 1.7e9 + 0.001, 1.7e9 + 0.002])))
        == 6
    )
    rng = np.random.default_rng(0)
    values = np.append(rng.normal(size=5000) * 10.0 ** rng.integers(-9, 7, 5000), [0.1 + 0.2, 3 + 4e-16])
    for digits in (15, 16, 17):
        assert hashes([f"{value:.{digits}g}" for value in values]).tolist() == hashes(values).tolist()


def test_ids_hash_alike_in_long_and_short_tables():
    odd = ["Inf", "N/A", "TRUE", "1E5", "a.", "a  b", " a", "Ünï", "#REF!", "007", "", None, "(5)", "x y-Z"]
    ids = pd.Series(odd + [f"P{n}" for n in range(300)])
    for encoding in (1, 2):
        assert hashes(ids, encoding).tolist() == hashes(ids.astype(object), encoding).tolist()


def test_a_fitted_classifier_is_evaluated_and_knows_its_rows():
    frame = pd.DataFrame({"account": 900_000_000 + 2 * np.arange(300), "bad": Y, "code": CODES, "note": "x"})
    frame["account"] = frame["account"].where(frame.index != 1, 900_000_000)
    frame["shop"] = np.arange(300) // 10
    classifier = imbtk.ImbalancedClassifier("single", "logistic", n_trials=0, random_state=0)
    with pytest.raises(imbtk.errors.InputError, match="has been fitted"):
        imbtk.predict(classifier, frame)
    classifier.fit(frame[["account", "code"]].to_dict("records"), frame["bad"], groups=frame["shop"])
    assert imbtk.evaluate(classifier, frame).n_trained_on == 300
    assert imbtk.evaluate(classifier, frame.assign(account=frame["account"] + 1)).n_trained_on == 0
    assert imbtk.predict(classifier, frame).equals(classifier.predict_frame(frame))
