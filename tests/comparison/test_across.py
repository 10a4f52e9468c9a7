"""Expected figures are those of Demšar (2006), Statistical comparisons of classifiers over multiple data sets."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from imbtk.comparison import LeaderboardRow, ranked_across
from imbtk.comparison._rank_tests import holm

NAMES = ["C4.5", "C4.5+m", "C4.5+cf", "C4.5+m+cf"]
#: His Table 6. In the row before the last he prints 0.975 twice but ranks them 2 and 3, so one has a further digit.
AUC = [
    [0.763, 0.768, 0.771, 0.798],
    [0.599, 0.591, 0.590, 0.569],
    [0.954, 0.971, 0.968, 0.967],
    [0.628, 0.661, 0.654, 0.657],
    [0.882, 0.888, 0.886, 0.898],
    [0.936, 0.931, 0.916, 0.931],
    [0.661, 0.668, 0.609, 0.685],
    [0.583, 0.583, 0.563, 0.625],
    [0.775, 0.838, 0.866, 0.875],
    [1.000, 1.000, 1.000, 1.000],
    [0.940, 0.962, 0.965, 0.962],
    [0.619, 0.666, 0.614, 0.669],
    [0.972, 0.981, 0.9751, 0.975],
    [0.957, 0.978, 0.946, 0.970],
]


def placing(name, value):
    if value is None:
        return LeaderboardRow(name, error="It failed.")
    return LeaderboardRow(name, rank=1, value=value, fit_seconds=1.0, predict_seconds=1.0)


def across(rows, names="abcd"):
    return ranked_across([[placing(*cell) for cell in zip(names, row, strict=False)] for row in rows])


def test_demsars_worked_example():
    result = across(AUC, NAMES)
    ranks = [(entry.name, round(entry.mean_rank, 3)) for entry in result.leaderboard]
    assert ranks == [("C4.5+m+cf", 1.964), ("C4.5+m", 2.0), ("C4.5+cf", 2.893), ("C4.5", 3.143)]
    assert round(result.critical_difference, 2) == 1.25
    # His 9.28 ignores ties. Three ties of two and one of four give Σ(t³ - t) = 78, of N·k·(k² - 1) = 840.
    assert round(result.friedman["statistic"] * (1 - 78 / 840), 2) == 9.28
    (pair,) = (pair for pair in result.pairs if (pair.first, pair.second) == ("C4.5+m", "C4.5"))
    assert (pair.wins, pair.ties, pair.losses, pair.statistic) == (10, 2, 2, 12)
    # T = 12 has z = (12 - 52.5) / 15.9.
    assert pair.p_value == pytest.approx(0.011, abs=0.0005) and pair.difference == pytest.approx(0.0155)
    assert [pair.p_holm for pair in result.pairs] == holm([pair.p_value for pair in result.pairs])


def test_holm_by_hand():
    assert holm([0.607, 0.016, 0.019]) == pytest.approx([0.607, 0.048, 0.048])
    assert holm([0.6, 0.7]) == [1, 1]


def test_winning_everywhere_needs_six_tables_to_count():
    rows = [[0.5 + n / 100, 0.4] for n in range(6)]
    few, enough = across(rows[:5]), across(rows)
    assert few.pairs[0].p_holm == 2 / 2**5 and few.leaderboard[1].within_noise
    assert "fewer than 6 tables" in few.notes[0] and few.friedman is None
    assert enough.pairs[0].p_holm == 2 / 2**6 and not enough.leaderboard[1].within_noise and not enough.notes


def test_a_failure_or_a_missed_floor_loses_that_table():
    result = across([[0.9, 0.5, None, None], [None, 0.6, None, None], [0.9, 0.7, 0.1, None]])
    assert [(e.name, e.mean_rank) for e in result.leaderboard] == [
        ("a", 1.5),
        ("b", pytest.approx(5 / 3)),
        ("c", pytest.approx(8.5 / 3)),
        ("d", None),
    ]
    first = result.pairs[0]
    assert (first.wins, first.losses, first.statistic) == (2, 1, 3) and first.difference == pytest.approx(0.3)
    boards = [[placing("a", 0.9), placing("b", 0.2)] for _ in range(2)]
    boards[0][0].misses_floor = boards[1][0].misses_floor = True
    assert ranked_across(boards).leaderboard[0].name == "b"


def test_equal_recipes_and_a_single_one():
    result = across([[0.3, 0.1 + 0.2, 0.3]] * 3)
    assert result.friedman == {"statistic": 0, "p_value": 1}
    assert {(pair.ties, pair.p_holm) for pair in result.pairs} == {(3, 1)}
    alone = across([[0.5], [0.7]])
    assert alone.pairs == [] and alone.leaderboard[0].value == pytest.approx(0.6)


@given(st.integers(0, 10**6), st.integers(2, 9))
def test_it_agrees_with_scipy_on_the_raw_figures_in_any_order(seed, n_tables):
    rows = np.random.default_rng(seed).random((n_tables, 3))
    result = across(rows[::-1, ::-1], "cba")
    column = dict(zip("abc", rows.T, strict=True))
    assert result.friedman["p_value"] == pytest.approx(stats.friedmanchisquare(*rows.T).pvalue)
    for pair in result.pairs:
        assert pair.p_value == pytest.approx(stats.wilcoxon(column[pair.first], column[pair.second]).pvalue)
        assert pair.p_value <= pair.p_holm <= 1 and pair.wins + pair.losses == n_tables
    assert sum(entry.mean_rank for entry in result.leaderboard) == pytest.approx(6)
    assert sum(entry.wins - entry.losses for entry in result.leaderboard) == 0
