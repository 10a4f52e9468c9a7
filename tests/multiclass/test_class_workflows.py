"""The commands, on many classes."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import requests
from mlflow.artifacts import download_artifacts, load_text
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, recall_score

import imbtk
from imbtk.cli import main
from imbtk.errors import InputError

QUICK = "--ensembler single --learner logistic --set pairs=0,splitter.n_splits=3 --no-control"


@pytest.mark.system
def test_from_mlflow_run_to_a_served_champion(faults, listening, tmp_path):
    faults().to_csv("faults.csv", index=False)
    given = ["data=faults.csv", "target=fault", "multiclass=true", "trials=2", "register=faults", "json=true"]
    command = [sys.executable, "-m", "mlflow", "run", Path(__file__).parents[2], "--env-manager", "local"]
    command += [word for pair in (*given, f"options={QUICK}") for word in ("-P", pair)]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert " ".join(result["metrics"]) == "balanced_accuracy macro_f1 g_mean macro_average_precision log_loss"
    assert result["n_trials"] == 6 and result["objective"] == "balanced_accuracy"
    logged = mlflow.get_run(result["run_id"]).data.params
    assert float(logged["best.class_1.learner.C"]) == result["best_params"]["class[crack].learner.C"]

    page = load_text(f"runs:/{result['run_id']}/report.html")
    cells = re.findall(r'<td class="(?:none|right|wrong)"[^>]*>(\d+)<', page)
    assert list(map(int, cells)) == np.ravel(result["evaluation"]["confusion"]).tolist()
    assert "&lt;b&gt;dent" in page and "<b>dent" not in page

    new = faults(300, 1)
    assert imbtk.promote("faults", "challenger", new, require="balanced_accuracy>=0.7").outcome == "promoted"
    expected = imbtk.load_model("models:/faults@champion").predict_frame(new[:3], reasons=1)
    folder = download_artifacts("models:/faults@champion", dst_path=str(tmp_path))
    with listening("models", "serve", "-m", folder, "--env-manager", "local") as address:

        def send(n, **params):
            body = {"dataframe_records": new.iloc[:n, :3].to_dict("records"), "params": params}
            return requests.post(f"{address}/invocations", json=body, timeout=60)

        assert send(1).json()["predictions"] == [pytest.approx(expected.iloc[0, :5].to_dict())]
        assert send(3, reasons=1).json()["predictions"] == list(
            map(pytest.approx, expected.to_dict("records"))
        )
        refused = send(1, probability_threshold=0.5)
        assert refused.status_code == 400 and "is for two classes" in refused.text

    again = imbtk.retrain("models:/faults@champion", "faults.csv", control=False, report=False)
    assert again.best_params == result["best_params"] and again.metrics == pytest.approx(result["metrics"])


def test_evaluate_gives_scikit_learns_figures(fitted, faults):
    new = faults(300, 1)
    result, predicted = imbtk.evaluate(fitted, new), fitted.predict(new)
    assert result.metrics["balanced_accuracy"] == pytest.approx(
        balanced_accuracy_score(new["fault"], predicted)
    )
    assert result.evaluation["confusion"] == confusion_matrix(new["fault"], predicted).tolist()
    assert result.n_trained_on == 0
    with pytest.raises(InputError, match="the label 'rust' is none of"):
        imbtk.evaluate(fitted, new.assign(fault="rust"))


def test_a_worklist_has_the_rows_of_the_rarer_classes_by_the_chance_of_those(fitted, faults):
    new = faults(50, 1)
    every, listed = fitted.predict_frame(new), imbtk.predict(fitted, new, worklist=True)
    expected = every[every["prediction"] != "fine"].sort_values("probability_fine")
    assert list(listed["row"] - 1) == list(expected.index) and listed["reason_1"].notna().all()


@pytest.mark.slow
def test_only_a_better_model_of_the_same_classes_is_promoted(fitted, faults, quick):
    table, new = faults(), faults(600, 1)
    blind = imbtk.ImbalancedClassifier(**quick, n_trials=0).fit(table[["width", "noise"]], table["fault"])
    binary = imbtk.ImbalancedClassifier(**quick, n_trials=0, pos_label="crack", objective="f1")
    for model in (blind, fitted, binary.fit(table[["width"]], table["fault"])):
        imbtk.log_model(model, "faults")
    with pytest.raises(InputError, match="no metric of a model of many classes"):
        imbtk.promote("faults", 1, new, require="recall>=0.5")
    with pytest.raises(InputError, match="is for two classes"):
        imbtk.promote("faults", 1, new, objective="f2")
    assert imbtk.promote("faults", 1, new, require="log_loss<=1.5").outcome == "promoted"
    assert imbtk.promote("faults", 2, new, allow_new_columns=True).outcome == "promoted"
    assert imbtk.promote("faults", 1, new).gates[-1]["verdict"] == "failed"
    assert imbtk.promote("faults", 3, new).gates[0]["verdict"] == "failed"
    with pytest.raises(InputError, match="rethreshold is for two classes, and this model has 3"):
        imbtk.rethreshold("models:/faults@champion", "f1")


def test_monitor_names_the_class_that_changed(fitted, faults):
    new = faults(1000, 1)
    calm = imbtk.monitor(imbtk.log_model(fitted).model_uri, new, report=False)
    recalls = recall_score(new["fault"], fitted.predict(new), average=None)
    assert not calm.alerts and [each["recall"] for each in calm.classes] == pytest.approx(recalls)
    assert calm.estimated["recall"] == pytest.approx(recalls.mean(), abs=0.05)

    # Cracks no longer show, and the labels come apart from the rows.
    rows = new.assign(width=new["width"] - 3 * (new["fault"] == "crack"), part=new.index)
    changed = imbtk.monitor(fitted, rows.drop(columns="fault"), labels=rows[["part", "fault"]], id="part")
    messages = {alert["kind"]: alert["message"] for alert in changed.alerts}
    assert "recall for 'crack'" in messages["recall"] and "'crack' for" in messages["class_shares"]
    page = load_text(f"runs:/{changed.run_id}/report.html")
    assert "&lt;b&gt;dent" in page and "<b>dent" not in page

    torn = pd.DataFrame({"part": [0, 0], "fault": ["<b>dent</b>", "fine"]})
    with pytest.raises(InputError, match="Keep one label for each"):
        imbtk.monitor(fitted, rows, labels=torn, id="part")


def test_compare_ranks_on_many_classes_though_some_folds_lack_one(faults, capsys):
    table = faults(240)
    table.loc[:3, "fault"] = "rust"
    table.to_csv("faults.csv", index=False)
    options = "--multiclass --trials 0 --outer-folds 5 --no-holdout --no-final-fit --export folds.csv"
    assert main(["compare", "faults.csv", *f"{QUICK} {options} --vary learner=logistic".split()]) == 0
    folds, shown = pd.read_csv("folds.csv"), capsys.readouterr().out
    value, low, high = map(float, re.search(r"single\(logistic\) +(\S+) +(\S+) to (\S+)", shown).groups())
    assert low < value < high and value == round(folds["balanced_accuracy"].mean(), 3) and "log loss" in shown


def test_repeated_positive_merges_labels_for_good(faults, capsys):
    table = faults()
    table.to_csv("faults.csv", index=False)
    options = f"{QUICK} --no-report --trials 0 --json --positive crack --positive <b>dent</b>"
    assert main(["train", "faults.csv", *options.split()]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["positive_label"] == "<b>dent</b> or crack"
    assert result["data"]["n_positive"] == (table["fault"] != "fine").sum()
    new = faults(100, 1)
    assert imbtk.evaluate(result["model_uri"], new).evaluation["n_positive"] == (new["fault"] != "fine").sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "every label as a class, pass --multiclass"),
        ("--multiclass --objective top=2%", "top=2% is for two classes"),
        ("--multiclass --positive crack", "Give one or the other"),
        ("--multiclass --storage sqlite:///study.db --study s", "cannot be shared"),
        ("--multiclass --target width", "from 2 to 100 classes"),
        ("--positive crack --positive dent", "--positive dent is not a label"),
    ],
)
def test_train_refuses_before_it_starts_a_run(options, message, faults, capsys):
    faults().to_csv("faults.csv", index=False)
    assert main(["train", "faults.csv", *options.split()]) == 2
    assert message in capsys.readouterr().err and not mlflow.search_runs(search_all_experiments=True).size


def test_what_needs_two_classes_is_refused_by_name(fitted):
    for name, call in {
        "`top=` is for two": lambda: imbtk.predict(fitted, "absent.csv", top=3),
        "`score_threshold=` is for two": lambda: imbtk.predict(fitted, "absent.csv", score_threshold=0.5),
    }.items():
        with pytest.raises(InputError, match=name):
            call()
