import numpy as np
import pandas as pd
import pytest

import imbtk
from imbtk.errors import InputError

QUICK = {
    "trials": 0,
    "control": False,
    "report": False,
    "ensembler": "single",
    "learner": "logistic",
    "positive": 1,
}


def study(cases, controls, seed=0):
    y = np.repeat([1, 0], [cases, controls])
    X = np.random.default_rng(seed).normal(size=(len(y), 2)) + np.outer(y, [2, 0])
    return pd.DataFrame(X, columns=["marker", "noise"]).assign(ill=y)


def test_the_metrics_and_the_profile_are_those_of_the_population():
    result = imbtk.train(study(500, 1500), "ill", prevalence="1%", **QUICK)
    recall, specificity = result.metrics["recall"], result.metrics["specificity"]
    flagged = 0.01 * recall + 0.99 * (1 - specificity)
    assert result.metrics["precision"] == pytest.approx(0.01 * recall / flagged, rel=0.01)
    population = study(100, 9900, seed=1)
    assert result.model.predict_frame(population)["probability"].mean() == pytest.approx(0.01, rel=0.25)
    assert not imbtk.monitor(result.model, population.drop(columns="ill"), report=False).alerts
    assert not result.model.training_rows.sampled
    again = imbtk.retrain(result.model_uri, study(500, 500, seed=2), control=False, report=False)
    assert again.model.settings["prevalence"] == 0.01


def test_a_table_beyond_memory_is_weighted_in_the_same_way():
    study(4000, 76_000).to_parquet("study.parquet")
    result = imbtk.train("study.parquet", "ill", prevalence=0.001, memory="5MB", **QUICK)
    assert "out-of-core" in result.to_dict()["note_codes"]
    recall, flagged = result.metrics["recall"], result.metrics["flagged_rate"]
    assert result.metrics["precision"] * flagged / recall == pytest.approx(0.001, rel=0.05)


@pytest.mark.parametrize("given", ["5", "0", "100%", "1 in 1000", "nan"])
def test_what_is_no_fraction_is_refused(given):
    with pytest.raises(InputError, match="`prevalence=` is a fraction between 0 and 1"):
        imbtk.train(study(50, 50), "ill", prevalence=given)


def test_many_classes_are_told_to_use_weights():
    with pytest.raises(InputError, match=r"is for two classes.*`weight=`"):
        imbtk.ImbalancedClassifier(prevalence=0.1).fit(np.arange(90.0)[:, None], np.arange(90) % 3)
