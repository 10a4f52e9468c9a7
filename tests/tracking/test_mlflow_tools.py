"""A logged model in MLflow's own tools, and on servers with limits."""

import json
import logging
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import mlflow
import pytest
import requests
from mlflow.exceptions import MlflowException
from pandas.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import imbtk
from imbtk.errors import TrackingError
from imbtk.tracking import Decision, RegisteredModel, open_registry
from imbtk.tracking._decisions import encode
from imbtk.tracking._models import save_model
from imbtk.tracking._registry import register_model
from imbtk.tracking.pyfunc import signature

TABLE = imbtk.demo_table(400)
X, Y = TABLE.drop(columns="fraud"), TABLE["fraud"]
LOGISTIC = {"ensembler": "single", "learner": "logistic"}
QUICK = {"trials": 0, "control": False, "report": False, **LOGISTIC}


def fit(rows, **options):
    return imbtk.ImbalancedClassifier(**LOGISTIC | options, n_trials=0).fit(rows, Y.to_numpy())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model with LightGBM's trees, whose signature declares its columns."""
    save_model(fit(X, learner="lightgbm").model_, folder := tmp_path_factory.mktemp("saved") / "model")
    assert mlflow.models.Model.load(folder).get_input_schema()
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    "rows",
    [
        pytest.param(X.set_index("hour"), id="a named index"),
        pytest.param(X.rename(columns={"amount": " amount"}), id="a space"),
        pytest.param(X.rename(columns={"amount": 7}), id="a number"),
        pytest.param(X.rename(columns={"amount": 0, "hour": ""}), id="empty"),
        pytest.param(X.rename(columns={"amount": "hour"}), id="one name twice"),
    ],
)
def test_the_pyfunc_scores_the_frame_that_the_model_was_fitted_on(rows):
    save_model(model := fit(rows).model_, Path("model"))
    assert_frame_equal(mlflow.pyfunc.load_model("model").predict(rows), model.predict_frame(rows))


@pytest.mark.parametrize(
    ("name", "rows"),
    [("t.csv", TABLE.rename(columns={"hour": " hour"})), ("t.parquet", TABLE.set_index("hour"))],
)
def test_the_pyfunc_scores_the_training_file_as_pandas_reads_it(name, rows):
    rows.to_csv(name, index=False) if name == "t.csv" else rows.to_parquet(name)
    result = imbtk.train(name, "fraud", **QUICK)
    assert_frame_equal(
        mlflow.pyfunc.load_model(result.model_uri).predict(rows), result.model.predict_frame(rows)
    )


def test_an_index_that_the_model_does_not_need_leaves_its_columns_declared():
    assert signature(fit(X.set_index("payment_id")).model_).inputs.input_names() == list(X.columns[1:])


@pytest.mark.slow
def test_mlflow_evaluates_a_classifier_that_it_saved_and_the_predictions_of_a_pyfunc(folder):
    """As the manual shows."""
    classifier = fit(X)
    mlflow.sklearn.save_model(classifier, "plain", serialization_format="cloudpickle", pip_requirements=[])
    options = {"targets": "fraud", "model_type": "classifier", "evaluator_config": {"pos_label": "yes"}}
    scored = TABLE.assign(prediction=mlflow.pyfunc.load_model(str(folder)).predict(X)["prediction"])
    with mlflow.start_run():
        of_classifier = mlflow.models.evaluate("plain", TABLE, **options).metrics
        of_pyfunc = mlflow.models.evaluate(data=scored, predictions="prediction", **options).metrics
    assert of_classifier["roc_auc"] == pytest.approx(
        roc_auc_score(Y == "yes", classifier.predict_proba(X)[:, 1])
    )
    assert of_pyfunc["recall_score"] == pytest.approx((scored["prediction"][Y == "yes"] == "yes").mean())


@pytest.mark.system
def test_the_predict_command_follows_the_rules_of_a_request(folder):
    def predict(kind, text):
        options = ["-m", folder, "-t", kind, "--env-manager", "local"]
        command = [sys.executable, "-m", "mlflow", "models", "predict", *options]
        return subprocess.run(command, input=text, capture_output=True, text=True)

    answer = json.loads(predict("csv", X.head(3).rename(columns=str.upper).to_csv(index=False)).stdout)
    expected = imbtk.load_model(folder).predict_frame(X.head(3))["score"]
    assert [row["score"] for row in answer["predictions"]] == pytest.approx(expected.tolist())
    records = json.loads(X.head(2).to_json(orient="records"))
    del records[1]["hour"]
    refused = predict("json", json.dumps({"dataframe_records": records}))
    assert refused.returncode and "lacks the column 'hour'" in refused.stderr


@pytest.mark.system
@pytest.mark.parametrize("installer", [["pip"], ["uv", "pip"]], ids=["pip", "uv"])
def test_the_requirements_install_from_another_folder(folder, installer):
    """As in the image of `mlflow models build-docker`, which also lacks the libgomp that LightGBM needs."""
    lines = (folder / "requirements.txt").read_text().splitlines()
    assert not any("lightgbm" in line for line in lines)
    (own := folder / "own.txt").write_text("\n".join(line for line in lines if "code" in line))
    options = ["--no-index", "--target", "site", "-r", own, *["--no-compile"] * (installer == ["pip"])]
    subprocess.run([sys.executable, "-m", *installer, "install", *options], check=True)
    assert Path("site/imbtk/tracking/pyfunc.py").exists()


def test_loading_does_not_warn_of_the_carried_version(folder, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("mlflow"), "propagate", True)
    with caplog.at_level("WARNING", "mlflow"):
        mlflow.pyfunc.load_model(str(folder))
    assert "imbtk" not in caplog.text


@pytest.mark.system
def test_an_mlflow_2_server_is_refused_before_fitting(free_port, monkeypatch):
    """But for protobuf, MLflow 2 runs on the dependencies of the installed MLflow."""
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    install = [
        "uv",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--target",
        "old",
        "mlflow==2.22.0",
        "protobuf==5.29.4",
    ]
    subprocess.run([sys.executable, "-m", *install], check=True)
    settings = {
        "PYTHONPATH": "old",
        "_MLFLOW_SERVER_FILE_STORE": "runs",
        "_MLFLOW_SERVER_ARTIFACT_ROOT": "runs",
    }
    code = f"from mlflow.server import app; app.run('127.0.0.1', {free_port})"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address := f"http://127.0.0.1:{free_port}")
    with subprocess.Popen([sys.executable, "-c", code], env=os.environ | settings) as server:
        try:
            while server.poll() is None:
                with suppress(requests.ConnectionError):
                    assert requests.get(f"{address}/version", timeout=60).text == "2.22.0"
                    break
                time.sleep(0.2)
            early = {"progress": lambda *_: pytest.fail("It began to fit.")}
            for command in (
                lambda: imbtk.train(TABLE, "fraud", **early, **QUICK),
                lambda: imbtk.compare(TABLE, "fraud", **early, **LOGISTIC),
                lambda: imbtk.log_model(fit(X)),
            ):
                with pytest.raises(TrackingError, match="needs MLflow 3"):
                    command()
            assert not mlflow.MlflowClient().search_runs(["0"])
        finally:
            server.kill()


@pytest.fixture
def limited_tags(monkeypatch):
    """Unity Catalog cannot be run here, so a real registry is given its limits, with 10 tags for its 50."""
    monkeypatch.setattr("imbtk.tracking._champion._MOST_DECISIONS", 6)

    def limit(kind):
        write, read = (getattr(mlflow.MlflowClient, name) for name in (f"set_{kind}_tag", f"get_{kind}"))

        def limited(client, *given):
            *owner, key, value = given
            if len(value) > 1000 or len({*read(client, *owner).tags, key}) > 10:
                raise MlflowException.invalid_parameter_value("The tag exceeds a limit.")
            write(client, *given)

        monkeypatch.setattr(mlflow.MlflowClient, f"set_{kind}_tag", limited)

    limit("registered_model")
    limit("model_version")


@pytest.mark.slow
def test_a_promotion_history_fits_the_limits_of_unity_catalog(limited_tags):
    for _ in range(2):
        imbtk.log_model(fit(X), "fraud")
    new = imbtk.demo_table(seed=1)
    imbtk.promote("fraud", 1, new, force="the first")
    second = imbtk.promote("fraud", 2, new, force="an equal")
    registered = RegisteredModel(open_registry(), "fraud")
    register_model(registered.client, "fraud", "s3://bucket/model", None)
    for n in range(8):
        refusal = Decision(
            "promote", "refused", 3, 2, reason=str(n), gates=second.gates, figures=second.figures
        )
        assert registered.record(refusal, registered.snapshot())
    assert imbtk.rollback("fraud").version == 1
    history = imbtk.history("fraud")
    assert [each["reason"] for each in history.decisions] == [
        "the first",
        "an equal",
        *map(str, range(8)),
        None,
    ]
    assert not history.warnings and history.decisions[1]["data"] == second.data
    assert history.decisions[1]["figures"]["interval"] == list(second.figures["interval"])


def test_the_longest_decision_fits_a_short_tag():
    gates = [{"name": f"recall>={n}%", "verdict": "failed", "detail": "x" * 300} for n in range(40)]
    long = {"reason": '"' * 500, "settings": {"require": ["x" * 50] * 40}, "data": {"name": "x" * 900}}
    text = encode(Decision("promote", "promoted", 2, 1, gates=gates, **long), short=True)
    assert len(text) <= 1000 and json.loads(text)["version"] == 2


@pytest.mark.slow
def test_an_unlogged_result_does_not_replace_an_earlier_one():
    Path("blocked").write_text("a file, where a folder is needed")
    mlflow.create_experiment("full", artifact_location=str(Path("blocked/artifacts").absolute()))
    resume = None
    for _ in range(2):
        with pytest.raises(TrackingError, match="model is safe in") as caught:
            imbtk.train(TABLE, "fraud", experiment="full", resume=resume, **QUICK)
        resume = str(caught.value).rpartition("-")[2]
    assert len(list(Path().glob("imbtk-unlogged*/record.json"))) == 2
