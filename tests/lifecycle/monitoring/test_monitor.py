"""`imbtk monitor`, with stored models, late labels and its run."""

import json
import warnings
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import imbtk
from imbtk.cli import main
from imbtk.errors import ImbtkWarning, InputError
from imbtk.runtime.storage import read_model, write_model

RELEASE = Path(__file__).parents[2] / "fixtures" / "release_0_1"
QUICK = {"ensembler": "single", "learner": "logistic", "trials": 0, "control": False, "report": False}


@pytest.fixture(scope="module")
def kept():
    return {}


@pytest.fixture
def stored(kept, payments, tmp_path_factory):
    """The folder of a model with an id and a time."""
    if not kept:
        result = imbtk.train(
            payments(4000, 0, "2024-01-01", 365), "fraud", id="payment_id", time="paid", **QUICK
        )
        kept["folder"] = tmp_path_factory.mktemp("stored") / "model"
        write_model(result.model, kept["folder"])
    return str(kept["folder"])


@pytest.mark.slow
def test_the_command_exits_with_3_on_an_alert_and_logs_a_run(stored, payments, capsys):
    table = payments(2000, 1).drop(columns="fraud")
    table.to_csv("same.csv", index=False)
    assert main(["monitor", stored, "same.csv", "--every", "1w", "--no-report"]) == 0
    assert capsys.readouterr().out.startswith("No alert on 2,000 rows.")

    table.loc[table["paid"] >= "2025-01-27", "amount"] *= 100
    table.to_csv("changed.csv", index=False)
    assert main(["monitor", stored, "changed.csv", "--every", "1w", "--json"]) == 3
    result = json.loads(capsys.readouterr().out)
    first = result["alerts"][0]
    assert (first["kind"], first["column"], first["periods"]) == ("drift", "amount", ["2025-01-27"])
    assert result["metrics"] is None and 0 < result["estimated"]["precision"] < 1

    client, run = mlflow.MlflowClient(), mlflow.get_run(result["run_id"])
    assert run.info.status == "FINISHED" and run.data.tags["imbtk.monitor"] == "alert"
    steps = sorted(
        client.get_metric_history(run.info.run_id, "period_n_alerts"), key=lambda point: point.step
    )
    assert [point.value > 0 for point in steps] == [False, False, False, True]
    assert {file.path for file in client.list_artifacts(run.info.run_id)} == {"report.html", "result.json"}

    ignoring = imbtk.monitor(stored, "changed.csv", every="1w", ignore="Amount,hour", report=False)
    assert ignoring.alerts and not any(alert["column"] for alert in ignoring.alerts)


def test_late_labels_are_joined_by_id(stored, payments):
    table = payments(3000, 1)
    known = table[table["paid"] < "2025-01-27"]
    pending = table.drop(known.index).assign(fraud=None).head(50)
    strangers = payments(100, 2)
    labels = pd.concat([known, known.head(5), pending, strangers])[["fraud", "payment_id"]]
    labels.sample(frac=1, random_state=0).to_csv("labels.csv", index=False)
    result = imbtk.monitor(stored, table.drop(columns="fraud"), labels="labels.csv", every="1w", report=False)

    scored, y = imbtk.predict(stored, known), known["fraud"]
    assert result.metrics["recall"] == metrics.recall_score(y, scored["prediction"], pos_label="yes")
    assert result.metrics["precision"] == metrics.precision_score(y, scored["prediction"], pos_label="yes")
    assert result.metrics["roc_auc"] == pytest.approx(metrics.roc_auc_score(y == "yes", scored["score"]))
    assert result.data["unlabelled_share"] == pytest.approx(1 - len(known) / 3000)
    assert [period["unlabelled_share"] for period in result.periods] == [0, 0, 0, 1]
    assert result.periods[-1]["metrics"] is None
    assert not result.alerts and not result.warnings


def test_only_labels_show_a_new_pattern(stored, payments):
    table = payments(3000, 1)
    table["fraud"] = np.random.default_rng(0).permutation(table["fraud"])
    assert not imbtk.monitor(stored, table.drop(columns="fraud"), report=False).alerts
    assert [alert["kind"] for alert in imbtk.monitor(stored, table, report=False).alerts] == [
        "recall",
        "precision",
    ]


def test_labels_that_would_mislead_bring_a_warning(stored, payments):
    table = payments(2000, 1)
    flagged = imbtk.predict(stored, table)["prediction"] == "yes"

    def warned(labels, rows=table):
        return " ".join(imbtk.monitor(stored, rows, labels=labels, report=False).warnings)

    assert "not a fair sample" in warned(table[flagged])
    assert "Every label is positive" in warned(table[table["fraud"] == "yes"])
    assert "None of the labels" in warned(payments(100, 2))
    training = payments(4000, 0, "2024-01-01", 365)
    assert "was trained on" in warned(training, training)


def test_a_model_without_roles_is_told_its_id_and_time(model, payments):
    table = payments(1000, 1)
    labels = table[["payment_id", "fraud"]].rename(columns={"fraud": "outcome"})
    with pytest.raises(InputError, match=r"no id column.*`id='payment_id'`"):
        imbtk.monitor(model, table, labels=labels)
    with pytest.raises(InputError, match="no time column"):
        imbtk.monitor(model, table, every="1w")
    result = imbtk.monitor(
        model, table, labels=labels, id="payment_id", every="1w", time="paid", report=False
    )
    assert len(result.periods) == 4 and result.evaluation["n_positive"] == 50


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (lambda t: {"every": 7}, "'paid' holds dates"),
        (lambda t: {"every": "1w", "time": "hour"}, "'hour' holds numbers"),
        (lambda t: {"every": "1w", "time": "channel"}, "not a number or a date"),
        (lambda t: {"every": 1e-3, "time": "amount", "data": imbtk.demo_table(2000)}, "over 1,000 periods"),
        (lambda t: {"time": "paid"}, "Give `every=` too"),
        (lambda t: {"id": "payment_id"}, "Give `labels=` too"),
        (lambda t: {"ignore": "amont"}, "not one of the model's input columns"),
        (lambda t: {"data": t.head(0)}, "has no rows"),
        (lambda t: {"data": t.drop(columns="amount")}, "lacks the column 'amount'"),
        (lambda t: {"data": t.drop(columns="payment_id"), "labels": t}, "no column 'payment_id'"),
        (lambda t: {"labels": t.drop(columns="fraud")}, "no column 'fraud'"),
        (lambda t: {"labels": t.assign(fraud="maybe")}, "'maybe' is neither"),
        (lambda t: {"labels": t.assign(payment_id=None)}, "a label has no 'payment_id'"),
        (
            lambda t: {"labels": pd.concat([t, t.head(1).assign(fraud="yes")])},
            "more than one class.*'P1-000001'",
        ),
        (lambda t: {"weight": "w"}, "no column 'w'"),
        (lambda t: {"weight": "w", "data": t.assign(w=None)}, "must be a weight of zero or more"),
        (lambda t: {"weight": "hour", "data": t.drop(columns="fraud")}, "is for labelled rows"),
        (lambda t: {"reference": t.head(10)}, "100 rows or more"),
    ],
)
def test_refusals(stored, payments, given, message):
    table = payments(200, 1)
    with pytest.raises(InputError, match=message):
        imbtk.monitor(stored, **{"data": table} | given(table))


def test_a_released_model_is_monitored_against_a_reference():
    uri, training = RELEASE / "models" / "default", RELEASE / "payments.csv"
    table = pd.read_csv(RELEASE / "later.csv").drop(columns="fraud")
    with pytest.raises(InputError, match="`reference=`"):
        imbtk.monitor(uri, table)
    for reference, rows in ((training, table), (table[:200], table[200:])):
        assert not imbtk.monitor(uri, rows, reference=reference, report=False).alerts
        changed = imbtk.monitor(uri, rows.assign(visits=None), reference=reference, report=False)
        assert changed.alerts[0]["column"] == "visits"


def test_a_profile_of_format_2_notices_the_rate_of_positives(look):
    release = RELEASE.with_name("release_0_2")
    model, table = imbtk.load_model(release / "models" / "default"), pd.read_csv(release / "later.csv")
    positives = table[table["fraud"] == model.positive_label]
    assert "positive_rate" not in [alert["kind"] for alert in look(model, table).alerts]
    assert "positive_rate" in [
        alert["kind"] for alert in look(model, pd.concat([table, *[positives] * 9])).alerts
    ]


def test_a_prevalence_makes_the_profile_the_population_s(look):
    table = imbtk.demo_table(10_000)
    sample = table[(table["fraud"] == "yes") | (table.index % 10 == 0)]
    model = imbtk.train(sample, "fraud", prevalence="5%", **QUICK).model
    findings = look(model, imbtk.demo_table(5000, 1))
    assert not findings.alerts and not findings.warnings


def test_a_server_s_log_is_monitored_as_its_labels_come_in(model, tmp_path):
    table = imbtk.demo_table(2000, 1).rename(columns={"fraud": "y"})
    log = table.join(model.predict_frame(table)).assign(model_version=1, served_at=pd.Timestamp("2025-01-01"))
    (tmp_path / "log").mkdir()
    log[:1000].assign(y=None).to_parquet(tmp_path / "log" / "part-0.parquet")
    log[1000:].to_parquet(tmp_path / "log" / "part-1.parquet")
    result = imbtk.monitor(model, tmp_path / "log", time="served_at", every="1d", report=False)
    assert result.data["n_labelled"] == 1000 and not result.alerts and not result.warnings


def test_the_profile_is_stored_and_holds_no_value_of_a_row(fit, tmp_path):
    X = np.random.default_rng(0).normal(size=(400, 3))
    model = fit(X, X[:, 0] > 1)
    write_model(model, tmp_path / "model")
    profile = read_model(tmp_path / "model").profile
    np.testing.assert_equal(vars(profile), vars(model.profile))
    assert not np.isin(profile.cuts, X).any()
    # Nine deciles, with a hundredth cut off at either end.
    np.testing.assert_allclose(profile.shares[0, 1:13], [0.01, 0.09, *[0.1] * 8, 0.09, 0.01])


def test_the_order_of_the_rows_leaves_the_bins_alone(fit):
    X = np.random.default_rng(0).normal(size=(60_000, 1))
    first, second = (fit(rows, rows[:, 0] > 2).profile for rows in (X, X[::-1]))
    np.testing.assert_array_equal(first.cuts, second.cuts)


def test_predict_warns_of_gross_changes_but_not_on_a_few_rows(stored, payments, capsys):
    table, model = payments(1000, 1), imbtk.load_model(stored)
    broken = table.assign(amount=100 * table["amount"], distance_km=np.nan)
    with warnings.catch_warnings(action="error", category=ImbtkWarning):
        for rows in (table, table.assign(amount=2 * table["amount"]), broken.head(20)):
            imbtk.predict(model, rows)
    with pytest.warns(ImbtkWarning) as caught:
        model.predict_frame(broken)
    assert sorted(str(warning.message).split()[1] for warning in caught) == ["'amount'", "'distance_km'"]

    broken.to_csv("broken.csv", index=False)
    assert main(["predict", stored, "broken.csv", "--output", "scores.csv"]) == 0
    said = capsys.readouterr().err
    assert "'amount' is unlike the training data" in said and "'distance_km' is missing in 100%" in said


def test_predict_judges_a_sorted_file_as_a_whole(stored, payments):
    payments(120_000, 1).sort_values("amount").to_parquet("sorted.parquet")
    with warnings.catch_warnings(action="error", category=ImbtkWarning):
        assert len(imbtk.predict(stored, "sorted.parquet")) == 120_000
