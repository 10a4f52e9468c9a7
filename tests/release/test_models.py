"""Models that a release stored give its results."""

from functools import cache

import mlflow
import pandas as pd
import pytest

import imbtk

from . import answers
from .answers import RELEASES, assert_includes, cases

MODELS = cases("models")
LOGGED = [case for case in MODELS if (answers.folder(case[0]) / "models" / case[1] / "MLmodel").exists()]


@cache
def loaded(release, name):
    return imbtk.load_model(answers.folder(release) / "models" / name)


@pytest.mark.parametrize(("release", "name"), MODELS)
def test_a_model_gives_its_scores_and_knows_its_training_rows(stored, assert_scores, release, name):
    then, model = stored["models"][name], loaded(release, name)
    assert (model.threshold, model.positive_label) == (then["threshold"], then["positive_label"])
    assert_includes(answers.attributes(model), then.get("attributes", {}))
    assert_scores(imbtk.predict(model, then["new"], **then["reading"]), then["scores"])
    assert_scores(model.predict_frame(then["new"], **then["reading"]), then["scores"])
    result = imbtk.evaluate(model, then["data"], **then["reading"])
    assert result.n_trained_on == then["n_trained_on"] > 0
    assert_includes(result.metrics, then["metrics"], 1e-4)


@pytest.mark.parametrize(("release", "name"), cases("models", having="explain"))
def test_a_model_scores_and_explains_single_rows_as_it_did(stored, release, name):
    then = stored["models"][name]
    now = answers.of_rows(loaded(release, name), answers.rows(then["new"]))
    assert_includes(now["predict_one"], then["predict_one"], 1e-4)
    assert list(now["explain"]) == list(then["explain"])
    if then["exact"]:
        assert_includes(now["explain"], then["explain"], 1e-4)
    sums = pd.DataFrame(now["explain"]).sum(axis=1).tolist()
    assert_includes(sums, then["scores"]["probability"][: len(sums)], 1e-4)


@pytest.mark.parametrize(("release", "name"), cases("models", having="exports"))
def test_a_model_still_exports(release, name):
    pytest.importorskip("onnxruntime")
    # `export` itself refuses a file that answers otherwise than the model.
    assert imbtk.export(loaded(release, name), "model.onnx").n_checked > 0


@pytest.mark.parametrize("release", RELEASES)
def test_a_model_knows_its_rows_in_another_file_format_and_order(stored, release):
    rows = pd.read_csv("payments.csv", parse_dates=["paid"]).iloc[::-1, ::-1]
    rows.to_parquet("payments.parquet", index=False)
    found = imbtk.evaluate(loaded(release, "default"), "payments.parquet").n_trained_on
    assert found == stored["models"]["default"]["n_trained_on"]


@pytest.mark.parametrize(("release", "name"), LOGGED)
def test_mlflow_loads_a_logged_model(stored, assert_scores, name):
    then, served = stored["models"][name], mlflow.pyfunc.load_model(f"models/{name}")
    rows = answers.rows(then["new"])
    assert_scores(served.predict(rows), then["scores"])
    if then["threshold"] is not None:
        assert served.predict(rows, {"score_threshold": -2.0})["prediction"].eq(then["positive_label"]).all()


@pytest.mark.parametrize("release", RELEASES)
def test_a_model_gets_the_new_threshold_that_the_release_gave_it(stored, assert_scores, release):
    then, objective = stored["models"]["rethresholded"], loaded(release, "rethresholded").recipe["objective"]
    changed = imbtk.rethreshold("models/default", objective)
    assert changed.threshold == pytest.approx(then["threshold"])
    assert then["threshold"] != stored["models"]["default"]["threshold"]
    # The copy is stored in today's format.
    assert_scores(imbtk.predict(changed.model_uri, then["new"]), then["scores"])
    assert imbtk.evaluate(changed.model_uri, "payments.csv").n_trained_on == then["n_trained_on"]
