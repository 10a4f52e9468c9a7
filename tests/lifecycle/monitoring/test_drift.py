"""What raises an alert, and what does not."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.special import expit

from imbtk import ImbalancedClassifier, demo_table
from imbtk.data.cells import Period
from imbtk.errors import InputError
from imbtk.lifecycle.monitoring._drift import Sample, p_value, psi


def subjects(findings):
    return [(alert["kind"], alert["column"]) for alert in findings.alerts]


def test_the_index_and_the_test_agree_with_a_hand_calculation_and_scipy():
    now, then = np.array([30, 50, 20]), np.array([200, 150, 50])
    by_hand = -0.2 * np.log(0.3 / 0.5) + 0.125 * np.log(0.5 / 0.375) + 0.075 * np.log(0.2 / 0.125)
    assert psi(Sample.of(now, 1), Sample.of(then, 1)) == pytest.approx(by_hand)
    expected = stats.chi2_contingency([now, then], lambda_="log-likelihood").pvalue
    assert p_value(Sample.of(now, 1), Sample.of(then, 1)) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize(("n_rows", "n_runs"), [(20, 20), (500, 40), (200_000, 1)])
def test_unchanged_data_is_quiet(model, look, n_rows, n_runs):
    assert not any(look(model, demo_table(n_rows, seed)).alerts for seed in range(1, n_runs + 1))


def test_a_small_change_is_no_alert_however_certain(model, look):
    table = demo_table(100_000, 1)
    assert not look(model, table.assign(amount=1.1 * table["amount"])).alerts


CHANGES = {
    "times 100": ("drift", "amount", lambda column: 100 * column),
    "by 100": ("drift", "account_age_days", lambda column: column / 100),
    "a count times 100": ("drift", "failed_attempts", lambda column: 100 * column),
    "a flag times 100": ("drift", "new_device", lambda column: 100 * column),
    "all zero": ("drift", "hour", lambda column: 0 * column),
    "blank number": ("gaps", "distance_km", lambda column: np.nan * column),
    "blank category": ("gaps", "merchant", lambda column: ""),
    "new category": ("new_categories", "channel", lambda column: column.mask(column.index % 6 == 0, "kiosk")),
    "one category": ("drift", "channel", lambda column: "phone"),
}


@pytest.mark.slow
@pytest.mark.parametrize("n_rows", [500, 20_000])
@pytest.mark.parametrize("change", CHANGES)
def test_the_changed_column_is_named_first_and_alone(model, look, change, n_rows):
    kind, name, alter = CHANGES[change]
    table = demo_table(n_rows, 1)
    findings = look(model, table.assign(**{name: alter(table[name])}))
    assert subjects(findings)[0] == (kind, name)
    assert {column for _, column in subjects(findings)} <= {name, None}
    assert repr(name) in findings.alerts[0]["message"]
    assert ("'kiosk'" in findings.alerts[0]["message"]) == (change == "new category")


def test_columns_and_alerts_are_ranked_by_reliance(fit, look):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 3)), columns=["idle", "strong", "weak"])
    model = fit(X, rng.random(3000) < expit(2 * X["strong"] + X["weak"] - 4))
    findings = look(model, X + np.array([9, 1, 3]))
    assert [column["name"] for column in findings.columns] == ["strong", "weak", "idle"]
    assert sum(column["reliance"] for column in findings.columns) == pytest.approx(1, abs=0.001)
    assert [column for _, column in subjects(findings)] == ["strong", "weak", "idle", None, None]


def test_large_numbers_are_quoted_as_they_were_written(fit, look):
    X = pd.DataFrame({"meter": 9_000_000_000 + np.arange(1000) % 10})
    (alert, *_) = look(fit(X, X["meter"] % 10 == 9), X + 5).alerts
    assert "above 9,000,000,00" in alert["message"]


def test_a_model_that_flags_by_cost_is_monitored_by_its_own_flags(look):
    table, later = demo_table(3000), demo_table(5000, 1)
    classifier = ImbalancedClassifier(
        "single", "logistic", objective="cost=amount:5", n_trials=0, random_state=0
    )
    model = classifier.fit(table.drop(columns="fraud"), table["fraud"]).model_
    findings = look(model, later)
    assert findings.estimated["flagged_rate"] == (model.predict(later) == "yes").mean()
    assert findings.expected["flagged_rate"] == pytest.approx(findings.estimated["flagged_rate"], abs=0.03)
    assert not findings.alerts


def test_dates_move_on_but_may_not_go_blank(fit, look, payments):
    table = payments(2000, 0, "2023-01-01", 365)
    model = fit(table.drop(columns="fraud"), table["fraud"])
    later = payments(2000, 1)
    assert "paid" not in [column for _, column in subjects(look(model, later))]
    assert subjects(look(model, later.assign(paid=pd.NaT)))[0] == ("gaps", "paid")


def test_codes_with_many_values_are_expected_to_bring_new_ones(fit, look):
    def shops(n_rows, seed):
        rng = np.random.default_rng(seed)
        return pd.DataFrame({"x": rng.normal(size=n_rows), "shop": [f"s{i}" for i in rng.zipf(1.2, n_rows)]})

    table, later = shops(5000, 0), shops(20_000, 1)
    model = fit(table, table["x"] > 1.5, "lightgbm")
    findings = look(model, later)
    shop = next(column for column in findings.columns if column["name"] == "shop")
    assert not findings.alerts and shop["new"] > 0.15
    assert shop["usual_new"] == pytest.approx(shop["new"], abs=0.02)
    rare = table["shop"].value_counts().index[200]
    assert subjects(look(model, later.assign(shop=later["shop"].mask(later.index % 2 == 0, rare)))) == [
        ("drift", "shop")
    ]


def test_the_rows_of_a_group_count_as_one_where_they_are_alike(fit, look):
    def stays(n_patients, seed):
        rng = np.random.default_rng(seed)
        patient = np.repeat(np.arange(n_patients), 40)
        X = pd.DataFrame(
            {"age": rng.normal(size=n_patients)[patient], "pulse": rng.normal(size=len(patient))}
        )
        return X, X.sum(axis=1) > 2, patient

    X, y, patient = stays(150, 0)
    grouped, ungrouped = fit(X, y, groups=patient), fit(X, y)
    few = [stays(12, seed)[0] for seed in range(1, 11)]
    assert not any(look(grouped, rows).alerts for rows in few)
    assert all(look(ungrouped, rows).alerts for rows in few)
    assert subjects(look(grouped, few[0].assign(pulse=few[0]["pulse"] + 1)))[0] == ("drift", "pulse")


def test_a_wide_sparse_matrix_has_a_bounded_profile(fit, look):
    def matrix(seed, scale=1):
        rng = np.random.default_rng(seed)
        signal = rng.random((1000, 1)) * (rng.random((1000, 1)) < 0.3)
        noise = sparse.random_array((1000, 30_000), density=0.001, rng=rng)
        return sparse.hstack([noise, 5 * scale * signal]).tocsr(), signal.ravel() > 0.7

    model = fit(*matrix(0))
    assert model.profile.shares.shape[0] == 500
    assert not look(model, matrix(1)[0]).alerts
    assert subjects(look(model, matrix(1, 100)[0]))[0] == ("drift", "x30000")


@pytest.mark.parametrize("shift", [-0.5, 0, 0.5, 1])
def test_precision_and_recall_are_estimated_under_a_shift_of_the_inputs(fit, look, shift):
    def draw(n_rows, seed, shift):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_rows, 3)) + shift
        return X, rng.random(n_rows) < expit(X @ [1.5, 1, -0.5] - 4)

    model, (X, y) = fit(*draw(10_000, 0, 0)), draw(50_000, 1, shift)
    flagged, estimated = model.predict(X), look(model, X).estimated
    assert estimated["precision"] == pytest.approx(y[flagged].mean(), abs=0.05)
    assert estimated["recall"] == pytest.approx(flagged[y].mean(), abs=0.05)
    assert estimated["flagged_rate"] == flagged.mean()


def test_pieces_of_any_size_give_the_same_findings(model, look, payments):
    table = payments(3000, 1).drop(columns="fraud")
    table.loc[table["paid"] >= "2025-01-27", ["channel", "amount"]] = "kiosk", 1e5
    table.loc[:9, "paid"] = pd.NaT
    table.to_csv("rows.csv", index=False)
    whole, pieces = (
        look(model, "rows.csv", rows, every=Period.parse("1w"), time="paid") for rows in (None, 170)
    )
    assert pieces.alerts == whole.alerts and pieces.columns == whole.columns
    assert pieces.estimated == pytest.approx(whole.estimated)
    assert [period["columns"] for period in pieces.periods] == [period["columns"] for period in whole.periods]
    by_week = table.groupby(table["paid"].dt.to_period("W").dt.start_time.dt.strftime("%Y-%m-%d")).size()
    assert {period["period"]: period["n_rows"] for period in pieces.periods} == by_week.to_dict()
    assert {tuple(alert["periods"]) for alert in whole.alerts} == {("2025-01-27",)}
    assert whole.notes == ["10 rows have no 'paid', and so are in no period."]


@pytest.mark.parametrize(
    ("every", "moment", "start"),
    [
        ("6h", "2025-03-09 17:59", "2025-03-09 12:00"),
        ("1d", "1969-12-31 23:00", "1969-12-31"),
        ("1w", "2025-03-09 23:59", "2025-03-03"),
        ("W", "2025-03-10", "2025-03-10"),
        ("1m", "2024-02-29", "2024-02"),
        ("1q", "2025-09-30", "2025-07"),
        ("1y", "2025-12-31", "2025"),
    ],
)
def test_periods_follow_the_calendar(every, moment, start):
    days = (pd.Timestamp(moment) - pd.Timestamp(0)) / pd.Timedelta("1D")
    periods = Period.parse(every)
    (number,) = periods.numbers(np.array([days]))
    assert periods.name(number) == start
    assert pd.Timestamp(0) + pd.Timedelta(days=periods.start(number)) == pd.Timestamp(start)


def test_periods_of_plain_numbers():
    periods = Period.parse(0.1)
    assert [periods.name(number) for number in periods.numbers(np.array([0.3, 0.39, -0.01]))] == [
        "0.3",
        "0.3",
        "-0.1",
    ]


@pytest.mark.parametrize("every", ["", "0", "0w", "1.5w", "-1", "week", "."])
def test_other_periods_are_refused(every):
    with pytest.raises(InputError, match="`every=` must be"):
        Period.parse(every)


def test_free_text_alerts_when_it_goes_blank_or_short(look):
    table = demo_table(1000, raw=True)
    classifier = ImbalancedClassifier("single", "logistic", n_trials=0, random_state=0)
    model, new = (
        classifier.fit(table.drop(columns="fraud"), table["fraud"]).model_,
        demo_table(500, 1, raw=True),
    )
    assert not look(model, new).alerts
    assert subjects(look(model, new.assign(note=None)))[0] == ("gaps", "note")
    assert subjects(look(model, new.assign(note="see the file")))[0] == ("drift", "note")
