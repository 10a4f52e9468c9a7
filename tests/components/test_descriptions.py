"""A component that describes itself with `imbtk.nodes` has ONNX, exact reasons, the one-row path and no skops."""

from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import imbtk
from imbtk import nodes
from imbtk.ensemblers import BaggingRUSBoostClassifier
from imbtk.runtime.storage import read_model, write_model
from imbtk.testing import check_component

pytest.importorskip("onnxruntime")


class Classifier(ClassifierMixin, BaseEstimator):
    def predict_proba(self, X):
        return np.column_stack([1 - self.positive(X), self.positive(X)])

    def predict(self, X):
        return (self.positive(X) > 0.5).astype(int)


class TreeAndLine(Classifier):
    def fit(self, X, y):
        self.classes_, self.line_ = np.unique(y), LogisticRegression().fit(X, y)
        self.tree_ = DecisionTreeClassifier(max_depth=2, random_state=0).fit(X, y)
        return self

    def positive(self, X):
        return expit(2 * self.tree_.predict_proba(X)[:, 1] + 0.5 * self.line_.decision_function(X) - 1)

    def to_nodes(self):
        own = self.tree_.tree_
        tree = nodes.tree(
            column=own.feature,
            threshold=own.threshold,
            left=own.children_left,
            right=own.children_right,
            value=own.value[:, 0, 1],
            n_rows=own.n_node_samples,
        )
        line = nodes.linear(self.line_.coef_[0], self.line_.intercept_[0])
        return nodes.chain(nodes.add([tree, line], [2, 0.5], -1), nodes.logistic())


class Halves(Classifier):
    """It votes, and describes its probability."""

    imbtk_declaration: ClassVar = {"learner": "tree", "votes": True}

    def __init__(self, estimator=None):
        self.estimator = estimator

    def fit(self, X, y):
        self.classes_, self.members_ = (
            np.unique(y),
            [clone(self.estimator).fit(X[i::2], y[i::2]) for i in (0, 1)],
        )
        return self

    def positive(self, X):
        return np.mean([member.predict_proba(X)[:, 1] for member in self.members_], axis=0)

    def decision_function(self, X):
        return 2 * self.positive(X) - 1

    def to_nodes(self):
        return nodes.mean([nodes.describe(member) for member in self.members_])


class HalvesAsVote(Halves):
    nodes_give_vote = True

    def to_nodes(self):
        return nodes.add([nodes.describe(member) for member in self.members_], offset=-1)


class EmptySubclass(BaggingRUSBoostClassifier):
    pass


class Transformer(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.width_ = X.shape[1]
        return self


class TwoColumns(Transformer):
    def transform(self, X):
        return X[:, [1, 0]]

    def to_nodes(self):
        return nodes.select([1, 0])


class Projection(Transformer):
    def transform(self, X):
        return X @ np.tri(self.width_, 2) + [1, 2]

    def to_nodes(self):
        return nodes.linear(np.tri(self.width_, 2), [1, 2])


class Known(Transformer):
    imbtk_declaration: ClassVar = {"encodes": "category"}
    table: ClassVar = {"web": [1, 0], "store": [0, 1], None: [2, 2]}

    def transform(self, X):
        return np.hstack([[self.table.get(value, [0, 3]) for value in X[name]] for name in X])

    def to_nodes(self, inputs):
        return [nodes.lookup(column, self.table, default=[0, 3]) for column in inputs]


class Gaps(Transformer):
    imbtk_declaration: ClassVar = {"encodes": "number"}

    def transform(self, X):
        return np.column_stack([X.iloc[:, 0] - X.iloc[:, 1], X.iloc[:, 1] - 5])

    def to_nodes(self, inputs):
        return [nodes.difference(inputs[0], inputs[1]), nodes.difference(inputs[1], 5)]


class Calendar(Transformer):
    imbtk_declaration: ClassVar = {"encodes": "date"}
    parts: ClassVar = {"month": "month", "day": "day", "weekday": "day_of_week", "hour": "hour"}

    def transform(self, X):
        return np.column_stack(
            [getattr(X[name].dt, part) for name in X for part in self.parts.values()]
        ).astype(float)

    def to_nodes(self, inputs):
        return [nodes.date_part(column, part) for column in inputs for part in self.parts]


CASES = [
    ("learner", TreeAndLine),
    ("ensembler", Halves),
    ("ensembler", HalvesAsVote),
    ("ensembler", EmptySubclass),
    ("extractor", TwoColumns),
    ("extractor", Projection),
    ("encoder", Known),
    ("encoder", Gaps),
    ("encoder", Calendar),
]


@pytest.mark.system
@pytest.mark.parametrize(("kind", "cls"), CASES)
def test_a_described_component_has_all_that_a_built_in_has(kind, cls):
    table = imbtk.demo_table(400)
    X = table[["amount", "distance_km", "channel"]].assign(paid=pd.date_range("2024", periods=400, freq="7h"))
    imbtk.register(kind, "own", cls)
    own = {"encoders": {cls.imbtk_declaration["encodes"]: "own"}} if kind == "encoder" else {kind: "own"}
    options = own if kind == "ensembler" else {"ensembler": "single", "learner": "logistic"} | own
    pinned = {"splitter.n_splits": 2, "pairs": 0} | (
        {"ensembler.n_estimators": 2} if cls is EmptySubclass else {}
    )
    fitted = imbtk.ImbalancedClassifier(n_trials=0, random_state=0, pinned=pinned, **options).fit(
        X, table["fraud"]
    )

    assert "skops" not in write_model(fitted.model_, Path("model"))
    model = read_model(Path("model"))
    expected = fitted.predict_frame(X[:20])
    assert expected["score"].nunique() > 1 and model.scores_singly(1)
    singly = [model.predict_one(row)["score"] for row in X[:20].to_dict("records")]
    np.testing.assert_allclose(singly, expected["score"], atol=1e-5)
    assert imbtk.export(model, "model.onnx").largest_difference < 1e-4
    np.testing.assert_allclose(model.explain(X[:20]).sum(axis=1), expected["probability"], atol=1e-5)
    # After any extractor the effects are sampled, as they are after `pca`.
    assert model.explainer.attribution.is_exact == (kind != "extractor")
    check_component(kind, "own", end_to_end=cls is not EmptySubclass)
