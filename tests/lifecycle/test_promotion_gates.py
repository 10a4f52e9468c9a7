"""The gate `better` under a floor, an audit and a budget, on simulated scores."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtri

from imbtk.lifecycle.promotion import Criteria
from imbtk.lifecycle.promotion._gates import _better
from imbtk.metrics import SWAPS, Objective, Scored


def passes(candidate, champion, objective, margin=0.0):
    criteria = Criteria((), 0.95, margin, 30, allow_new_columns=False, keep_seen_rows=False)
    return _better(candidate, champion, Objective.parse(objective), criteria, SWAPS).verdict == "passed"


def model(n_positive, recall, distance=2.0, n=3000):
    """Each class's scores are the quantiles of a normal distribution, so the rates are the stated ones."""
    y = 1 * (np.arange(n) < n_positive)
    score = (
        np.concatenate([ndtri((np.arange(k) + 0.5) / k) for k in (n_positive, n - n_positive)]) + distance * y
    )
    return Scored(y, score, score, score > distance - ndtri(recall))


@pytest.mark.parametrize("margin", [0, 0.05])
def test_a_threshold_alone_does_not_trade_a_floor_away(margin):
    assert not passes(model(50, 0.84), model(50, 0.9), "recall>=0.9", margin)
    # Precision is 0.18 and 0.15.
    assert not passes(model(50, 0.66), model(50, 0.6), "precision>=0.17", margin)


def test_a_better_ranking_passes_under_a_floor():
    assert passes(model(100, 0.9, distance=3.2), model(100, 0.9), "recall>=0.9")


def test_a_higher_threshold_passes_if_it_clearly_keeps_the_floor():
    assert passes(model(600, 0.94), model(600, 0.99), "recall>=0.9")


def test_an_audit_that_may_have_missed_the_new_false_alarms_shows_nothing():
    """The candidate saves 40 false alarms. With one row in 50 audited, 40 new ones are often all unseen."""
    y, row = 1 * (np.arange(400) < 100), np.arange(400)
    champion = Scored(y, -1.0 * row, -1.0 * row, row < 200)
    candidate = replace(champion, flagged=row < 160)
    assert passes(candidate, champion, "f1")
    weight = np.where(champion.flagged, 1.0, 50)
    assert not passes(replace(candidate, weight=weight), replace(champion, weight=weight), "f1")


def test_under_a_budget_only_the_order_within_each_period_counts():
    rng = np.random.default_rng(0)
    y, day = 1 * (rng.random(3000) < 0.1), np.arange(3000.0) // 100
    score = y + rng.normal(size=3000)
    champion = Scored(y, score, score, score > 0, time=day)
    assert not passes(replace(champion, flagged=y == 1, score=score + 9 * day), champion, "top=10/1d")
    assert passes(replace(champion, score=score + y), champion, "top=10/1d")
