import json
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

import imbtk
from imbtk.cli import main
from imbtk.errors import InputError

FIXTURES = Path(__file__).parents[1] / "fixtures"
BARE = {"control": False, "report": False}
QUICK = {"ensembler": "single", "learner": "logistic", "trials": 0, **BARE}


@pytest.mark.slow
def test_retraining_on_the_same_rows_gives_the_same_model():
    table = imbtk.demo_table(800)
    recipe = {"pinned": {"ensembler.n_rounds": 5}, "objective": "f2", "seed": 3, "drop": "hour"}
    first = imbtk.train(table, "fraud", trials=3, **recipe, **BARE)
    again = imbtk.retrain(first.model_uri, table, **BARE)
    assert again.best_params == first.best_params and again.n_trials == 0
    assert again.model.predict_frame(table).equals(first.model.predict_frame(table))
    assert mlflow.get_run(again.run_id).data.params["run.source"] == first.model_uri
    assert imbtk.retrain(first.model, table, trials=2, **BARE).n_trials == 2


@pytest.mark.slow
def test_the_command_repeats_roles_and_reading_options(capsys):
    def write(name, seed, **more):
        table = imbtk.demo_table(600, seed).assign(shop=np.arange(600) % 3, kunde=np.arange(600) // 4, **more)
        table = table.rename(columns={"amount": "Größe"})
        header, *lines = table.to_csv(index=False, sep="!").splitlines()
        lines.insert(0, "units")
        if name == "old.txt":
            lines.insert(300, "subtotal")
        Path(name).write_text("\n".join([header, *lines]), "cp1252")

    write("old.txt", 0)
    write("new.txt", 1, reviewed=np.arange(600) % 2)
    reading = {"separator": "!", "encoding": "cp1252", "skip_lines": [2, 302], "categorical": "shop"}
    roles = {"group": "kunde", "id": "payment_id", "real_example": False}
    first = imbtk.train("old.txt", "fraud", register="fraud", **roles, **reading, **QUICK)
    assert main(["retrain", "models:/fraud/1", "new.txt", "--register=fraud", "--no-report", "--json"]) == 0
    result, model = json.loads(capsys.readouterr().out), imbtk.load_model("models:/fraud@challenger")
    assert (result["version"], result["data"]["n_rows"]) == (2, 600)
    assert model.schema.describe()[:-1] == first.model.schema.describe()
    assert model.schema.roles.drop == ("reviewed",) and model.settings["real_example"] is False
    assert "--separator '!' " in " ".join(result["notes"]).replace(",", " ")


def test_the_positive_label_stays_and_a_lost_column_is_named():
    first = imbtk.train(imbtk.demo_table(600), "fraud", drop="hour", **QUICK)
    table = imbtk.demo_table(600, 1).drop(columns=["hour", "channel"])
    table["fraud"] = table["fraud"].map({"yes": "no", "no": "yes"})
    result = imbtk.retrain(first.model, table, **BARE)
    assert result.positive_label == "yes" and any("lacks 'channel'" in text for text in result.warnings)


@pytest.mark.slow
def test_a_format_1_blend_is_retrained():
    old = imbtk.load_model(FIXTURES / "format_1" / "auto")
    table = pd.concat([pd.read_csv(FIXTURES / "format_1" / "rows.csv")] * 8, ignore_index=True)
    table["amount"] = np.linspace(-2, 2, len(table))
    result = imbtk.retrain(old, table.assign(y=np.where(table["amount"] > 1.2, "fraud", "fine")), **BARE)
    assert result.recipe == "auto" and result.model.schema.inputs == old.schema.inputs
    assert result.best_params["ensembler.members"] == "lightgbm,logistic,self_paced"


@pytest.mark.slow
def test_config_takes_a_model():
    table = imbtk.demo_table(600)
    first = imbtk.train(table, "fraud", objective="mcc", register="fraud", **QUICK)
    result = imbtk.train(table, "fraud", config="models:/fraud/1", trials=0, **BARE)
    assert result.model.recipe == first.model.recipe
    board = imbtk.compare(table, "fraud", config="models:/fraud/1", trials=0, outer_folds=2, report=False)
    assert {entry.name for entry in board.leaderboard} == {"models:/fraud/1: single(logistic)", "control"}


@pytest.mark.slow
def test_a_refitted_model_learns_from_all_rows_and_says_what_its_figures_are():
    table = imbtk.demo_table(600).assign(day=np.arange(600))
    plain = imbtk.train(table, "fraud", time="day", **QUICK)
    result = imbtk.train(table, "fraud", time="day", refit=True, **QUICK | {"report": True})
    model = imbtk.load_model(result.model_uri)
    assert result.metrics == plain.metrics and model.threshold == result.best_params["threshold"]
    assert imbtk.evaluate(model, table).n_trained_on == 600 and model.training_rows.last_time == 599
    on_all = imbtk.train(table, "fraud", time="day", outer_folds=2, **QUICK).model
    # They differ only in the few negatives that each keeps from its fit.
    refit, whole, part = (each.predict_frame(table)["score"] for each in (model, on_all, plain.model))
    assert (refit - whole).abs().mean() < (part - whole).abs().mean() / 3
    assert model.evaluation["refitted"] and not plain.model.evaluation["refitted"]
    page = mlflow.artifacts.load_text(f"runs:/{result.run_id}/report.html")
    assert all("describe the procedure" in text for text in (page, result.summary))
    with pytest.raises(InputError, match="no holdout"):
        imbtk.train(table, "fraud", refit=True, outer_folds=2, **QUICK)


@pytest.mark.slow
def test_a_classifier_goes_through_promote_and_retrain():
    table = pd.concat([imbtk.demo_table(700, seed) for seed in (0, 1)], ignore_index=True)
    table = table.assign(customer=np.arange(1400) // 2, size=1.0 + np.arange(1400) % 3)
    own = table[:700]
    classifier = imbtk.ImbalancedClassifier("single", "logistic", n_trials=0, random_state=0)
    X = own.drop(columns=["fraud", "customer", "size"])
    classifier.fit(X, own["fraud"], sample_weight=own["size"], groups=own["customer"])
    logged = imbtk.log_model(classifier, register="fraud")
    assert imbtk.predict(logged.model_uri, X).equals(classifier.predict_frame(X))
    assert mlflow.get_run(logged.run_id).data.params["data.target"] == "fraud"

    table.to_csv("all.csv", index=False)  # the label is not its last column
    decision = imbtk.promote("fraud", logged.version, "all.csv", require="roc_auc>=0.7")
    assert (decision.outcome, decision.data["n_seen_rows"]) == ("promoted", 700)
    roles = imbtk.retrain("models:/fraud@champion", "all.csv", **BARE).model.schema.roles
    assert (roles.target, roles.group, roles.weight) == ("fraud", "customer", "size")


def test_a_classifier_fitted_on_arrays_knows_its_rows_and_times(signal):
    X, y = signal
    classifier = imbtk.ImbalancedClassifier("single", "logistic", n_trials=0).fit(X, y, time=np.arange(1000))
    table = pd.DataFrame(X).add_prefix("x").assign(label=y, time=np.arange(1000))
    model = imbtk.load_model(imbtk.log_model(classifier, target="label").model_uri)
    assert imbtk.evaluate(model, table).n_trained_on == 1000
    assert (model.predict(X) == classifier.predict(X)).all()


def test_log_model_refuses_what_is_not_a_fitted_classifier():
    with pytest.raises(InputError, match="on which fit was called"):
        imbtk.log_model(imbtk.ImbalancedClassifier())
