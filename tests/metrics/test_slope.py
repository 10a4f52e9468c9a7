import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from imbtk.metrics import Evaluation, Scored


def miscalibrated(intercept, slope, n=4000, seed=0, weight=None):
    rng = np.random.default_rng(seed)
    z = rng.normal(-2.5, 1.5, n)
    return Scored(1 * (rng.random(n) < expit(intercept + slope * z)), z, expit(z), z > -1, weight)


def refitted(rows, weight):
    regression = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10)
    return regression.fit(logit(rows.probability)[:, None], rows.y, weight)


@pytest.mark.parametrize(("intercept", "slope"), [(0, 1), (-4, 0.3), (6, 4), (-5, -1)])
def test_the_slope_is_that_of_a_logistic_regression(intercept, slope):
    rows = miscalibrated(intercept, slope, weight=np.random.default_rng(1).exponential(size=4000))
    assert rows.metrics()["calibration_slope"] == pytest.approx(refitted(rows, rows.weight).coef_[0, 0], 1e-6)
    # A resample's slope is an approximation. Intervals need it to vary as that of a new fit does.
    resamples = np.random.default_rng(2).poisson(1.0, (20, 4000))
    exact = [refitted(rows, rows.weight * counts).coef_[0, 0] for counts in resamples]
    quick = [rows.metrics(counts)["calibration_slope"] for counts in resamples]
    assert np.std(quick) == pytest.approx(np.std(exact), 0.1) and np.corrcoef(quick, exact)[0, 1] > 0.95


def test_the_intervals_agree_with_the_textbook_formulas():
    rows = miscalibrated(-0.3, 0.7)
    intervals, fit = Evaluation.of("test_data", rows).intervals, refitted(rows, None)
    X = np.column_stack([np.ones(4000), rows.score])
    variance = fit.predict_proba(X[:, 1:]).prod(axis=1)
    error = np.sqrt(np.linalg.inv(X.T * variance @ X)[1, 1])
    wald = fit.coef_[0, 0] + np.array([-1.96, 1.96]) * error
    assert intervals["calibration_slope"] == pytest.approx(wald, abs=0.4 * error)

    ratio = rows.y.sum() / rows.probability.sum()
    error = np.sqrt(((rows.y - ratio * rows.probability) ** 2).sum()) / rows.probability.sum()
    delta_method = ratio + np.array([-1.96, 1.96]) * error
    assert intervals["observed_over_expected"] == pytest.approx(delta_method, abs=0.4 * error)


@pytest.mark.parametrize("p", [[0.1, 0.2, 0.8, 0.9], [0.3, 0.3, 0.3, 0.3]])
def test_there_is_no_slope_unless_the_classes_overlap(p):
    p = np.array(p)
    assert np.isnan(Scored(np.array([0, 0, 1, 1]), p, p, p > 0.5).metrics()["calibration_slope"])
