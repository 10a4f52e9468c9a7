import json
from contextlib import suppress

import numpy as np
import pytest
import yaml

import imbtk
from imbtk.cli import main
from imbtk.data.schema import from_arrays
from imbtk.errors import InputError, ModelError
from imbtk.runtime.storage import dump_recipe, read_model, write_model
from imbtk.training.recipe import RecipeConfig, resolve_recipe


def test_the_default_recipe():
    recipe = resolve_recipe(RecipeConfig()).to_dict()
    assert [recipe[kind] for kind in ("ensembler", "learner", "splitter")] == [
        "imbtk:bagging_rusboost",
        "imbtk:tree",
        "imbtk:stratified",
    ]
    assert {"ensembler.sensitivity", "ensembler.n_estimators", "threshold"} <= set(recipe["search"])


@pytest.mark.parametrize(
    ("slots", "ensembler"),
    [({"sampler": "smote"}, "single"), ({"splitter": "under_bagging"}, "under_bagging")],
)
def test_an_implied_ensembler_is_announced(slots, ensembler):
    recipe = resolve_recipe(RecipeConfig(slots))
    assert recipe.slots["ensembler"].component.name == ensembler
    assert recipe.slots["splitter"].component.name == "stratified"
    assert ensembler in recipe.notes[0]


@pytest.mark.parametrize(
    ("recipe_config", "message"),
    [
        (RecipeConfig({"ensembler": "baging_rusboost"}), "Did you mean 'bagging_rusboost'"),
        (RecipeConfig(pinned={"ensembler.sensitivty": 1}), "Did you mean 'ensembler.sensitivity'"),
        (
            RecipeConfig({"learner": "lightgbm"}, pinned={"learner.num_leafs": 1}),
            "Did you mean 'learner.num_leaves'",
        ),
        (RecipeConfig(pinned={"sampler.k_neighbors": 1}), "has no parameter"),
        (RecipeConfig(pinned={"threshold": 3}), "from -1 to 1"),
        (RecipeConfig(search={"ensembler.sensitivity": (2, 1)}), "low <= high"),
        (RecipeConfig(search={"splitter.n_splits": (2, 5)}), "same folds"),
        (RecipeConfig({"ensembler": "under_bagging", "sampler": "smote"}), "must be real"),
        (RecipeConfig({"ensembler": "balanced_random_forest", "learner": "logistic"}), "takes no learner"),
        (
            RecipeConfig({"ensembler": "single", "extractor": "pca"}, pinned={"extractor.per_member": True}),
            "bagging_rusboost",
        ),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(recipe_config, message):
    with pytest.raises(InputError, match=message):
        resolve_recipe(recipe_config)


def test_a_recipe_file_reads_back_as_it_was_written(tmp_path):
    recipe_config = RecipeConfig(
        {"sampler": "smote"},
        "f1",
        {"learner.reg_alpha": 1e-05},
        {"sampler.k_neighbors": (2, 4)},
        {"learner.num_leaves": 9},
    )
    written = resolve_recipe(recipe_config).to_dict()
    (tmp_path / "r.yaml").write_text(dump_recipe(written))
    again = resolve_recipe(RecipeConfig.read(tmp_path / "r.yaml"))
    assert again.to_dict() == written
    assert (again.start()["learner.num_leaves"], again.start()["sampler.k_neighbors"]) == (9, 4)


def test_another_component_takes_the_old_ones_parameters_away():
    recipe_config = RecipeConfig({"learner": "imbtk:lightgbm"}, found={"learner.num_leaves": 9})
    assert (
        recipe_config.overridden({"learner": "lightgbm"}).found
        and not recipe_config.overridden({"learner": "logistic"}).found
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format: 99", "Upgrade"),
        ("encoding: cp1252", "character set"),
        ("{format: 3, encoding: 1}", "cannot have the key encoding"),
        ("{format: 1, pinned: 3}", "pinned must map"),
        ("ensembeler: x", "Did you mean"),
        ("- a", "mapping"),
        ("a: [", "cannot be read"),
    ],
)
def test_a_bad_recipe_file_is_refused(tmp_path, text, message):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        RecipeConfig.read(tmp_path / "r.yaml")


def test_the_papers_recipe_has_the_papers_settings(request):
    path = request.config.rootpath / "examples" / "paper.yaml"
    recipe = resolve_recipe(RecipeConfig.read(path))
    bag = recipe.build("ensembler", {})
    assert (bag.n_estimators, bag.sensitivity, bag.voting, bag.draw, bag.error_on) == (
        10,
        0.2,
        "hard",
        "uniform",
        "drawn",
    )
    assert (
        recipe.per_member
        and recipe.threshold_range() == (0.1, 0.1)
        and recipe.build("splitter", {}).n_splits == 10
    )
    assert yaml.safe_load(path.read_text())["format"] == 3


def test_a_model_whose_probe_scores_move_is_refused(signal, tmp_path):
    model = imbtk.ImbalancedClassifier(n_trials=0, pinned={"ensembler.n_rounds": 3}).fit(*signal).model_
    write_model(model, tmp_path / "m")
    assert read_model(tmp_path / "m").predict_frame(signal[0]).equals(model.predict_frame(signal[0]))
    assert sorted(path.name for path in (tmp_path / "m").iterdir()) == ["arrays.npz", "model.json"]
    manifest = json.loads((tmp_path / "m" / "model.json").read_text())
    manifest["probe_scores"][0] += 0.01
    manifest["environment"]["numpy"] = "1.0"
    (tmp_path / "m" / "model.json").write_text(json.dumps(manifest))
    with pytest.raises(ModelError, match=r"predict differently.*numpy 1\.0 \(here: "):
        read_model(tmp_path / "m")


def aliases(form):
    return "\n".join(
        ["a0: &a0 {x: 1}", *(f"a{n}: &a{n} {form % ', '.join([f'*a{n - 1}'] * 9)}" for n in range(1, 12))]
    )


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("pinned: " + "[" * 20_000 + "]" * 20_000, "50 levels"),
        ("pinned: " + "{a: " * 20_000 + "}" * 20_000, "50 levels"),
        ("pinned: &loop {a: *loop}", "50 levels"),
        (aliases("[%s]"), "50,000 values"),
        (aliases("{<<: [%s]}"), "50,000 values"),
    ],
    ids=["lists", "mappings", "loop", "aliases", "merges"],
)
def test_a_recipe_past_a_limit_is_refused(tmp_path, capsys, text, limit):
    (path := tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(InputError, match=limit):
        RecipeConfig.read(path)
    with suppress(SystemExit):
        main(["train", "data.csv", "--set", "learner.class_weight={" + text.replace("\n", ", ") + "}"])
    assert limit in capsys.readouterr().err


def test_python_values_past_a_limit_are_refused():
    deep = []
    for _ in range(20_000):
        deep = [deep]
    with pytest.raises(InputError, match="50 levels"):
        RecipeConfig.read({"objective": deep})
    with pytest.raises(InputError, match=r"`pinned=`.*50 levels"):
        RecipeConfig().overridden({}, pinned={"learner.class_weight": deep})


@pytest.mark.parametrize(
    ("width", "n_values", "pinned", "expected"),
    [
        (400, 1000, {}, 10),
        (399, 1000, {}, 2),
        (400, 2, {}, 2),
        (400, 1000, {"learner.min_leaf_weight": 3}, 3),
    ],
)
def test_trees_start_with_larger_leaves_among_many_columns_of_numbers(width, n_values, pinned, expected):
    X = np.random.default_rng(0).integers(n_values, size=(200, width)) / 7
    recipe = resolve_recipe(RecipeConfig(pinned=pinned), from_arrays(X, np.arange(200) < 50))
    assert recipe.build("learner", recipe.start()).min_leaf_weight == expected
    assert [note.code for note in recipe.notes] == ["wide-table"] * (expected == 10)
