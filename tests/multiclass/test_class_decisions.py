"""The arithmetic of many classes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics

from imbtk.metrics import (
    CLASS_SWAPS,
    ClassCalibration,
    ClassEvaluation,
    ClassScores,
    Objective,
    Scored,
    class_offsets,
    decide,
    mixture_weights,
    permutation_p_value,
)
from imbtk.training.validation import split_holdout

BALANCED = Objective.parse("balanced_accuracy")


def drawn(n, seed=0, prior=(0.8, 0.15, 0.05)):
    """Labels, and their true probabilities."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(prior), n, p=prior)
    evidence = 1.5 * (rng.normal(size=(n, len(prior))) + 1.5 * np.eye(len(prior))[y])
    return y, softmax(evidence + np.log(prior), axis=1)


def scores(y, predicted, n_classes=3):
    probability = np.full((len(y), n_classes), 1 / n_classes)
    return ClassScores(np.array(y), probability, probability, np.array(predicted))


@given(st.integers(0, 1000), st.integers(2, 6))
def test_the_metrics_are_scikit_learns(seed, n_classes):
    rng = np.random.default_rng(seed)
    y = np.concatenate([np.arange(n_classes), rng.integers(n_classes, size=30)])
    p = rng.integers(1, 4, (len(y), n_classes)).astype(float)  # with ties
    p, w = p / p.sum(axis=1, keepdims=True), rng.uniform(0.5, 2, len(y))
    predicted = np.where(rng.random(len(y)) < 0.6, y, rng.integers(n_classes, size=len(y)))
    assert ClassScores(y, p, p, predicted, w).metrics() == pytest.approx(
        {
            "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted, sample_weight=w),
            "macro_f1": metrics.f1_score(y, predicted, average="macro", sample_weight=w),
            "g_mean": metrics.recall_score(y, predicted, average=None, sample_weight=w).prod()
            ** (1 / n_classes),
            "macro_average_precision": metrics.average_precision_score(
                np.eye(n_classes)[y], p, sample_weight=w
            ),
            "log_loss": metrics.log_loss(y, p, sample_weight=w),
        }
    )


def test_macro_f1_of_two_classes_is_scikit_learns():
    y, flagged = np.array([1, 1, 0, 0, 0, 0]), np.array([1, 0, 1, 1, 0, 0], bool)
    value = Scored(y, 1.0 * flagged, 1.0 * flagged, flagged).value(Objective.parse("macro_f1"))
    assert value == pytest.approx(metrics.f1_score(y, flagged, average="macro"))


def test_an_absent_class_is_named_and_a_tiny_one_has_a_wide_interval():
    found = ClassEvaluation.of("holdout", scores([0] * 40 + [1] * 2, [0] * 30 + [1] * 12), "abc", BALANCED)
    assert found.confusion == [[30, 10, 0], [0, 2, 0], [0, 0, 0]]
    assert found.metrics["balanced_accuracy"] == (30 / 40 + 1) / 2
    assert found.classes[1]["intervals"]["recall"] == pytest.approx(list(binomtest(2, 2).proportion_ci()))
    absent, few = found.warnings()
    assert "'c'" in absent and "'b' (2)" in few


def test_calibration_undoes_overconfidence_and_a_wrong_prior():
    y, truth = drawn(8000)
    distorted = softmax(1.5 * np.log(truth) + [0, 1, 2], axis=1)
    calibrated = ClassCalibration.fit(y, distorted, None).probability(distorted)
    assert np.abs(calibrated - truth).mean() < 0.01 < np.abs(distorted - truth).mean()


@pytest.mark.parametrize("name", ["balanced_accuracy", "g_mean", "macro_f1"])
def test_offsets_beat_the_most_probable_class_on_new_rows(name):
    objective, (y, p) = Objective.parse(name), drawn(50_000, 1)
    offsets = class_offsets(objective, *drawn(3000), None)
    plain, own, bayes = (
        scores(y, decide(p, each)).value(objective)
        for each in (np.zeros(3), offsets, -np.log([0.8, 0.15, 0.05]))
    )
    assert own > plain and own > bayes - 0.005


def test_a_member_that_knows_nothing_gets_little():
    y, truth = drawn(3000)
    assert mixture_weights(y, np.array([truth, drawn(3000, 1)[1]]), None)[0] > 0.9


def test_the_permutation_test_is_the_sign_test_when_one_class_differs():
    y = np.repeat([0, 1, 2], 20)
    candidate, champion = y.copy(), y.copy()
    champion[40:48], candidate[48:50] = 0, 0
    p_value = permutation_p_value(
        BALANCED, scores(y, candidate), scores(y, champion), n_swaps=20_000, swaps=CLASS_SWAPS
    )
    assert p_value == pytest.approx(binomtest(8, 10, alternative="greater").pvalue, abs=0.005)


def test_a_copy_of_the_champion_needs_enough_rows_to_pass_by_a_margin():
    few, many = (scores(y, y) for y in (np.repeat([0, 1, 2], [500, 500, n]) for n in (5, 500)))
    assert (
        permutation_p_value(BALANCED, few, few, 0.02, swaps=CLASS_SWAPS)
        > 0.05
        > permutation_p_value(BALANCED, many, many, 0.02, swaps=CLASS_SWAPS)
    )


@given(st.lists(st.integers(3, 60), min_size=3, max_size=7), st.integers(0, 100))
def test_the_holdout_has_its_share_of_every_class(sizes, seed):
    y = np.repeat(np.arange(len(sizes)), sizes)
    _, held = split_holdout(np.random.default_rng(seed).permutation(len(y)).astype(np.uint64), y, 0.2)
    counts = np.bincount(y[held], minlength=len(sizes))
    assert counts.min() >= 1 and np.abs(counts - 0.2 * np.array(sizes)).max() <= 0.5
