"""No split trains on a label that arrives after its scored rows begin."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import TimeSeriesSplit

import imbtk
from imbtk.components.encoders import Pairs
from imbtk.components.splitters import for_few_periods
from imbtk.data.schema import Roles, read_training
from imbtk.encoders import TargetRateEncoder
from imbtk.errors import InputError
from imbtk.metrics import Objective
from imbtk.splitters import ExpandingWindowSplit
from imbtk.training.selection._certification import certification_split
from imbtk.training.validation import data_cautions, holdout_gap, make_folds, split_holdout


def delayed(delay, n_days=100, per_day=10):
    """Rows in the order of their days. Every fifth is positive."""
    row = np.arange(n_days * per_day)
    x = np.random.default_rng(0).normal(size=len(row))
    frame = pd.DataFrame({"day": row // per_day, "x": x, "y": row % 5 == 0})
    data = read_training(frame, Roles(target="y", time="day"))
    return replace(data, rows=replace(data.rows, known=data.rows.time + delay))


def days(data, positions):
    return data.rows.time[positions].min(), data.rows.time[positions].max()


def holdout(data):
    rows = data.rows
    return split_holdout(rows.hashes, rows.y, 0.2, None, rows.time, rows.known)


def test_the_holdout_follows_a_gap_that_a_note_counts():
    data = delayed(7)
    training, held = holdout(data)
    # The label of day 73 arrives on day 80, which is not before the holdout.
    assert (days(data, training), days(data, held)) == ((0, 72), (80, 99))
    (note,) = holdout_gap(data, training, held)
    assert note.code == "label-delay-gap" and "70 rows" in note


def test_the_time_splitter_shares_out_what_the_gap_leaves():
    data = delayed(40)
    folds = make_folds(ExpandingWindowSplit(5), data.rows, data.schema.labels)
    assert [days(data, fold.test) for fold in folds] == [(day, day + 9) for day in range(50, 100, 10)]
    assert [days(data, fold.train) for fold in folds] == [(0, day) for day in range(9, 50, 10)]


def test_a_splitter_that_knows_nothing_of_delays_gets_the_gap_too():
    data = delayed(7)
    folds = make_folds(TimeSeriesSplit(3), data.rows, data.schema.labels, np.arange(800))
    assert [(days(data, f.train)[1], days(data, f.test)[0]) for f in folds] == [(12, 20), (32, 40), (52, 60)]


@settings(max_examples=30)
@given(st.integers(0, 2**32 - 1), st.floats(0, 30))
def test_folds_wait_for_labels_whose_delays_differ(seed, longest):
    rng = np.random.default_rng(seed)
    time, y = rng.integers(0, 100, 500), rng.random(500) < 0.2
    known = time + rng.uniform(0, longest, 500)
    for train, test in ExpandingWindowSplit().split(y, y, time=time, known=known):
        assert train.tolist() == np.flatnonzero(known < time[test].min()).tolist()
        assert 0 < y[train].mean() < 1 and 0 < y[test].mean() < 1


def test_few_periods_give_the_folds_that_the_gap_allows():
    data = delayed(2, n_days=6)
    splitter, (note,) = for_few_periods(ExpandingWindowSplit(5), data.rows, None, 0)
    folds = make_folds(splitter, data.rows, data.schema.labels)
    assert [days(data, fold.test) for fold in folds] == [(3, 3), (4, 4), (5, 5)]
    assert note.code == "few-periods"


def test_certification_rows_follow_a_gap():
    data = delayed(7)
    learned, certifying = certification_split(Objective.parse("recall>=0.5@90%"), data.rows, None)
    assert days(data, certifying)[0] - days(data, learned)[1] == 8


@pytest.mark.parametrize("splitter", [TimeSeriesSplit(3), ExpandingWindowSplit(5)])
def test_a_gap_that_leaves_no_training_rows_is_refused_by_name(splitter):
    data = delayed(97)
    with pytest.raises(InputError, match="label_delay="):
        make_folds(splitter, data.rows, data.schema.labels)
    with pytest.raises(InputError, match=r"label_delay=.*no label is known yet when the holdout"):
        holdout_gap(data, *holdout(data))


def test_an_encoded_row_does_not_depend_on_labels_that_were_still_to_come():
    rng = np.random.default_rng(0)
    shop, time = np.arange(1000)[:, None] % 20, np.arange(1000) // 10
    y = rng.random(1000) < shop[:, 0] / 40
    # Labels change places within each shop, so the prior's strength, which all rows decide, stays the same.
    other = np.concatenate([y[:840], y[940:], y[900:940], y[840:900]])

    def last_part(labels, **known):
        return TargetRateEncoder().fit_transform(shop, labels, time=time, **known)[900:, 0]

    assert last_part(y, known=time + 7) == pytest.approx(last_part(other, known=time + 7))
    assert last_part(y) != pytest.approx(last_part(other))


def test_the_stages_are_offered_the_times_at_which_labels_became_known():
    rows = delayed(7).rows
    assert rows.context(Pairs(1).fit_transform)["known"] is rows.known


def warned(table, **roles):
    data = read_training(table, Roles(target="y", time="day", **roles))
    rows = data.rows
    training = split_holdout(rows.hashes, rows.y, 0.2, None, rows.time, rows.known)[0]
    return [warning.code for warning in data_cautions(data, training)[1]]


def daily(rate, n_days=200):
    """`rate` gives each day's rate of positives."""
    rng, day = np.random.default_rng(0), np.repeat(np.arange(n_days), 40)
    return pd.DataFrame({"day": day, "x": rng.normal(size=len(day)), "y": rng.random(len(day)) < rate(day)})


def test_too_few_positives_among_the_newest_rows_are_noticed_unless_the_delay_is_given():
    table = daily(lambda day: 0.05 * np.clip((200 - day) / 30 - 0.3, 0, 1))
    assert warned(table) == ["few-recent-positives"]
    assert warned(table, label_delay=40) == []


@pytest.mark.parametrize(
    "rate",
    [
        lambda day: 0.05,
        lambda day: 0.05 - 0.045 * np.cos((day - 195) * np.pi / 25),
        lambda day: 0.01 + day / 2000,
    ],
    ids=["steady", "ends in its low season", "rising"],
)
def test_other_rates_of_positives_are_no_sign_of_late_labels(rate):
    assert warned(daily(rate)) == []


@pytest.mark.parametrize(("lasts", "codes"), [(25, ["gap-lowers-score"]), (None, [])])
def test_a_gap_matters_only_if_a_terminals_risk_passes(lasts, codes):
    rng = np.random.default_rng(0)
    day, terminal = np.sort(rng.integers(100, size=10_000)), rng.integers(500, size=10_000)
    since = day - rng.integers(-25, 100, 500)[terminal]
    risky = terminal % 15 == 0 if lasts is None else (terminal % 3 == 0) & (since >= 0) & (since < lasts)
    y = rng.random(10_000) < np.where(risky, 0.8, 0.005)
    assert warned(pd.DataFrame({"day": day, "terminal": terminal, "x": rng.random(10_000), "y": y})) == codes


def test_the_cards_table_needs_a_gap(data_dir):
    table = pd.read_csv(data_dir / "events" / "cards" / "train.csv.gz")
    assert warned(table.rename(columns={"time": "day", "fraud": "y"})) == ["gap-lowers-score"]


def test_an_entitys_own_history_is_no_leak_and_the_entity_is_no_suspect():
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(150), 12)
    table = pd.DataFrame({"unit": unit, "step": np.tile(np.arange(12), 150), "site": unit // 3})
    table = table.assign(x=rng.normal(size=len(unit)), y=unit < 30)
    quick = {"ensembler": "single", "learner": "logistic", "trials": 0, "control": False, "report": False}
    result = imbtk.train(table, "y", time="step", entity="unit", label_delay=0, drop="site", **quick)
    assert result.metrics["roc_auc"] == 1
    assert not {"likely-leak", "entity-available", "gap-lowers-score"} & {
        *result.warning_codes,
        *result.note_codes,
    }
