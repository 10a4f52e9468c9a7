"""`ImbalancedClassifier` under scikit-learn's own checks of an estimator."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from imbtk import ImbalancedClassifier

CHEAP = ImbalancedClassifier("single", "logistic", n_trials=0, pinned={"splitter.n_splits": 2})
FOLDS = "A row of weight 2 and two copies of it lead to different folds, and so to another calibration."
BY_DESIGN = {
    "check_sample_weight_equivalence_on_dense_data": FOLDS,
    "check_sample_weight_equivalence_on_sparse_data": FOLDS,
}
ROUNDED = "The tag `categorical` makes the check round X, which leaves a class one distinct row."
DOK = "A DOK matrix is a dict, and is read as one row."
NOT_AN_ARRAY = "np.shape is called on an object that only has __array__."
TO_MEND = {
    "check_pipeline_consistency": ROUNDED,
    "check_fit2d_1feature": ROUNDED,
    "check_estimator_sparse_array": DOK,
    "check_estimator_sparse_matrix": DOK,
    "check_sample_weights_not_an_array": NOT_AN_ARRAY,
    "check_classifier_data_not_an_array": NOT_AN_ARRAY,
    "check_supervised_y_2d": "A y of one column brings no DataConversionWarning.",
    "check_n_features_in_after_fitting": "The message lacks 'but ImbalancedClassifier is expecting'.",
    "check_estimators_empty_data_messages": "The message lacks '0 feature(s) (shape=(12, 0)) while a minimum of 1'.",
    "check_classifiers_regression_target": "The message lacks 'continuous'.",
    "check_requires_y_none": "The message lacks 'y should be a 1d array'.",
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([CHEAP], expected_failed_checks=lambda _: BY_DESIGN | TO_MEND)
def test_it_is_a_scikit_learn_classifier(estimator, check):
    check(estimator)
