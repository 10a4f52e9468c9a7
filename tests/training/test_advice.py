"""With few positives, what a refusal or a warning advises is not itself refused."""

import ast
import re

import numpy as np
import pandas as pd
import pytest

import imbtk
from imbtk.errors import InputError

QUICK = {"ensembler": "single", "learner": "tree", "trials": 0, "report": False, "control": False}


def table(n_positives, n_rows=80):
    y = np.isin(np.arange(n_rows), np.linspace(0, n_rows - 1, n_positives).astype(int))
    return pd.DataFrame({"x": np.random.default_rng(0).normal(6.0 * y), "y": y})


def advised(message):
    return {name: ast.literal_eval(value) for name, value in re.findall(r"`(\w+)=([^`]+)`", message)}


@pytest.mark.slow
@pytest.mark.parametrize("n_positives", [3, 5])
def test_the_way_out_of_too_many_outer_folds_works(n_positives):
    with pytest.raises(InputError) as refusal:
        imbtk.train(table(n_positives), "y", outer_folds=5, **QUICK)
    options = {"outer_folds": 5} | advised(str(refusal.value))
    assert imbtk.train(table(n_positives), "y", **options, **QUICK).evaluation["n_positive"] == n_positives


@pytest.mark.parametrize("given", [{}, {"outer_folds": 5}])
@pytest.mark.parametrize("n_positives", [1, 2])
def test_where_nothing_would_work_no_option_is_advised(n_positives, given):
    with pytest.raises(InputError) as refusal:
        imbtk.train(table(n_positives), "y", **given, **QUICK)
    assert "`" not in str(refusal.value)


@pytest.mark.slow
def test_the_advice_to_score_every_row_has_a_number_of_folds_that_works():
    (warning,) = [w for w in imbtk.train(table(6), "y", **QUICK).warnings if w.code == "few-positives"]
    result = imbtk.train(table(6), "y", **advised(warning), **QUICK)
    assert result.evaluation["n_positive"] == 6 and "outer_folds" not in " ".join(result.warnings)


def test_there_is_no_such_advice_if_no_number_works():
    warnings = imbtk.train(table(5), "y", test_data=table(5, 70), objective="f1", **QUICK).warnings
    assert [w for w in warnings if w.code == "few-positives"] and "outer_folds" not in " ".join(warnings)


def test_a_guarantee_is_given_with_as_many_positives_as_its_refusal_asks_for():
    def fit(n_positives):
        rows = table(n_positives, 200)
        classifier = imbtk.ImbalancedClassifier("single", "tree", objective="recall>=0.2@95%", n_trials=0)
        return classifier.fit(rows[["x"]], rows["y"])

    with pytest.raises(InputError, match=r"at least 2 .* and 10 others .* have 11"):
        fit(11)
    assert fit(12).model_.guarantee["n_positive"] == 2
