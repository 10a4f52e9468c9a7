"""Raising a format's number, through the hook that every reader uses."""

from pathlib import Path

import numpy as np
import pytest

import imbtk
from imbtk.errors import InputError, ModelError
from imbtk.runtime.storage import MODEL, RECIPE, dump_recipe, load_yaml, write_model
from imbtk.training.recipe import RecipeConfig, resolve_recipe


@pytest.fixture(scope="module")
def fitted():
    X, y = imbtk.demo_table(400).pipe(lambda table: (table, table.pop("fraud")))
    recipe = {"ensembler": "single", "learner": "logistic", "pinned": {"learner.class_weight": {0: 1, 1: 3}}}
    return imbtk.ImbalancedClassifier(**recipe, n_trials=0, random_state=0).fit(X, y), X


def test_a_model_passes_through_every_later_migration(fitted, tmp_path, monkeypatch):
    classifier, X = fitted
    write_model(classifier.model_, tmp_path / "old")
    known = list(MODEL.migrations)
    monkeypatch.setattr(MODEL, "migrations", [*known, lambda stored: stored | {"threshold": 2.0}])
    migrated = imbtk.load_model(tmp_path / "old")
    assert migrated.threshold == 2 and migrated.predict_frame(X)["score"].equals(
        classifier.predict_frame(X)["score"]
    )
    assert imbtk.load_model(Path(__file__).parents[2] / "fixtures" / "format_1" / "default").threshold == 2

    write_model(classifier.model_, tmp_path / "new")
    assert imbtk.load_model(tmp_path / "new").threshold == classifier.threshold_
    monkeypatch.setattr(MODEL, "migrations", known)
    with pytest.raises(ModelError, match=f"format {len(known) + 2}.*Upgrade imbtk"):
        imbtk.load_model(tmp_path / "new")


@pytest.mark.parametrize(
    ("recipe", "pinned"),
    [
        ({"format": 1, "pinned": {"threshold": 0.1}}, {"pairs": 0, "threshold": 0.1}),
        ({"format": 2, "encoding": 1}, {"pairs": 0}),
        ({"format": 2, "encoding": 1, "pinned": {"pairs": 4}}, {"pairs": 4}),
        ({"encoding": 1}, {"pairs": 0}),
        ({"encoding": 2}, {}),
        ({"format": 2}, {}),
    ],
)
def test_an_old_recipes_encoding_becomes_ordinary_settings(recipe, pinned):
    assert RecipeConfig.read(recipe) == RecipeConfig(pinned=pinned)


def test_a_recipe_is_migrated_unless_it_is_current(monkeypatch):
    monkeypatch.setattr(
        RECIPE, "migrations", [*RECIPE.migrations, lambda stored: stored | {"objective": "f2"}]
    )
    assert RecipeConfig.read({"format": 1}).objective == "f2"
    assert (
        RecipeConfig.read({"format": RECIPE.number}).objective is None
        and RecipeConfig.read({}).objective is None
    )


def test_a_stored_recipe_reads_back_as_it_was(fitted, tmp_path):
    write_model(fitted[0].model_, tmp_path / "m")
    assert imbtk.load_model(tmp_path / "m").recipe["pinned"] == {"learner.class_weight": {0: 1, 1: 3}}


def test_an_object_in_a_recipe_is_not_taken_for_its_description():
    recipe_config = RecipeConfig(
        {"ensembler": "single", "learner": "logistic"},
        pinned={"learner.random_state": np.random.RandomState(0)},
    )
    with pytest.raises(InputError, match=r"learner\.random_state was an object"):
        resolve_recipe(RecipeConfig.read(load_yaml(dump_recipe(resolve_recipe(recipe_config).to_dict()))))


def test_an_opaque_component_is_stored_with_all_that_it_learned(signal, tmp_path):
    model = imbtk.ImbalancedClassifier("single", "weighted_knn", n_trials=0).fit(*signal).model_
    model.scorer.steps[-1].component.added_ = 1
    write_model(model, tmp_path / "m")
    assert imbtk.load_model(tmp_path / "m").scorer.steps[-1].component.added_ == 1
    assert {file.name for file in (tmp_path / "m").iterdir()} == {"model.json", "arrays.npz"}
