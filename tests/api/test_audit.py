"""Audited worklists, and the check of whether labelled rows are a fair sample."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import imbtk
from imbtk.errors import InputError
from imbtk.runtime.model import label_bias, score_sums

BIASED, PERHAPS = "labels-not-a-fair-sample", "labels-may-be-selected"


def population(seed, n=6000, drift=0.0, many=False):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(size=(n, 2)) + np.array([drift, 0]), columns=["a", "b"])
    y = 1 * (rng.random(n) < expit(2 * rows.a - 4.5))
    return rows.assign(y=y * (1 + (rows.b > 0)) if many else y)


@pytest.fixture(scope="module", params=[False, True], ids=["two classes", "many"])
def model(request):
    rows = population(0, many=request.param)
    classifier = imbtk.ImbalancedClassifier(
        ensembler="single", learner="logistic", n_trials=0, random_state=0
    )
    return classifier.fit(rows[["a", "b"]], rows.y).model_


def scored(model, seed=1, **more):
    return model.scored(model.schema.labelled(population(seed, many=len(model.classes_) > 2, **more)).rows)


def code(model, rows, labelled, with_the_rest=False):
    rest = score_sums(model, rows.take(~labelled)) if with_the_rest else None
    return getattr(label_bias(model, rows.take(labelled), rest), "code", None)


def test_an_audit_stands_for_the_unflagged_rows(model):
    rows = population(1)
    plain = imbtk.predict(model, rows, worklist=True, reasons=1)
    audited = imbtk.predict(model, rows, worklist=True, reasons=1, audit=400)
    pd.testing.assert_frame_equal(audited.head(len(plain)).drop(columns="audit_weight"), plain)
    drawn = audited.iloc[len(plain) :]
    assert len(drawn) == 400 and drawn.index.is_unique and (drawn.prediction == 0).all()
    assert audited.audit_weight.sum() == pytest.approx(len(rows))
    unflagged = rows.drop(index=plain.index)
    assert rows.a[drawn.index].mean() == pytest.approx(unflagged.a.mean(), abs=3 * unflagged.a.std() / 20)
    assert np.mean(drawn.index) == pytest.approx(3000, abs=300)


def test_an_audit_of_a_small_table_takes_every_row(model):
    audited = imbtk.predict(model, population(1, 30), worklist=True, reasons=0, audit=100)
    assert audited.audit_weight.tolist() == [1] * 30


@pytest.mark.parametrize("given", [{"audit": 5}, *({"audit": n, "worklist": True} for n in (0, 0.5, True))])
def test_an_audit_needs_a_worklist_and_a_number_of_rows(given):
    with pytest.raises(InputError, match="`audit=`"):
        imbtk.predict("unread", "unread.csv", **given)


def test_rows_that_were_chosen_by_their_scores_are_noticed(model):
    rows = scored(model)
    two, chance = model.as_binary(rows), np.random.default_rng(0).random(len(rows.y))
    for labelled in (
        two.flagged,
        ~two.flagged,
        two.score > np.quantile(two.score[two.flagged], 0.9),
        two.score > np.median(two.score),
        two.flagged | (two.y == 1),
        two.flagged | (chance < 0.05),
    ):
        assert code(model, rows, labelled) == BIASED
    weighted = replace(rows, weight=np.where(two.flagged, 1.0, 20))
    assert code(model, weighted, two.flagged | (chance < 0.05), with_the_rest=True) is None


def test_rows_that_were_chosen_by_their_class_are_noticed(model):
    rows = scored(model)
    labelled = (rows.y > 0) | (np.random.default_rng(0).random(len(rows.y)) < 0.3)
    assert code(model, rows, labelled) == PERHAPS
    assert code(model, rows, labelled, with_the_rest=True) == BIASED
    weighted = replace(rows, weight=np.where(rows.y > 0, 1, 1 / 0.3))
    assert code(model, weighted, labelled) is None


def test_unreviewed_rows_that_are_recorded_as_negative_are_noticed(model):
    rows = scored(model)
    note = label_bias(model, replace(rows, y=rows.y * (rows.flagged > 0)))
    assert note.code == PERHAPS and "Every positive is flagged" in note


def test_fair_rows_pass_and_drift_is_not_taken_for_certain_selection(model):
    for seed in range(1, 11):
        labelled = np.random.default_rng(100 + seed).random(6000) < 0.3
        assert code(model, scored(model, seed), labelled, with_the_rest=True) is None
        assert code(model, scored(model, seed, drift=0.6), labelled, with_the_rest=True) == PERHAPS
