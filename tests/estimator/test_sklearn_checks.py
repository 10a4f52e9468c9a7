"""`ImbalancedClassifier` under scikit-learn's own checks of an estimator."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from imbtk import ImbalancedClassifier

# Not a linear learner: in float32, BLAS rounds a row by its place, beyond the checks' tolerance for float64.
CHEAP = ImbalancedClassifier("single", "tree", n_trials=0, pinned={"splitter.n_splits": 2})
FOLDS = "A row of weight 2 and two copies of it lead to different folds, and so to another calibration."
BY_DESIGN = {
    "check_sample_weight_equivalence_on_dense_data": FOLDS,
    "check_sample_weight_equivalence_on_sparse_data": FOLDS,
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([CHEAP], expected_failed_checks=lambda _: BY_DESIGN)
def test_it_is_a_scikit_learn_classifier(estimator, check):
    check(estimator)
