"""A component's nodes give what the component itself gives."""

import dataclasses

import numpy as np
import pytest
from imblearn.ensemble import EasyEnsembleClassifier
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.ensemble import AdaBoostClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBClassifier

import imbtk
from imbtk.components.base import describe
from imbtk.learners import HistogramTreeClassifier
from imbtk.runtime.nodes import KINDS, Opaque, Trees


def rows(seed, n=1500, n_classes=2):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n, 6)) * (rng.random((n, 6)) < 0.6)).astype(np.float32)
    return X, np.digitize(X[:, 0] * X[:, 1] + X[:, 2] + 2 * rng.normal(size=n), [1, -1][n_classes - 2 :: -1])


def is_described(node):
    return not any(isinstance(each, Opaque) for each in node.walk())


QUIET = {"n_estimators": 10, "verbose": -1}
CLASSIFIERS = {
    "lightgbm": LGBMClassifier(**QUIET),
    "lightgbm as a forest": LGBMClassifier(boosting_type="rf", subsample=0.5, subsample_freq=1, **QUIET),
    "lightgbm without a split": LGBMClassifier(min_child_samples=10**4, **QUIET),
    "xgboost": XGBClassifier(n_estimators=10),
    "forest": RandomForestClassifier(3, random_state=0),
    "large trees": ExtraTreesClassifier(3, random_state=0),
    "logistic": LogisticRegression(),
    "adaboost": AdaBoostClassifier(LogisticRegression(), n_estimators=3, random_state=0),
    "some columns": EasyEnsembleClassifier(2, AdaBoostClassifier(n_estimators=3), random_state=0),
}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_another_librarys_classifier_and_its_nodes_agree(name, form):
    (X, y), new = rows(0), form(rows(1)[0])
    classifier = CLASSIFIERS[name].fit(form(X), y)
    node = describe(classifier)
    assert is_described(node)
    # For a dense matrix, scikit-learn adds a linear model's terms in single precision, and the node in double.
    tolerance = 5e-7 if (name, form) == ("logistic", np.asarray) else 1e-7
    assert node(new) == pytest.approx(classifier.predict_proba(new)[:, 1], abs=tolerance)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "forest"])
@pytest.mark.parametrize("missing_in_training", [True, False])
def test_missing_values_go_the_librarys_way(name, missing_in_training):
    (X, y), new = rows(0), rows(1)[0]
    new[::3, :3], X[::4, :2] = np.nan, np.nan if missing_in_training else 1
    classifier = CLASSIFIERS[name].fit(X, y)
    assert describe(classifier)(new) == pytest.approx(classifier.predict_proba(new)[:, 1], abs=1e-7)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", ["lightgbm", "large trees"])
def test_nodes_give_every_class_its_probability(name, n_classes):
    classifier, new = CLASSIFIERS[name].fit(*rows(0, n_classes=n_classes)), rows(1)[0]
    node = describe(classifier, "probabilities")
    assert is_described(node)
    assert node(new) == pytest.approx(classifier.predict_proba(new), abs=1e-12)


@pytest.mark.parametrize("whiten", [False, True])
def test_principal_components_are_a_linear_node(whiten):
    pca, new = PCA(3, whiten=whiten).fit(rows(0)[0]), rows(1)[0]
    node = describe(pca, "features")
    assert is_described(node)
    np.testing.assert_array_equal(node(new), pca.transform(new))


@pytest.mark.parametrize("settings", [{"max_categories": 3}, {"drop": "first"}, {"min_frequency": 10**4}])
@pytest.mark.filterwarnings("ignore:Found unknown categories")
def test_one_hot_columns_are_lookups(settings, nodes_in):
    class Called(OneHotEncoder):
        def transform(self, X):
            return sparse.csr_array(super().transform(X)).toarray()

    table, new = imbtk.demo_table(400), imbtk.demo_table(100, seed=1)
    codes = table.drop(columns="fraud").select_dtypes("str").columns
    new.loc[:9, codes[0]], new.loc[10:19, codes[-1]] = "never seen", None
    described, called = (
        imbtk.ImbalancedClassifier(
            "single",
            "logistic",
            n_trials=0,
            random_state=0,
            encoders={"category": cls(handle_unknown="ignore", **settings)},
        ).fit(table.drop(columns="fraud"), table["fraud"])
        for cls in (OneHotEncoder, Called)
    )
    assert nodes_in(called.model_, "opaque_encoder") and not nodes_in(described.model_, "opaque_encoder")
    np.testing.assert_array_equal(described.predict_proba(new), called.predict_proba(new))


def test_a_subclass_keeps_its_nodes_unless_it_scores_otherwise():
    class Plain(HistogramTreeClassifier):
        pass

    class Reversed(HistogramTreeClassifier):
        def predict_proba(self, X):
            return super().predict_proba(X)[:, ::-1]

    assert isinstance(describe(Plain().fit(*rows(0))), Trees)
    assert isinstance(describe(Reversed().fit(*rows(0))), Opaque)


def test_nodes_that_disagree_with_their_component_are_not_used():
    class Mistaken(HistogramTreeClassifier):
        def predict_proba(self, X):
            return np.full((len(X), 2), 0.5)

        def to_nodes(self):
            return Trees.constant(0.6)

    X, y = rows(0)
    assert isinstance(describe(Mistaken().fit(X, y), rows=X), Opaque)
    assert isinstance(describe(LGBMClassifier(linear_tree=True, **QUIET).fit(X, y)), Opaque)


@pytest.mark.parametrize("step", [0, -1, 3])
def test_a_tree_whose_child_is_not_below_it_is_refused(step):
    tree = HistogramTreeClassifier(max_depth=1).fit(*rows(0)).to_nodes()
    with pytest.raises(ValueError, match="children must come after"):
        tree.replaced(right=[step, 0, 0])


def test_the_stored_names_and_fields_of_nodes_never_change():
    """To change one, add a migration."""
    stored = {
        "input": "place",
        "shift": "of origin",
        "difference": "first second",
        "logarithm": "of floor",
        "cross": "first second",
        "quantile": "of knots",
        "milliseconds": "of",
        "date_part": "of part",
        "lookup": "of keys table",
        "text_score": "inputs alone alone_weight vocabularies weights",
        "opaque_encoder": "encoder inputs coded width no_text keeps_sparse stateless",
        "encoded": "features dropped notes",
        "select": "columns",
        "linear": "weights intercept",
        "fourier_terms": "frequencies phases amplitudes intercept",
        "trees": "sizes column threshold missing_left left right value left_fraction keeps_fractions absent_is_missing",
        "link": "function",
        "log_odds": "calibration",
        "opaque": "component output",
        "chain": "steps",
        "sum": "parts weights offset divisor n_jobs",
        "blend": "parts weights offset divisor n_jobs names",
        "stack": "parts",
    }
    kinds = {name: cls for name, cls in KINDS.items() if dataclasses.is_dataclass(cls)}
    assert {name: " ".join(f.name for f in dataclasses.fields(cls)) for name, cls in kinds.items()} == stored
