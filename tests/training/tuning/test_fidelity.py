"""Trials that do a part of the work, the runners-up, and how many folds a large table needs."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

import imbtk
from imbtk.components.encoders import Pairs
from imbtk.data.io import ReadOptions
from imbtk.data.schema import Roles, Rows, from_arrays
from imbtk.ensemblers import BaggingRUSBoostClassifier
from imbtk.runtime.tasks import Problem
from imbtk.training.execution import Backend
from imbtk.training.fitting import FoldFitter
from imbtk.training.recipe import RecipeConfig, resolve_recipe
from imbtk.training.selection._needed_folds import needed_folds, with_one_search
from imbtk.training.selection._select import _needed
from imbtk.training.tuning import Budget, Observer, tune
from imbtk.training.tuning._fidelity import Steps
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


@pytest.mark.slow
def test_runners_up_add_members_and_the_recipe_gives_the_same_model_again(signal, nodes_in):
    tuned = imbtk.ImbalancedClassifier(n_trials=12, random_state=0, pinned=QUICK).fit(*signal)
    recipe = tuned.model_.recipe
    complete = [trial for trial in tuned.study_.trials if trial.state.name == "COMPLETE"]
    ranked = sorted(complete, key=lambda trial: -trial.user_attrs["merit"])
    depths = [own["ensembler.max_depth"] for own in recipe["found"]["ensembler.runners_up"]]
    assert depths == [trial.params["ensembler.max_depth"] for trial in ranked[1:3]]
    assert "ensembler.runners_up" not in tuned.best_params_
    assert "runners-up" in [note.code for note in tuned.notes_]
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


def fitter_of(X, y, **schema):
    data = from_arrays(X, y, Roles(), ReadOptions())
    return FoldFitter(data.rows, replace(data.schema, **schema), 0)


def five_folds(rows):
    return [Fold(*parts) for parts in KFold(5, shuffle=True, random_state=0).split(rows.y)]


@pytest.mark.parametrize(("one_in", "n_screens"), [(10, 1), (1000, 0)])
def test_screening_counts_the_rarer_class_where_the_positives_are_common(one_in, n_screens):
    rows = Rows(None, (np.arange(100_000) % one_in != 0).astype(np.int8))
    assert (
        len(Steps.of(resolve_recipe(RecipeConfig()), [Problem(rows, None, "")], five_folds(rows)).screening)
        == n_screens
    )


@pytest.mark.parametrize(("splitter", "expected"), [("stratified", 1), ("repeated_stratified", 5)])
def test_a_splitter_that_the_user_chose_keeps_its_folds(splitter, expected):
    fitter = fitter_of(np.arange(100_000.0)[:, None] ** 0.5, np.arange(100_000) % 10 == 0)
    recipe = resolve_recipe(RecipeConfig({"splitter": splitter}))
    assert len(_needed(recipe, fitter, five_folds(fitter.rows))[0]) == expected


@pytest.mark.parametrize(("encoding", "expected"), [(2, {None}), (3, {None, 3})])
def test_trials_fit_every_member_in_a_study_of_an_earlier_release(signal, monkeypatch, encoding, expected):
    fitter, asked, score = fitter_of(*signal, encoding=encoding), set(), FoldFitter.score_fold
    monkeypatch.setattr(FoldFitter, "score_fold", lambda *args: asked.add(args[3].n_members) or score(*args))
    recipe = resolve_recipe(RecipeConfig(pinned=QUICK | {"pairs": 0}))
    tune(recipe, Backend(fitter, 1), five_folds(fitter.rows), Budget(1), Observer())
    assert asked == expected


def test_the_kept_rows_of_a_fold_are_not_given_to_a_fit_that_scores_other_rows(signal, monkeypatch):
    fitter, recipe = fitter_of(*signal), resolve_recipe(RecipeConfig(pinned=QUICK | {"pairs": 0}))
    fold, stores, latest = five_folds(fitter.rows)[0], [], FoldFitter._latest
    monkeypatch.setattr(FoldFitter, "_latest", lambda *args: stores.append(latest(*args)) or stores[-1])
    fitter.score_fold(recipe, {}, fold, 1)
    first = stores[-1]  # a thread may still be reading this
    fitter.score_fold(recipe, {}, replace(fold, test=fold.test[:7]), 1)
    assert (len(first["X"]), len(stores[-1]["X"])) == (len(fold.test), 7)
    assert fold.key != replace(fold, searched=Fold(fold.train[::2], fold.test[:0])).key


def test_a_wide_table_keeps_its_recipe_in_a_run_of_an_earlier_release():
    X, y = np.random.default_rng(0).normal(size=(100, 400)), np.arange(100) < 20
    data = from_arrays(X, y, Roles(), ReadOptions())
    earlier = replace(data, schema=replace(data.schema, encoding=2))
    assert resolve_recipe(RecipeConfig(), data).found == {"learner.min_leaf_weight": 4}
    assert resolve_recipe(RecipeConfig(), earlier).found == {}


def test_a_learner_that_changes_its_input_does_not_change_the_next_trials(signal):
    class InPlace(LogisticRegression):
        def fit(self, X, y):
            seen.append(X.sum())
            X += 1
            return super().fit(X, y)

    seen, options = [], {"search": {"learner.C": [1.0, 2.0]}, "pinned": {"splitter.n_splits": 2, "pairs": 0}}
    imbtk.ImbalancedClassifier("single", InPlace(), n_trials=2, random_state=0, **options).fit(*signal)
    assert seen[:2] == seen[2:4]
