"""Which trials stop between folds."""

import optuna
import pytest

from imbtk.training.tuning._selection_score import FoldPruner


@pytest.mark.parametrize(
    ("positives", "rivals", "scores", "stops"),
    [
        (49, [0.7, 0.8, 0.9], [0.1], False),
        (49, [0.7, 0.8, 0.9], [0.95, 0.79], True),
        (50, [0.7, 0.8, 0.9], [0.79], True),
        (50, [0.8, 0.9], [0.1], False),
        (499, [0.7, 0.8, 0.9], [0.81], False),
        (500, [0.7, 0.8, 0.9], [0.89], True),
        (500, [0.9], [0.89], True),
        (500, [0.7, 0.8, 0.9], [0.91], False),
        (500, [], [0.1], False),
    ],
)
def test_the_bar_rises_with_the_positives_in_a_fold(positives, rivals, scores, stops):
    study = optuna.create_study(direction="maximize", pruner=FoldPruner(positives))
    for value in rivals:
        study.add_trial(optuna.trial.create_trial(value=value, intermediate_values={0: value, 1: value}))
    trial = study.ask()
    for step, score in enumerate(scores):
        trial.report(score, step)
    assert trial.should_prune() == stops
