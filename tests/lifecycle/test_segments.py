"""Segments and weak slices, through every command that gives them."""

import importlib
import json
from dataclasses import replace
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics as sk

import imbtk
from imbtk.cli import main
from imbtk.data.schema import Column
from imbtk.errors import InputError
from imbtk.lifecycle.segments import SegmentColumns

QUICK = {"ensembler": "single", "learner": "logistic", "trials": 0, "control": False, "report": False}


def customers(seed, n_rows=3000):
    """Men have a higher `a`, and so get more false alarms. In the north, the label is unrelated to the columns."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"sex": rng.choice(["F", "M"], n_rows), "age": rng.integers(20, 80, n_rows)})
    table["region"] = rng.choice(["north", "south", "east", "west"], n_rows)
    table["a"], table["b"] = rng.normal(size=n_rows) + 0.8 * (table["sex"] == "M"), rng.normal(size=n_rows)
    y, north = rng.random(n_rows) < expit(2 * table["a"] + 1.5 * table["b"] - 4), table["region"] == "north"
    return table.assign(y=1 * np.where(north, rng.random(n_rows) < y.mean(), y))


def of_column(result, column):
    return {each["value"]: each for each in result.segments if each["column"] == column}


@pytest.fixture(scope="module")
def trained(shared_store):
    with shared_store():
        result = imbtk.train(customers(0), "y", drop="sex", segment="sex,age", register="segments", **QUICK)
        return result, mlflow.MlflowClient().get_run(result.run_id).data.metrics


@pytest.fixture(scope="module")
def plain_model(trained):
    """The same model, without the segments that it remembers."""
    return replace(trained[0].model, settings={})


@pytest.mark.slow
@pytest.mark.parametrize("weight", [None, "w"])
def test_metrics_equal_those_of_fairlearn(plain_model, weight):
    metric_frame = pytest.importorskip("fairlearn.metrics").MetricFrame
    rows = customers(1, 1000).assign(w=np.random.default_rng(0).uniform(0.5, 3, 1000))
    result = imbtk.evaluate(plain_model, rows, segment="sex", weight=weight)
    predicted = plain_model.predict_frame(rows)
    expected = {
        "recall": (sk.recall_score, "prediction"),
        "precision": (sk.precision_score, "prediction"),
        "specificity": (importlib.import_module("fairlearn.metrics").true_negative_rate, "prediction"),
        "flagged_rate": (importlib.import_module("fairlearn.metrics").selection_rate, "prediction"),
        "f1": (sk.f1_score, "prediction"),
        "mcc": (sk.matthews_corrcoef, "prediction"),
        "balanced_accuracy": (sk.balanced_accuracy_score, "prediction"),
        "roc_auc": (sk.roc_auc_score, "score"),
        "average_precision": (sk.average_precision_score, "score"),
        "brier": (sk.brier_score_loss, "probability"),
    }
    gaps = {gap["metric"]: gap for gap in result.segment_gaps}
    for name, (function, output) in expected.items():
        frame = metric_frame(
            metrics=function,
            y_true=rows["y"],
            y_pred=predicted[output],
            sensitive_features=rows["sex"],
            sample_params={"sample_weight": rows[weight]} if weight else None,
        )
        found = {value: each["metrics"][name] for value, each in of_column(result, "sex").items()}
        assert found == pytest.approx(frame.by_group.to_dict()), name
        if name in gaps:
            assert gaps[name]["difference"] == pytest.approx(frame.difference())
            assert gaps[name]["interval"][0] < frame.difference() < gaps[name]["interval"][1]


def test_train_warns_of_a_gap_finds_the_slice_and_logs_them(trained):
    result, logged = trained
    assert sum(each["n_rows"] for each in of_column(result, "sex").values()) == result.evaluation["n_rows"]
    assert "false alarm rate" in result.warnings[result.warning_codes.index("segment-gap")]
    assert [each["description"] for each in result.weak_slices] == ["region = north"]
    assert logged["segment.sex.M.recall"] == of_column(result, "sex")["M"]["metrics"]["recall"]
    assert "gap.age.specificity" in logged
    assert json.loads(json.dumps(result.to_dict()))["segments"][0]["column"] == "sex"


@pytest.mark.slow
def test_a_model_keeps_its_bands_and_needs_no_dropped_column(trained, shared_store):
    rows = customers(1, 400).assign(age=lambda table: table["age"] + 10).drop(columns="sex")
    with shared_store():
        result = imbtk.evaluate(trained[0].model_uri, rows)
        again = imbtk.retrain(trained[0].model_uri, rows, control=False, report=False)
    bands = of_column(result, "age")
    assert list(bands) == list(of_column(trained[0], "age"))
    assert next(iter(bands.values()))["n_rows"] == (rows["age"] <= int(next(iter(bands)).split()[-1])).sum()
    assert {"segment-column-absent", "small-segments"} <= set(result.note_codes)
    assert again.model.settings["segments"] == {"age": trained[0].model.settings["segments"]["age"]}


def test_spellings_are_merged_and_rare_values_pooled(plain_model):
    shops = (
        ["Main"] * 30
        + ["main "] * 5
        + [None] * 10
        + ["007"] * 3
        + ["12"] * 2
        + [f"s{i:02}" for i in range(30)]
    )
    found = of_column(
        imbtk.evaluate(plain_model, customers(1, 80).assign(shop=shops), segment="shop"), "shop"
    )
    sizes = {value: each["n_rows"] for value, each in found.items() if each["n_rows"] > 1}
    assert sizes == {12: 2, "007": 3, "Main": 35, "(other)": 13, "(missing)": 10}
    assert all(each["too_small"] for each in found.values())


@pytest.mark.parametrize(("name", "message"), [("y", "names the label"), ("regoin", "Did you mean 'region'")])
def test_a_wrong_column_is_refused_before_training(name, message):
    with pytest.raises(InputError, match=message):
        imbtk.train(customers(0, 200), "y", segment=name, **QUICK)


def test_monitor_gives_metrics_or_without_labels_the_flagged_rate(trained, monkeypatch):
    model, rows = trained[0].model, customers(2, 1500)
    monkeypatch.setattr(
        "imbtk.lifecycle.monitoring._stream.row_blocks", lambda *_: [slice(0, 700), slice(700, 1500)]
    )
    flagged = model.predict_frame(rows)["prediction"]
    men = rows["sex"] == "M"
    labelled, unlabelled = (imbtk.monitor(model, own, report=False) for own in (rows, rows.drop(columns="y")))
    assert of_column(labelled, "sex")["M"]["metrics"]["recall"] == pytest.approx(
        flagged[men & (rows["y"] == 1)].mean()
    )
    assert labelled.weak_slices[0]["columns"] == ["region"]
    assert of_column(unlabelled, "sex")["M"]["metrics"] == {
        "flagged_rate": pytest.approx(flagged[men].mean())
    }
    assert of_column(unlabelled, "sex")["M"]["n_rows"] == men.sum()


@pytest.mark.slow
def test_promote_bounds_segments_and_says_where_the_candidate_is_worse(capsys):
    def register(rows):
        return imbtk.train(rows, "y", drop="sex", register="m", **QUICK).version

    champion, fresh = register(customers(0)), customers(3)
    # This candidate learned from a table in which the west had no positives.
    candidate = register(customers(0).assign(y=lambda table: table["y"] * (table["region"] != "west")))
    with pytest.raises(InputError, match="segment="):
        imbtk.promote("m", champion, fresh, require="worst_recall>=0.1")
    first = imbtk.promote("m", champion, fresh, segment="region", require="worst_recall>=0.1,recall_gap<=0.9")
    recalls = [each["metrics"]["recall"] for each in first.segments]
    assert first.outcome == "promoted"
    details = [gate["detail"] for gate in first.gates if gate["name"] == "require"]
    assert f"{min(recalls):.4g}, where 'region' is 'north'" in details[0]
    assert f"{max(recalls) - min(recalls):.4g}" in details[1]

    fresh.to_csv("fresh.csv", index=False)
    words = f"promote m --version {candidate} --data fresh.csv --segment region --require worst_recall>=0.1"
    assert main(words.split()) == 3
    printed = capsys.readouterr()
    worse = [line for line in printed.err.splitlines() if "[worse-in-segment]" in line]
    assert len(worse) == 1
    assert "'west'" in worse[0]
    assert "Segments of region" in printed.out


@pytest.mark.slow
def test_backtest_and_nested_folds_put_each_row_in_its_segment():
    """One segment holds exactly the positives, so a row that was misplaced would show."""
    rows = customers(0, 900).assign(
        day=np.arange(900) // 10, kind=lambda table: table["y"].map({0: "n", 1: "p"})
    )
    rows, common = rows.sample(frac=1, random_state=0), {"drop": "kind", "segment": "kind"}
    nested = imbtk.train(rows, "y", outer_folds=2, **common, **QUICK)
    quick = {name: value for name, value in QUICK.items() if name != "control"}
    backtest = imbtk.backtest(rows, "y", time="day", every=30, **common, **quick)
    for result in nested, backtest:
        found = of_column(result, "kind")
        assert (found["n"]["n_positive"], found["p"]["n_rows"]) == (0, result.evaluation["n_positive"])


def test_the_classifier_measures_segments_out_of_fold_with_many_classes():
    rows = customers(0, 600)
    y = rows.pop("y").mask(rows["b"] < -1, 2)
    classifier = imbtk.ImbalancedClassifier("single", "logistic", n_trials=0, random_state=0, segment="sex")
    classifier.fit(rows, y)
    assert {each["value"]: each["n_rows"] for each in classifier.segments_} == rows[
        "sex"
    ].value_counts().to_dict()
    assert [gap["metric"] for gap in classifier.segment_gaps_] == ["balanced_accuracy", "macro_f1"]
    assert classifier.model_.settings["segments"] == {"sex": []}


def test_planted_slices_are_found_and_uniform_data_has_none(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    promises, rng = importlib.import_module("promises_segments"), np.random.default_rng(0)
    assert promises.is_found(rng, "flipped labels", "a category and a number", 5000)
    assert promises.is_found(rng, "no signal, which the model has learned", "a number", 5000)
    assert not any(promises.is_reported(rng, mode) for mode in promises.UNIFORM)


@pytest.mark.parametrize(("n_values", "n_rows", "expected"), [(50, 60, 50), (50, 59, 21), (120, 60, 101)])
def test_each_of_many_values_has_a_segment_if_it_has_enough_rows(n_values, n_rows, expected):
    values = pd.DataFrame({"state": np.repeat([f"s{i}" for i in range(n_values)], n_rows)})
    columns = SegmentColumns(edges={Column("state", "category", "dropped"): []})
    assert len(list(columns.split(values))) == expected
