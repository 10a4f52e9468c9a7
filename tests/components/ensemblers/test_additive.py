"""The additive model, and the table from which its scores can be worked out by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import imbtk
from imbtk import ImbalancedClassifier
from imbtk.ensemblers import AdditiveClassifier
from imbtk.errors import InputError


def loans(seed, n=1500):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D"),
            "age": rng.integers(18, 80, n),
            "income": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(3, 1, n).round(3)),
            "region": rng.choice(np.array(["north", "south", "=east", None], object), n),
            "shop": [f"s{number}" for number in rng.zipf(1.5, n) % 90],
            "serial": 9e8 + rng.integers(100, size=n) + 0.5,
            "account": rng.choice([1e3, 5e8, 9e9], n) + rng.integers(100, size=n) + 0.5,
        }
    )
    z = (
        ((X["age"] - 50) / 20) ** 2
        + X["income"].isna()
        + (X["region"] == "south")
        + (X["opened"].dt.month == 1)
    )
    return X, (rng.random(n) < expit(z + (X["serial"] - 9e8) / 100 + (X["account"] > 1e9) - 5)).astype(int)


def by_hand(table, X):
    """Each row's total of points, from the table alone."""
    opened = X["opened"].dt
    X = X.drop(columns="opened").assign(
        **{
            "opened (days since 1970)": (X["opened"] - pd.Timestamp(0)).dt.days,
            "opened (month)": opened.month,
            "opened (day)": opened.day,
            "opened (weekday, Monday is 0)": opened.day_of_week,
        }
    )
    totals = np.full(len(X), table["points"][table["kind"] == "intercept"].item())
    for name, values in X.items():
        steps = table[table["column"] == name].to_dict("records")
        for i, value in enumerate(values):
            if pd.isna(value):
                found = [s for s in steps if s["kind"] == "missing"]
            elif isinstance(value, str):
                found = [s for s in steps if s["value"] == value] or [
                    s for s in steps if s["kind"] == "other"
                ]
            else:
                found = [s for s in steps if s["lower"] < value <= s["upper"]]
            (step,) = found
            totals[i] += step["points"]
    return totals


def fitted(X, y, **options):
    return ImbalancedClassifier("additive", random_state=0, **options).fit(X, y)


@pytest.fixture(scope="module")
def model():
    return fitted(*loans(0))


@pytest.fixture(scope="module")
def new_rows():
    """With missing values where training had none, new categories, and numbers beyond training's."""
    X = loans(1, 300)[0].astype({"age": float})
    for at, name in enumerate(X):
        X.loc[at, name] = None
    X.loc[10, ["region", "shop"]] = "elsewhere"
    X.loc[11, ["age", "income", "serial", "account"]] = 1e12
    X.loc[12, ["age", "income", "serial", "account"]] = -5
    return X


def test_the_table_reproduces_the_scores(model, new_rows):
    scores = model.predict_frame(new_rows)["score"]
    assert scores.std() > 0.03
    np.testing.assert_allclose(expit(by_hand(model.shapes(), new_rows)), scores, rtol=1e-9)


def test_the_fractions_are_those_of_the_training_rows(model):
    table, X = model.shapes(), loans(0)[0]
    by_column = table.assign(mean=table["points"] * table["fraction"]).groupby("column", sort=False)
    assert list(by_column.groups)[:3] == ["", "opened (days since 1970)", "opened (month)"]
    np.testing.assert_allclose(by_column["fraction"].sum(), 1)
    np.testing.assert_allclose(by_column["mean"].sum()[1:], 0, atol=1e-9)
    regions = table[table["column"] == "region"].set_index(["kind", "value"])["fraction"]
    assert regions["category", "south"] == pytest.approx((X["region"] == "south").mean(), abs=0.01)
    assert regions["missing", ""] == pytest.approx(X["region"].isna().mean(), abs=0.01)


def test_storage_one_row_reasons_and_onnx_agree(model, new_rows, tmp_path):
    loaded, expected = pickle.loads(pickle.dumps(model)), model.predict_frame(new_rows)
    pd.testing.assert_frame_equal(loaded.shapes(), model.shapes())
    assert loaded.model_.predict_one(new_rows.iloc[10])["score"] == pytest.approx(expected["score"][10])
    np.testing.assert_allclose(loaded.explain(new_rows).sum(axis=1), expected["probability"])
    assert imbtk.export(loaded, tmp_path / "model.onnx").largest_difference < 1e-9


def test_the_scorecard_gives_the_models_decisions(model, new_rows, tmp_path):
    result = imbtk.export(model, tmp_path / "card.csv")
    card = pd.read_csv(tmp_path / "card.csv")
    assert "'=east" in set(card["value"])  # a spreadsheet must not take it for a formula
    cutoff = card["lower"][card["kind"] == "cut-off"].item()
    assert cutoff == pytest.approx(result.cutoff) == pytest.approx(logit(model.threshold_))
    flagged = by_hand(card.replace("'=east", "=east"), new_rows) > cutoff
    assert flagged.any()
    np.testing.assert_array_equal(flagged, model.predict(new_rows) == 1)


def test_it_recovers_the_true_log_odds_despite_the_undersampling():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (40_000, 3))
    truth = np.sin(2 * X[:, 0]) + (X[:, 1] > 0) - 4.5
    additive = AdditiveClassifier(random_state=0).fit(X, rng.random(len(X)) < expit(truth))
    error = logit(additive.predict_proba(X)[:, 1]) - truth
    assert abs(error.mean()) < 0.1 and error.std() < 0.3 * truth.std()


def test_weights_count_as_rows():
    x, y = np.tile([[0.0], [0.0], [1.0], [1.0]], (200, 1)), np.tile([0, 1, 0, 1], 200)
    additive = AdditiveClassifier(random_state=0).fit(x, y, np.tile([9, 1, 1, 1], 200))
    np.testing.assert_allclose(additive.predict_proba([[0], [1]])[:, 1], [0.1, 0.5], atol=0.02)


def test_with_groups_it_does_not_learn_what_only_identifies_them():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(100), 10)
    X, y = groups[:, None], (rng.random(100) < 0.2)[groups]
    additive = AdditiveClassifier(categorical_features=[0], random_state=0)
    assert additive.fit(X, y, groups=groups).n_rounds_ < 30 < additive.fit(X, y).n_rounds_


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": "shop"}, "takes no free text. Leave out 'shop' with `drop=`"),
        ({"encoders": {"number": StandardScaler()}}, "takes no encoder StandardScaler"),
        ({"pinned": {"pairs": 4}}, "takes no pairs of columns"),
        ({"extractor": "pca"}, "takes no extractor"),
        ({"sampler": "smote"}, "takes no sampler"),
    ],
)
def test_what_would_hide_a_columns_values_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        fitted(*loans(0, 400), **options)


def test_other_models_have_no_table(signal, tmp_path):
    X, y = signal
    linear = ImbalancedClassifier("single", "logistic", n_trials=0, pinned={"pairs": 0}).fit(X[:, :2], y)
    with pytest.raises(InputError, match="this model's ensembler is single"):
        imbtk.export(linear, tmp_path / "card.csv")
    with pytest.raises(InputError, match="A table of points is for two classes"):
        fitted(X[:, :2], np.digitize(X[:, 0], [-1, 1]), n_trials=0).shapes()


def test_it_passes_scikit_learns_checks():
    drawn = {"check_sample_weight_equivalence_on_dense_data": "rows are drawn at random"}
    check_estimator(AdditiveClassifier(max_rounds=20), expected_failed_checks=drawn, on_skip=None)
