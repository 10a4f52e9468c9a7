from functools import reduce
from operator import add

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from imbtk.metrics import N_BATCHES, Objective, Pool, Scored, coarse_marks


@settings(max_examples=10)
@given(st.integers(0, 999), st.integers(1, 3), st.integers(1, 4))
def test_pools_of_any_pieces_give_the_rows_own_figures(seed, n_pieces, digits):
    rng = np.random.default_rng(seed)
    y, weight = (np.arange(600) < 40).astype(int), rng.exponential(size=600)
    score = (y + rng.normal(size=600)).round(digits)
    probability, flagged = 1 / (1 + np.exp(3 - score)), score > 1.05
    rows, marks = Scored(y, score, probability, flagged, weight), np.unique(score[y == 1])
    pools = [
        Pool.of(rows.take(own), (own % N_BATCHES + 0.5) / N_BATCHES, marks, coarse_marks(marks))
        for own in np.array_split(rng.permutation(600), n_pieces)
    ]
    pooled = reduce(add, pools).scored()
    expected = {
        "roc_auc": metrics.roc_auc_score(y, score, sample_weight=weight),
        "average_precision": metrics.average_precision_score(y, score, sample_weight=weight),
        "f1": metrics.f1_score(y, flagged, sample_weight=weight),
        "brier": metrics.brier_score_loss(y, probability, sample_weight=weight),
    }
    assert {name: pooled.metrics()[name] for name in expected} == pytest.approx(expected)
    assert pooled.value(top := Objective.parse("top=7%")) == pytest.approx(rows.value(top))
    assert pooled.sizes().sum() == 600
