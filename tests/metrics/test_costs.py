from dataclasses import replace

import numpy as np
import pytest

from imbtk.errors import InputError
from imbtk.metrics import Evaluation, Objective, Scored, permutation_p_value

BY_ROW = Objective.parse("cost=amount:5")
Y, FLAGGED = np.array([1, 1, 0, 0, 0]), np.array([True, False, True, False, False])
ROWS = Scored(Y, Y * 1.0, Y * 1.0, FLAGGED, amount=np.array([100, 30, np.nan, 7, -2]))


@pytest.mark.parametrize("name", ["Amount", "net amount", "pre-tax", "a:b", "t:5", "größe (€)"])
def test_a_column_keeps_its_name(name):
    objective = Objective.parse(f" COST = {name} : 2.5")
    assert (objective.column, objective.false_alarm_cost) == (name, 2.5)
    assert Objective.parse(objective.text) == objective


@pytest.mark.parametrize("text", ["cost=amount", "cost=amount:0", "cost=:5", "cost=-3:5", "cost=5:amount"])
def test_bad_costs_are_refused(text):
    with pytest.raises(InputError):
        Objective.parse(text)


def test_a_row_is_flagged_when_that_is_expected_to_cost_less():
    # At p = 0.2, a false alarm is expected to cost 4, as a miss of 20 is.
    amount, score = np.array([21, 19, -50, np.nan, np.nan]), np.array([0, 1, 1, 0.6, 0.4])
    assert BY_ROW.flags(score, 0.5, np.full(5, 0.2), amount).tolist() == [True, False, False, True, False]


def test_costs_and_savings():
    assert list(ROWS.costs(BY_ROW).values()) == [35, 130, 15, 95, -20] and ROWS.value(BY_ROW) == -7
    assert list(ROWS.costs(Objective.parse("cost=50:1")).values()) == [51, 100, 3, 49, -48]
    assert replace(ROWS, weight=np.array([1, 2, 3, 1, 1.0])).costs(BY_ROW)["cost"] == 75
    assert Evaluation.of("holdout", ROWS, Objective.parse("f1")).costs == {}


def test_the_permutation_test_weighs_rows_by_their_amounts():
    y = (np.arange(400) < 40).astype(int)
    amount = np.where(np.arange(400) < 20, 500.0, 1)
    large, small = (Scored(y, y, y, (np.arange(400) // 20) == half, amount=amount) for half in (0, 1))
    assert permutation_p_value(BY_ROW, large, small) < 0.01 < 0.9 < permutation_p_value(BY_ROW, small, large)
    # With equal amounts, it is the test for fixed costs.
    ours, theirs = (Scored(y, y, y, np.arange(400) < n, amount=np.full(400, 50.0)) for n in (30, 33))
    for margin in (0, 0.5):
        fixed = permutation_p_value(Objective.parse("cost=50:5"), ours, theirs, margin)
        assert permutation_p_value(BY_ROW, ours, theirs, margin) == pytest.approx(fixed, abs=0.03)
