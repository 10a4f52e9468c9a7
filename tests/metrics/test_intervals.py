from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest, poisson

from imbtk.metrics import Evaluation, Objective, Pool, Scored, coarse_marks


def cells(tp, fn, fp, tn, **more):
    y = np.repeat([1, 1, 0, 0], [tp, fn, fp, tn])
    score = np.repeat([3.0, -2, 1, -3], [tp, fn, fp, tn]) + np.random.default_rng(0).uniform(-1, 1, len(y))
    return Scored(y, score, expit(score - 1), score > 0, **more)


def exact(hits, n):
    return list(binomtest(hits, n).proportion_ci())


def test_the_interval_of_precision_lets_the_prevalence_vary():
    rows = cells(38, 2, 60, 900)
    assert Evaluation.of("test_data", rows).intervals["precision"] == pytest.approx(exact(38, 98), abs=0.015)
    # With the classes' sizes fixed, the log-odds of precision has the variance 1/38 - 1/40 + 1/60 - 1/960.
    known = expit(np.log(38 / 60) + np.array([-1.96, 1.96]) * 0.130)
    assert Evaluation.of("holdout", rows, class_variance=0).intervals["precision"] == pytest.approx(
        known, abs=0.015
    )


def test_the_cost_allows_for_the_misses_that_recall_allows_for():
    evaluation = Evaluation.of("holdout", cells(13, 0, 0, 487), Objective.parse("cost=1000:1"))
    assert evaluation.intervals["recall"] == pytest.approx([0.753, 1], abs=0.001)
    misses = -evaluation.objective["interval"][0] * 500 / 1000
    assert poisson.cdf(0, misses) == pytest.approx(0.025, abs=0.015)
    assert evaluation.intervals["balanced_accuracy"][0] == pytest.approx((0.753 + 1) / 2, abs=0.02)


def test_one_positive_says_next_to_nothing_and_one_group_nothing():
    intervals = Evaluation.of("holdout", cells(1, 0, 0, 200)).intervals
    assert intervals["roc_auc"][0] < 0.7 and intervals["average_precision"][0] < 0.2
    one_group = Evaluation.of("holdout", cells(5, 5, 5, 5, groups=np.zeros(20)))
    assert np.isnan(list(one_group.intervals.values())).all()


@pytest.mark.parametrize(("tp", "fn"), [(16, 4), (10, 0)])
def test_copies_within_a_group_add_no_certainty(tp, fn):
    rows = cells(tp, fn, 10, 100)
    copies = np.repeat(np.arange(len(rows.y)), 5)
    intervals = Evaluation.of("holdout", replace(rows.take(copies), groups=copies)).intervals
    assert intervals["recall"] == pytest.approx(exact(tp, tp + fn), abs=0.04)


def test_a_miss_that_did_not_occur_weighs_as_one_would():
    rows = cells(30, 0, 70, 100)
    by_class = replace(rows, weight=np.where(rows.y == 1, 1.0, 500.0))
    assert Evaluation.of("holdout", by_class).intervals["recall"] == pytest.approx(exact(30, 30), abs=0.03)
    # An audit that finds no miss among 100 rows, each of which stands for 20, leaves room for 3.7 × 20.
    audit = replace(rows, weight=np.where(rows.flagged, 1.0, 20.0))
    assert Evaluation.of("holdout", audit).intervals["recall"][0] == pytest.approx(30 / 104, abs=0.05)


def test_pooled_rows_have_the_intervals_of_rows_in_memory():
    rows = cells(30, 10, 100, 1500)
    marks = np.unique(rows.score[rows.y == 1])
    pooled = Pool.of(rows, np.random.default_rng(0).random(1640), marks, coarse_marks(marks)).scored()
    ours, theirs = (Evaluation.of("holdout", each).intervals for each in (pooled, rows))
    for name, (low, high) in theirs.items():
        assert ours[name] == pytest.approx([low, high], abs=0.15 * (high - low)), name
