"""`ImbalancedClassifier` under scikit-learn's own checks of an estimator."""

import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator, parametrize_with_checks

from imbtk import ImbalancedClassifier

FOLDS = "A row of weight 2 and two copies of it lead to different folds, and so to another calibration."
BY_DESIGN = {
    "check_sample_weight_equivalence_on_dense_data": FOLDS,
    "check_sample_weight_equivalence_on_sparse_data": FOLDS,
    "check_classifiers_train": "With the offsets of three classes, a prediction need not be the most probable one.",
}
#: Their tables have a class with fewer rows than the default five folds, which imbtk refuses to lower unasked.
TINY = ["check_sample_weights_shape", "check_sample_weights_not_overwritten", "check_fit2d_1feature"]
BY_DESIGN |= dict.fromkeys(TINY, "A class has too few rows for five folds.")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [ImbalancedClassifier(n_trials=0)], expected_failed_checks=lambda _: BY_DESIGN, xfail_strict=True
)
def test_it_is_a_scikit_learn_classifier(estimator, check):
    check(estimator)


def run_check(name, estimator):
    checks = estimator_checks_generator(estimator)
    estimator, check = next(pair for pair in checks if pair[1].func.__name__ == name)
    check(estimator)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", TINY)
def test_the_checks_on_tiny_tables_pass_with_two_folds(name):
    run_check(name, ImbalancedClassifier(n_trials=0, pinned={"splitter.n_splits": 2}))


class TwoClassesOnly(ImbalancedClassifier):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


@pytest.mark.filterwarnings("ignore")
def test_the_check_of_training_passes_on_two_classes():
    run_check("check_classifiers_train", TwoClassesOnly(n_trials=0))
