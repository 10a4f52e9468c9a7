from pathlib import Path

import numpy as np
import pytest

import imbtk
from imbtk.cli import main

RELEASE = Path(__file__).parents[1] / "fixtures" / "release_0_1"
QUICK = {"ensembler": "single", "learner": "logistic", "trials": 0, "control": False, "report": False}


def test_the_objective_the_lift_and_the_stored_figures(capsys):
    trained = imbtk.train(imbtk.demo_table(4000), "fraud", objective="top=5%", **QUICK)
    new = imbtk.demo_table(10_000, 1)
    result = imbtk.evaluate(trained.model_uri, new)
    highest = imbtk.predict(trained.model, new)["score"].nlargest(500).index
    found = (new["fraud"][highest] == "yes").sum() / 500
    assert result.evaluation["objective"]["value"] == pytest.approx(found)
    assert result.lift["top"] == pytest.approx(found / 0.05)
    assert result.lift["precision"] == pytest.approx(result.metrics["precision"] / 0.05)
    assert result.stored["metrics"] == trained.metrics and result.outside == [] == result.warnings

    new.assign(fraud=np.random.default_rng(0).permutation(new["fraud"])).to_csv("changed.csv", index=False)
    assert main(["evaluate", trained.model_uri, "changed.csv"]) == 0
    printed = capsys.readouterr()
    line = next(line for line in printed.out.splitlines() if "recall in the top 5% (objective)" in line)
    assert f"{trained.evaluation['objective']['value']:.3f}" in line and "Lift over chance" in printed.out
    assert "recall in the top 5% is 0.0" in printed.err and "below the stored interval" in printed.err
    assert "may be chance" not in printed.err


def test_a_floor_that_is_clearly_missed_is_named():
    model = imbtk.train(imbtk.demo_table(), "fraud", objective="recall>=0.9", **QUICK).model
    new = imbtk.demo_table(2000, 1)
    warnings = imbtk.evaluate(model, new.assign(amount=new["amount"] / 100, failed_attempts=0)).warnings
    assert any("clearly miss the model's floor" in warning for warning in warnings)


def test_format_1_models(capsys):
    rows = RELEASE / "payments.csv"
    result = imbtk.evaluate(RELEASE / "models" / "default", rows)
    assert result.stored["kind"] == "holdout" and result.evaluation["objective"]["text"] == result.objective
    assert main(["evaluate", str(RELEASE / "models" / "default"), str(rows)]) == 0
    assert f"{result.stored['metrics']['brier']:.3f}" in capsys.readouterr().out
    assert imbtk.evaluate(RELEASE / "models" / "rethresholded", rows).stored is None
