"""A small, seeded part of benchmarks/promises.py. The populations are simulated, so the truth is known."""

import importlib
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def scores(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("promises_scores")


@pytest.mark.slow
def test_probabilities_and_threshold_are_those_of_the_refitted_model(scores):
    """On the folds' own scale, this gave 1.7 times the prevalence, and flagged 3.3%."""
    runs = [scores.two_classes(scores.MODES["LightGBM, time and refit"], 300, seed) for seed in range(4)]
    ratio, flagged = np.mean(runs, axis=0)
    # One run has a standard deviation of about 0.05 and 0.35, so these are three standard errors.
    assert ratio == pytest.approx(1, abs=0.075)
    assert flagged == pytest.approx(2, abs=0.5)


@pytest.mark.slow
@pytest.mark.parametrize("by_weight", [True, False])
def test_cases_and_controls_give_the_probabilities_of_the_population(scores, by_weight):
    # One run has a standard deviation of about 0.2.
    assert np.mean([scores.case_control(seed, by_weight) for seed in range(4)]) == pytest.approx(1, abs=0.3)
