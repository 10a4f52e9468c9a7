"""What an encoder from outside gets, on every path."""

import pickle
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import imbtk
from imbtk import nodes
from imbtk.core import registry
from imbtk.encoders import TargetRateEncoder
from imbtk.errors import InputError
from imbtk.runtime.nodes import OpaqueEncoder

pytestmark = pytest.mark.filterwarnings("ignore::imbtk.errors.ImbtkWarning")
QUICK = {"ensembler": "single", "learner": "logistic", "n_trials": 0, "random_state": 0}


class FirstLetter(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X.map(lambda value: isinstance(value, str) and value.startswith("A")).to_numpy(float)


class FirstLetterAsTable(FirstLetter):
    """Its nodes know only the values of training, so they are wrong on new ones."""

    def fit(self, X, y=None):
        self.seen_ = [value for value in X.iloc[:, 0].dropna().unique() if value.startswith("A")]
        return self

    def to_nodes(self, inputs):
        return [nodes.lookup(inputs[0], dict.fromkeys(self.seen_, 1), default=0)]


class Letters(TransformerMixin, BaseEstimator):
    """Counts each letter, and keeps a record of what it was given."""

    imbtk_declaration: ClassVar = {"stateless": True, "search_space": {"scale": {"choices": [1, 2]}}}
    given: ClassVar = []

    def __init__(self, scale=1):
        self.scale = scale

    def fit(self, X, y=None):
        self.warnings_ = [f"{X.iloc[:, 0].isna().sum()} kind of cell is empty."]
        return self

    def transform(self, X):
        self.given.extend((self.scale, value) for value in X.iloc[:, 0])
        counts = [np.bincount(list((value or "").encode()), minlength=128) for value in X.iloc[:, 0]]
        return sparse.csr_matrix(np.array(counts) * self.scale)


class SparseOnly(LogisticRegression):
    imbtk_declaration: ClassVar = {"accepts": ["sparse"]}

    def fit(self, X, y):
        assert sparse.issparse(X)
        return super().fit(X, y)


class Subclass(TargetRateEncoder):
    pass


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


def codes(n, first_number, seed):
    """Only the first letter tells the class, and the numbers differ between tables."""
    rng = np.random.default_rng(seed)
    y = rng.random(n) < 0.15
    letters = np.where(y ^ (rng.random(n) < 0.03), "A", "B")
    code = [f"{letter}{first_number + rng.integers(40)}" for letter in letters]
    return pd.DataFrame({"code": code, "noise": rng.normal(size=n)}), y


def cased(n=400):
    """Strings that are all distinct, and whose class is in their letter case alone."""
    rng = np.random.default_rng(0)
    y = rng.random(n) < 0.2
    text = [f"{'C' if label else 'c'}x{i // 2}" if i else None for i, label in enumerate(y)]
    kind = rng.choice(["a", "b", "c", None], n)
    return pd.DataFrame({"Mol. string": text, "kind": kind, "size": rng.normal(size=n)}), y


@pytest.mark.parametrize(
    ("key", "encoder"),
    [("category", FirstLetter()), ("category", FirstLetterAsTable()), ("code", FirstLetter())],
)
def test_new_values_reach_the_encoder_on_every_path(key, encoder):
    fitted = imbtk.ImbalancedClassifier(encoders={key: encoder}, **QUICK).fit(*codes(600, 0, 0))
    new, y = codes(300, 100, 1)
    model = pickle.loads(pickle.dumps(fitted)).model_
    frame = model.predict_frame(new)
    assert roc_auc_score(y, frame["score"]) > 0.9
    singly = [model.predict_one(row)["score"] for row in new[:20].to_dict("records")]
    np.testing.assert_allclose(singly, frame["score"][:20], atol=1e-6)
    effects = model.explain(new[:20])
    assert ((effects["code"] > 0) == new["code"][:20].str.startswith("A")).all()


def test_new_values_reach_an_encoder_of_several_columns_when_reasons_are_sampled():
    (X, y), new = codes(600, 0, 0), codes(30, 100, 1)[0]
    X["shop"], new["shop"] = np.resize(["north", "south"], 600), "north"
    model = imbtk.ImbalancedClassifier(encoders={"category": FirstLetter()}, **QUICK).fit(X, y)
    effects = model.explain(new)
    assert ((effects["code"] > 0) == new["code"].str.startswith("A")).all()
    np.testing.assert_allclose(effects.sum(axis=1), model.predict_proba(new)[:, 1])


def test_a_subclass_keeps_its_nodes():
    X, y = codes(600, 0, 0)
    new = pd.concat([X[:50], codes(10, 100, 1)[0]])
    own, built_in = (
        imbtk.ImbalancedClassifier(encoders={"category": encoder}, pinned={"pairs": 0}, **QUICK).fit(X, y)
        for encoder in (Subclass(), "target_rate")
    )
    assert not any(isinstance(node, OpaqueEncoder) for node in own.model_.scorer.walk())
    np.testing.assert_allclose(own.predict_proba(new), built_in.predict_proba(new), atol=0.05)


@pytest.mark.parametrize("more", [{"learner": SparseOnly()}, {"learner": "tree"}, {"sampler": "smote"}])
def test_one_column_arrives_as_written_and_sparse_output_stays_sparse(more):
    X, y = cased()
    model = imbtk.ImbalancedClassifier(encoders={"mol. string": Letters()}, **QUICK | more).fit(X, y)
    model = pickle.loads(pickle.dumps(model))
    new = pd.DataFrame({"Mol. string": ["Cx999", "cx999"], "kind": "a", "size": 0.0})
    assert model.predict(new).tolist() == [True, False]
    assert model.explain(new).iloc[0, :3].idxmax() == "Mol. string"


def test_a_stateless_encoder_sees_each_value_once_for_each_setting():
    X, y = cased()
    Letters.given.clear()
    with pytest.warns(imbtk.errors.ImbtkWarning, match="1 kind of cell is empty"):
        model = imbtk.ImbalancedClassifier(encoders={"Mol. string": Letters()}, **QUICK | {"n_trials": 6})
        model.fit(X, y)
    given = pd.Series(Letters.given)
    assert given[[value is not None for _, value in given]].is_unique
    assert model.best_params_["Mol. string_encoder.scale"] in (1, 2)


@pytest.mark.slow
def test_a_columns_encoder_is_logged_and_trained_again():
    X, y = cased()
    imbtk.register("encoder", "letters", Letters)
    options = {"trials": 2, "report": False, "ensembler": "single", "learner": "logistic"}
    first = imbtk.train(X.assign(y=y), "y", encoder={"Mol. string": "letters"}, **options)
    assert first.model.recipe["Mol. string_encoder"] == "local:letters"
    assert [note.code for note in first.warnings].count("encoder-warning") == 1
    again = imbtk.retrain(first.model_uri, X.assign(y=y), report=False)
    assert again.model.schema.describe()[0]["read_as"] == "text, as written"


def test_a_built_in_encoder_takes_one_column_in_its_own_type():
    X, y = codes(600, 0, 0)
    X["other"] = X["code"].str.lower().where(X.index % 2 == 0, X["code"])
    model = imbtk.ImbalancedClassifier(encoders={"other": "one_hot"}, **QUICK).fit(X, y)
    assert "Column encoded by OneHotEncoder: 'other'." in model.notes_
    assert len(model.model_.schema.columns[2].categories) == X["other"].nunique()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoders": {"cod": "one_hot"}}, "'cod'.*'code'"),
        ({"encoders": {"code": "date_parts"}}, "is for a date column"),
        ({"encoders": {"code": "one_hot"}, "drop": "code"}, "is not a feature"),
        ({"encoders": {"blank": Letters()}}, "'blank' is empty"),
    ],
)
def test_a_column_that_cannot_have_that_encoder_is_refused(options, message):
    X, y = codes(100, 0, 0)
    with pytest.raises(InputError, match=message):
        imbtk.ImbalancedClassifier(**options, **QUICK).fit(X.assign(blank=None), y)


def test_the_refusal_of_a_column_names_an_encoder_that_recognises_it():
    imbtk.register("encoder", "letters", Letters, recognises=lambda values: values.str.contains("x").all())
    X = pd.DataFrame({"string": [f"Cx{i}" for i in range(100)]})
    with pytest.raises(InputError, match="The encoder letters can read 'string'"):
        imbtk.ImbalancedClassifier(**QUICK).fit(X, np.arange(100) < 20)
