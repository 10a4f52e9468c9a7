"""A gap in a column that had none in training is no evidence."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import imbtk
from imbtk.core.registry import entries
from imbtk.data.schema import from_arrays
from imbtk.errors import ImbtkWarning
from imbtk.runtime.nodes import MatrixPreprocessor
from imbtk.training.fitting import FoldFitter
from imbtk.training.recipe import RecipeConfig, resolve_recipe
from imbtk.training.validation import Fold

FIXTURES = Path(__file__).parents[2] / "fixtures"
SHAPES = {
    "high": lambda v, y: v + 2 * y,
    "low": lambda v, y: -v - 2 * y,
    "middle": lambda v, y: np.where(y, v / 5, v),
    "both ends": lambda v, y: v + 2 * y * np.sign(v),
    "at zero": lambda v, y: v + 3 - 3 * y,
    "category": lambda v, y: np.array(["a", "b", "c"])[np.digitize(v + 2 * y, [-1, 0.1])],
}
RECIPES = [{}] + [
    {"ensembler": "single", "learner": e.name} for e in entries("learner") if e.distribution == "imbtk"
]


def table(shape, seed):
    rng, y = np.random.default_rng(seed), np.arange(400) < 50
    return pd.DataFrame({"v": SHAPES[shape](rng.normal(size=400), y), "noise": rng.normal(size=400)}), y


def scorer(X, y, slots):
    data = from_arrays(X, y)
    pinned = {"learner.n_estimators": 30} if slots.get("learner") in ("random_forest", "extra_trees") else {}
    recipe, rows = resolve_recipe(RecipeConfig(slots, pinned=pinned), data), np.arange(len(y))
    pipeline = FoldFitter(data.rows, data.schema, 0).fit(recipe, recipe.start(), Fold(rows, rows), 1)
    return lambda new: pipeline(data.schema.transform(new))


@pytest.mark.parametrize("slots", RECIPES, ids=lambda slots: slots.get("learner", "default"))
def test_a_new_gap_does_not_raise_the_risk(slots):
    for seed, shape in enumerate(SHAPES):
        score, new = scorer(*table(shape, seed), slots), table(shape, seed + 100)[0]
        whole, blank = score(new), score(new.assign(v=None))
        cut = np.quantile(whole, 0.8)
        assert blank.mean() <= whole.mean() + 0.005, shape
        assert (blank > cut).mean() <= 0.22, shape


def test_a_new_gap_in_a_sparse_matrix_does_not_raise_the_risk():
    X, y = table("at zero", 0)
    score = scorer(sparse.csr_matrix(X), y, {"ensembler": "single", "learner": "logistic"})
    with pytest.warns(ImbtkWarning, match="missing values in 'x0', where the training data had none"):
        assert score(sparse.csr_matrix(X.assign(v=np.nan))).mean() < y.mean()


@pytest.mark.parametrize("accepts", [set(), {"missing", "unscaled"}])
def test_only_new_gaps_are_filled(accepts):
    X, y = table("middle", 0)
    X = X.assign(noise=X["noise"].mask(X.index % 7 == 0)).to_numpy(np.float32)
    guarded = MatrixPreprocessor.from_state(
        MatrixPreprocessor(accepts, guards_missing=True).fit(X, y).to_state()
    )
    np.testing.assert_array_equal(guarded.transform(X), MatrixPreprocessor(accepts).fit(X, y).transform(X))
    assert abs(guarded.transform(np.array([[np.nan, 0]]))[0, 0]) > 0.4


def test_the_warning_names_the_columns_that_had_no_gaps():
    X, y = table("high", 0)
    schema = from_arrays(X.assign(noise=X["noise"].mask(X.index == 3)), y).schema
    with warnings.catch_warnings(action="error"):
        schema.transform(X.assign(noise=None))
    blank = X.assign(v=None, noise=None, y=y)
    with pytest.warns(ImbtkWarning, match="missing values in 'v', where"):
        schema.transform(blank)
    assert "missing values in 'v', where" in schema.labelled(blank).warnings[0]


@pytest.mark.parametrize(
    ("name", "column", "message"),
    [
        ("default", "shop", "had none. The model may take"),
        ("default", "visits", "does not record|had none"),
        ("plugin", "visits", "had none"),
    ],
)
def test_a_format_1_model_warns_from_what_it_stored(name, column, message):
    schema = imbtk.load_model(FIXTURES / "release_0_1" / "models" / name).schema
    rows = pd.read_csv(FIXTURES / "release_0_1" / "payments.csv").dropna().head(3)
    with pytest.warns(ImbtkWarning, match=f"missing values in '{column}'.*({message})"):
        schema.transform(rows.assign(**{column: None}))
