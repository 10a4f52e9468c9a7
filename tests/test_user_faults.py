"""Faults that users of similar tools have reported, each with the right result.

The two about `mlflow run` are in test_project.py, and the one about boosting rounds is with the booster.
"""

import subprocess
import sys
import tracemalloc

import mlflow
import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import imbtk
from imbtk import ImbalancedClassifier
from imbtk.errors import FitError, InputError

QUICK = {"trials": 0, "control": False, "report": False}
LOGISTIC = {"ensembler": "single", "learner": "logistic"}


def fit(X, y, fit_params=None, **params):
    return ImbalancedClassifier(**{"n_trials": 0, "random_state": 0} | params).fit(X, y, **(fit_params or {}))


def rare(n_common, n_rare):
    return np.random.default_rng(0).normal(size=(n_common + n_rare, 3)), np.repeat(
        ["ok", "bad"], [n_common, n_rare]
    )


class Spy(ClassifierMixin, BaseEstimator):
    """Keeps what it was fitted on."""

    imbtk_declaration = {"accepts": ["missing", "unscaled"]}  # noqa: RUF012

    def fit(self, X, y, sample_weight=None):
        self.X_, self.y_, self.weight_, self.classes_ = X, y, sample_weight, np.arange(2)
        return self

    def predict_proba(self, X):
        return np.full((len(X), 2), 0.5)


def spied(X, y, sampler, **fit_params):
    return fit(X, y, fit_params, sampler=sampler, learner=Spy()).model_.scorer.steps[-1].component


@pytest.mark.parametrize("ensembler", ["under_bagging", "rusboost"])
def test_nearest_neighbours_can_be_the_base_learner(signal, ensembler):
    pinned = {"ensembler.n_rounds": 5} if ensembler == "rusboost" else {}
    model = fit(*signal, ensembler=ensembler, learner=KNeighborsClassifier(), pinned=pinned)
    assert model.out_of_fold_metrics_["roc_auc"] > 0.75


@pytest.mark.slow
@pytest.mark.parametrize("step", ["random_over", "smote", "lda", "divergence_autoencoder"])
def test_noise_stays_noise_on_every_path(noise, step):
    slot = {"sampler": step} if step in ("random_over", "smote") else {"extractor": step}
    if step == "lda":
        slot = {"extractor": LinearDiscriminantAnalysis()}
    table = pd.DataFrame(noise[0]).add_prefix("x").assign(y=noise[1])
    result = imbtk.train(
        table, "y", ensembler="single", learner=KNeighborsClassifier(1), outer_folds=2, **slot, **QUICK
    )
    assert result.evaluation["kind"] == "nested_cv" and result.evaluation["n_positive"] == 25
    assert result.metrics["roc_auc"] == pytest.approx(0.5, abs=0.15)
    assert result.out_of_fold_metrics["roc_auc"] == pytest.approx(0.5, abs=0.15)


def test_undersampling_does_not_inflate_probabilities(noise):
    model = fit(*noise, sampler="random_under", learner="logistic")
    assert model.predict_proba(noise[0])[:, 1].mean() == pytest.approx(0.05, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("labels", [(1, 2), (2, 1), ("ok", "fault"), (False, True), (True, False), (1, -1)])
def test_any_two_labels_give_the_same_figures(signal, labels):
    X, y = signal
    usual, named = fit(X, y, **LOGISTIC), fit(X, np.array(labels)[y], **LOGISTIC)
    assert named.pos_label_ == labels[1] and named.out_of_fold_metrics_ == usual.out_of_fold_metrics_
    assert_array_equal(named.predict(X), np.array(labels)[usual.predict(X)])
    assert_array_equal(
        named.predict_proba(X)[:, sorted(labels).index(labels[1])], usual.predict_proba(X)[:, 1]
    )


def test_too_many_neighbours_names_the_class_the_count_and_the_limit():
    with pytest.raises(InputError, match=r"class 'bad' has only 4 rows.*largest usable value is 3"):
        fit(*rare(100, 6), sampler="smote", n_trials=5)


def test_too_many_folds_gives_the_largest_usable_number():
    with pytest.raises(InputError, match="largest usable number of folds is 3"):
        fit(*rare(97, 3))


def test_too_few_positive_groups_are_counted():
    with pytest.raises(InputError, match="'bad' has only 2 groups"):
        fit(*rare(80, 20), {"groups": np.arange(100) // 10})


def test_a_failing_trial_does_not_end_the_study():
    X, y = rare(200, 20)
    X[y == "bad"] += 100
    recipe = {"sampler": "adasyn", "learner": "logistic", "n_trials": 8}
    with pytest.raises(FitError, match=r"adasyn failed.*majority class"):
        fit(X, y, **recipe, search={"sampler.n_neighbors": (2, 5)})
    X[:6] += 100  # now the classes meet, but no fold has 99 neighbours to offer
    with pytest.warns(UserWarning, match="trials failed"):
        model = fit(X, y, **recipe, search={"sampler.n_neighbors": [10, 99]})
    assert {trial.state.name for trial in model.study_.trials} >= {"FAIL", "COMPLETE"}


@pytest.mark.parametrize(
    "recipe",
    [{"sampler": "smote", "learner": "logistic"}, {"ensembler": "single", "learner": "weighted_knn"}],
)
def test_missing_values_are_imputed_for_those_that_need_it(signal, recipe):
    X, y = signal
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    assert fit(X, y, **recipe).out_of_fold_metrics_["roc_auc"] > 0.65


def mixed_table(n=300):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "count": pd.array(np.where(np.arange(n) % 7, rng.integers(1000, size=n), None), dtype="Int64"),
            "text": rng.choice(["a", "b", "c"], n),
            "kind": pd.Categorical(rng.choice(["x", "y", "z"], n)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=n), "D"),
        }
    ), np.arange(n) % 10 == 0


def test_row_pickers_never_look_at_values():
    X, y = mixed_table()
    everything, picked = (
        spied(X, y, RandomUnderSampler(sampling_strategy={})),
        spied(X, y, "random_under"),
    )
    assert len(picked.X_) == 60 and np.isnan(picked.X_).any()
    assert {row.tobytes() for row in picked.X_} <= {row.tobytes() for row in everything.X_}


@pytest.mark.parametrize("sampler", ["smote", "smote_nc"])
def test_smote_keeps_fractions_and_valid_categories(sampler):
    X, y = mixed_table()
    seen = spied(X[["count", "text"]].fillna(0), y, sampler).X_
    assert seen.shape == (540, 4) and len(np.unique(seen[300:, 0])) > 200
    assert set(np.unique(seen[:, 1:])) == {0, 1} and (seen[:, 1:].sum(axis=1) == 1).all()


def test_an_id_like_column_is_named_and_takes_no_memory():
    X, y = rare(19_000, 1000)
    table = pd.DataFrame(X).add_prefix("x").assign(ticket=[f"T-{i * 7919:x}" for i in range(20_000)])
    tracemalloc.start()
    model = fit(table, y, **LOGISTIC)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6 and any("'ticket'" in note for note in model.notes_)


@pytest.mark.slow
def test_a_wide_sparse_matrix_stays_sparse_or_the_step_is_named():
    y = np.arange(20_000) % 20 == 0
    noise = sparse.random(20_000, 99_999, 1e-4, "csr", rng=0)
    X = sparse.hstack([noise, sparse.csr_matrix(y[:, None] * 1.0)], "csr")
    assert roc_auc_score(y, fit(X, y, **LOGISTIC).predict_proba(X)[:, 1]) > 0.99
    with pytest.raises(InputError, match="ensembler bagging_rusboost takes no sparse input"):
        fit(X, y)


def test_weights_follow_their_rows_through_a_sampler():
    X, y = np.arange(200.0)[:, None], np.arange(200) % 10 == 0
    picked = spied(X, y, "random_under", sample_weight=X[:, 0] + 1)
    assert_allclose(picked.weight_, picked.X_[:, 0] + 1)
    made = spied(X, y, SMOTE(k_neighbors=2), sample_weight=X[:, 0] + 1)
    assert_allclose(made.weight_, [*(X[:, 0] + 1), *[(X[y, 0] + 1).mean()] * 160])


def test_the_signature_lets_categories_and_missing_integers_through():
    X, y = mixed_table()
    table = X.drop(columns="day").fillna({"count": 0}).astype({"count": "int64"})
    result = imbtk.train(table.assign(y=y), "y", **LOGISTIC, **QUICK)
    new = pd.DataFrame({"count": [np.nan, 3], "text": ["a", "new"], "kind": pd.Categorical(["x", "new"])})
    assert mlflow.pyfunc.load_model(result.model_uri).predict(new)["probability"].between(0, 1).all()


@pytest.mark.system
def test_a_saved_nearest_neighbour_model_predicts_the_same_in_a_new_process():
    table = imbtk.demo_table(600)
    table.to_csv("t.csv", index=False)
    result = imbtk.train("t.csv", "fraud", ensembler="single", learner="weighted_knn", **QUICK)
    subprocess.run(
        [sys.executable, "-m", "imbtk", "predict", result.model_uri, "t.csv", "--output", "p.parquet"],
        check=True,
    )
    assert_array_equal(pd.read_parquet("p.parquet")["score"], result.model.predict_frame("t.csv")["score"])


def test_the_metrics_the_report_and_the_logged_model_use_one_threshold():
    table, new = imbtk.demo_table(), imbtk.demo_table(seed=1)
    result = imbtk.train(
        table, "fraud", test_data=new, pinned={"threshold": 0.055}, trials=0, control=False, **LOGISTIC
    )
    logged = mlflow.pyfunc.load_model(result.model_uri).predict(new)
    assert_array_equal(logged["prediction"] == "yes", logged["score"] > 0.055)
    assert result.metrics["flagged_rate"] == pytest.approx((logged["score"] > 0.055).mean())
    found = int(((logged["prediction"] == "yes") & (new["fraud"] == "yes")).sum())
    report = mlflow.artifacts.load_text(f"runs:/{result.run_id}/report.html")
    assert f"Finds {found} of" in report and "0.055" in report
