import json
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_array_equal
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import imbtk
from imbtk.core.contract import KINDS
from imbtk.core.registry import entries, find
from imbtk.errors import InputError
from imbtk.runtime.storage import write_model
from imbtk.training.recipe import RecipeConfig, resolve_recipe

SMALL = {"ensembler.n_rounds": 5}
QUICK = {"trials": 0, "control": False, "report": False, "pinned": SMALL}


@pytest.fixture
def table():
    return imbtk.demo_table(1000)


def children(run_id):
    return mlflow.MlflowClient().search_runs(["0"], f"tags.`mlflow.parentRunId` = '{run_id}'")


def test_a_run_records_the_whole_job(table):
    table.to_csv("t.csv", index=False)
    result = imbtk.train("t.csv", "fraud", trials=3, seed=7, pinned=SMALL, register="fraud")
    run = mlflow.get_run(result.run_id)
    assert run.info.status == "FINISHED" and result["version"] == 1
    assert (run.data.params["data.name"], run.data.params["run.seed"]) == ("t.csv", "7")
    assert len(run.data.params["data.digest"]) == 16
    assert run.data.tags["version.numpy"] == np.__version__
    assert run.data.tags["component.ensembler.bagging_rusboost"] == f"imbtk {imbtk.__version__}"
    assert run.data.metrics["holdout_recall"] == result.metrics["recall"]
    assert run.data.metrics["out_of_fold_g_mean"] == result.out_of_fold_metrics["g_mean"]
    best = max(children(result.run_id), key=lambda child: child.data.metrics.get("merit", 0))
    assert float(best.data.params["ensembler.sensitivity"]) == result.best_params["ensembler.sensitivity"]
    assert (
        all("threshold" in child.data.params for child in children(result.run_id))
        and len(children(result.run_id)) == 3
    )
    assert result.control["control"] == run.data.metrics["control_objective"]
    assert "few-positives" in [warning.code for warning in result.warnings]
    columns = json.loads(mlflow.artifacts.load_text(f"runs:/{result.run_id}/columns.json"))
    assert columns[0] == {"name": "payment_id", "read_as": "text", "role": "left out: id-like"}

    reloaded = imbtk.load_model("models:/fraud@challenger")
    assert reloaded.predict_frame(table).equals(result.model.predict_frame(table))
    assert reloaded.evaluation["kind"] == "holdout"
    assert imbtk.evaluate(result.model_uri, "t.csv").n_trained_on == 1000 - result.evaluation["n_rows"]

    recipe = mlflow.artifacts.download_artifacts(f"runs:/{result.run_id}/recipe.yaml", dst_path=".")
    assert yaml.safe_load(Path(recipe).read_text())["found"].items() <= result.best_params.items()
    again = imbtk.train("t.csv", "fraud", config=recipe, seed=7, trials=0, control=False, report=False)
    assert again.best_params == result.best_params and again.metrics == result.metrics


def test_objects_with_nested_parameters_are_copied_for_each_fit_and_logged(table):
    extractor = make_pipeline(MinMaxScaler((0, 2)), PCA(3))
    learner = LogisticRegression(class_weight={0: 1, 1: 5})
    result = imbtk.train(
        table, "fraud", ensembler="single", learner=learner, extractor=extractor, **QUICK | {"pinned": {}}
    )
    assert not hasattr(extractor[-1], "components_")
    recipe = yaml.safe_load(mlflow.artifacts.load_text(f"runs:/{result.run_id}/recipe.yaml"))
    assert recipe["pinned"]["learner.class_weight"] == {0: 1, 1: 5}
    assert imbtk.load_model(result.model_uri).predict_frame(table).equals(result.model.predict_frame(table))


@pytest.mark.slow
def test_other_test_data_leaves_the_model_the_same(table):
    first, second = (
        imbtk.train(table, "fraud", test_data=imbtk.demo_table(400, seed), **QUICK | {"trials": 2})
        for seed in (1, 2)
    )
    assert first.metrics != second.metrics and first.evaluation["kind"] == "test_data"
    assert first.model.predict_frame(table).equals(second.model.predict_frame(table))


def test_the_holdout_ignores_the_seed_the_row_order_and_dropped_columns(table):
    usual = imbtk.train(table, "fraud", **QUICK)
    other = imbtk.train(table.sample(frac=1, random_state=0), "fraud", seed=5, drop="amount,hour", **QUICK)
    assert_array_equal(usual.model.training_rows.rows, other.model.training_rows.rows)


@pytest.mark.slow
def test_groups_and_time_hold_for_the_holdout(table):
    table = table.assign(shop=np.arange(1000) % 97, day=np.arange(1000) // 5)
    grouped = imbtk.train(table, "fraud", group="shop", **QUICK).model
    rows = grouped.schema.labelled(table).rows
    assert_array_equal(grouped.training_rows.seen_rows(rows), grouped.training_rows.seen_groups(rows))
    timed = imbtk.train(table, "fraud", time="day", **QUICK).model
    assert_array_equal(timed.training_rows.seen_rows(timed.schema.labelled(table).rows), table["day"] < 160)
    assert "shop" not in grouped.schema.inputs and "day" not in timed.schema.inputs


@pytest.mark.slow
def test_nested_folds_score_every_row_and_the_model_is_fitted_on_all(table):
    result = imbtk.train(table, "fraud", outer_folds=3, **QUICK | {"control": True, "report": True})
    assert (result.evaluation["kind"], result.evaluation["n_rows"]) == ("nested_cv", 1000)
    assert len(result.model.training_rows.rows) == 1000 and result.metrics["roc_auc"] > 0.75


def test_a_shift_in_the_flagged_share_is_reported(table):
    skewed = imbtk.demo_table(4000, 1).sort_values("fraud").tail(300)
    assert any(
        "The model flags" in w for w in imbtk.train(table, "fraud", test_data=skewed, **QUICK).warnings
    )


@pytest.mark.slow
def test_images_train_the_convolutional_autoencoder_and_its_curves_are_logged():
    rng = np.random.default_rng(0)
    y = np.arange(150) % 10 == 0
    np.savez("images.npz", X=rng.random((150, 8, 8)) + y[:, None, None] * np.eye(8), y=y)
    pinned = SMALL | {"splitter.n_splits": 2}
    result = imbtk.train("images.npz", "y", extractor="divergence_autoencoder", **QUICK | {"pinned": pinned})
    assert list(result.model.scorer.steps[1].component.image_shape) == [8, 8]
    logged = mlflow.MlflowClient().get_metric_history(result.run_id, "autoencoder_divergence")
    assert len(logged) == len(result.model.scorer.steps[1].component.divergence_curve_) > 1


#: imbtk-chem's components need molecules, and have such a test of their own.
EVERY = [
    (k, entry.qualified_name) for k in KINDS for entry in entries(k) if entry.distribution != "imbtk-chem"
]
#: A model holds nothing of these, so MLflow and the wheels would show no more than the files do.
NOT_STORED = ("sampler", "splitter")
CHEAP = {
    "ensembler.n_estimators": 2,
    "ensembler.n_rounds": 3,
    "learner.n_estimators": 10,
    "splitter.n_splits": 2,
}


def cheap_recipe(kind, name):
    if kind == "encoder":
        encoders = {find(kind, name).declaration.encodes: name}
        return cheap_recipe("learner", "tree") | {"encoders": encoders}
    slots = {kind: name} if kind == "ensembler" else {"ensembler": "single", "learner": "tree", kind: name}
    if name == "imbtk:under_bagging" and kind == "splitter":
        del slots["ensembler"]
    keys = resolve_recipe(RecipeConfig(slots)).keys()
    return slots | {"pinned": {key: value for key, value in CHEAP.items() if key in keys}}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("kind", "name"), [pair for pair in EVERY if pair[0] in NOT_STORED])
def test_every_sampler_and_splitter_trains_a_model_that_reloads(table, kind, name):
    X, groups = table.drop(columns="fraud"), np.arange(1000) % 50 if name == "imbtk:group" else None
    classifier = imbtk.ImbalancedClassifier(**cheap_recipe(kind, name), n_trials=1, random_state=0)
    expected = classifier.fit(X, table["fraud"], groups=groups).predict_frame(X)
    write_model(classifier.model_, Path("model"))
    assert expected["score"].nunique() > 1 and imbtk.load_model("model").predict_frame(X).equals(expected)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("kind", "name"), [pair for pair in EVERY if pair[0] not in NOT_STORED])
def test_every_stored_component_trains_logs_reloads_and_predicts(table, kind, name):
    options = QUICK | cheap_recipe(kind, name) | {"trials": int(name != "imbtk:auto"), "jobs": 1}
    if kind == "encoder":
        table = imbtk.demo_table(1000, raw=True).assign(on=np.datetime64("2024-01-01") + np.arange(1000) % 90)
    result = imbtk.train(table, "fraud", **options)
    expected = result.model.predict_frame(table)
    assert expected["score"].nunique() > 1
    pd.testing.assert_frame_equal(
        mlflow.pyfunc.load_model(result.model_uri).predict(table),
        expected,
        check_dtype=False,
        check_exact=True,
    )


def test_predictions_keep_ids_and_follow_the_chosen_threshold(table):
    model = imbtk.train(table, "fraud", **QUICK).model
    table.to_parquet("t.parquet")
    imbtk.predict(model, "t.parquet", output="p.csv", keep="payment_id", probability_threshold=0.3)
    written = pd.read_csv("p.csv")
    assert list(written) == ["payment_id", "prediction", "probability", "score"]
    assert_array_equal(written["payment_id"], table["payment_id"])
    assert_array_equal(written["prediction"] == "yes", written["probability"] > 0.3)
    top = imbtk.predict(model, pd.concat([table.head(5)] * 2), top=3)
    assert (top["prediction"] == "yes").sum() == 3 and top["score"][top["prediction"] == "yes"].min() == top[
        "score"
    ].nlargest(3).min()
    with pytest.raises(InputError, match=r"the input t\.parquet"):
        imbtk.predict(model, "t.parquet", output="t.parquet")


@pytest.mark.slow
def test_a_new_threshold_is_the_one_that_training_would_have_set(table):
    first = imbtk.train(table, "fraud", register="fraud", **QUICK)
    changed = imbtk.rethreshold("models:/fraud/1", "precision>=0.5")
    direct = imbtk.train(table, "fraud", objective="precision>=0.5", **QUICK)
    assert changed.version == 2 and changed.threshold == direct.model.threshold != first.model.threshold
    loaded = imbtk.load_model("models:/fraud/2")
    assert loaded.predict_frame(table).equals(direct.model.predict_frame(table))
    assert loaded.recipe["objective"] == "precision>=0.5" and loaded.evaluation is None


@pytest.mark.slow
def test_compare_ranks_on_the_same_folds_and_survives_a_failing_recipe(table):
    result = imbtk.compare(
        table,
        "fraud",
        vary={"sampler": ["none", "random_under", "smote"]},
        learner="logistic",
        pinned={"sampler.k_neighbors": 500},
        trials=2,
        outer_folds=3,
        export="folds.csv",
        register="best",
        report=False,
    )
    board = {entry.name: entry for entry in result.leaderboard}
    assert set(board) == {
        "single(logistic)",
        "random_under + single(logistic)",
        "smote + single(logistic)",
        "control",
    }
    assert "500 neighbours" in board["smote + single(logistic)"].error
    values = [entry.value for entry in result.leaderboard[:3]]
    assert values == sorted(values, reverse=True) and result.leaderboard[0].within_noise
    assert sorted(child.info.status for child in children(result.run_id)) == ["FAILED"] + ["FINISHED"] * 3
    assert not any(
        key.startswith("holdout") for child in children(result.run_id) for key in child.data.metrics
    )
    assert result.winner.version == 1 and result.winner.evaluation["kind"] == "holdout"
    assert len(pd.read_csv("folds.csv")) == 9
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["leaderboard"][0]["rank"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "target", "positive", "least_auc"),
    [("tables/bank.csv", "y", "yes", 0.87), ("tables/Telco-Customer-Churn.csv", "Churn", "Yes", 0.81)],
)
def test_public_tables_train_as_they_are(data_dir, name, target, positive, least_auc):
    result = imbtk.train(data_dir / name, target, trials=0, control=False, report=False)
    assert result.positive_label == positive and result.metrics["roc_auc"] > least_auc
