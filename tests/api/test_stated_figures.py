import numpy as np
import pandas as pd
import pytest

import imbtk
from imbtk.cli import main

LINEAR = {"ensembler": "single", "learner": "logistic"}


def test_a_guarantee_that_the_holdout_refutes_is_withdrawn():
    rng, day = np.random.default_rng(0), np.arange(6000)
    y = rng.random(len(day)) < 0.1
    # The signal fades where the holdout begins.
    table = pd.DataFrame({"day": day, "x": rng.normal(size=len(y)) + y * np.where(day < 4800, 3, 1), "y": y})
    result = imbtk.train(
        table, "y", time="day", objective="recall>=0.6@95%", trials=0, control=False, report=False, **LINEAR
    )
    assert result.metrics["recall"] < 0.4
    assert not result.guarantee["met"] and not imbtk.load_model(result.model_uri).guarantee["met"]
    codes = result.to_dict()
    assert "minimum-refuted" in codes["warning_codes"] and "minimum-guaranteed" not in codes["note_codes"]


@pytest.mark.slow
def test_the_summary_shows_what_rethreshold_would_give(capsys):
    table = imbtk.demo_table()
    test = imbtk.demo_table(seed=1)
    result = imbtk.train(table, "fraud", test_data=test, trials=0, control=False, report=False, **LINEAR)
    assert [point["objective"] for point in result.operating_points] == [
        "g_mean",
        "f1",
        "top=1%",
        "recall>=0.95",
    ]
    f1 = imbtk.evaluate(imbtk.rethreshold(result.model_uri, "f1").model, test).metrics
    assert result.operating_points[1] == pytest.approx(
        {"objective": "f1", **{name: f1[name] for name in ("recall", "precision", "flagged_rate")}}
    )
    table.to_csv("demo.csv", index=False)
    main(["train", "demo.csv", "--trials", "0", "--no-control", "--no-report", "--ensembler", "single"])
    assert "g_mean (this model)" in capsys.readouterr().out


def test_score_takes_merged_labels_for_one_class():
    y = np.tile(["no", "maybe", "no", "maybe", "yes"], 40)
    X = np.random.default_rng(0).normal(size=(len(y), 1)) + 20 * (y == "yes")[:, None]
    assert imbtk.ImbalancedClassifier(pos_label="yes", n_trials=0, **LINEAR).fit(X, y).score(X, y) == 1
