"""A release's recipes still run, and its unfinished runs can be finished. They need not end in the same model."""

import json
from pathlib import Path

import mlflow
import optuna
import pytest
import yaml

import imbtk
from imbtk.cli import main
from imbtk.errors import InputError

from .answers import RELEASES, assert_includes, cases, expected

#: For each interrupted run, a stored model that has the same table, roles and seed, and so the same split.
SAME_SPLIT = {"payments": "default", "messy": "grouped", "classes": "classes"}


def statuses():
    return [run.info.status for run in mlflow.MlflowClient().search_runs(["0"])]


@pytest.mark.parametrize(("release", "name"), cases("recipes"))
def test_a_recipe_runs_with_every_setting_that_it_states(stored, name):
    path, options = (
        Path("recipes", f"{name}.yaml"),
        {"data": "payments.csv"} | stored["recipes"][name]["options"],
    )
    result, stated = imbtk.train(config=path, trials=0, **options), yaml.safe_load(path.read_text())
    # These two are no settings, and a threshold that is not pinned is set anew.
    stated = {key: value for key, value in stated.items() if key not in ("format", "encoding")}
    found = {key: value for key, value in stated.pop("found").items() if key != "threshold"}
    assert_includes(result.model.recipe, stated)
    assert_includes(result.best_params, found)
    assert len(result.model.predict("later.csv")) == 400


@pytest.mark.parametrize("release", RELEASES)
def test_a_shared_study_of_the_release_goes_on(stored, replay):
    then = stored["interrupted"]["payments"]
    study = optuna.create_study(storage="sqlite:///study.db", study_name="old", direction="maximize")
    study.set_user_attr("fingerprint", then["runs"][0]["tags"]["imbtk.settings"])
    study.set_user_attr("run_id", replay(then["runs"][:1])[0])
    result = imbtk.train(then["data"], storage="sqlite:///study.db", study="old", **then["options"])
    assert result.run_id == study.user_attrs["run_id"] and result.model is not None


def training_rows(model, then):
    """How many of them are in the table's first third, in its first two, and in all of it."""
    lines, counts = Path(then["data"]).read_bytes().splitlines(keepends=True), []
    for thirds in (1, 2, 3):
        Path("part.csv").write_bytes(b"".join(lines[: len(lines) * thirds // 3]))
        counts.append(imbtk.evaluate(model, "part.csv", **then["reading"]).n_trained_on)
    return counts


@pytest.mark.parametrize(("release", "name"), cases("interrupted"))
def test_an_interrupted_run_goes_on_with_its_trials_and_its_split(stored, replay, name):
    then = stored["interrupted"][name]
    (run_id, *finished), options = replay(then["runs"]), then["options"]
    assert statuses().count("KILLED") == 1
    with pytest.raises(InputError, match="differs from its start: seed"):
        imbtk.train(then["data"], resume=run_id, **options | {"seed": 4})
    result = imbtk.train(then["data"], resume=run_id, **options)
    # Each was stopped halfway.
    assert result.run_id == run_id and statuses() == ["FINISHED"] * (1 + 2 * len(finished))
    trials = {
        run.info.run_id: run.data.tags["imbtk.trial"]
        for run in mlflow.MlflowClient().search_runs(["0"], f"tags.`mlflow.parentRunId` = '{run_id}'")
    }
    assert [trials[child] for child in finished] == [run["tags"]["imbtk.trial"] for run in then["runs"][1:]]
    assert sorted(json.loads(trial)["number"] for trial in trials.values()) == list(range(len(trials)))
    assert training_rows(result.model, then) == training_rows(
        imbtk.load_model(f"models/{SAME_SPLIT[name]}"), then
    )


@pytest.mark.parametrize("release", [release for release in RELEASES if "comparison" in expected(release)])
def test_an_interrupted_comparison_goes_on_with_its_finished_recipe_and_its_split(stored, replay):
    then = stored["comparison"]
    run_id, finished = replay(then["runs"])
    result = imbtk.compare(then["data"], resume=run_id, **then["options"])
    assert result.run_id == run_id and statuses() == ["FINISHED"] * 3
    (kept,) = [entry for entry in result.to_dict()["leaderboard"] if entry["run_id"] == finished]
    (unbroken,) = [entry for entry in then["leaderboard"] if entry["name"] == kept["name"]]
    # Its stored scores give these figures only on the rows of the same folds.
    assert_includes(kept, {key: unbroken[key] for key in ("value", "metrics")})
    rows = then | {"reading": {}}
    assert training_rows(result.winner.model, rows) == training_rows(imbtk.load_model("models/default"), rows)


@pytest.mark.parametrize("store_has_the_run", [True, False])
@pytest.mark.parametrize("release", RELEASES)
def test_an_unlogged_result_is_logged(stored, replay, assert_scores, capsys, store_has_the_run):
    then, record = stored["unlogged"], Path("unlogged/record.json")
    if store_has_the_run:
        run_id = replay(then["runs"])[0]
        record.write_text(json.dumps(json.loads(record.read_text()) | {"run_id": run_id}))
    assert main(["log", "unlogged", "--json"]) == 0
    logged = json.loads(capsys.readouterr().out)
    assert logged["version"] == 1 and (not store_has_the_run or logged["run_id"] == run_id)
    assert statuses() == ["FINISHED"] * (3 + store_has_the_run)  # one trial had reached the store
    assert mlflow.get_run(logged["run_id"]).data.metrics["holdout_roc_auc"] == then["metrics"]["roc_auc"]
    recipe = mlflow.artifacts.load_text(f"runs:/{logged['run_id']}/recipe.yaml")
    assert recipe == Path("unlogged/artifacts/recipe.yaml").read_text()
    for uri in (logged["model_uri"], "models:/rescued@challenger"):
        assert_scores(imbtk.predict(uri, "later.csv"), then["scores"])
