"""Many classes in ONNX, on Dask and out of core."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, confusion_matrix, log_loss

import imbtk
from imbtk.metrics import ClassPool, ClassScores

RUN = {"target": "fault", "multiclass": True, "control": False, "report": False}


@pytest.mark.parametrize(
    "recipe",
    [
        {"pinned": {"ensembler.n_estimators": 2, "ensembler.n_rounds": 5}},
        {"ensembler": "auto", "pinned": {"ensembler.members": "lightgbm,extra_trees,logistic"}},
    ],
    ids=["each against the rest", "auto"],
)
def test_onnx_runtime_gives_the_models_answers(faults, recipe):
    table, new = faults(), faults(200, 1).drop(columns="fault")
    new.loc[:9, "width"], new.loc[5:19, "shift"] = np.nan, "weekend"
    pinned = recipe["pinned"] | {"splitter.n_splits": 2}
    model = imbtk.ImbalancedClassifier(**recipe | {"pinned": pinned}, n_trials=0, random_state=0)
    result = imbtk.export(model.fit(table.iloc[:, :3], table["fault"]), "faults.onnx")
    names, expected = [output["name"] for output in result.outputs], model.predict_frame(new)
    found = onnxruntime.InferenceSession("faults.onnx").run(names, {c: new[[c]].to_numpy() for c in new})
    assert expected["prediction"].nunique() == 3
    pd.testing.assert_frame_equal(pd.DataFrame(dict(zip(names, found, strict=True))), expected, atol=1e-6)


@pytest.mark.system
def test_a_cluster_gives_the_model_and_the_metrics_of_threads(faults, quick):
    distributed = pytest.importorskip("distributed")
    faults(600).to_parquet("faults.parquet")
    members = {"ensembler": "auto", "learner": None, "pinned": {"ensembler.members": "lightgbm,logistic"}}
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **loopback) as cluster:
        for recipe in (quick, members):
            here, there = (
                imbtk.train("faults.parquet", **RUN, **recipe, trials=2, scheduler=scheduler)
                for scheduler in (None, cluster.scheduler_address)
            )
            assert there.best_params == here.best_params and there.metrics == here.metrics
        spread = imbtk.evaluate(here.model, "faults.parquet", scheduler=cluster.scheduler_address)
    assert spread.metrics == pytest.approx(imbtk.evaluate(here.model, "faults.parquet").metrics)


@pytest.fixture(scope="module")
def large(faults, tmp_path_factory):
    """Over 50,000 rows, of which 2% have a crack and 0.7% a dent."""
    table = faults(75_000)
    table = table[
        (table["fault"] == "fine") | (table.index % np.where(table["fault"] == "crack", 14, 20) == 0)
    ]
    table.to_parquet(path := tmp_path_factory.mktemp("classes") / "large.parquet", index=False)
    return table, str(path)


@pytest.mark.slow
@pytest.mark.parametrize("members", ["logistic", "lightgbm"])
def test_a_table_larger_than_memory_gives_the_whole_tables_probabilities(large, members):
    table, path = large
    pinned = {"ensembler.members": members, "splitter.n_splits": 2, "pairs": 0}
    result = imbtk.train(path, **RUN, ensembler="auto", pinned=pinned, trials=0, memory="3MB", jobs=1)
    counts = table["fault"].value_counts()
    assert result.data["classes"] == counts.to_dict() and result.data["n_sampled_rows"] < len(table) / 3
    assert result.evaluation["n_rows"] == len(table) - result.data["n_training_rows"]
    assert result.metrics["balanced_accuracy"] > 0.8 and "out-of-core" in result.note_codes
    mean = result.model.predict_proba(table).mean(axis=0)
    assert mean == pytest.approx(counts[result.model.classes_].to_numpy() / len(table), rel=0.1)
    assert set(imbtk.predict(result.model, table[:2000], worklist=True, reasons=0)["prediction"]) == {
        "crack",
        "<b>dent</b>",
    }


@pytest.mark.slow
def test_evaluating_out_of_core_gives_the_confusion_matrix_of_all_rows(large, fitted):
    table, path = large
    result = imbtk.evaluate(fitted, path, memory="3MB")
    assert "out-of-core" in result.note_codes
    assert result.evaluation["confusion"] == confusion_matrix(table["fault"], fitted.predict(table)).tolist()
    assert result.metrics["log_loss"] == pytest.approx(
        log_loss(table["fault"], fitted.predict_proba(table)), rel=0.02
    )


def test_a_pool_is_bounded_and_does_not_depend_on_the_pieces():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 400_000, p=[0.97, 0.02, 0.01])
    p = np.exp(rng.normal(size=(len(y), 3)) + 2 * np.eye(3)[y] + np.log([0.97, 0.02, 0.01]) / 2)
    p /= p.sum(axis=1, keepdims=True)
    rows, draws = ClassScores(y, p, p, p.argmax(axis=1), rng.uniform(1, 3, len(y))), rng.random(len(y))
    whole = ClassPool.of(rows, draws).scored()
    first, second = (
        ClassPool.of(rows.take(part), draws[part]) for part in np.split(np.arange(len(y)), [150_000])
    )
    assert len(whole.y) < 60_000 and (first + second).scored().metrics() == pytest.approx(whole.metrics())
    assert whole.matrix() == pytest.approx(confusion_matrix(y, rows.flagged, sample_weight=rows.weight))
    assert whole.sizes().sum() == pytest.approx(len(y))
    exact = average_precision_score(np.eye(3)[y], p, sample_weight=rows.weight)
    assert whole.metrics()["macro_average_precision"] == pytest.approx(exact, abs=0.005)
