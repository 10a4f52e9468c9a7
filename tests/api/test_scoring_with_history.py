"""`predict`, `promote` and `export` for models with history, and the worklist for each period."""

import mlflow
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import imbtk
from imbtk.errors import ImbtkWarning, InputError
from imbtk.tracking._registry import register_model

EVENTS = imbtk.demo_table(6000, events=True)
PAST, NEW = EVENTS.head(4000), EVENTS.tail(2000)
DAY = pd.to_datetime(NEW["time"]).dt.strftime("%Y-%m-%d")
RECIPES = {
    "plain": {"drop": ["card", "terminal"]},
    "terminals": {"entity": "terminal", "drop": "card", "label_delay": "1d"},
    "both": {"entity": ["card", "terminal"], "label_delay": "2d", "objective": "top=3/1d"},
}


@pytest.fixture(scope="module")
def folders(shared_store, tmp_path_factory):
    home, quick = tmp_path_factory.mktemp("models"), {"trials": 0, "control": False, "report": False}
    with shared_store():
        for name, recipe in RECIPES.items():
            roles = {"time": "time", "id": "payment_id", **recipe}
            result = imbtk.train(PAST, "fraud", ensembler="single", learner="logistic", **roles, **quick)
            mlflow.artifacts.download_artifacts(result.model_uri, dst_path=str(home / name))
    return {name: home / name for name in RECIPES}


@pytest.fixture(scope="module")
def model(folders):
    return imbtk.load_model(folders["both"])


def best_of_each_day(scores, n):
    rows = NEW.assign(day=DAY, score=scores["score"]).sort_values("score", ascending=False, kind="stable")
    return rows.drop_duplicates(["day", "card"]).groupby("day").head(n).sort_values("day", kind="stable")


@pytest.mark.slow
def test_reasons_give_history_columns_with_few_digits(model):
    frame = model.predict_frame(NEW, past=PAST, reasons=1)
    values = frame["reason_1_value"][frame["reason_1"].isin(model.history.names)].dropna()
    assert len(values) and not values.str.contains(r"\.\d{5}").any()


def test_predict_needs_the_past_and_scores_as_the_model_does(model, folders):
    with pytest.raises(InputError, match="`past=`"):
        imbtk.predict(model, NEW)
    assert_frame_equal(imbtk.predict(model, NEW, past=PAST), model.predict_frame(NEW, past=PAST))
    with pytest.warns(ImbtkWarning, match="history-unused"):
        imbtk.predict(folders["plain"], NEW.head(5), past=PAST)


def test_the_output_does_not_replace_the_past(model):
    PAST.to_csv("past.csv", index=False)
    with pytest.raises(InputError):
        imbtk.predict(model, NEW, past="past.csv", output="past.csv")


def test_a_worklist_has_each_periods_best_entities(model):
    scores = imbtk.predict(model, NEW, past=PAST)
    for n, given in (3, {}), (40, {"top": "40/1d"}):
        worklist, expected = (
            imbtk.predict(model, NEW, past=PAST, worklist=True, reasons=0, **given),
            best_of_each_day(scores, n),
        )
        assert worklist.index.tolist() == expected.index.tolist()
        assert worklist["period"].tolist() == expected["day"].tolist()
        assert worklist["rank"].tolist() == (expected.groupby("day").cumcount() + 1).tolist()
    with pytest.raises(InputError, match="holds dates"):
        imbtk.predict(model, NEW, past=PAST, top="3/7")


@pytest.mark.system
def test_a_cluster_gives_the_same_worklist(model, tmp_path):
    distributed = pytest.importorskip("distributed")
    (folder := tmp_path / "new").mkdir()
    for part in range(3):  # every day and most cards are in all parts
        NEW[part::3].to_parquet(folder / f"{part}.parquet", index=False)
    given = {"past": PAST, "worklist": True, "top": "20/1w", "audit": 30, "reasons": 0}
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        found = imbtk.predict(model, folder, scheduler=cluster.scheduler_address, **given)
    assert_frame_equal(found, imbtk.predict(model, folder, **given))


def test_each_model_of_a_promotion_has_its_own_history(folders):
    client = mlflow.MlflowClient()
    for folder in folders.values():
        register_model(client, "fraud", folder.as_uri(), None)
    waiting = NEW.assign(fraud=NEW["fraud"].where(np.arange(len(NEW)) < 1800))
    given = {"past": PAST, "dry_run": True, "min_positives": 5, "objective": "top=3/1d"}
    for champion, needs in (1, "the earlier events"), (2, "card"):
        client.set_registered_model_alias("fraud", "champion", str(champion))
        result = imbtk.promote("fraud", 3, waiting, **given)
        assert not result.warnings and needs in result.gates[1]["detail"]
        assert result.gates[-1]["verdict"] != "skipped"
        for role, folder in ("champion", [*folders.values()][champion - 1]), ("candidate", folders["both"]):
            model = imbtk.load_model(folder)
            flagged = (model.predict(waiting, past=PAST if model.history else None) == "yes")[:1800]
            assert result.figures[role]["precision"] == pytest.approx(
                (NEW["fraud"][:1800][flagged] == "yes").mean()
            )
    with pytest.raises(InputError, match="`past=`"):
        imbtk.promote("fraud", 3, NEW, allow_new_columns=True)


def test_an_onnx_file_takes_the_history_columns(model):
    runtime = pytest.importorskip("onnxruntime")
    result = imbtk.export(model, "model.onnx")
    assert "onnx-history-inputs" in result.warning_codes
    made = [each["column"] for each in result.inputs if each["holds"].endswith("from the history")]
    assert sorted(made) == sorted(model.history.names)
    rows = imbtk.predict(model, NEW, past=PAST, keep=[each["column"] for each in result.inputs])
    feed = {each["name"]: rows[[each["column"]]].to_numpy(float) for each in result.inputs}
    (probability,) = runtime.InferenceSession("model.onnx").run(["probability"], feed)
    np.testing.assert_allclose(probability, rows["probability"], atol=1e-5)
