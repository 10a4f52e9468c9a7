"""Training and evaluating in passes, against scikit-learn's figures for the model's own predictions."""

import json
from pathlib import Path

import mlflow
import numpy as np
import pytest
from sklearn import metrics

import imbtk
from imbtk.cli import main
from imbtk.cli._project import command_line
from imbtk.data.schema import Roles, read_training
from imbtk.errors import InputError


def recomputed(model, rows, weight=None):
    scored, y = model.predict_frame(rows), rows["fraud"] == "yes"
    flagged, weighted = scored["prediction"] == "yes", {"sample_weight": weight}
    return {
        "roc_auc": metrics.roc_auc_score(y, scored["score"], **weighted),
        "average_precision": metrics.average_precision_score(y, scored["score"], **weighted),
        "precision": metrics.precision_score(y, flagged, **weighted),
        "recall": metrics.recall_score(y, flagged, **weighted),
        "mcc": metrics.matthews_corrcoef(y, flagged, **weighted),
        "brier": metrics.brier_score_loss(y, scored["probability"], **weighted),
    }


def assert_figures(result, expected):
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_figures_are_those_of_every_held_out_row(trained, payments):
    held = payments[read_training(payments, Roles(target="fraud")).rows.hashes < 0.2 * 2**64]
    assert trained.evaluation["n_rows"] == len(held) and trained.data["n_rows"] == 60_000
    assert_figures(trained, recomputed(trained.model, held))
    assert "was read piece by piece" in trained.notes[0]


def test_the_threshold_and_probabilities_are_for_the_whole_table(trained, payments):
    scored = trained.model.predict_frame(payments)
    assert (scored["prediction"] == "yes").mean() == pytest.approx(0.02, rel=0.1)
    assert scored["probability"].mean() == pytest.approx((payments["fraud"] == "yes").mean(), rel=0.05)
    assert trained.model.explain(payments.head(1))["baseline"][0] < 0.015
    assert not imbtk.monitor(trained.model, payments, report=False).alerts


@pytest.mark.slow
def test_evaluating_in_passes_gives_what_memory_gives(trained, folder):
    passes, whole = (imbtk.evaluate(trained.model, folder, memory=size) for size in ("10MB", "2GB"))
    for name, value in whole.metrics.items():  # Out of core, only the slope is approximate.
        assert passes.metrics[name] == pytest.approx(value, rel=1e-4 if name == "calibration_slope" else 1e-6)
    assert passes.metrics.keys() == whole.metrics.keys() and passes.lift == pytest.approx(whole.lift)
    assert passes.evaluation["confusion"] == whole.evaluation["confusion"]
    assert passes.n_trained_on == whole.n_trained_on == trained.data["n_sampled_rows"] < 17_000
    for name in ("roc_auc", "average_precision", "precision", "recall"):
        low, high = whole.evaluation["intervals"][name]
        assert passes.evaluation["intervals"][name] == pytest.approx([low, high], abs=0.2 * (high - low))


@pytest.mark.slow
def test_the_command_with_time_weights_costs_a_control_and_a_report(payments, capsys):
    payments.to_csv("payments.csv", index=False)
    given = {
        "target": "fraud",
        "time": "on",
        "weight": "stake",
        "drop": "card",
        "memory": "10MB",
        "json": "true",
    }
    given |= {
        "objective": "cost=amount:5",
        "trials": "0",
        "set": "splitter.n_splits=2,ensembler.n_estimators=3",
    }
    assert (
        main(command_line(["train", "payments.csv", *(w for k, v in given.items() for w in (f"--{k}", v))]))
        == 0
    )
    result = json.loads(capsys.readouterr().out)
    model, held = imbtk.load_model(result["model_uri"]), payments[48_000:]
    expected = recomputed(model, held, held["stake"])
    assert {name: result["metrics"][name] for name in expected} == pytest.approx(expected, abs=1e-9)
    flagged, fraud = model.predict(held) == "yes", held["fraud"] == "yes"
    cost = (held["stake"] * np.where(fraud, ~flagged * held["amount"], 5 * flagged)).sum()
    assert result["evaluation"]["costs"]["cost"] == pytest.approx(cost)
    assert "(--memory)" in result["notes"][0] and result["control"] and model.training_rows.sampled
    page = Path(mlflow.artifacts.download_artifacts(f"runs:/{result['run_id']}/report.html")).read_text()
    assert "Measured on 12,000 rows" in page and "made from a sample of" in page and "Why these rows" in page


@pytest.mark.slow
def test_retraining_with_test_data_that_is_large_too(trained, payments, folder, cut, tmp_path):
    new = payments.assign(amount=payments["amount"] + 1)
    given = {"test_data": cut(new, tmp_path / "new"), "memory": "10MB", "control": False, "report": False}
    result = imbtk.retrain(trained.model, folder, **given)
    assert result.evaluation["n_rows"] == result.data["n_training_rows"] == 60_000
    assert_figures(result, recomputed(result.model, new))


@pytest.mark.slow
def test_comparing_on_the_sample(folder, quick):
    given = {name: quick[name] for name in ("target", "memory", "trials", "report", "jobs", "drop", "pinned")}
    with pytest.raises(InputError, match="The sampler smote"):
        imbtk.compare(folder, vary={"sampler": ["smote"]}, **given)
    result = imbtk.compare(folder, vary={"learner": ["logistic"]}, ensembler="single", outer_folds=2, **given)
    # At the sample's own prevalence of 3%, it would be twice as much.
    assert all(entry.metrics["brier"] < 0.011 for entry in result.leaderboard)
    assert result.winner.evaluation["n_rows"] == pytest.approx(12_000, abs=300)


def test_a_promotion_leaves_out_the_negatives_beside_the_sampled_rows(trained, payments):
    rows, training_rows = trained.model.schema.labelled(payments).rows, trained.model.training_rows
    assert (~training_rows.training_side(rows)).sum() == pytest.approx(trained.evaluation["n_rows"], abs=20)
    new = trained.model.schema.labelled(payments.assign(stake=0)).rows
    assert not training_rows.training_side(new).any()


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"sampler": "smote"}, "The sampler smote needs all rows"),
        ({"outer_folds": 3}, "`outer_folds=` would score every row"),
        ({"objective": "precision>=0.5@95%"}, "cannot certify"),
        ({"pinned": {"threshold": 0.5}}, "cannot be pinned"),
    ],
)
def test_an_unfit_recipe_is_refused_before_the_first_pass(given, reason, folder, quick):
    stages = []
    with pytest.raises(InputError, match=f"more than 10 MB.*{reason}"):
        imbtk.train(folder, **quick | given, progress=lambda stage, *_: stages.append(stage))
    assert not stages


@pytest.mark.slow
def test_a_threshold_on_few_sampled_negatives_is_warned_of(folder, quick, trained):
    result = imbtk.train(folder, **quick, objective="top=0.05%", refit=True)
    assert any("threshold is imprecise" in warning for warning in result.warnings) and not trained.warnings
    assert len(result.model.training_rows.rows) == pytest.approx(20_000, abs=500)


@pytest.mark.slow
def test_segments_are_measured_on_a_weighted_sample(trained, folder, payments):
    result = imbtk.evaluate(trained.model, folder, memory="10MB", segment="shop")
    web = next(each for each in result.segments if each["value"] == "web")
    expected = recomputed(trained.model, payments[payments["shop"] == "web"])
    assert "segments-on-sample" in result.note_codes
    assert web["metrics"]["recall"] == pytest.approx(expected["recall"])  # the sample has every positive
    assert web["intervals"]["precision"][0] < expected["precision"] < web["intervals"]["precision"][1]
