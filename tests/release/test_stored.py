"""Models, recipes and runs that the release stored give its results."""

import json
from pathlib import Path

import mlflow
import optuna
import pandas as pd
import pytest
from imbtk.fitting import Workspace
from imbtk.recipe import Spec, resolve_recipe
from imbtk.schema import from_arrays
from imbtk.selection import make_outer_folds
from imbtk.selection._auto import portfolio
from imbtk.workflows._control import control_recipe
from scipy import sparse

import imbtk
from imbtk.cli import main
from imbtk.errors import InputError

MODELS = ["stump", "default", "rethresholded", "plugin", "sparse", "grouped", "timed"]


def statuses():
    return [run.info.status for run in mlflow.MlflowClient().search_runs(["0"])]


@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_its_scores_and_knows_its_training_rows(release, assert_scores, name):
    then, model = release["models"][name], imbtk.load_model(f"models/{name}")
    assert (model.threshold, model.positive_label) == (then["threshold"], then["positive_label"])
    assert_scores(imbtk.predict(model, then["new"], **then["reading"]), then["scores"])
    result = imbtk.evaluate(model, then["data"], **then["reading"])
    assert result.n_trained_on == then["n_trained_on"] > 0
    assert {key: result.metrics[key] for key in then["metrics"]} == pytest.approx(then["metrics"], abs=1e-4)


def test_a_model_knows_its_rows_in_another_file_format_and_order(release):
    rows = pd.read_csv("payments.csv", parse_dates=["paid"]).iloc[::-1, ::-1]
    rows.to_parquet("payments.parquet", index=False)
    found = imbtk.evaluate("models/default", "payments.parquet").n_trained_on
    assert found == release["models"]["default"]["n_trained_on"]


@pytest.mark.parametrize("name", MODELS)
def test_mlflow_loads_a_logged_model(release, assert_scores, name):
    then, served = release["models"][name], mlflow.pyfunc.load_model(f"models/{name}")
    if name == "sparse":
        rows = sparse.csr_matrix(pd.read_csv("sparse.csv").drop(columns="y").to_numpy())
    elif then["new"] == "messy.csv":
        rows = pd.read_csv("messy.csv", sep=";", encoding="cp1252", skiprows=[0, 2], dtype=str)
    else:
        rows = pd.read_csv(then["new"])
    assert_scores(served.predict(rows), then["scores"])
    assert served.predict(rows, {"score_threshold": -2.0})["prediction"].eq(then["positive_label"]).all()


def test_a_model_gets_the_new_threshold_that_the_release_gave_it(release, assert_scores):
    then, changed = release["models"]["rethresholded"], imbtk.rethreshold("models/default", "f1")
    assert changed.threshold == pytest.approx(then["threshold"])
    assert then["threshold"] != release["models"]["default"]["threshold"]
    # The copy is stored in today's format.
    assert_scores(imbtk.predict(changed.model_uri, "later.csv"), then["scores"])
    assert imbtk.evaluate(changed.model_uri, "payments.csv").n_trained_on == then["n_trained_on"]


@pytest.fixture
def assert_outcome(assert_scores):
    def check(result, then):
        assert {key: result.best_params[key] for key in then["best_params"]} == pytest.approx(
            then["best_params"], abs=1e-4
        )
        assert {key: result.metrics[key] for key in then["metrics"]} == pytest.approx(
            then["metrics"], abs=1e-4
        )
        scores = imbtk.predict(result.model, then.get("new", "later.csv"), **then.get("reading", {}))
        assert_scores(scores, then["scores"])

    return check


@pytest.mark.parametrize("name", ["default", "logistic", "lightgbm", "smote"])
def test_a_recipe_keeps_its_encoding_and_gives_its_model(release, assert_outcome, name):
    then = release["recipes"][name]
    result = imbtk.train("payments.csv", config=f"recipes/{name}.yaml", trials=0, **then["options"])
    assert_outcome(result, then)
    assert result.model.schema.encoding == result.model.recipe["encoding"] == 1


def test_an_old_recipes_encoding_reaches_the_members_and_the_control():
    X, y = imbtk.demo_table(200).pipe(lambda table: (table, table.pop("fraud")))
    data = from_arrays(X, y, encoding=1)
    recipe = resolve_recipe(Spec.read({"format": 1, "ensembler": "auto"}), data)
    members, _ = portfolio(
        recipe,
        Workspace(data.rows, data.schema, 0),
        make_outer_folds(Workspace(data.rows, data.schema, 0), 2),
    )
    assert {each.encoding for each in (control_recipe(recipe), *members.values())} == {1}
    assert Spec.read(recipe.to_dict()).encoding == 1 and recipe.to_dict()["format"] == 2
    assert "encoding" not in resolve_recipe(Spec.read({})).to_dict()


def test_a_shared_study_of_the_release_goes_on_under_its_rules(release, replay):
    then = release["interrupted"]["payments"]
    study = optuna.create_study(storage="sqlite:///study.db", study_name="old", direction="maximize")
    study.set_user_attr("fingerprint", then["runs"][0]["tags"]["imbtk.settings"])
    study.set_user_attr("run_id", replay(then["runs"][:1]))
    result = imbtk.train(then["data"], storage="sqlite:///study.db", study="old", **then["options"])
    assert result.run_id == study.user_attrs["run_id"] and result.model.schema.encoding == 1


@pytest.mark.parametrize("name", ["payments", "messy"])
def test_an_interrupted_run_ends_as_the_unbroken_one(release, replay, assert_outcome, name):
    then = release["interrupted"][name]
    run_id, options = replay(then["runs"]), then["options"]
    assert statuses().count("KILLED") == 1 and len(statuses()) == 1 + options["trials"] // 2
    with pytest.raises(InputError, match="differs from its start: seed"):
        imbtk.train(then["data"], resume=run_id, **options | {"seed": 4})
    result = imbtk.train(then["data"], resume=run_id, **options)
    assert result.run_id == run_id and statuses() == ["FINISHED"] * (1 + options["trials"])
    assert_outcome(result, then)


@pytest.mark.parametrize("store_has_the_run", [True, False])
def test_an_unlogged_result_is_logged(release, replay, assert_scores, capsys, store_has_the_run):
    then, record = release["unlogged"], Path("unlogged/record.json")
    if store_has_the_run:
        run_id = replay(then["runs"])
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
