"""The warning that a random split flatters, and splits by a time with few periods."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import imbtk
from imbtk.data.schema import Roles, read_training
from imbtk.errors import ImbtkWarning, InputError
from imbtk.metrics import Scored
from imbtk.training.fitting import FoldFitter
from imbtk.training.selection import make_outer_folds
from imbtk.training.validation import data_cautions, flag_rate_warnings, split_holdout
from imbtk.training.validation._suspects import find_suspects

LINEAR = {"ensembler": "single", "learner": "logistic"}
QUICK = {**LINEAR, "control": False, "report": False}


def cautions(table, target="y", **roles):
    data = read_training(table, Roles(target, **roles))
    return data_cautions(data, np.arange(len(data.rows)))


def patients(own_risk=3.0, seed=0):
    """120 patients with 15 rows each. Age gives a patient away, and with it a risk that nothing else shows."""
    rng = np.random.default_rng(seed)
    patient = np.repeat(rng.permutation(120), 15)
    pulse, risk = rng.normal(size=len(patient)), own_risk * rng.normal(size=120)[patient]
    y = rng.random(len(patient)) < expit(pulse + risk - 2 - own_risk / 2)
    return pd.DataFrame(
        {"patient": 1000 + patient, "age": rng.normal(size=120)[patient], "pulse": pulse, "y": y}
    )


def claims(changes=True, n_years=5, n_rows=3000, seed=0):
    """In the last year, `b` decides in place of `a`."""
    rng = np.random.default_rng(seed)
    year = np.sort(rng.integers(n_years, size=n_rows))
    a, b = rng.normal(size=(2, n_rows))
    y = rng.random(n_rows) < expit(2 * np.where(changes & (year == n_years - 1), b, a) - 3.5)
    return pd.DataFrame({"filed": 2019 + year, "a": a, "b": b, "y": y})


def dated(table):
    return table.assign(
        filed=pd.to_datetime(table["filed"].astype(str)) + pd.to_timedelta(table.index % 365, "D")
    )


@pytest.mark.parametrize(
    ("form", "roles"),
    [(int, {}), ("p{}".format, {}), (int, {"drop": "patient"}), ("p{}".format, {"drop": "patient"})],
)
def test_an_entity_is_named_with_both_figures(form, roles):
    table = patients()
    (warning,) = cautions(table.assign(patient=table["patient"].map(form)), **roles)[1]
    random, apart = (float(word) for word in warning.split() if word.startswith("0."))
    assert "`group='patient'`" in warning and random - apart > 0.15


@pytest.mark.parametrize(
    ("form", "roles", "option"),
    [
        (lambda t: t, {}, "`time='filed'`."),
        (lambda t: t.sample(frac=1, random_state=0), {"drop": "filed"}, "`time='filed'`."),
        (dated, {}, "`time='filed'`."),
        (lambda t: t.drop(columns="filed").assign(claim_no=t.index + 70_000), {}, "`time='claim_no'`."),
        (lambda t: t.assign(filed=t.index + 70_000), {"id": "filed"}, "`time='filed'` in place of `id=`."),
        (lambda t: t.assign(shop=t.index % 50), {"group": "shop"}, "`time='filed'`."),
    ],
)
def test_a_pattern_that_changes_is_named(form, roles, option):
    (warning,) = cautions(form(claims()), **roles)[1]
    assert warning.endswith(option) and "on the latest rows" in warning


@pytest.mark.parametrize("seed", range(3))
def test_suspects_that_do_no_harm_bring_no_warning(seed):
    assert cautions(patients(own_risk=0, seed=seed)) == cautions(claims(changes=False, seed=seed)) == ([], [])
    (note,), warnings = cautions(dated(claims(changes=False, seed=seed)))
    assert "would not score clearly worse" in note and not warnings


def test_dates_that_cannot_be_checked_bring_a_plain_warning():
    (warning,) = cautions(dated(claims(n_rows=100)))[1]
    assert "There are dates in 'filed'" in warning


def test_nothing_is_fitted_without_a_suspect_or_where_the_user_has_named_it(monkeypatch):
    monkeypatch.delattr(lightgbm, "train")
    rng = np.random.default_rng(0)
    age = rng.integers(18, 90, 3000)
    smooth = pd.DataFrame({"age": age, "y": rng.random(3000) < expit((age - 80) / 8)})
    assert cautions(smooth) == cautions(imbtk.demo_table(), "fraud") == ([], [])
    assert cautions(patients(), group="patient") == cautions(claims(), time="filed") == ([], [])


def test_train_and_the_classifier_warn():
    table = patients()
    assert "`group='patient'`" in imbtk.train(table, "y", trials=0, **QUICK).warnings[0]
    X, y = table.drop(columns="y"), table["y"]
    classifier = imbtk.ImbalancedClassifier(**LINEAR, n_trials=0)
    with pytest.warns(ImbtkWarning, match=r"'patient'.*fit\(X, y, groups="):
        classifier.fit(X, y)
    with pytest.warns(ImbtkWarning, match="'after' is a likely leak"):
        classifier.fit(X.assign(after=y), y, groups=X["patient"])


@pytest.mark.parametrize("form", [str, lambda text: int(text[1:])])
def test_hourly_rows_of_300_patients_warn(data_dir, form):
    table = pd.read_csv(data_dir / "raw" / "sepsis" / "train.csv.gz", nrows=20_000)
    table = table[table["patient"].isin(table["patient"].unique()[:300])]
    (warning,) = cautions(table.assign(patient=table["patient"].map(form)), "SepsisLabel")[1]
    assert "`group='patient'`" in warning


def test_the_benchmark_sets_are_quiet(data_dir):
    files = sorted((data_dir / "benchmark").glob("*.csv.gz"))
    assert len(files) == 14 and sum(bool(cautions(pd.read_csv(file), "target")[1]) for file in files) <= 1


@pytest.mark.parametrize("sizes", [(50, 50), (95, 5), (5, 95), (70, 25, 5), (30, 30, 40)])
def test_of_two_or_three_periods_the_last_is_held_out(sizes):
    time = np.repeat(np.arange(len(sizes)), sizes)
    _, held = split_holdout(np.arange(100, dtype=np.uint64), np.arange(100) % 2, 0.2, time=time)
    assert held.tolist() == list(range(100 - sizes[-1], 100))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_years", "roles", "note"),
    [
        (2, {}, "one period"),
        (2, {"group": "shop"}, "one period"),
        (3, {}, "folds is 1"),
        (5, {}, "folds is 3"),
    ],
)
def test_training_tunes_within_few_periods(n_years, roles, note):
    table = claims(False, n_years, 1500).assign(shop=np.arange(1500) // 5)
    result = imbtk.train(table, "y", time="filed", trials=3, **roles, **QUICK)
    last = (table["filed"] == 2018 + n_years).sum()
    assert result.evaluation["n_rows"] == pytest.approx(last, abs=5 * len(roles))
    assert result.n_trials == 3 and result.metrics["roc_auc"] > 0.8
    assert any(note in text for text in result.notes)


@pytest.mark.parametrize(("n_years", "n_folds"), [(1, 5), (2, 1), (4, 3), (7, 5)])
def test_compare_takes_the_outer_folds_that_the_periods_allow(n_years, n_folds):
    data = read_training(claims(False, n_years), Roles("y", time="filed"))
    assert len(make_outer_folds(FoldFitter(data.rows, data.schema, 0), 5, or_fewer=True)) == n_folds


def test_folds_that_were_asked_for_and_a_single_period_are_refused():
    with pytest.raises(InputError, match="n_splits=1 or fewer"):
        imbtk.train(claims(n_years=3), "y", time="filed", pinned={"splitter.n_splits": 4}, **QUICK)
    with pytest.raises(InputError, match="same time"):
        imbtk.train(claims(n_years=1), "y", time="filed", **QUICK)


def shops(n=8000):
    """One shop in 50 is risky, and stays so. All the shops sell all through the table."""
    rng = np.random.default_rng(0)
    shop, a = rng.integers(600, size=n), rng.normal(size=n)
    y = rng.random(n) < expit(a + 5 * (shop % 50 == 0) - 4.5)
    return pd.DataFrame({"shop": [f"s{number}" for number in shop], "a": a, "y": y})


def test_a_risky_shop_that_new_rows_will_have_too_is_a_note_and_no_warning():
    (note,), warnings = cautions(shops())
    assert note.code == "known-values-matter" and not warnings


def test_an_entity_is_named_whatever_the_order_if_another_column_gives_it_away():
    (warning,) = cautions(patients().sample(frac=1, random_state=0))[1]
    assert warning.code == "entity-on-both-sides"
    assert all(option in warning for option in ("`entity='patient'`", "`time=`", "`label_delay=`", "`age=`"))


@pytest.mark.parametrize("zero", [0.4, 0.9])
def test_an_amount_that_is_mostly_zero_is_no_entity(zero):
    rng = np.random.default_rng(0)
    amount = np.where(rng.random(6000) < zero, 0, rng.integers(1, 200, 6000))
    table = pd.DataFrame({"amount": amount, "y": rng.random(6000) < np.where(amount == 0, 0.2, 0.01)})
    assert not find_suspects(read_training(table, Roles("y")), np.arange(6000))


def test_advice_to_group_says_that_missing_values_must_be_filled():
    table = patients()
    (warning,) = cautions(table.assign(patient=table["patient"].mask(table.index < 15)))[1]
    assert warning.endswith("give every row a value there and pass `group='patient'`.")


def test_the_flag_rate_of_a_few_large_groups_may_differ_by_chance():
    def flagging(n_groups, n_flagged, grouped):
        group = np.repeat(np.arange(n_groups), 100)
        flagged = group < n_flagged
        return Scored(1 * flagged, 1.0 * flagged, 1.0 * flagged, flagged, groups=group if grouped else None)

    assert not flag_rate_warnings(flagging(40, 4, True), flagging(10, 2, True))
    assert flag_rate_warnings(flagging(40, 4, False), flagging(10, 2, False))
