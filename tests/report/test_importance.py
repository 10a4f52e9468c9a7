from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from imbtk.report._importance import column_importance

LINEAR = {"ensembler": "single", "learner": "logistic"}


def test_a_date_is_one_column(fit_findings):
    rng = np.random.default_rng(0)
    day = rng.integers(1000, size=800)
    table = pd.DataFrame({"noise": rng.random(800), "when": pd.Timestamp("2020") + pd.to_timedelta(day, "D")})
    run = fit_findings(table, day > 900, weight=rng.random(800), **LINEAR)
    importance = column_importance(run)
    assert run.training.X.shape[1] > 2
    assert list(importance.drops) == ["when", "noise"]
    assert importance.drops["when"] > 0.3 > 10 * importance.drops["noise"]
    assert importance.source == "unseen"


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_wide_table_is_shortlisted(fit_findings, form):
    rng = np.random.default_rng(0)
    X, y = 1.0 * (rng.random((400, 1000)) < 0.01), rng.random(400) < 0.15
    X[:, 987] = 3 * y
    importance = column_importance(fit_findings(form(X), y, **LINEAR))
    assert next(iter(importance.drops)) == "x987"
    assert len(importance.drops) < importance.n_columns == 1000


def test_unseen_rows_of_one_class_give_way_to_training_rows(findings):
    negatives = findings.rows.take(findings.rows.y == 0)
    assert column_importance(replace(findings, rows=negatives)).source == "training"


def test_neighbours_in_a_huge_table_are_too_costly(fit_findings, signal):
    run = fit_findings(*signal, ensembler="single", learner="weighted_knn")
    huge = run.training.take(np.arange(1_000_000) % len(run.training))
    assert column_importance(replace(run, training=huge)) is None
