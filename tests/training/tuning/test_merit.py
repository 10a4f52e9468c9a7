"""What a study tries first, and how it judges a trial."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import imbtk
from imbtk.data.schema import from_arrays
from imbtk.training.execution import open_backend
from imbtk.training.fitting import FoldFitter
from imbtk.training.recipe import RecipeConfig, resolve_recipe
from imbtk.training.selection import check_recipe
from imbtk.training.tuning import Budget, Observer, Trial, tune
from imbtk.training.tuning._selection_score import discounted
from imbtk.training.tuning._starts import starts

LINEAR = {"ensembler": "single", "learner": "logistic"}


def studied(signal, recipe_config, n_trials, earlier=()):
    data = from_arrays(*signal)
    recipe, fitter = resolve_recipe(recipe_config, data), FoldFitter(data.rows, data.schema, 0)
    folds = check_recipe(recipe, fitter)
    with open_backend(fitter, 1) as backend:
        tuned = tune(recipe, backend, folds, Budget(n_trials), Observer(earlier=earlier))
    return tuned, [data.rows.y[fold.test] for fold in folds]


def test_a_steady_lead_counts_in_full_and_a_lucky_one_does_not():
    first = [0.5, 0.6, 0.7, 0.6]
    assert discounted([0.51, 0.61, 0.71, 0.61], first) == pytest.approx(0.61)
    # The differences 0.2, -0.04, -0.04 and -0.04 have a standard error of 0.06.
    assert discounted([0.7, 0.56, 0.66, 0.56], first) == pytest.approx(0.62 - 0.03)


def test_the_trial_with_the_most_merit_wins(signal):
    tuned, labels = studied(signal, RecipeConfig(LINEAR), 4)
    winner = max((trial for trial in tuned.trials if trial.merit), key=lambda trial: trial.merit)
    assert tuned.study.best_trial.number == winner.number
    assert tuned.params.items() < winner.params.items()
    scores = np.split(tuned.scores[0], len(labels))
    both = [list(map(metric, labels, scores)) for metric in (average_precision_score, roc_auc_score)]
    np.testing.assert_allclose(winner.fold_scores, np.mean(both, axis=0))


def test_a_study_whose_earlier_trials_have_no_merit_and_fewer_parameters_goes_on(signal):
    old = Trial(0, "complete", {"threshold": 0.5}, 1.0, [0.0] * 5, 1.0)
    tuned, _ = studied(signal, RecipeConfig(LINEAR), 3, [old])
    assert [trial.merit for trial in tuned.trials] == [None] * 3
    assert tuned.study.best_trial.number == 0
    assert tuned.params == resolve_recipe(RecipeConfig(LINEAR), from_arrays(*signal)).start()


def test_under_a_pinned_threshold_the_objective_decides(signal):
    tuned, _ = studied(signal, RecipeConfig(LINEAR, pinned={"threshold": 0.2}), 2)
    assert [trial.merit for trial in tuned.trials] == [None, None]
    assert tuned.study.best_value == max(trial.value for trial in tuned.trials)


def test_the_first_settings_keep_to_what_is_pinned():
    assert len(starts(resolve_recipe(RecipeConfig()))) == 6
    narrow = RecipeConfig(
        pinned={"ensembler.n_rounds": 20}, search={"ensembler.n_estimators": {"low": 8, "high": 12}}
    )
    tried = starts(resolve_recipe(narrow))
    assert len(tried) == 5
    assert all(each["ensembler.n_estimators"] == 10 and "ensembler.n_rounds" not in each for each in tried)


@pytest.mark.slow
def test_a_run_measures_its_gain_against_the_untuned_recipe_on_the_same_rows():
    # The study starts from a penalty that leaves nothing to learn.
    recipe = LINEAR | {"format": 2, "found": {"learner.C": 1e-7}, "pinned": {"learner.l1_ratio": 1}}
    recipe["pinned"] |= {"learner.solver": "liblinear"}
    options = {"config": recipe, "objective": "roc_auc", "report": False}
    tuned, untuned = (imbtk.train(imbtk.demo_table(), "fraud", trials=n, **options) for n in (3, 0))
    before, after = untuned.metrics["roc_auc"], tuned.metrics["roc_auc"]
    assert after > before + 0.2
    assert any(f"tuning moved ROC AUC from {before:.3f} to {after:.3f}" in note for note in tuned.notes)
    assert not any("tuning" in note for note in untuned.notes)
