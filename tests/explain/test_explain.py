"""`explain` and `reasons` on whole models."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectFromModel
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import imbtk
from imbtk.encoders import NgramEncoder
from imbtk.errors import InputError
from imbtk.runtime.storage import write_model

CAUSES = ["high", "low", "shop", "kind"]


def planted(n, seed):
    """Rows, their labels, and the one column that makes each positive."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "noise": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "high": rng.normal(size=n).round(3),
            "day": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(300, size=n), "D"),
            "shop": rng.choice([f"s{i}" for i in range(20)], n),
            "low": rng.normal(size=n).round(3),
            "colour": rng.choice(["red", "green", "blue"], n),
            "kind": rng.choice(["a", "b"], n),
        }
    )
    cause = rng.choice([*CAUSES, ""], n, p=[0.04] * 4 + [0.84])
    for name, value in zip(CAUSES, (X["high"] + 6, X["low"] - 6, "bad shop", "odd"), strict=True):
        X[name] = X[name].mask(cause == name, value)
    return X, cause != "", cause


def fit(X, y, **recipe):
    pinned = {"splitter.n_splits": 2, **recipe.pop("pinned", {})}
    return imbtk.ImbalancedClassifier(n_trials=0, random_state=0, pinned=pinned, **recipe).fit(X, y)


def single(learner, **pinned):
    return {
        "ensembler": "single",
        "learner": learner,
        "pinned": {f"learner.{k}": v for k, v in pinned.items()},
    }


def ensemble(name, learner=None, **pinned):
    return {"ensembler": name, "learner": learner, "pinned": {f"ensembler.{k}": v for k, v in pinned.items()}}


FEW = {"n_estimators": 3, "n_rounds": 15}
EXACT = {
    "default": {},
    "hard votes": ensemble("bagging_rusboost", voting="hard", threshold=0.1, **FEW),
    "rusboost": ensemble("rusboost"),
    "boosted logistic": ensemble("rusboost", "logistic", n_rounds=3),
    "under_bagging": ensemble("under_bagging", n_estimators=2),
    "self_paced": ensemble("self_paced", n_estimators=10),
    "easy_ensemble": ensemble("easy_ensemble", n_estimators=2),
    "balanced_random_forest": ensemble("balanced_random_forest", n_estimators=20),
    # At a higher rate it soon has a bad round, and stops before it has learned every cause.
    "classic_rusboost": ensemble("classic_rusboost", n_estimators=20, learning_rate=0.05),
    "auto": ensemble("auto", members="lightgbm,logistic,bagging_rusboost"),
    "tree": single("tree"),
    "lightgbm": single("lightgbm", n_estimators=30) | {"sampler": "smote_nc"},
    "xgboost": single("xgboost", n_estimators=30),
    "random_forest": single("random_forest", n_estimators=20),
    "extra_trees": single("extra_trees", n_estimators=20),
    "another link": single("lightgbm", n_estimators=20, sigmoid=2.0),
    "kernel_svm": single("kernel_svm", n_waves=256),
    "logistic": single("logistic") | {"encoders": {"category": "one_hot"}},
}
SAMPLED = {
    "weighted_knn": single("weighted_knn"),
    "pca": single("logistic") | {"extractor": "pca"},
    "an object": single(GaussianNB()),
    "an encoder that does not say": single("tree")
    | {"encoders": {"category": OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)}},
    "linear trees": single("lightgbm", n_estimators=20, linear_tree=True),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", EXACT | SAMPLED)
def test_effects_sum_to_the_probability_and_find_a_planted_cause(name):
    if name == "xgboost":
        pytest.importorskip("xgboost")
    model = fit(*planted(800, 0)[:2], **(EXACT | SAMPLED)[name]).model_
    X, _, cause = planted(500, 1)
    X, cause = X[cause != ""], cause[cause != ""]
    effects, frame = model.explain(X), model.predict_frame(X, reasons=1)
    assert model.explainer.attribution.is_exact == (name in EXACT)
    assert list(effects) == [*X, "baseline"] and effects.index.equals(X.index)
    assert np.allclose(effects.sum(axis=1), frame["probability"], rtol=0, atol=1e-12)
    # After a sampler, the trees' average row lies midway between the classes, where no calibration is sure.
    assert effects["baseline"].iloc[0] < (0.9 if "sampler" in (EXACT | SAMPLED)[name] else 0.5)
    found = frame["prediction"].to_numpy()
    assert found.mean() > 0.5 and (frame["reason_1"] == cause)[found].mean() >= 0.9
    assert np.allclose(frame["reason_1_effect"][found], effects[X.columns].max(axis=1)[found])
    assert_frame_equal(model.explain(X.iloc[[7, 3]]), effects.iloc[[7, 3]], rtol=0, atol=1e-6)


@pytest.fixture(scope="module")
def stump():
    """It splits on `high` alone."""
    X = planted(600, 0)[0].assign(id=[f"row{i}" for i in range(600)], baseline=np.arange(600) % 7)
    X = X[["id", *X.columns.drop("id")]]
    return fit(X, X["high"] > 3, **single("tree", max_depth=1)), X


def test_an_ignored_column_gets_exactly_zero(stump):
    classifier, X = stump
    effects = classifier.explain(X)
    assert list(effects.columns[(effects != 0).any()]) == ["high", "baseline_"]
    assert dict(zip(X, classifier.feature_importances_, strict=True)) == dict.fromkeys(X, 0) | {"high": 1}
    assert list(SelectFromModel(classifier, prefit=True).get_support()) == list(X.columns == "high")

    numbers = X[["high", "low"]]
    first_only = make_pipeline(ColumnTransformer([("first", "passthrough", [0])]), GaussianNB())
    sampled = fit(numbers, X["high"] > 3, **single(first_only)).explain(numbers.head(20))
    assert (sampled["low"] == 0).all() and (sampled["high"] != 0).all()


def test_reasons_are_what_raises_the_probability_with_the_value_as_written(stump):
    classifier, X = stump
    rows = X.head(2).assign(high=["9.50", "0"])
    frame = classifier.predict_frame(rows, reasons=12)
    assert frame.loc[0, ["reason_1", "reason_1_value"]].tolist() == ["high", "9.50"]
    assert frame.iloc[0, 6:].isna().all() and frame.iloc[1, 3:].isna().all() and frame.shape[1] == 39
    assert list(classifier.predict_frame(rows[:0], reasons=12)) == list(frame)
    for faulty in (-1, 1.5, True, "2", 10**9):
        with pytest.raises(InputError, match="whole number from 0 to 100"):
            classifier.predict_frame(rows, reasons=faulty)


def test_a_stored_or_pickled_model_gives_the_same_effects_and_holds_no_row(tmp_path):
    X, y, _ = planted(400, 0)
    model = fit(X, y, **ensemble("bagging_rusboost", **FEW)).model_
    write_model(model, tmp_path / "model")
    effects = model.explain(X)
    assert effects["baseline"].iloc[0] < y.mean()
    for copy in (imbtk.load_model(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_frame_equal(copy.explain(X), effects, check_exact=True)
    real = model.schema.transform(X).block("number").read()
    assert not (model.background["made_up"]["number"][:, None] == real).all(axis=2).any()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["default", "auto", "autoencoder", "lightgbm", "skops"])
def test_a_model_of_format_1_explains(name):
    folder = Path(__file__).parents[1] / "fixtures" / "format_1"
    model, rows = imbtk.load_model(folder / name), pd.read_csv(folder / "rows.csv", nrows=20)
    effects = model.explain(rows)
    expected = pd.read_csv(folder / f"{name}.csv", nrows=20)["probability"]
    assert np.allclose(effects.sum(axis=1), expected, atol=1e-6)
    assert (effects.drop(columns="baseline") != 0).any().sum() > 3


@pytest.mark.parametrize("name", ["default", "lightgbm", "logistic", "random_forest", "an object"])
def test_sparse_rows(name):
    rng = np.random.default_rng(0)
    X, cause = 1.0 * (rng.random((500, 60)) < 0.05), rng.choice([11, 42, 0], 500, p=[0.1, 0.1, 0.8])
    X[:, [11, 42]] = 3 * (cause[:, None] == [11, 42])
    recipe = {k: v for k, v in (EXACT | SAMPLED)[name].items() if k not in ("sampler", "encoders")}
    classifier, rows = fit(sparse.csr_matrix(X), cause > 0, **recipe), sparse.csr_matrix(X[cause > 0])
    frame = classifier.predict_frame(rows, reasons=1)
    assert np.allclose(classifier.explain(rows).sum(axis=1), frame["probability"])
    assert frame["reason_1"].tolist() == [f"x{j}" for j in cause[cause > 0]]
    assert set(frame["reason_1_value"]) == {"3"}
    assert classifier.feature_importances_[[11, 42]].sum() > 0.5


def test_a_derived_column_is_credited_to_its_parents():
    X = pd.DataFrame(np.random.default_rng(0).lognormal(0, 2, (3000, 4)), columns=[*"abcd"])
    y = (X["b"] / X["d"]).between(1, 1.6)
    classifier = fit(X, y, **single("tree", max_depth=2))
    effects = classifier.explain(X[y])
    assert "'b'" in " ".join(classifier.notes_) and not effects[["a", "c"]].any(axis=None)
    assert (effects[["b", "d"]].mean() > 0.3).all()


def messages(n):
    rng = np.random.default_rng(0)
    words = ["see", "you", "at", "the", "station", "later", "today", "and", "bring", "some", "milk"]
    where = rng.choice(["title", "body", ""], n, p=[0.15, 0.15, 0.7])
    texts = {
        name: [" ".join([*rng.choice(words, size), *["Jackpot"] * int(at == name)]) for at in where]
        for name, size in (("title", 4), ("body", 14))
    }
    return pd.DataFrame(texts | {"size": rng.normal(size=n)}), where


def test_the_text_column_and_its_heaviest_word_are_named():
    X, where = messages(500)
    classifier = fit(X, where != "", text=["title", "body"], **ensemble("bagging_rusboost", **FEW))
    frame = classifier.predict_frame(X, reasons=1)[where != ""]
    assert np.allclose(classifier.explain(X).sum(axis=1)[frame.index], frame["probability"])
    assert (frame["reason_1"] == where[where != ""]).mean() > 0.95
    assert frame["reason_1_value"].str.startswith("Jackpot").mean() > 0.95


def test_the_weights_of_the_words_make_up_the_text_score():
    X, where = messages(500)
    encoder = NgramEncoder().fit(X[["title", "body"]].to_numpy(object), where != "")
    texts = np.array(
        [["", ""], ["Jackpot jackpot!", ""], ["", "milk 大当たり"], ["see", "you you you"]], object
    )
    words = encoder.word_weights(texts)
    assert len(encoder.alone_) == 1
    assert np.bincount(words["row"], words["weight"]) + encoder.weights_[-1] == pytest.approx(
        encoder.transform(texts).ravel(), abs=1e-5
    )
    assert words[words["row"] == 3][["column", "word"]].to_numpy().tolist() == [[0, "see"], [1, "you"]]
    assert set(words[words["row"] == 2]["column"]) == {1} and encoder.word_weights(texts[:1]).empty
