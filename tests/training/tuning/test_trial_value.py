import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from imbtk.data.schema import from_arrays
from imbtk.training.execution import open_backend
from imbtk.training.fitting import FoldFitter
from imbtk.training.recipe import RecipeConfig, resolve_recipe
from imbtk.training.selection import check_recipe
from imbtk.training.tuning import Budget, Observer, tune


def test_a_trial_for_a_ranking_objective_has_the_mean_of_its_folds(signal):
    data = from_arrays(*signal)
    recipe = resolve_recipe(
        RecipeConfig({"ensembler": "single", "learner": "logistic"}, "average_precision"), data
    )
    fitter = FoldFitter(data.rows, data.schema, 0)
    folds = check_recipe(recipe, fitter)
    with open_backend(fitter, 1) as backend:
        tuned = tune(recipe, backend, folds, Budget(1), Observer())
    labels = [data.rows.y[fold.test] for fold in folds]
    mean = np.mean(list(map(average_precision_score, labels, np.split(tuned.scores[0], len(labels)))))
    pooled = average_precision_score(np.concatenate(labels), np.concatenate(tuned.scores))
    assert tuned.trials[0].value == pytest.approx(mean) and abs(mean - pooled) > 0.001
