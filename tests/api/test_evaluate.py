from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import imbtk
from imbtk.api.evaluate import outside_stored
from imbtk.cli import main
from imbtk.errors import InputError
from imbtk.metrics import Evaluation

RELEASE = Path(__file__).parents[1] / "fixtures" / "release_0_1"
QUICK = {"ensembler": "single", "learner": "logistic", "trials": 0, "control": False, "report": False}


@pytest.mark.slow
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
    assert (
        f"{trained.evaluation['objective']['value']:.3f}" in line and "choosing rows at random" in printed.out
    )
    assert "recall in the top 5% is 0.0" in printed.err and "below the stored interval" in printed.err
    assert "may be chance" not in printed.err


def test_a_floor_that_is_clearly_missed_is_named():
    model = imbtk.train(imbtk.demo_table(), "fraud", objective="recall>=0.9", **QUICK).model
    new = imbtk.demo_table(2000, 1)
    warnings = imbtk.evaluate(model, new.assign(amount=new["amount"] / 100, failed_attempts=0)).warnings
    assert any("clearly miss the model's minimum" in warning for warning in warnings)


def test_format_1_models(capsys):
    rows = RELEASE / "payments.csv"
    result = imbtk.evaluate(RELEASE / "models" / "default", rows)
    assert result.stored["kind"] == "holdout" and result.evaluation["objective"]["text"] == result.objective
    assert main(["evaluate", str(RELEASE / "models" / "default"), str(rows)]) == 0
    assert f"{result.stored['metrics']['brier']:.3f}" in capsys.readouterr().out
    assert imbtk.evaluate(RELEASE / "models" / "rethresholded", rows).stored is None


def codes(notes):
    return [note.code for note in notes]


@pytest.mark.parametrize(
    ("recall", "expected"), [(0.85, []), (0.65, ["within-chance"]), (0.4, ["outside-stored-interval"])]
)
def test_only_a_difference_beyond_the_noise_of_both_samples_is_a_warning(recall, expected):
    then, now = (
        Evaluation("holdout", 1000, 50, {"recall": value}, {"recall": [value - 0.12, value + 0.1]}, {})
        for value in (0.8, recall)
    )
    assert codes(outside_stored(vars(then), now).values()) == expected


def test_a_sample_by_class_is_named_and_weights_give_the_populations_figures():
    model = imbtk.train(imbtk.demo_table(), "fraud", prevalence="5%", **QUICK).model
    whole = imbtk.demo_table(4000, 1)
    sample = whole[(whole["fraud"] == "yes") | (np.arange(4000) % 4 == 0)]
    assert "sampled-by-class" in codes(imbtk.evaluate(model, sample).warnings)
    weight = np.where(sample["fraud"] == "yes", 1, 4)
    result = imbtk.evaluate(model, sample.assign(w=weight), weight="w")
    flagged = model.predict(sample) == "yes"
    precision = np.average(sample["fraud"][flagged] == "yes", weights=weight[flagged])
    assert result.metrics["precision"] == pytest.approx(precision) and result.warnings == []
    assert f"at {round(1 / precision - 1, 1):g} false alarms" in result.summary and result.n_trained_on == 0
    with pytest.raises(InputError, match="audit_weight"):
        imbtk.evaluate(model, sample, weight="audit_weight")
    reviewed = whole.assign(
        fraud=whole["fraud"].where((whole["fraud"] == "yes") | (np.arange(4000) % 2 == 0))
    )
    assert "labels-not-a-fair-sample" in codes(imbtk.evaluate(model, reviewed).warnings)


@pytest.mark.slow
def test_a_budget_in_each_period_from_training_to_new_rows():
    table = imbtk.demo_table(6000).assign(
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(6000) // 100, "D")
    )
    old, new = table[:4000], table[4000:]
    trained = imbtk.train(old, "fraud", time="day", objective="top=5/1d", **QUICK)
    assert trained.evaluation["confusion"]["tp"] + trained.evaluation["confusion"]["fp"] == 5 * 8
    top = (
        new.assign(score=trained.model.predict_frame(new)["score"])
        .sort_values("score")
        .groupby("day")
        .tail(5)
    )
    assert imbtk.evaluate(trained.model, new).metrics["precision"] == (top["fraud"] == "yes").mean()
    weekly = imbtk.rethreshold(trained.model_uri, "top=70/1w")
    assert weekly.out_of_fold_metrics["flagged_rate"] == pytest.approx(0.1, abs=0.005)
    with pytest.raises(InputError, match="needs their time column"):
        imbtk.evaluate(trained.model, new.drop(columns="day"))
    for options, problem in (
        ({"objective": "top=5/1d"}, "trained with `time=`"),
        ({"objective": "top=5/7", "time": "day"}, "like top=5/1w"),
        ({"objective": "top=5/1d", "time": "day", "prevalence": "1%"}, "not `prevalence=`"),
    ):
        with pytest.raises(InputError, match=problem):
            imbtk.train(old, "fraud", **options, **QUICK)
