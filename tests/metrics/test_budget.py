from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imbtk.data.schema import Rows
from imbtk.errors import InputError
from imbtk.metrics import (
    Evaluation,
    Objective,
    Pool,
    Scored,
    coarse_marks,
    operating_point,
    outcome_metrics,
    period_top,
)

TWO_A_DAY = Objective.parse("top=2/1d")
# Card 1 has the two highest scores of the first day, and its fraud is the lower of them.
EVENTS = pd.DataFrame(
    [
        (0.1, 1, 0.9, 0, np.nan, np.nan),
        (0.2, 1, 0.8, 1, 1.5, 1.7),
        (0.3, 2, 0.7, 0, np.nan, np.nan),
        (0.4, 3, 0.6, 1, 0.5, 0.9),
        (1.1, 1, 0.3, 1, 0.6, 1.7),
        (1.2, 2, 0.2, 1, 0.5, 1.7),
        (1.3, 3, 0.1, 0, np.nan, np.nan),
    ],
    columns=["time", "entity", "score", "y", "lead", "outcome"],
)


def scored(frame, threshold=0.75):
    arrays = {name: frame[name].to_numpy() for name in frame}
    score = arrays.pop("score")
    return Scored.of_rows(Rows(None, **arrays), score, score, score > threshold)


def test_an_entity_takes_one_place_and_is_positive_if_any_of_its_rows_is():
    score, entity = EVENTS["score"].to_numpy(), EVENTS["entity"].to_numpy()
    assert np.flatnonzero(period_top(score, EVENTS["time"].to_numpy() // 1, 2, entity)).tolist() == [
        0,
        2,
        4,
        5,
    ]
    evaluation = Evaluation.of("holdout", scored(EVENTS), TWO_A_DAY)
    assert evaluation.confusion == {"tp": 3, "fp": 1, "fn": 1, "tn": 1} and evaluation.n_rows == 7
    assert evaluation.objective["value"] == evaluation.metrics["precision"] == 0.75
    assert evaluation.metrics["roc_auc"] == pytest.approx(5 / 12)
    assert scored(EVENTS[["time", "score", "y"]]).alerts(TWO_A_DAY).flagged.tolist() == [1, 1, 0, 0, 1, 1, 0]


def test_outcomes_are_caught_by_their_first_alert():
    found = outcome_metrics(scored(EVENTS, 0.25), Objective.parse("f1"), "days")
    assert (found["n_outcomes"], found["n_caught"], found["median_lead_time"]) == (3, 2, (1.5 + 0.5) / 2)
    assert found["false_alarms_per_entity"] == pytest.approx(2 / 3)
    assert outcome_metrics(scored(EVENTS), TWO_A_DAY, "days")["false_alarms_per_entity"] == pytest.approx(
        1 / 3
    )
    assert outcome_metrics(scored(EVENTS.query("y == 0")), TWO_A_DAY, "days")["n_outcomes"] == 0


def test_equal_scores_do_not_favour_a_table_that_is_sorted_by_label():
    frame = pd.DataFrame({"time": 0.0, "score": 0.5, "y": np.repeat([1, 0], [1000, 3000])})
    assert scored(frame).value(Objective.parse("top=1000/1d")) == pytest.approx(0.25, abs=0.04)


@pytest.mark.parametrize(("text", "n_alerts"), [("top=3/1d", 30), ("top=7/1w", 10), ("top=900/1d", 1000)])
def test_the_threshold_raises_the_budget_in_an_average_period_even_a_partial_one(text, n_alerts):
    score = np.random.default_rng(0).random(1000)
    rows = Rows(None, 1 * (score > 0.9), time=np.arange(1000) // 100 + 20_000.0)
    point = operating_point(Objective.parse(text), rows, score, "probability", (-np.inf, np.inf))
    assert (score > point.threshold).sum() == n_alerts


@settings(max_examples=3)
@given(st.integers(0, 999), st.integers(1, 4))
def test_pieces_give_the_same_alerts_and_outcomes(seed, n_pieces):
    rng = np.random.default_rng(seed)
    time, y = rng.uniform(0, 4, 200), 1 * (np.arange(200) < 20)
    frame = pd.DataFrame(
        {"time": time, "entity": rng.integers(12, size=200), "score": rng.random(200), "y": y}
    )
    rows = scored(
        frame.assign(outcome=np.where(y, time // 1 + 1, np.nan), lead=np.where(y, 1 - time % 1, np.nan))
    )
    marks, pieces = np.unique(rows.score[y == 1]), np.array_split(rng.permutation(200), n_pieces)
    for objective in TWO_A_DAY, Objective.parse("f1"):
        pools = [Pool.of(rows.take(own), own / 200, marks, coarse_marks(marks), objective) for own in pieces]
        pooled = reduce(add, pools).scored()
        assert pooled.alerts(objective).confusion()[:3] == rows.alerts(objective).confusion()[:3]
        assert outcome_metrics(pooled, objective, "days") == outcome_metrics(rows, objective, "days")


@pytest.mark.parametrize("text", ["top=0/1d", "top=2%/1d", "top=1.5/1d", "top=5/fortnight", "top=5/"])
def test_a_budget_that_cannot_be_read_is_refused(text):
    with pytest.raises(InputError, match="1d"):
        Objective.parse(text)
