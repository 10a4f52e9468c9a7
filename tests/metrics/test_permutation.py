"""The permutation test against enumeration, and its error rates in seeded simulations.

`python tests/metrics/test_permutation.py` prints the table of docs/benchmarks.md.
"""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import rankdata

from imbtk.metrics import Objective, Scored, permutation_p_value

OBJECTIVES = ["g_mean", "f1", "mcc", "recall>=0.8", "cost=10:1", "top=10%", "roc_auc", "average_precision"]
G_MEAN = Objective.parse("g_mean")


def scored(y, score, threshold=1.2, **more):
    return Scored(y, score, score, score > threshold, **more)


def pair(rng, n_positive, gain=0.0):
    """Two models whose scores correlate at 0.7 within each class, with nine negatives for each positive."""
    y = (np.arange(10 * n_positive) < n_positive).astype(int)
    shared, ours, theirs = rng.normal(size=(3, len(y))) * np.sqrt([[0.7], [0.3], [0.3]])
    return scored(y, (2 + gain) * y + shared + ours), scored(y, 2 * y + shared + theirs)


def weaker(rng, n_positive):
    return pair(rng, n_positive, gain=-0.3)


def stronger(rng, n_positive):
    return pair(rng, n_positive, gain=0.6)


def near_copy(rng, n_positive):
    """The champion's own scores, but blind to a tenth of the positives."""
    _, champion = pair(rng, n_positive)
    blind = (champion.y == 1) & (rng.random(len(champion.y)) < 0.1)
    return scored(champion.y, champion.score - 4 * blind), champion


def true_gap(objective, draw):
    candidate, champion = draw(np.random.default_rng(1), 100_000)
    return champion.value(objective) - candidate.value(objective)


def pass_rate(objective, draw, n_positive, repeats, margin=0.0, n_swaps=1999):
    rng = np.random.default_rng(0)
    draws = (draw(rng, n_positive) for _ in range(repeats))
    return np.mean([permutation_p_value(objective, *models, margin, n_swaps) <= 0.05 for models in draws])


@pytest.mark.slow
@pytest.mark.parametrize("n_positive", [30, 300])
def test_equal_models_pass_as_rarely_as_the_confidence_says(n_positive):
    assert 0.02 <= pass_rate(G_MEAN, pair, n_positive, 1000) <= 0.07


@pytest.mark.slow
@pytest.mark.parametrize("draw", [weaker, near_copy])
def test_a_candidate_worse_by_the_margin_passes_as_rarely(draw):
    assert pass_rate(G_MEAN, draw, 30, 500, true_gap(G_MEAN, draw)) <= 0.07


def test_a_margin_accepts_an_equal_model_given_enough_positives():
    assert pass_rate(G_MEAN, pair, 300, 50, margin=0.05) >= 0.8
    champion = pair(np.random.default_rng(0), 300)[1]
    assert permutation_p_value(G_MEAN, champion, champion) == 1
    assert permutation_p_value(G_MEAN, champion, champion, margin=0.02) <= 0.05


@pytest.mark.parametrize("text", OBJECTIVES)
def test_the_test_is_one_sided(text):
    better, worse = pair(np.random.default_rng(0), 300, gain=1.0)
    assert permutation_p_value(Objective.parse(text), better, worse, n_swaps=199) <= 0.01
    assert permutation_p_value(Objective.parse(text), worse, better, n_swaps=199) >= 0.99


@pytest.mark.parametrize("text", OBJECTIVES)
def test_the_scale_of_the_scores_does_not_matter(text):
    candidate, champion = pair(np.random.default_rng(0), 30)
    rescaled = replace(candidate, score=100 + np.exp(candidate.score))
    one, other = (
        permutation_p_value(Objective.parse(text), model, champion, n_swaps=199)
        for model in (candidate, rescaled)
    )
    assert one == other


@pytest.mark.parametrize("text", [text for text in OBJECTIVES if not text.startswith("top")])
def test_it_agrees_with_enumerating_every_swap_of_weighted_groups(text):
    rng, objective = np.random.default_rng(0), Objective.parse(text)
    candidate, champion = pair(rng, 8, gain=0.3)
    y, weight, groups = champion.y, rng.integers(1, 4, 80), np.arange(80) % 7

    def ranks(model):
        return rankdata(np.repeat(model.score, weight))[np.cumsum(weight) - 1]

    def value(swapped, own, other):
        score = np.where(swapped, ranks(other), ranks(own))
        return Scored(y, score, score, np.where(swapped, other.flagged, own.flagged), weight).value(objective)

    swaps = [np.array(bits)[groups] for bits in itertools.product([False, True], repeat=7)]
    gaps = np.array([value(s, candidate, champion) - value(s, champion, candidate) for s in swaps])
    models = (replace(model, weight=weight, groups=groups) for model in (candidate, champion))
    assert permutation_p_value(objective, *models) == pytest.approx(np.mean(gaps >= gaps[0] - 1e-9), abs=0.04)


def test_top_ignores_the_thresholds_and_splits_ties():
    champion, top = pair(np.random.default_rng(0), 100)[1], Objective.parse("top=10%")
    assert permutation_p_value(top, replace(champion, flagged=np.ones(1000, bool)), champion) == 1
    # The positives come first, so breaking ties by position would make a constant score look perfect.
    assert permutation_p_value(top, scored(champion.y, np.zeros(1000)), champion) > 0.99


def test_copies_within_a_group_are_no_new_evidence():
    models, rows = pair(np.random.default_rng(0), 30, gain=0.3), np.repeat(np.arange(300), 20)
    grouped = [replace(model.take(rows), groups=rows) for model in models]
    assert permutation_p_value(G_MEAN, *grouped) == permutation_p_value(G_MEAN, *models)


@pytest.mark.parametrize("text", ["g_mean", "top=10%", "roc_auc"])
def test_rows_without_positives_show_nothing(text):
    models = (model.take(np.arange(30, 300)) for model in pair(np.random.default_rng(0), 30))
    assert permutation_p_value(Objective.parse(text), *models, margin=0.1) == 1


if __name__ == "__main__":
    for text, n_positive in itertools.product(
        ["g_mean", "f1", "top=10%", "roc_auc", "average_precision"], [30, 300]
    ):
        objective = Objective.parse(text)
        cases = [
            (pair, 0),
            *((draw, true_gap(objective, draw)) for draw in (weaker, near_copy)),
            (stronger, 0),
        ]
        rates = [pass_rate(objective, draw, n_positive, 1000, margin, 199) for draw, margin in cases]
        print(f"| `{text}` | {n_positive} |", " | ".join(f"{rate:.1%}" for rate in rates), "|", flush=True)
