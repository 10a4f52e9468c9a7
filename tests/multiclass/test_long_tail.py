"""Classes of a row or two do not stop the training, and a new class does not stop the monitoring."""

import numpy as np
import pandas as pd
import pytest

import imbtk
from imbtk.errors import ImbtkWarning, InputError


def with_tail(table):
    table.loc[[5], "fault"], table.loc[[50, 51], "fault"] = "rust", "tear"
    return table


@pytest.mark.parametrize(
    "recipe",
    [
        {"pinned": {"ensembler.n_estimators": 2, "ensembler.n_rounds": 5, "splitter.n_splits": 3}},
        {
            "ensembler": "auto",
            "pinned": {"ensembler.members": ["logistic", "lightgbm"], "splitter.n_splits": 3},
        },
    ],
)
def test_small_classes_are_named_and_cost_the_others_little(faults, fitted, recipe):
    table, new = with_tail(faults()), faults(seed=1)
    with pytest.warns(ImbtkWarning, match="'rust' has only 1, 'tear' has only 2"):
        model = imbtk.ImbalancedClassifier(n_trials=0, random_state=0, **recipe).fit(
            table.iloc[:, :3], table["fault"]
        )
    assert {"rust", "tear"} < set(model.classes_)
    answers = model.predict_frame(new, reasons=1)
    assert answers["prediction"].isin(["rust", "tear"]).mean() < 0.01
    assert (answers["prediction"] == new["fault"]).mean() > fitted.score(new, new["fault"]) - 0.05
    assert answers["probability_rust"].mean() < 0.02
    one = model.model_.predict_one(new.iloc[0])
    assert one["probability_rust"] == pytest.approx(answers["probability_rust"][0], rel=1e-3)
    assert np.allclose(model.explain(new[:5]).sum(axis=1), answers["probability"][:5])
    assert imbtk.export(model, "model.onnx").largest_difference < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("split", [{}, {"time": "day"}, {"group": "day"}, {"outer_folds": 2}])
def test_every_way_of_splitting_goes_on(faults, quick, split):
    table = with_tail(faults()).assign(day=np.arange(400) // 10)
    table.loc[[398, 399], "fault"] = "warp"
    options = {"trials": 0, "report": "time" in split, "control": "time" in split}
    result = imbtk.train(table, "fault", multiclass=True, **split, **options, **quick)
    (warning,) = [w for w in result.warnings if w.code == "small-class"]
    assert all(repr(label) in warning for label in ("rust", "tear", "warp"))
    assert "report-failed" not in result.warning_codes and len(result.model.classes_) == 6


def test_two_classes_must_be_large_enough(faults):
    table = with_tail(faults().assign(fault="fine"))
    with pytest.raises(InputError, match="'tear' has only 2, and at least two classes need 3"):
        imbtk.ImbalancedClassifier().fit(table.iloc[:, :3], table["fault"])


@pytest.mark.parametrize("late", [False, True])
def test_a_new_class_is_an_alert(faults, fitted, late):
    rows = faults(seed=1).assign(part=np.arange(400))
    rows.loc[[3, 4, 5], "fault"] = "锈（新）"
    given = {"labels": pd.DataFrame(rows[["part", "fault"]]), "id": "part"} if late else {}
    result = imbtk.monitor(fitted, rows.drop(columns=["fault"] * late), report=late, **given)
    (alert,) = result.alerts
    assert alert["kind"] == "new_classes" and "'锈（新）' (3 rows)" in alert["message"]
    assert (
        result.data["n_labelled"] == 397
        and result.exit_status == 3
        and "report-failed" not in result.warning_codes
    )
