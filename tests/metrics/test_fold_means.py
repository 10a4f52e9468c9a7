import numpy as np
import pytest

from imbtk.metrics import Folded, Objective, Scored, bootstrap_fold_means, bootstrap_values, mean_metrics

AUC = Objective.parse("roc_auc")


def scored(y, score):
    score = np.array(score, float)
    return Scored(np.array(y), score, score, score > 0.5)


def test_folds_whose_scores_have_different_levels_are_not_penalised():
    folds = [scored([0, 1], [0.1, 0.2]), scored([0, 1], [0.8, 0.9])]
    assert mean_metrics(folds)["roc_auc"] == 1  # pooled, it would be 0.75
    assert mean_metrics(folds)["recall"] == 0.5
    joined = Folded.of(scored([0, 1, 0, 1], [0.1, 0.2, 0.8, 0.9]), folds)
    assert (
        joined.metrics()["average_precision"]
        == joined.value(AUC)
        == joined.value(AUC, np.array([1, 0, 1, 2]))
        == 1
    )
    assert joined.metrics()["precision"] == 0.5 and joined.take(np.arange(4)).value(AUC) == 0.75
    assert (bootstrap_fold_means(AUC, [folds], [np.array([0, 1]), np.array([2, 3])]) == 1).all()


def test_a_repeat_does_not_pass_for_more_rows():
    rng, y = np.random.default_rng(0), np.arange(60) % 4 == 0
    once, order = scored(y, rng.random(60) + y / 2), rng.permutation(60)
    twice = bootstrap_fold_means(AUC, [[once, once.take(order)]], [np.arange(60), order])
    assert twice == pytest.approx(bootstrap_values(AUC, [once]))
