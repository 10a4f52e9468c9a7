"""Trials that do a part of the work, the runners-up, and how many folds a large table needs."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.model_selection import KFold

import imbtk
from imbtk.components.encoders import Pairs
from imbtk.data.schema import Rows
from imbtk.ensemblers import BaggingRUSBoostClassifier
from imbtk.training.selection._needed_folds import needed_folds, with_one_search
from imbtk.training.validation import Fold

QUICK = {"ensembler.n_rounds": 4}


def n_trees(classifier, nodes_in):
    return sum(len(node.sizes) for node in nodes_in(classifier.model_, "trees"))


def test_a_few_members_are_the_first_members_of_the_whole_ensemble(signal):
    bag = BaggingRUSBoostClassifier(n_rounds=4, random_state=0)
    few, whole = (bag.fit(*signal, n_members=n).estimators_ for n in (2, None))
    assert (len(few), len(whole)) == (2, 10)
    for one, other in zip(few, whole, strict=False):
        np.testing.assert_array_equal(one.decision_function(signal[0]), other.decision_function(signal[0]))


def test_runners_up_add_members_and_the_recipe_gives_the_same_model_again(signal, nodes_in):
    tuned = imbtk.ImbalancedClassifier(n_trials=12, random_state=0, pinned=QUICK).fit(*signal)
    recipe = tuned.model_.recipe
    complete = [trial for trial in tuned.study_.trials if trial.state.name == "COMPLETE"]
    ranked = sorted(complete, key=lambda trial: -trial.user_attrs["merit"])
    depths = [own["ensembler.max_depth"] for own in recipe["found"]["ensembler.runners_up"]]
    assert depths == [trial.params["ensembler.max_depth"] for trial in ranked[1:3]]
    assert "ensembler.runners_up" not in tuned.best_params_
    assert n_trees(tuned, nodes_in) == 4 * (tuned.best_params_["ensembler.n_estimators"] + 2 * 3)

    def again(**pinned):
        return imbtk.ImbalancedClassifier(config=recipe, n_trials=0, random_state=0, pinned=pinned).fit(
            *signal
        )

    np.testing.assert_array_equal(again().predict_proba(signal[0]), tuned.predict_proba(signal[0]))
    assert n_trees(again(**{"ensembler.n_estimators": 2}), nodes_in) == 4 * 2
    stumps = again(**{"ensembler.max_depth": 1})
    assert max(node.sizes.max() for node in nodes_in(stumps.model_, "trees")) == 3


@pytest.mark.parametrize(
    ("n_rows", "one_in", "more", "expected"),
    [
        (100_000, 20, {}, 1),
        (100_000, 40, {}, 2),
        (100_000, 200, {}, 5),
        (30_000, 2, {}, 4),
        (100_000, 20, {"time": np.arange(100_000)}, 2),
        (100_000, 20, {"groups": np.arange(100_000) // 100}, 5),
        (100_000, 20, {"sampling_weight": np.full(100_000, 3.0)}, 3),
    ],
)
def test_folds_are_used_until_they_score_1000_positives_and_20000_rows(n_rows, one_in, more, expected):
    rows = Rows(None, (np.arange(n_rows) % one_in != 0).astype(np.int8), **more)
    folds = with_one_search(needed_folds([Fold(*parts) for parts in KFold(5).split(rows.y)], rows))
    assert len(folds) == expected
    assert (folds[0].searched is not None) == (expected <= 2)
    for fold in folds if expected <= 2 else ():
        assert not np.isin(folds[0].searched.train, fold.test).any()


def test_a_large_table_has_one_fold_one_search_and_screened_trials(monkeypatch):
    X, y = make_classification(110_000, 4, weights=[0.94], random_state=0)
    searched, search = [], Pairs.search
    monkeypatch.setattr(Pairs, "search", lambda self, X, y: searched.append(len(y)) or search(self, X, y))
    options = {"n_trials": 5, "random_state": 0, "pinned": QUICK, "objective": "top=5%"}
    one, two = (imbtk.ImbalancedClassifier(n_jobs=n, **options).fit(X[:100_001], y[:100_001]) for n in (1, 2))
    assert len(searched) == 2 and searched[0] < 80_001
    assert [note.code for note in one.notes_].count("fewer-folds") == 1
    steps = {trial.state.name: len(trial.intermediate_values) for trial in one.study_.trials}
    assert steps == {"COMPLETE": 2, "PRUNED": 1}
    scored = one.predict_frame(X[100_001:])
    assert scored.equals(two.predict_frame(X[100_001:]))
    assert scored["prediction"].mean() == pytest.approx(0.05, abs=0.007)
    assert scored["probability"].mean() == pytest.approx(y.mean(), rel=0.1)
