"""Seasons are no alert, and a change in what is rare is one."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import imbtk
from imbtk.data.cells import Period
from imbtk.errors import ImbtkWarning
from imbtk.runtime.model import weighted_shares
from imbtk.runtime.storage import read_model, write_model

MONTHLY = {"every": Period.parse("1m"), "time": "day"}


def days(n_rows, seed, year=2020, swing=1.5, shift=0.0):
    """Two years in which `warmth` follows the seasons. A rare flag explains many of the positives."""
    rng = np.random.default_rng(seed)
    day = rng.integers(730, size=n_rows)
    table = pd.DataFrame(
        {
            "day": pd.Timestamp(year, 1, 1) + pd.to_timedelta(day, "D"),
            "warmth": swing * np.cos(2 * np.pi * day / 365) + rng.normal(size=n_rows),
            "steady": rng.normal(size=n_rows),
            "flag": 1 * (rng.random(n_rows) < 0.015),
        }
    )
    risk = 0.8 * table["warmth"] + table["steady"] + 4 * table["flag"] - 4.5 + shift
    return table.assign(y=1 * (rng.random(n_rows) < expit(risk)))


def inputs(table):
    return table[["warmth", "steady", "flag"]]


def subjects(findings):
    return [(alert["kind"], alert["column"]) for alert in findings.alerts]


def codes(notes):
    return [note.code for note in notes]


@pytest.fixture(scope="module")
def seasonal(fit):
    table = days(8000, 0)
    return fit(inputs(table), table["y"], time=table["day"])


@pytest.fixture(scope="module")
def steady(fit):
    table = days(8000, 0, swing=0)
    return fit(inputs(table), table["y"])


def test_what_the_training_period_showed_is_no_alert(seasonal, look, tmp_path):
    write_model(seasonal, tmp_path / "model")
    stored, later = read_model(tmp_path / "model"), days(24_000, 1, 2022)
    findings = look(stored, later, **MONTHLY)
    assert not findings.alerts and not findings.warnings
    assert "'warmth'" in findings.notes[codes(findings.notes).index("usual-variation")]
    assert not look(stored, inputs(later[later["day"].dt.month == 1])).alerts

    timeless = look(
        replace(stored, profile=replace(stored.profile, ranges={}, spreads=None)), later, **MONTHLY
    )
    assert sum(bool(month["alerts"]) for month in timeless.periods) > 12
    assert "seasons-unknown" in codes(timeless.notes)


def test_the_seasons_follow_a_new_threshold(seasonal, look):
    threshold = np.quantile(seasonal.profile.scores, 0.97)
    model = replace(seasonal, threshold=threshold, profile=seasonal.profile.at_threshold(threshold))
    assert not look(model, days(24_000, 1, 2022).drop(columns="y"), **MONTHLY).alerts


@pytest.mark.parametrize(("name", "change"), [("warmth", lambda x: 0 * x), ("steady", lambda x: x + 1)])
def test_a_fault_alerts_in_every_season(seasonal, look, name, change):
    later = days(12_000, 1, 2022).drop(columns="y")
    findings = look(seasonal, later.assign(**{name: change(later[name])}), **MONTHLY)
    assert [len(alert["periods"]) for alert in findings.alerts if alert["column"]] == [24]


def test_a_year_may_not_move_as_far_as_a_month(seasonal, look):
    later = days(4000, 1, 2022, swing=0).drop(columns="y")
    later["warmth"] += 1.4
    assert not look(seasonal, later[later["day"] < "2022-02"], **MONTHLY).alerts
    assert ("drift", "warmth") in subjects(look(seasonal, later, every=Period.parse("1y"), time="day"))


def test_a_date_among_the_inputs_serves_as_the_time_but_a_birth_date_excuses_nothing(fit, look):
    table, later = days(4000, 0), days(8000, 1, 2022)
    model = fit(table.drop(columns="y"), table["y"])
    assert not any(column for _, column in subjects(look(model, later.drop(columns="y"), **MONTHLY)))

    people = table.assign(warmth=(pd.Timestamp("2030") - table["day"]).dt.days).drop(columns="y")
    model = fit(people, table["y"])
    assert ("drift", "warmth") in subjects(
        look(model, people.assign(warmth=people["warmth"].clip(upper=3300)))
    )


def test_a_reference_brings_its_own_seasons_and_rate(steady):
    result = imbtk.monitor(
        steady,
        days(8000, 1, 2022, shift=1),
        reference=days(8000, 2, shift=1),
        every="1m",
        time="day",
        report=False,
    )
    assert not result.alerts


def test_predict_does_not_warn_of_a_season(fit):
    table = days(3000, 0, swing=6)
    model = fit(inputs(table), table["y"], time=table["day"])
    with warnings.catch_warnings(action="error", category=ImbtkWarning):
        model.predict_frame(inputs(table[table["day"].dt.month == 1]))
    with pytest.warns(ImbtkWarning, match="'warmth' is unlike"):
        model.predict_frame(inputs(table.assign(warmth=table["warmth"] + 100)))


def test_real_weather_at_another_airport_is_quiet_in_every_month(fit, look, data_dir):
    weather = pd.read_csv(data_dir / "events" / "flights" / "weather.csv.gz", parse_dates=["time"])
    fog = weather.groupby("origin")["visib"].shift(-3) < 3
    own, other = (weather[weather["origin"] == name].drop(columns="origin") for name in ("LGA", "EWR"))
    model, monthly = (
        fit(own.drop(columns="time"), fog[own.index], time=own["time"]),
        MONTHLY | {"time": "time"},
    )
    assert not look(model, own, **monthly).alerts and not look(model, other, **monthly).alerts
    celsius = look(model, other.assign(temp=(other["temp"] - 32) / 1.8), **monthly)
    assert [len(alert["periods"]) for alert in celsius.alerts if alert["column"]] == [8]


@pytest.mark.parametrize(
    ("kind", "name", "change"),
    [
        ("drift", "flag", lambda x: 0 * x),
        ("drift", "flag", lambda x: x.mask(x.index % 25 == 0, 1)),
        ("drift", "steady", lambda x: x.mask(x.index % 100 == 0, -999)),
        ("gaps", "steady", lambda x: x.mask(x.index % 50 == 0)),
    ],
)
def test_a_change_in_what_is_rare_is_an_alert(steady, look, kind, name, change):
    later = inputs(days(20_000, 1, swing=0))
    findings = look(steady, later.assign(**{name: change(later[name])}))
    assert subjects(findings)[0] == (kind, name)


def test_a_rare_category_that_holds_the_positives_has_its_own_bin(fit, look):
    def shops(seed):
        return pd.DataFrame({"shop": [f"s{i}" for i in np.random.default_rng(seed).integers(200, size=8000)]})

    table, later = shops(0), shops(1)
    model = fit(table, (table["shop"] == "s7") | (table.index % 100 == 0))
    assert ("drift", "shop") not in subjects(look(model, later))
    assert "0% of its values are 's7'" in look(model, later[later["shop"] != "s7"]).alerts[0]["message"]


@pytest.mark.parametrize("shift", [-0.9, 0.9])
def test_a_change_in_the_rate_of_positives_is_an_alert(steady, look, shift):
    later = days(10_000, 1, swing=0, shift=shift)
    # A profile of format 2 has no rates.
    for model in steady, replace(steady, profile=replace(steady.profile, rates=None)):
        alert = look(model, later).alerts[0]
        assert (
            alert["kind"] == "positive_rate"
            and f"{later['y'].mean():.1%} of the labelled" in alert["message"]
        )


def test_each_of_many_classes_has_its_rate(fit, look):
    def table(seed, every):
        rows = days(3000, seed, swing=0)
        return inputs(rows).assign(
            y=rows["y"].map({0: "fine", 1: "bent"}).mask(rows.index % every == 0, "lost")
        )

    model = fit(inputs(table(0, 50)), table(0, 50)["y"])
    assert not look(model, table(1, 50)).alerts
    alert = look(model, table(1, 16)).alerts[0]
    assert alert["kind"] == "positive_rate" and "'lost' in 6.3%" in alert["message"]


def test_the_profile_of_weighted_rows_is_the_population_s(fit, look):
    table, later = days(40_000, 0, swing=0), days(10_000, 1, swing=0)
    sample = table[(table["y"] == 1) | (table.index % 20 == 0)].assign(w=lambda t: 20 - 19 * t["y"])
    model = fit(inputs(sample), sample["y"], sample_weight=sample["w"])
    assert model.profile.rates[1, 0] == pytest.approx(table["y"].mean(), rel=0.02)
    assert not look(model, later).alerts
    assert look(model, inputs(sample)).alerts and not look(model, sample, weight="w").alerts


def test_weighted_shares_agree_with_a_hand_calculation():
    shares, n = weighted_shares(np.array([0, 0, 1]), np.array([1.0, 1.0, 2.0]), 3)
    # The variance is (1 + 1 + 4) × 0.5² / 4².
    assert shares.tolist() == [0.5, 0.5, 0] and n[0] == pytest.approx(0.25 / (6 * 0.25 / 16))


def test_a_classifier_finds_its_labels():
    table = days(2000, 0, swing=0).rename(columns={"y": "failed"})
    classifier = imbtk.ImbalancedClassifier("single", "logistic", n_trials=0).fit(
        inputs(table), table["failed"]
    )
    recall = classifier.predict(table)[table["failed"] == 1].mean()
    two = table.assign(weekend=table.index % 2)
    assert imbtk.monitor(classifier, two, report=False).metrics["recall"] == pytest.approx(recall)

    # The model alone does not know the label's name.
    guessed, unsure = (imbtk.monitor(classifier.model_, rows, report=False) for rows in (table, two))
    assert guessed.metrics["recall"] == pytest.approx(recall) and "label-column-assumed" in codes(
        guessed.notes
    )
    assert unsure.metrics is None and "label-column-absent" in codes(unsure.notes)


def test_uneven_labels_bring_a_warning_and_weights_mend_them(steady, look):
    table = days(10_000, 1, swing=0).assign(row=range(10_000))
    true = look(steady, table).metrics["precision"]
    labelled = (table["y"] == 1) | (table.index % 3 == 0)
    uneven = table.assign(y=table["y"].where(labelled), w=(3 - 2 * table["y"]).where(labelled))
    biased = look(steady, uneven)
    assert codes(biased.warnings) == ["labels-not-a-fair-sample"] and not biased.alerts

    late = {"labels": uneven[["row", "y", "w"]].rename(columns={"y": "outcome"}), "id": "row"}
    for data, options in (uneven, {}), (uneven[labelled], {}), (table.drop(columns="y"), late):
        result = imbtk.monitor(steady, data, weight="w", report=False, **options)
        assert result.metrics["precision"] == pytest.approx(true, rel=0.05)
        assert result.estimated["flagged_rate"] == pytest.approx(biased.estimated["flagged_rate"], rel=0.05)
        assert not result.alerts and not result.warnings
