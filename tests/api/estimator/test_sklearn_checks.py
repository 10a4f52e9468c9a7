"""`ImbalancedClassifier` under scikit-learn's own checks of an estimator."""

import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator, parametrize_with_checks

from imbtk import ImbalancedClassifier

# Not a linear learner: in float32, BLAS rounds a row by its place, beyond the checks' tolerance for float64.
CHEAP = ImbalancedClassifier("single", "tree", n_trials=0, pinned={"splitter.n_splits": 2})
FOLDS = "A row of weight 2 and two copies of it lead to different folds, and so to another calibration."
BY_DESIGN = {
    "check_sample_weight_equivalence_on_dense_data": FOLDS,
    "check_sample_weight_equivalence_on_sparse_data": FOLDS,
    "check_classifiers_train": "With the offsets of three classes, a prediction need not be the most probable one.",
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([CHEAP], expected_failed_checks=lambda _: BY_DESIGN)
def test_it_is_a_scikit_learn_classifier(estimator, check):
    check(estimator)


class TwoClassesOnly(ImbalancedClassifier):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_the_check_of_training_passes_on_two_classes():
    checks = estimator_checks_generator(TwoClassesOnly(**CHEAP.get_params(deep=False)))
    estimator, check = next(pair for pair in checks if pair[1].func.__name__ == "check_classifiers_train")
    check(estimator)
