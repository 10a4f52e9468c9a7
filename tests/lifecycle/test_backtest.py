"""`imbtk backtest`: what each period's model may know, and what is reported."""

import json

import mlflow
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import imbtk
from imbtk.api._options import training_options
from imbtk.cli import main
from imbtk.data.cells import Period
from imbtk.errors import InputError
from imbtk.lifecycle.backtest import Replay
from imbtk.metrics import Objective
from imbtk.training.recipe import RecipeConfig

QUICK = {"ensembler": "single", "learner": "logistic", "pinned": {"splitter.n_splits": 2, "pairs": 0}}
DELAY = 5


def events(seed=0, n_rows=800):
    """Ten rows on each day, from day 0 on. A high amount and the first two cards are risky."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "day": np.arange(n_rows) // 10,
            "card": rng.integers(12, size=n_rows),
            "amount": rng.normal(size=n_rows),
        }
    )
    return table.assign(
        fraud=(table.amount + (table.card < 2) + rng.normal(size=n_rows) / 2 > 1.2).astype(int)
    )


def backtest(table, **options):
    return imbtk.backtest(
        table, **{"target": "fraud", "time": "day", "every": 20, "report": False} | QUICK | options
    )


def first_scores(table, **options):
    """Of the period from day 40 to day 49."""
    arguments = {
        "target": "fraud",
        "time": "day",
        "label_delay": DELAY,
        "trials": 0,
        "timeout": None,
        "seed": 0,
    }
    config = RecipeConfig({"ensembler": "single", "learner": "logistic"}, pinned=QUICK["pinned"])
    replay = Replay(
        table, training_options(arguments | options | {"as_of": 54}), config, Objective.parse("g_mean")
    )
    (period,) = replay.run(Period.parse(10), 40)[0]
    return period.by_age[0].probability.tolist(), period.by_age[0].flagged.tolist()


@pytest.mark.slow
@settings(max_examples=2, derandomize=True, deadline=None)
@given(seed=st.integers(1, 1000), n_rows=st.integers(600, 3000))
@pytest.mark.parametrize("kind", ["flat", "entity", "outcomes"])
def test_later_rows_and_labels_that_were_not_due_change_no_score(kind, seed, n_rows):
    table, other = (
        events(),
        events(seed, n_rows).assign(amount=lambda t: 100 * t.amount, card=lambda t: t.card + 6),
    )
    changed = pd.concat([table[table.day < 50], other[other.day >= 50]], ignore_index=True)
    # As history, a label that arrives during the period counts for its later rows.
    undue = changed.day + DELAY >= (49 if kind == "entity" else 40)
    changed.loc[undue, "fraud"] = np.random.default_rng(seed).integers(2, size=undue.sum())

    def scores(rows):
        if kind == "flat":
            return first_scores(rows)
        visits = rows.loc[::3, ["day", "card"]].assign(
            shop=lambda t: np.where(t.day < 50, "old", f"new {len(rows)}")
        )
        if kind == "entity":
            return first_scores(rows, entity="card", related={"visits": visits})
        failures = pd.concat([table[table.day < 40], rows[rows.day >= 40]]).query("fraud == 1 and card < 4")
        return first_scores(
            rows.drop(columns="fraud"), entity="card", outcomes=failures[["day", "card"]], horizon=DELAY
        )

    assert scores(changed) == scores(table)


def test_the_last_label_that_was_due_does_change_the_scores():
    table = events()
    assert first_scores(table.assign(fraud=table.fraud.mask(table.day == 34, 1))) != first_scores(table)


@pytest.mark.slow
def test_a_period_has_the_figures_of_train_and_evaluate():
    table, roles = events(), {"time": "day", "entity": "card", "label_delay": DELAY}
    before, period = table[table.day < 60], table[table.day.between(60, 74)]
    trained = imbtk.train(
        before, "fraud", test_data=period, trials=0, control=False, report=False, **roles, **QUICK
    )
    result = backtest(table, start=60, **roles)
    assert [(each["period"], each["n_training_rows"], each["n_rows"]) for each in result.periods] == [
        ("60", 550, 150)
    ]
    assert result.periods[0]["metrics"] == pytest.approx(trained.metrics)
    assert "labels-not-due" in result.note_codes


@pytest.mark.slow
def test_the_command_shows_the_decay_and_logs_a_report(capsys):
    table = events(n_rows=1400)
    # Each week the risk moves further from one column to the other.
    angle, other = table.day / 70, np.random.default_rng(1).normal(size=1400)
    table = table.assign(
        other=other, fraud=(np.cos(angle) * table.amount + np.sin(angle) * other > 1).astype(int)
    )
    table.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(table.day, "D")).to_csv(
        "<b>.csv", index=False
    )
    words = "--target fraud --time day --every 1m --objective average_precision --ensembler single --learner logistic"
    assert main(["backtest", "<b>.csv", *words.split(), "--set", "pairs=0", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert [(each["period"], each["n_rows"]) for each in result["periods"]] == [
        ("2024-02", 290),
        ("2024-03", 310),
        ("2024-04", 300),
        ("2024-05", 190),
    ]
    assert [(each["age"], each["n_periods"]) for each in result["decay"]] == [(1, 3), (2, 2), (3, 1)]
    assert result["decay"][-1]["value"] == result["periods"][-1]["not_retrained"]["average_precision"]
    assert "1 period old is clearly worse" in result["summary"]
    steps = mlflow.MlflowClient().get_metric_history(result["run_id"], "period_recall")
    assert [step.value for step in steps] == [each["metrics"]["recall"] for each in result["periods"]]
    page = mlflow.artifacts.load_text(f"runs:/{result['run_id']}/report.html")
    assert (page.count("<img"), "<b>.csv" in page, "&lt;b&gt;.csv" in page) == (2, False, True)


@pytest.mark.slow
def test_it_starts_once_30_positives_are_known_and_takes_unsorted_rows():
    table = events()
    result = backtest(table, every=15, label_delay=DELAY, start=None)
    first = next(day for day in range(0, 80, 15) if table.fraud[table.day + DELAY < day].sum() >= 30)
    assert result.periods[0]["period"] == str(first)
    shuffled = backtest(table.sample(frac=1, random_state=0), every=15, label_delay=DELAY)
    assert shuffled.metrics == pytest.approx(result.metrics, abs=0.005)  # a fit rounds in the rows' order


def test_a_budget_flags_so_many_in_each_of_its_periods():
    result = backtest(events(), start=60, objective="top=3/5", entity="card")
    confusion = result.periods[0]["confusion"]
    assert confusion["tp"] + confusion["fp"] == 3 * 4


def test_a_class_that_first_appears_late_is_counted_as_missed():
    table = events()
    kinds = np.select([table.amount > 1, table.amount < -1], ["high", "low"], "usual")
    table["fraud"] = np.where((table.day >= 60) & (table.card == 0), "fresh", kinds)
    result = backtest(table, start=60, multiclass=True, entity="card", label_delay=0, report=True)
    recalls = {each["label"]: each["recall"] for each in result.evaluation["classes"]}
    assert recalls.pop("fresh") == 0
    assert min(recalls.values()) > 0.6
    assert "report-failed" not in result.warning_codes


def test_a_group_that_was_trained_on_is_not_scored_and_unlabelled_rows_are_left_out():
    table = events().assign(order=lambda t: (t.day + 1) // 2, fraud=lambda t: t.fraud.mask(t.day == 70))
    result = backtest(table, start=60, group="order")
    assert result.periods[0]["n_rows"] == 180
    assert "groups-across-periods" in result.note_codes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": None}, "needs `time=`"),
        ({"time": None, "age": "day", "entity": "card"}, "no common periods"),
        ({"every": "1w"}, "holds numbers"),
        ({"every": 100}, "Use a shorter `every=`"),
        ({"start": 90}, "at or after `start=90`"),
        ({"start": 0}, "The labelled rows begin at 0"),
        ({"start": 1}, "No model can be trained on what was known at 1.*A later `start=`"),
        ({"start": "soon"}, "is not a time"),
        ({"group": "card"}, "use `entity=` in place of `group=`"),
        ({"pinned": {"learner.D": 1}}, "^The recipe .* has no parameter"),
    ],
)
def test_what_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        backtest(events(), **options)


def test_a_table_beyond_the_memory_is_refused():
    events(n_rows=300_000).to_parquet("events.parquet")
    with pytest.raises(InputError, match="needs every row in memory"):
        backtest("events.parquet", memory="10MB")


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_periods_with_one_row_or_no_positive_are_scored_and_empty_ones_skipped():
    table = events().query("day < 60 or (day == 70 and fraud == 0) or index == 790")
    result = backtest(table, every=2, start=70, objective="average_precision", report=True)
    assert [each["period"] for each in result.periods] == ["70", "78"]
    assert result.to_dict()["periods"][0]["metrics"]["recall"] is None
    assert "report-failed" not in result.warning_codes


def test_the_model_before_is_kept_where_none_can_be_trained():
    class Fussy(LogisticRegression):
        def fit(self, X, y):
            if len(y) > 450:
                raise ValueError("too many rows")
            return super().fit(X, y)

    result = backtest(events(), start=40, learner=Fussy())
    assert [each["n_training_rows"] for each in result.periods] == [400, 400]
    assert "period-not-trained" in result.warning_codes
