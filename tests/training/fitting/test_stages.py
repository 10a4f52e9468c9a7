"""Typed columns reach each fold, a stage may cross-fit, and a settled recipe is refitted without a study."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin

import imbtk
from imbtk import ImbalancedClassifier
from imbtk.data.schema import from_arrays
from imbtk.encoders import NgramEncoder
from imbtk.training.execution import open_backend
from imbtk.training.fitting import FoldFitter
from imbtk.training.recipe import RecipeConfig, resolve_recipe
from imbtk.training.selection import select
from imbtk.training.tuning import Budget


def test_a_folds_columns_keep_their_types():
    X = pd.DataFrame(
        {"shop": ["b", None, "a"], "account": [900_000_001, 900_000_002, 3], "on": ["1970-01-03"] * 3}
    )
    fold = from_arrays(X, [0, 0, 1]).rows.take([2, 1]).take([1, 0]).X
    assert {block.kind: block.read().ravel().tolist() for block in fold.blocks} == {
        "category": [-1, 0],
        "number": [900_000_002, 3],
        "date": [2, 2],
    }
    np.testing.assert_array_equal(fold.matrix(float), [[np.nan, 900_000_002, 2, 1, 3, 5], [0, 3, 2, 1, 3, 5]])


class CrossFitting(TransformerMixin, BaseEstimator):
    """Training rows come out negated, so a model that was fitted on `transform`'s output would be right."""

    calls = 0

    def fit(self, X, y):
        return self

    def fit_transform(self, X, y, groups=None):
        assert len(groups) == len(X)
        type(self).calls += 1
        return -X

    def transform(self, X):
        return X


def test_a_stage_gives_its_own_training_rows_once_for_each_fold(signal):
    model = ImbalancedClassifier("single", "logistic", extractor=CrossFitting(), n_trials=3, random_state=0)
    model.fit(*signal, groups=np.arange(1000) // 2)
    assert CrossFitting.calls == 5 + 1
    assert all(trial.intermediate_values[0] < 0.3 for trial in model.study_.trials)


@pytest.mark.parametrize(
    "recipe_config",
    [
        RecipeConfig({"ensembler": "single", "learner": "logistic"}),
        RecipeConfig({"ensembler": "auto"}, pinned={"ensembler.members": "lightgbm,logistic"}),
    ],
)
def test_a_selection_is_assembled_on_other_rows_without_a_study(signal, recipe_config):
    data, half = from_arrays(*signal), np.arange(500)
    with open_backend(FoldFitter(data.rows, data.schema, 0), 1) as backend:
        selection = select(resolve_recipe(recipe_config, data), backend, Budget(2), half)
        backend.score, first, held = None, selection.model, np.arange(500, 1000)
        refitted = selection.refitted(backend, np.arange(1000), held, first.scores(data.rows.X[held])).model
    assert (len(first.training_rows.rows), len(refitted.training_rows.rows)) == (500, 1000)
    assert refitted.recipe["found"] | {"threshold": 0} == first.recipe["found"] | {"threshold": 0}
    assert not refitted.predict_frame(signal[0]).equals(first.predict_frame(signal[0]))


@pytest.mark.slow
def test_the_control_uses_the_recipes_encoded_folds_and_scores_as_it_would_alone(monkeypatch):
    fits, fit_transform = [], NgramEncoder.fit_transform

    def counted(self, X, y):
        fits.append(len(X))
        return fit_transform(self, X, y)

    monkeypatch.setattr(NgramEncoder, "fit_transform", counted)
    table, options = imbtk.demo_table(1000, raw=True), {"trials": 0, "report": False, "holdout": 0.3}
    with_recipe = imbtk.train(table, "fraud", ensembler="single", learner="logistic", **options)
    assert len(fits) == 5 + 1
    alone = imbtk.train(table, "fraud", ensembler="single", learner="lightgbm", control=False, **options)
    assert with_recipe.control["control"] == alone.metrics["g_mean"]
