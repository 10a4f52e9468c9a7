from typing import ClassVar

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

from imbtk.core import registry
from imbtk.core.contract import KINDS
from imbtk.errors import ComponentError
from imbtk.testing import check_component, check_distribution, run_checks

SHIPPED = [
    entry
    for kind in KINDS
    for entry in registry.entries(kind)
    if entry.distribution in ("imbtk", "imbtk-baselines")
]


@pytest.mark.parametrize("entry", SHIPPED, ids=lambda entry: f"{entry.kind}-{entry.name}")
def test_every_shipped_component_passes(entry):
    if missing := registry.load(entry).missing_modules:
        pytest.skip(f"needs {missing}")
    check_component(entry.kind, entry.qualified_name)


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
    ],
)
def test_each_fault_fails_its_own_check_and_no_other(kind, cls, check, advice):
    (failure,) = (result for result in run_checks(kind, cls) if result.status != "passed")
    assert failure.check == check
    assert advice in failure.message


def test_check_component_raises_with_the_advice():
    with pytest.raises(AssertionError, match=r"Unseeded does not pass:\n- seeding"):
        check_component("sampler", Unseeded)


def test_an_unknown_distribution_gets_a_suggestion():
    with pytest.raises(ComponentError, match="Did you mean 'imbtk'"):
        check_distribution("imbkt")
