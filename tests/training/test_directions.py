"""`increasing=` and `decreasing=`: the probability never moves the wrong way, and what cannot promise that is refused."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import imbtk
from imbtk import ImbalancedClassifier
from imbtk.components.learners import MonotoneLogisticRegression
from imbtk.core import registry
from imbtk.errors import InputError
from imbtk.learners import HistogramTreeClassifier

pytestmark = pytest.mark.filterwarnings("ignore::imbtk.errors.ImbtkWarning")

DIRECTIONS = {"increasing": ["debt", "branch", "opened", "limit"], "decreasing": ["income", "serial"]}
FEW_TREES = {"learner.n_estimators": 15}
RECIPES = {
    "default": {"pinned": {"ensembler.n_estimators": 2, "ensembler.n_rounds": 15}},
    "hard votes": {
        "pinned": {"ensembler.n_estimators": 3, "ensembler.n_rounds": 9, "ensembler.voting": "hard"}
    },
    "some columns": {"ensembler": "rusboost", "pinned": {"learner.max_features": 0.5}},
    "boosted logistic": {"ensembler": "rusboost", "learner": "logistic", "pinned": {"ensembler.n_rounds": 3}},
    "self_paced": {"ensembler": "self_paced", "pinned": {"ensembler.n_estimators": 4}},
    "under_bagging": {"ensembler": "under_bagging", "pinned": {"ensembler.n_estimators": 2, **FEW_TREES}},
    "tree": {"ensembler": "single", "learner": "tree"},
    "lightgbm": {"ensembler": "single", "learner": "lightgbm", "pinned": FEW_TREES},
    "xgboost": {"ensembler": "single", "learner": "xgboost", "pinned": FEW_TREES},
    "logistic": {"ensembler": "single", "learner": "logistic"},
    "smote_nc": {"sampler": "smote_nc", "learner": "logistic"},
    "additive": {"ensembler": "additive"},
    "auto": {"ensembler": "auto", "pinned": {"ensembler.members": "logistic,smooth_lightgbm"}},
}


def wavy_table(seed, n=900, offset=-2.5):
    """No column's true effect keeps its direction, and each tempts the search for derived columns."""
    rng = np.random.default_rng(seed)
    scale = rng.lognormal(size=n)
    X = pd.DataFrame(
        {
            "kind": rng.choice(list("abcd"), n),
            "debt": scale * rng.lognormal(0, 0.3, n),
            "income": np.where(rng.random(n) < 0.1, np.nan, scale * rng.lognormal(0, 0.3, n)),
            "limit": scale * rng.lognormal(0, 0.3, n),
            "shop": rng.integers(40, size=n).astype(str).astype(object) + "x",
            "branch": rng.integers(40, size=n),
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D"),
            "serial": 9e8 + rng.integers(200, size=n) + 0.5,
        }
    )
    z = 3 * np.log(X["debt"] / X["limit"]) + np.log(X["debt"] / X["income"]).fillna(0)
    z += 1.5 * rng.normal(size=40)[X["branch"]] + X["opened"].dt.month % 2 + np.sin(X["serial"] / 15)
    return X, (rng.random(n) < expit(z + offset + (X["kind"] == "a") * np.sin(3 * X["debt"]))).astype(int)


def steps(probability, X, column, n_rows=25, n_values=30):
    """How the probability changes in some rows as the column goes through its values, and beyond them."""
    values = X[column].dropna().sort_values()
    span = values.iloc[-1] - values.iloc[0]
    grid = [values.iloc[0] - span, *values.iloc[:: len(values) // n_values], values.iloc[-1] + span]
    moved = X.iloc[np.repeat(np.arange(n_rows), len(grid))].assign(**{column: grid * n_rows})
    return np.diff(probability(moved).reshape(n_rows, -1))


def wrong_steps(model, X, directions=DIRECTIONS):
    signed = [
        sign * steps(lambda rows: model.predict_proba(rows)[:, 1], X, column)
        for option, sign in (("increasing", 1), ("decreasing", -1))
        for column in directions.get(option, ())
    ]
    assert max(each.max() for each in signed) > 1e-3  # a constant model would keep any direction
    return sum(int((each < -1e-9).sum()) for each in signed)


def fitted(X, y, pinned=(), **options):
    pinned = {"splitter.n_splits": 2, **dict(pinned)}
    return ImbalancedClassifier(n_trials=0, random_state=0, pinned=pinned, **options).fit(X, y)


@pytest.fixture(scope="module")
def constrained():
    X, y = wavy_table(0)
    return X, y, fitted(X, y, **RECIPES["default"], **DIRECTIONS)


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "name"), list(enumerate(RECIPES, 1)))
def test_no_step_goes_the_wrong_way(seed, name):
    X, y = wavy_table(seed)
    assert wrong_steps(fitted(X, y, **RECIPES[name], **DIRECTIONS), X) == 0


def test_without_directions_the_same_table_gives_wrong_steps(constrained):
    X, y, _ = constrained
    assert wrong_steps(fitted(X, y, **RECIPES["default"]), X) > 100


def test_directions_hold_where_the_positive_class_is_the_commoner():
    X, y = wavy_table(20, offset=2)
    assert wrong_steps(fitted(X, y, pos_label=1, **RECIPES["default"], **DIRECTIONS), X) == 0


def test_directions_hold_with_early_stopping():
    X, y = wavy_table(21, n=3000)
    assert y.sum() > 500
    assert wrong_steps(fitted(X, y, **RECIPES["under_bagging"], **DIRECTIONS), X) == 0


def test_directions_hold_at_the_zeros_of_a_sparse_matrix():
    X = np.random.default_rng(0).integers(-2, 3, size=(600, 2)).astype(float)
    y = (X[:, 0] == 0) & (X[:, 1] > 0) | (X[:, 0] == 2) & (X[:, 1] == 2)
    model = fitted(sparse.csr_matrix(X), y, **RECIPES["xgboost"], increasing="x0")
    rising = np.diff(model.predict_proba(sparse.csr_matrix([[value, 1.0] for value in range(-2, 3)]))[:, 1])
    assert rising.min() >= 0 < rising.max()


def test_a_ratio_is_kept_only_if_its_columns_pull_the_same_way():
    X, y = wavy_table(0, n=3000)
    X, options = X[["debt", "limit"]], RECIPES["logistic"]
    assert "'debt' / 'limit'" in " ".join(
        fitted(X, y, increasing="debt", decreasing="limit", **options).notes_
    )
    assert " / " not in " ".join(fitted(X, y, increasing=["debt", "limit"], **options).notes_)


def test_history_columns_take_the_direction_of_their_column():
    rng = np.random.default_rng(0)
    card = rng.integers(30, size=1500)
    surprise = rng.normal(size=1500)
    X = pd.DataFrame({"t": np.arange(1500), "card": card, "amount": 20 + 10 * card + 3 * surprise})
    options = {"time": "t", "entity": "card", "increasing": "amount", **RECIPES["default"]}
    model = fitted(X, (surprise > 1.6) | (surprise < -1.9), **options)
    assert model.model_.history.rising_with("amount")
    # Rows of the same time do not see each other, so each has the same past.
    grid = pd.DataFrame(
        {"t": 1500, "card": np.repeat(range(5), 200), "amount": np.tile(np.arange(200) / 2, 5)}
    )
    changes = np.diff(model.predict_proba(grid)[:, 1].reshape(5, -1))
    assert changes.min() >= -1e-12 and changes.sum(axis=1).min() > 0.1


def test_the_stored_model_its_reasons_and_its_onnx_file(constrained, tmp_path):
    X, _, classifier = constrained
    model = pickle.loads(pickle.dumps(classifier))
    assert {option: model.model_.recipe[option] for option in DIRECTIONS} == DIRECTIONS
    assert wrong_steps(model, X) == 0
    np.testing.assert_allclose(model.explain(X[:9]).sum(axis=1), model.predict_proba(X[:9])[:, 1])
    assert imbtk.export(model, tmp_path / "model.onnx").largest_difference < 1e-6


def test_retraining_keeps_the_directions_of_the_columns_that_are_left(constrained, own_store):
    X, y = wavy_table(30)
    X, quick = X.drop(columns="serial"), {"control": False, "report": False}
    result = imbtk.retrain(constrained[2].model_, X.assign(y=y), target="y", decreasing="limit", **quick)
    directions = {"increasing": ["debt", "branch", "opened"], "decreasing": ["income", "limit"]}
    assert {option: result.model.recipe[option] for option in directions} == directions
    assert wrong_steps(result.model, X, directions) == 0


def test_auto_leaves_out_the_members_that_cannot_comply():
    from imbtk.data.schema import from_arrays
    from imbtk.training.fitting import FoldFitter
    from imbtk.training.recipe import RecipeConfig, resolve_recipe
    from imbtk.training.selection import check_recipe
    from imbtk.training.selection._auto import portfolio

    data = from_arrays(*wavy_table(0))
    recipe = resolve_recipe(RecipeConfig.read({"ensembler": "auto", **DIRECTIONS}), data)
    fitter = FoldFitter(data.rows, data.schema, 0)
    members, notes, _ = portfolio(recipe, fitter, check_recipe(recipe, fitter))
    assert {member.recipe.slots["learner"].component.name for member in members} == {
        "tree",
        "lightgbm",
        "logistic",
    }
    assert any(
        note.startswith("auto leaves out extra_trees: The learner extra_trees cannot") for note in notes
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"increasing": "kind"}, "'kind', which is read as a category column"),
        ({"increasing": "dept"}, "no column 'dept', given with `increasing=`. Did you mean 'debt'"),
        ({"decreasing": "DEBT"}, "'debt' would have to be both"),
        ({"learner": "weighted_knn"}, "The learner weighted_knn cannot keep"),
        ({"ensembler": "easy_ensemble"}, "The ensembler easy_ensemble cannot keep"),
        ({"extractor": "pca"}, "The extractor pca cannot keep"),
        ({"encoders": {"number": StandardScaler()}}, "its encoder StandardScaler cannot keep"),
        ({"ensembler": "auto", "pinned": {"ensembler.members": "extra_trees"}}, "extra_trees cannot keep"),
        ({"learner": "lightgbm", "pinned": {"learner.linear_tree": True}}, "With learner.linear_tree=True"),
        ({"learner": "xgboost", "pinned": {"learner.missing": 0}}, "With learner.missing=0"),
        ({"learner": "logistic", "pinned": {"learner.l1_ratio": 1}}, "With learner.l1_ratio=1"),
        ({"pinned": {"learner.monotonic_cst": [0] * 8}}, "or with learner.monotonic_cst, not with both"),
    ],
)
def test_what_cannot_keep_a_direction_is_refused(constrained, options, message):
    with pytest.raises(InputError, match=message):
        fitted(*constrained[:2], **{"increasing": "debt"} | options)


def test_many_classes_are_refused(constrained):
    with pytest.raises(InputError, match="`increasing=` is for two classes"):
        fitted(constrained[0][["debt"]], constrained[0]["kind"], increasing="debt")


def test_a_plugin_declares_its_parameter_and_is_held_to_it(constrained, monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    X, y = constrained[0][["kind", "limit", "debt"]], constrained[1]
    options = {"ensembler": "single", "learner": "forest", "increasing": ["limit", "debt"]}
    imbtk.register("learner", "forest", RandomForestClassifier, monotone="monotonic_cst")
    assert wrong_steps(fitted(X, y, {"learner.n_estimators": 5}, **options), X, options) == 0
    imbtk.register("learner", "forest", RandomForestClassifier, monotone=lambda learner, _: learner)
    with pytest.raises(InputError, match="The fitted model does not keep the directions"):
        fitted(X, y, {"learner.n_estimators": 5}, **options)


def test_a_list_by_position_works_only_while_the_columns_keep_their_order(constrained):
    X, y, _ = constrained
    pinned = {"learner.monotone_constraints": [0, 1, 0], **FEW_TREES}
    numbers = X[["limit", "debt", "branch"]]
    assert wrong_steps(fitted(numbers, y, pinned, ensembler="single"), numbers, {"increasing": ["debt"]}) == 0
    with pytest.raises(InputError, match=r"by position.*Name the columns with `increasing=`"):
        fitted(X[["kind", "debt", "limit"]], y, pinned, ensembler="single")
    learner = imbtk.create("learner", "lightgbm", interaction_constraints=[[0, 1], [2]])
    with pytest.raises(InputError, match=r"learner\.interaction_constraints refers to columns by position"):
        fitted(X[["kind", "debt", "limit"]], y, ensembler="single", learner=learner)


def test_a_deep_tree_keeps_its_directions_and_its_nodes_are_means_of_their_children():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 20))).add_prefix("x")
    y = rng.random(2000) < expit(X["x0"] - X["x19"] + 2 * np.sin(3 * X["x0"] * X["x1"]))
    tree = HistogramTreeClassifier(monotonic_cst=[1, *[0] * 18, -1], random_state=0).fit(X, y)
    assert wrong_steps(tree, X, {"increasing": ["x0"], "decreasing": ["x19"]}) == 0
    fractions = tree.to_nodes().left_fractions()
    assert fractions.min() >= 0 and fractions.max() <= 1


def test_bounded_logistic_regression_equals_scikit_learns_without_the_column_that_goes_the_wrong_way():
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(400, 3)), rng.random(400)
    y = rng.random(400) < expit(X @ [1, -1, -1] - 2)
    ours = MonotoneLogisticRegression([1, 1, 0], 0.3, "balanced").fit(X, y, weight)
    theirs = LogisticRegression(C=0.3, class_weight="balanced", tol=1e-8).fit(X[:, [0, 2]], y, weight)
    np.testing.assert_allclose(ours.coef_, np.insert(theirs.coef_[0], 1, 0), atol=1e-4)


@pytest.mark.system  # it fits 24,000 rows six times
def test_three_directions_cost_little_on_credit(data_dir):
    X = pd.read_csv(data_dir / "tables" / "credit.csv.gz", index_col="ID")
    y = X.pop("default.payment.next.month")
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
    directions = {"increasing": ["PAY_0"], "decreasing": ["PAY_AMT1", "LIMIT_BAL"]}
    free, kept = (fitted(X, y, **given) for given in ({}, directions))
    areas = [roc_auc_score(y_test, model.predict_proba(X_test)[:, 1]) for model in (free, kept)]
    assert areas[0] - areas[1] <= 0.006
    assert wrong_steps(kept, X_test, directions) == 0


def test_directions_hold_after_tuning():
    X, y = wavy_table(40)
    pinned = {"splitter.n_splits": 2, "ensembler.n_rounds": 10, "ensembler.n_estimators": 5}
    assert (
        wrong_steps(
            ImbalancedClassifier(n_trials=4, random_state=0, pinned=pinned, **DIRECTIONS).fit(X, y), X
        )
        == 0
    )
