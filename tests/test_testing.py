from importlib import import_module
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from imbtk import nodes
from imbtk.api.testing._run import _end_to_end
from imbtk.core import registry
from imbtk.core.contract import KINDS
from imbtk.data.schema import Block
from imbtk.errors import ComponentError
from imbtk.runtime.model import Model
from imbtk.testing import check_component, check_distribution, run_checks

SHIPPED = [
    entry
    for kind in KINDS
    for entry in registry.entries(kind)
    if entry.distribution in ("imbtk", "imbtk-baselines")
]


@pytest.mark.slow
@pytest.mark.parametrize("entry", SHIPPED, ids=lambda entry: f"{entry.kind}-{entry.name}")
def test_every_shipped_component_passes(entry):
    if missing := registry.load(entry).missing_modules:
        pytest.skip(f"needs {missing}")
    check_component(entry.kind, entry.qualified_name, end_to_end=False)


@pytest.mark.system
def test_every_component_in_the_repository_passes_from_training_to_a_new_process():
    entries = [
        entry
        for kind in KINDS
        for entry in registry.entries(kind)
        if entry.distribution.startswith("imbtk") and not registry.load(entry).missing_modules
    ]
    results = [result for own in _end_to_end(entries) for result in own]
    assert [result for result in results if result.status != "passed" or result.message] == []
    assert len(results) > len(entries)


class Sampler(BaseEstimator):
    def fit_resample(self, X, y):
        return X, y


class Learner(BaseEstimator):
    def __init__(self, C=1.0):
        self.C = C

    def fit(self, X, y):
        self.inner_ = LogisticRegression(C=self.C).fit(X, y)
        return self

    def predict_proba(self, X):
        return self.inner_.predict_proba(X)

    def predict(self, X):
        return self.inner_.predict(X)


class Extractor(BaseEstimator):
    def fit(self, X, y):
        return self

    def transform(self, X):
        return X


class NoMethod(BaseEstimator):
    pass


class NoDefault(Sampler):
    def __init__(self, size):
        self.size = size


class ChangesItsArgument(Learner):
    def __init__(self, C=1.0):
        self.C = C * 2


class Unseeded(Sampler):
    def fit_resample(self, X, y):
        return X + np.random.default_rng().normal(size=X.shape), y


class WritesToX(Sampler):
    def fit_resample(self, X, y):
        X += 1
        return X, y


class LosesAColumn(Sampler):
    def fit_resample(self, X, y):
        return X[:, 1:], y


class Relabels(Sampler):
    def fit_resample(self, X, y):
        return X, 2 * y - 1


class WrongIndices(Sampler):
    def fit_resample(self, X, y):
        self.sample_indices_ = np.arange(len(y))
        return X[::-1], y[::-1]


class Overlaps(StratifiedKFold):
    def split(self, X, y):
        return ((np.arange(len(y)), test) for _, test in super().split(X, y))


class YieldsMasks(StratifiedKFold):
    def split(self, X, y):
        return ([np.isin(np.arange(len(y)), part) for part in fold] for fold in super().split(X, y))


class Miscounts(StratifiedKFold):
    def get_n_splits(self, X=None, y=None):
        return 2


class ReturnsNothing(Extractor):
    def fit(self, X, y):
        pass


class DropsRows(Extractor):
    def transform(self, X):
        return X[1:]


class CentresEachBatch(Extractor):
    def transform(self, X):
        return X - X.mean(axis=0)


class KeepsALambda(Extractor):
    def fit(self, X, y):
        self.function_ = lambda values: values
        return self


class ForgetsWhenSaved(Extractor):
    shift_ = 0

    def fit(self, X, y):
        self.shift_ = 1
        return self

    def transform(self, X):
        return X + self.shift_

    def __getstate__(self):
        return {}


class OneColumn(Learner):
    def predict_proba(self, X):
        return super().predict_proba(X)[:, 1]


class SwapsClasses(Learner):
    def predict_proba(self, X):
        return super().predict_proba(X)[:, ::-1]


class OwnLabels(Learner):
    def predict(self, X):
        return 2 * super().predict(X) - 1


class ClaimsMissing(Learner):
    imbtk_declaration: ClassVar = {"accepts": ["missing"]}


class ClaimsSparse(Extractor):
    imbtk_declaration: ClassVar = {"accepts": ["sparse"]}

    def transform(self, X):
        return np.hstack([X, X[:, :1]])


class ClaimsVotes(Learner):
    imbtk_declaration: ClassVar = {"votes": True}

    def decision_function(self, X):
        return self.inner_.decision_function(X)


class SearchesNothing(Learner):
    imbtk_declaration: ClassVar = {"search_space": {"depth": {"low": 1, "high": 2}}}


class SearchesTooFar(Learner):
    imbtk_declaration: ClassVar = {"search_space": {"C": {"low": -1.0, "high": 1.0}}}


class MisspeltKey(Learner):
    imbtk_declaration: ClassVar = {"acepts": []}


class Described(Learner):
    def to_nodes(self):
        return nodes.chain(nodes.linear(self.inner_.coef_[0], self.inner_.intercept_[0]), nodes.logistic())


class ForgetsTheIntercept(Learner):
    def to_nodes(self):
        return nodes.chain(nodes.linear(self.inner_.coef_[0]), nodes.logistic())


class ClipsUnlikeItsNodes(Described):
    to_nodes = Described.to_nodes

    def fit(self, X, y):
        self.range_ = X.min(axis=0), X.max(axis=0)
        return super().fit(X, y)

    def predict_proba(self, X):
        return super().predict_proba(X.clip(*self.range_))


class SendsGapsTheOtherWay(Extractor):
    imbtk_declaration: ClassVar = {"accepts": ["missing"]}

    def predict(self, X):
        return (X[:, 0] > 1).astype(int)

    def to_nodes(self):
        shape = {"left": [1, -1, -1], "right": [2, -1, -1], "n_rows": [2, 1, 1]}
        return nodes.tree(column=[0, 0, 0], threshold=[1, 0, 0], value=[0, 0, 1], **shape)


class FirstLetter(Extractor):
    imbtk_declaration: ClassVar = {"encodes": "category", "stateless": True}

    def transform(self, X):
        return X.map(lambda value: ord(value[0]) if isinstance(value, str) else 0).to_numpy(float)


class KnowsOnlyItsTrainingValues(FirstLetter):
    imbtk_declaration: ClassVar = {"encodes": "category"}

    def fit(self, X, y):
        self.letters_ = {value: ord(value[0]) for value in X.to_numpy().flat if value}
        return self

    def to_nodes(self, inputs):
        return [nodes.lookup(column, self.letters_, default=0) for column in inputs]


class LearnsThoughStateless(FirstLetter):
    def fit(self, X, y):
        self.mean_ = super().transform(X).mean()
        return self

    def transform(self, X):
        return super().transform(X) - self.mean_


class ByDomain(StratifiedGroupKFold):
    imbtk_declaration: ClassVar = {"table": True, "examples": {"email": [f"x@{n}.org" for n in range(20)]}}

    def make_groups(self, X):
        return X["email"].str.partition("@")[2]


class IgnoresItsGroups(ByDomain):
    def split(self, X, y):
        return StratifiedKFold().split(X, y)


class LeavesRowsUngrouped(ByDomain):
    def make_groups(self, X):
        return super().make_groups(X).where(X["a"] > 0)


class ExamplesAsOneString(FirstLetter):
    imbtk_declaration: ClassVar = {"examples": "abc"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "cls", "check", "advice"),
    [
        ("learner", MisspeltKey, "loading", "unknown keys"),
        ("sampler", NoMethod, "interface", "no method fit_resample"),
        ("sampler", NoDefault, "interface", "Give every parameter a default"),
        ("learner", ChangesItsArgument, "cloning", "store each argument unchanged"),
        ("sampler", Unseeded, "seeding", "random_state"),
        ("sampler", WritesToX, "input_unchanged", "X.copy()"),
        ("sampler", LosesAColumn, "output", "Keep every column"),
        ("sampler", Relabels, "output", "both 0 and 1"),
        ("sampler", WrongIndices, "sample_indices", "each returned row's position"),
        ("splitter", Overlaps, "no_overlap", "Take its test rows out"),
        ("splitter", YieldsMasks, "output", "no masks"),
        ("splitter", Miscounts, "output", "Make them agree"),
        ("extractor", ReturnsNothing, "output", "return self"),
        ("extractor", DropsRows, "output", "one row for each"),
        ("extractor", CentresEachBatch, "rows_independent", "in fit"),
        ("extractor", KeepsALambda, "saving", "no lambdas"),
        ("extractor", ForgetsWhenSaved, "saving", "other results"),
        ("learner", OneColumn, "output", "Return (300, 2)"),
        ("learner", SwapsClasses, "output", "second column"),
        ("learner", OwnLabels, "output", "one of y's labels"),
        ("learner", ClaimsMissing, "abilities", "Remove 'missing'"),
        ("extractor", ClaimsSparse, "abilities", "Remove 'sparse'"),
        ("ensembler", ClaimsVotes, "output", "remove `votes`"),
        ("learner", SearchesNothing, "search_space", "not a parameter"),
        ("learner", SearchesTooFar, "search_space", "Narrow the range"),
        ("learner", ForgetsTheIntercept, "nodes", "on its training rows"),
        ("learner", ClipsUnlikeItsNodes, "nodes", "on new rows"),
        ("learner", SendsGapsTheOtherWay, "nodes", "'missing'"),
        ("encoder", KnowsOnlyItsTrainingValues, "nodes", "new or missing values"),
        ("encoder", LearnsThoughStateless, "stateless", "learns from its rows"),
        ("encoder", ExamplesAsOneString, "loading", "a list of strings"),
        ("splitter", IgnoresItsGroups, "no_overlap", "a group of make_groups"),
        ("splitter", LeavesRowsUngrouped, "output", "one group for each row"),
    ],
)
def test_each_fault_fails_its_own_check_and_no_other(kind, cls, check, advice):
    (failure,) = (result for result in run_checks(kind, cls) if result.status != "passed")
    assert failure.check == check
    assert advice in failure.message


class FirstLetterOfExamples(FirstLetter):
    imbtk_declaration: ClassVar = {"stateless": True, "examples": [f"{c}x" for c in "aAbBcCdDeEfF"]}


@pytest.mark.system
@pytest.mark.parametrize(
    ("kind", "cls"),
    [
        ("learner", Described),
        ("encoder", FirstLetter),
        ("encoder", FirstLetterOfExamples),
        ("splitter", ByDomain),
    ],
)
def test_a_sound_class_of_a_test_passes_in_this_process(kind, cls):
    results = run_checks(kind, cls)
    assert [result for result in results if result.status != "passed"] == []
    assert results[-1].check == "training" if kind == "splitter" else "in this process" in results[-1].message


@pytest.mark.system
def test_a_placeholder_for_new_values_is_caught(monkeypatch):
    """The fault is planted in imbtk: the encoder is right, and the model does not give it what was written."""
    written = Block.written
    monkeypatch.setattr(Block, "written", lambda own: np.where(own.read() == -2, " new ", written(own)))
    (failure,) = (result for result in run_checks("encoder", FirstLetter) if result.status != "passed")
    assert failure.check == "stored_model" and "Through a batch" in failure.message


@pytest.mark.system
@pytest.mark.parametrize("way", ["one row", "ONNX"])
def test_a_fault_on_one_path_alone_is_caught(way, monkeypatch):
    """It is planted in imbtk: that path gives the score of the wrong class."""
    if way == "ONNX":
        onnx = pytest.importorskip("imbtk.onnx")
        run_file = onnx.run_file
        monkeypatch.setattr(onnx, "run_file", lambda *given: [1 - run_file(*given)[-1]])
    else:
        predict_one = Model.predict_one
        monkeypatch.setattr(Model, "predict_one", lambda *given: {"score": 1 - predict_one(*given)["score"]})
    (failure,) = (result for result in run_checks("learner", Described) if result.status != "passed")
    assert failure.check == "stored_model" and f"Through {way}" in failure.message


@pytest.mark.system
def test_what_is_kept_outside_the_object_is_missed_in_a_new_process(monkeypatch):
    Path("forgetful.py").write_text(
        "from sklearn.preprocessing import FunctionTransformer\n"
        "LEARNED = {}\n"
        "class Forgetful(FunctionTransformer):\n"
        "    def fit(self, X, y=None):\n"
        "        LEARNED['scale'] = 3\n"
        "        return self\n"
        "    def transform(self, X):\n"
        "        return X * LEARNED.get('scale', 1)\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    results = run_checks("extractor", import_module("forgetful").Forgetful)
    (failure,) = (result for result in results if result.status != "passed")
    assert failure.check == "stored_model" and "attributes of the object" in failure.message


def test_check_component_raises_with_the_advice():
    with pytest.raises(AssertionError, match=r"Unseeded does not pass:\n- seeding"):
        check_component("sampler", Unseeded)


def test_an_unknown_distribution_gets_a_suggestion():
    with pytest.raises(ComponentError, match="Did you mean 'imbtk'"):
        check_distribution("imbkt")
