import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn.metrics import geometric_mean_score
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn import metrics as sk

from imbtk.errors import InputError
from imbtk.metrics import Calibration, Evaluation, Objective, Ranking, Scored


def sample(seed, n=120):
    rng = np.random.default_rng(seed)
    y = (np.arange(n) < n // 5).astype(int)
    return y, expit(rng.normal(y, 1)).round(2), rng.uniform(0.5, 2, n)


@given(st.integers(0, 1000))
def test_metrics_agree_with_scikit_learn(seed):
    y, p, w = sample(seed)
    flagged, weighted = p > 0.6, {"sample_weight": w}
    expected = {
        "roc_auc": sk.roc_auc_score(y, p, **weighted),
        "average_precision": sk.average_precision_score(y, p, **weighted),
        "recall": sk.recall_score(y, flagged, **weighted),
        "specificity": sk.recall_score(y, flagged, pos_label=0, **weighted),
        "precision": sk.precision_score(y, flagged, **weighted),
        "npv": sk.precision_score(y, flagged, pos_label=0, **weighted),
        "f1": sk.f1_score(y, flagged, **weighted),
        "f2": sk.fbeta_score(y, flagged, beta=2, **weighted),
        "g_mean": geometric_mean_score(y, flagged, **weighted),
        "balanced_accuracy": sk.balanced_accuracy_score(y, flagged, **weighted),
        "mcc": sk.matthews_corrcoef(y, flagged, **weighted),
        "flagged_rate": np.average(flagged, weights=w),
        "brier": sk.brier_score_loss(y, p, **weighted),
        "observed_over_expected": np.average(y, weights=w) / np.average(p, weights=w),
    }
    found = Scored(y, p, p, flagged, w).metrics()
    del found["calibration_slope"]  # see test_slope.py
    assert found == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["g_mean", "f1", "f2", "balanced_accuracy", "mcc"])
@given(seed=st.integers(0, 1000), low=st.sampled_from([-1, 0.555]), high=st.sampled_from([0.705, 1]))
def test_the_sweep_finds_the_best_of_all_thresholds_in_range(name, seed, low, high):
    y, p, w = sample(seed)
    point = Objective.parse(name).sweep(Ranking.of(y, p, w), low, high)

    def at(threshold):
        return Scored(y, p, p, p > threshold, w).metrics()[name]

    assert low <= point.threshold <= high
    assert point.value == pytest.approx(at(point.threshold))
    assert point.value == pytest.approx(max(map(at, np.unique(np.clip([-1, *p], low, high)))))


Y, SCORES = np.array([1, 1, 0, 1, 0, 0, 1, 0, 0, 0]), np.arange(10, 0, -1) / 10


@pytest.mark.parametrize(
    ("objective", "threshold", "value"),
    [
        ("recall>=0.75", 0.65, 3 / 4),
        ("Recall >= 90%", 0.35, 4 / 7),
        ("precision>=0.8", 0.85, 1 / 2),
        ("cost=5:1", 0.35, -3 / 10),
        ("cost=1:5", 0.85, -2 / 10),
        ("top=40%", 0.65, 3 / 4),
        ("average_precision", 0.65, (1 + 1 + 3 / 4 + 4 / 7) / 4),
        ("roc_auc", 0.65, (6 + 6 + 5 + 3) / 24),
    ],
)
def test_objectives_by_hand(objective, threshold, value):
    point = Objective.parse(objective).sweep(Ranking.of(Y, SCORES))
    assert (point.threshold, point.value, point.reachable) == pytest.approx((threshold, value, None))


def test_a_floor_out_of_reach_gives_the_best_that_can_be_reached():
    point = Objective.parse("precision>=0.9").sweep(
        Ranking.of(np.array([0, 1, 1, 0]), np.array([4, 3, 2, 1]))
    )
    assert (point.threshold, point.reachable) == pytest.approx((1.5, 2 / 3))
    assert point.value < 0


def test_top_gives_no_credit_for_ties():
    same = np.zeros(10)
    assert Scored(Y, same, same, same == 0).value(Objective.parse("top=20%")) == pytest.approx(0.2)


@pytest.mark.parametrize("text", ["gmean", "recall>=9", "cost=0:1", "top=2", "recall>0.9", ""])
def test_a_bad_objective_is_refused(text):
    with pytest.raises(InputError, match="objective"):
        Objective.parse(text)


@pytest.mark.parametrize("n", [40_000, 150_000])
def test_calibration_undoes_undersampling(n):
    rng = np.random.default_rng(0)
    p = expit(rng.normal(-3.5, 1.5, n))
    inflated = p / (p + 0.05 * (1 - p))
    calibration = Calibration.fit((rng.random(n) < p).astype(int), inflated, "probability")
    assert np.abs(calibration.probability(inflated) - p).mean() < 0.004


@given(st.integers(0, 1000), st.sampled_from([-2, 0, 2, 50]))
def test_calibration_is_strictly_increasing_whatever_the_scores_say(seed, strength):
    y, _, w = sample(seed)
    votes = np.tanh(np.random.default_rng(seed).normal(strength * (y - 0.5), 1))
    calibration = Calibration.fit(y, votes, "vote", w)
    assert (np.diff(calibration.log_odds(np.linspace(-1, 1, 201))) > 0).all()
    assert np.average(calibration.probability(votes), weights=w) == pytest.approx(
        np.average(y, weights=w), abs=0.02
    )


def test_the_interval_of_recall_is_the_binomial_one():
    y = (np.arange(1000) < 100).astype(int)
    p = (np.arange(1000) < 80).astype(float)
    evaluation = Evaluation.of("holdout", Scored(y, p, p, p > 0.5))
    assert_allclose(evaluation.intervals["recall"], [0.7082, 0.8733], atol=1e-4)  # Clopper and Pearson's
    assert evaluation.confusion == {"tp": 80, "fp": 0, "fn": 20, "tn": 900}
    assert evaluation.warnings() == []
    grouped = Evaluation.of("holdout", Scored(y, p, p, p > 0.5, groups=np.arange(1000) // 10))
    assert grouped.intervals["recall"][0] < 0.65


def test_finding_all_of_ten_positives_is_not_certainty():
    y = (np.arange(100) < 10).astype(int)
    intervals = Evaluation.of("holdout", Scored(y, y * 1.0, y * 1.0, y == 1)).intervals
    assert_allclose(
        intervals["recall"], [0.6915, 1], atol=1e-4
    )  # Clopper and Pearson's interval for 10 of 10


def test_few_positives_bring_a_warning():
    assert (
        "only 4 positives" in Evaluation.of("holdout", Scored(Y, SCORES, SCORES, SCORES > 0.5)).warnings()[0]
    )
