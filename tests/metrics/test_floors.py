import numpy as np
import pytest
from scipy.stats import binom, binomtest, norm

from imbtk.errors import InputError
from imbtk.metrics import Objective, Scored, effective_count, guaranteed_threshold, successes_needed

RECALL, PRECISION = Objective.parse("recall>=0.9@95%"), Objective.parse("precision>=0.5@95%")
SHIFT = 2.0


def sample(rng, n_positive, grouped=False, weighted=False):
    """Scores from N(SHIFT, 1) and N(0, 1), 1 to 9. The rows of a group have nearly the same score."""
    label = np.arange(10 * n_positive) < n_positive
    unit = np.repeat(np.arange(len(label)), 1 + rng.poisson(2 * grouped, len(label)))
    noise = 0.95**0.5 * rng.normal(size=len(label))[unit] + 0.05**0.5 * rng.normal(size=len(unit))
    score = noise + SHIFT * label[unit]
    weight = rng.lognormal(0, 0.7, len(unit)) if weighted else None
    return Scored(label[unit].astype(int), score, score, score > 0, weight, unit)


def true_value(metric, threshold):
    found, alarms = norm.sf(threshold - SHIFT), 9 * norm.sf(threshold)
    return found if metric == "recall" else found / (found + alarms)


def test_parsing():
    assert (RECALL.level, RECALL.confidence, RECALL.minimum) == (0.9, 0.95, ("recall", 0.9))
    assert Objective.parse("Precision >= 50% @ 0.99").confidence == 0.99
    for text in ("recall>=1@95%", "recall>=0.9@100%", "recall>=0.9@95", "recall>=0.9@5%", "top=2%@95%"):
        with pytest.raises(InputError):
            Objective.parse(text)


def test_the_fewest_positives():
    # 0.9^28 = 0.052 and 0.9^29 = 0.047; 59 is Wilks's sample size for 95% with 95%.
    assert [successes_needed(o) for o in (RECALL, Objective.parse("recall>=0.95@95%"), PRECISION)] == [
        29,
        59,
        5,
    ]


def test_units_count_by_their_weight():
    assert effective_count(None, np.array([7, 7, 7, 9])) == pytest.approx(16 / 10)
    assert effective_count(np.array([3.0, 1, 0]), np.arange(3)) == pytest.approx(16 / 10)


@pytest.mark.parametrize("n_positive", [29, 45, 46, 300])
def test_the_recall_threshold_is_the_order_statistic(n_positive):
    certifying = sample(np.random.default_rng(0), n_positive)
    threshold, guarantee = guaranteed_threshold(RECALL, certifying, certifying)
    most_misses = (binom.cdf(np.arange(n_positive), n_positive, 0.1) <= 0.05).sum() - 1
    assert guarantee.met and (certifying.score[certifying.y == 1] <= threshold).sum() == most_misses
    exact = binomtest(n_positive - int(most_misses), n_positive, alternative="greater").proportion_ci(0.95)
    assert guarantee.bound == pytest.approx(exact.low)


@pytest.mark.slow
@pytest.mark.parametrize("objective", [RECALL, PRECISION], ids=lambda objective: objective.kind)
@pytest.mark.parametrize(("grouped", "weighted"), [(False, False), (True, False), (False, True)])
def test_a_floor_is_broken_no_more_often_than_stated(objective, grouped, weighted):
    rng, broken, promised = np.random.default_rng(0), 0, 0
    for _ in range(300):
        threshold, guarantee = guaranteed_threshold(
            objective, *(sample(rng, 100, grouped, weighted) for _ in "ab")
        )
        promised += guarantee.met
        broken += guarantee.met and true_value(objective.kind, threshold) < objective.level
    assert broken <= 0.07 * 300 and promised > 200


def test_tied_scores_are_flagged_together():
    y, score = np.repeat([1, 1, 0, 0], [50, 10, 100, 400]), np.repeat([1.0, 0.5, 0.5, 0], [50, 10, 100, 400])
    certifying = Scored(y, score, score, score > 0)
    assert guaranteed_threshold(RECALL, certifying, certifying)[0] == 0.25
    assert guaranteed_threshold(PRECISION, certifying, certifying)[0] == 0.75


def test_a_precision_out_of_reach_is_not_promised():
    rng = np.random.default_rng(0)
    y, score = (np.arange(1000) < 100).astype(int), rng.random((2, 1000))
    _, guarantee = guaranteed_threshold(PRECISION, *(Scored(y, s, s, s > 0) for s in score))
    assert not guarantee.met and guarantee.bound < 0.2 and "is not guaranteed" in guarantee.sentence()
