"""`rethreshold` for another population."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binomtest, norm

import imbtk
from imbtk.errors import InputError

LINEAR = {"ensembler": "single", "learner": "logistic", "trials": 0, "control": False, "report": False}


def patients(n, prevalence, seed, shift=0.0):
    """A positive's marker is 2 higher, so the true log-odds are those of the prevalence plus 2 (marker - shift - 1)."""
    rng = np.random.default_rng(seed)
    ill = rng.permutation(n) < n * prevalence
    return pd.DataFrame({"marker": rng.normal(2 * ill + shift), "age": rng.normal(size=n), "ill": ill})


TRAINING = patients(6000, 0.12, 0)


@pytest.fixture(scope="module")
def trained(shared_store):
    with shared_store():
        return imbtk.train(TRAINING, "ill", objective="recall>=0.9@95%", **LINEAR)


@pytest.fixture(autouse=True)
def in_its_store(own_store, shared_store):
    with shared_store():
        yield


def observed_over_expected(model, rows):
    return rows["ill"].sum() / model.predict_frame(rows)["probability"].sum()


@pytest.mark.slow
def test_new_rows_set_the_calibration_the_minimum_and_the_reference(trained):
    local, further = patients(9000, 0.04, 1, shift=-0.7), patients(30_000, 0.04, 2, shift=-0.7)
    before = trained.model.predict_frame(further)
    assert before["prediction"][further["ill"]].mean() < 0.8

    result = imbtk.rethreshold(trained.model_uri, data=local)
    model = imbtk.load_model(result.model_uri)
    after = model.predict_frame(further)
    assert observed_over_expected(model, further) == pytest.approx(1, abs=0.1)
    assert after["score"].equals(before["score"])
    assert after["probability"].rank().equals(before["probability"].rank())

    found = model.predict(local)[local["ill"]].sum()
    bound = binomtest(found, 360, alternative="greater").proportion_ci().low
    assert model.guarantee["met"] and model.guarantee["bound"] == pytest.approx(bound) and bound >= 0.9
    assert model.evaluation is None and result.out_of_fold_metrics["recall"] == found / 360

    assert not imbtk.monitor(model, further[:5000], report=False).alerts
    assert imbtk.monitor(trained.model, further[:5000], report=False).alerts
    again = imbtk.evaluate(model, local[:1000])
    assert again.n_trained_on == 1000 and "to set its threshold" in again.warnings[0]
    with pytest.raises(InputError, match="after leaving out 9,000 of the 9,000 rows"):
        imbtk.rethreshold(result.model_uri, data=local)


def test_a_prevalence_alone_follows_bayes_rule(trained):
    result, further = imbtk.rethreshold(trained.model_uri, prevalence="4%"), patients(30_000, 0.04, 2)
    assert observed_over_expected(trained.model, further) < 0.6
    assert observed_over_expected(result.model, further) == pytest.approx(1, abs=0.1)
    assert result.threshold == result.previous_threshold and result.guarantee == trained.guarantee
    assert not imbtk.monitor(result.model, further[:5000], report=False).alerts

    cheapest = imbtk.rethreshold(result.model_uri, "cost=4:1").model
    at_threshold = cheapest.calibration.probability(np.array(cheapest.threshold))
    assert at_threshold == pytest.approx(1 / (1 + 4), abs=0.07)


def test_rows_sampled_by_class_certify_a_precision_without_the_training_rows(trained):
    rows = pd.concat([patients(8000, 0.25, 3), TRAINING])
    result = imbtk.rethreshold(trained.model_uri, "precision>=0.4@95%", data=rows, prevalence=0.04)
    assert result.guarantee["met"] and result.guarantee["n_rows"] == 8000 + trained.evaluation["n_rows"]
    assert "training-rows-left-out" in result.note_codes
    grid = pd.DataFrame({"marker": np.linspace(0, 4, 401), "age": 0.0})
    frame = result.model.predict_frame(grid)
    assert frame["probability"].to_numpy() == pytest.approx(
        expit(2 * (grid["marker"] - 1) - np.log(24)), abs=0.06
    )
    cut = grid["marker"][frame["prediction"]].min()
    assert 0.4 < 1 / (1 + 24 * norm.sf(cut) / norm.sf(cut - 2)) < 0.5


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({}, "Say what the new threshold is for"),
        ({"prevalence": "120%"}, "between 0 and 1"),
        ({"objective": "f1", "past": "old.csv"}, "they need `data=`"),
        ({"objective": "precision>=0.5@95%", "prevalence": 0.1}, "give labelled rows as `data=`"),
        ({"data": patients(100, 0, 4)}, "has none of True"),
    ],
)
def test_refusals(trained, options, reason):
    with pytest.raises(InputError, match=reason):
        imbtk.rethreshold(trained.model_uri, **options)
