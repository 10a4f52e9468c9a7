import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from imbtk.metrics import ClassCalibration, rescaled


@pytest.mark.parametrize("scale", ["probability", "vote"])
def test_a_linear_change_of_the_log_odds_is_recovered(scale):
    z, others = np.random.default_rng(0).normal(size=2000), np.linspace(-2, 2, 9)
    score = expit if scale == "probability" else lambda z: 2 * expit(z) - 1
    found = rescaled(score(others - 2), score(z - 2), score(1.5 * z - 1.5), scale)
    np.testing.assert_allclose(found, score(1.5 * others - 1.5), atol=0.01)


@given(st.integers(0, 1000), st.sampled_from([2, 20, 10**6]))
def test_the_order_of_scores_is_kept_also_where_they_are_coarse(seed, levels):
    rng = np.random.default_rng(seed)
    own, wanted = np.round(levels * rng.random((2, 100)) ** rng.uniform(1, 20, (2, 1))) / levels
    found = rescaled(np.linspace(0, 1, 201), own, wanted, "probability")
    assert (np.diff(found) >= 0).all() and 0 <= found[0] < found[-1] <= 1


def test_many_classes_are_calibrated_for_weights_that_differ_by_class():
    rng, prior = np.random.default_rng(0), np.array([0.999, 0.0009, 0.0001])
    y = np.repeat(range(3), 400)
    likelihood = np.exp(1.5 * (rng.normal(size=(len(y), 3)) + 1.5 * np.eye(3)[y]))
    truth = likelihood * prior / (likelihood * prior).sum(axis=1, keepdims=True)
    found = ClassCalibration.fit(y, truth, prior[y]).probability(truth)
    np.testing.assert_allclose(prior[y] @ found / (prior[y] @ truth), 1, atol=0.2)


def test_positives_do_not_follow_negatives_that_a_better_model_moves_down():
    z = np.random.default_rng(0).normal(-4, 0.3, 500)
    found = rescaled(np.append(expit(z), np.full(50, 0.9)), expit(z), expit(z - 5), "probability")
    assert found[500:] == pytest.approx(0.9) and np.median(found[:500]) < expit(-4.5)
