"""Studies that are stored: shared through a database, or resumed from MLflow."""

import sqlite3
from contextlib import closing

import mlflow
import optuna
import pytest
from optuna.trial import TrialState

import imbtk
from imbtk.errors import InputError
from imbtk.training.tuning import shared

STORAGE = "sqlite:///studies.db"
SHARED = {"storage": STORAGE, "study": "s"}
WEIGHTS = [{0: 1, 1: 2}, {0: 1, 1: 30}, {0: 5, 1: 1}]


def train(**options):
    quick = {"ensembler": "single", "learner": "logistic", "control": False, "report": False, "jobs": 1}
    return imbtk.train(imbtk.demo_table(600), "fraud", **quick | options)


def statuses():
    return sorted(run.info.status for run in mlflow.MlflowClient().search_runs(["0"]))


def test_mlflows_database_is_refused_as_storage_and_left_as_it_is():
    def tables():
        with closing(sqlite3.connect("mlflow.db")) as database:
            return database.execute("SELECT name FROM sqlite_master").fetchall()

    before = tables()
    with pytest.raises(InputError, match="database of its own"):
        train(trials=1, storage="sqlite:///mlflow.db", study="s")
    assert tables() == before and not statuses()


@pytest.mark.slow
def test_a_live_trial_that_is_taken_for_dead_is_dropped(monkeypatch):
    report = optuna.Trial.report

    def fail_the_second(trial, value, step):
        if (trial.number, step) == (1, 0):  # as another process does when the heartbeat is late
            optuna.load_study(study_name="s", storage=STORAGE).tell(1, state=TrialState.FAIL)
        report(trial, value, step)

    monkeypatch.setattr(optuna.Trial, "report", fail_the_second)
    assert train(trials=3, **SHARED).n_trials == 3
    assert statuses() == ["FAILED", "FINISHED", "FINISHED", "FINISHED"]
    (dropped,) = mlflow.MlflowClient().search_runs(["0"], "status = 'FAILED'")
    assert dropped.info.run_name == "trial 1" and "took it for dead" in dropped.data.tags["imbtk.reason"]


@pytest.mark.slow
def test_a_trial_that_died_before_its_first_heartbeat_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(shared, "_HEARTBEAT_SECONDS", 1)

    def begin_one_and_vanish(stage, done, total):
        if (stage, done) == ("Tuning", 1):
            optuna.load_study(study_name="s", storage=STORAGE).ask()

    assert train(trials=3, progress=begin_one_and_vanish, **SHARED).model_uri
    assert optuna.load_study(study_name="s", storage=STORAGE).trials[1].state == TrialState.FAIL


@pytest.mark.slow
@pytest.mark.parametrize(
    "weights",
    [
        {"search": {"learner.class_weight": {"choices": WEIGHTS}}},
        {"pinned": {"learner.class_weight": WEIGHTS[1]}},
    ],
)
def test_dicts_survive_being_stored(weights):
    def interrupt(stage, done, total):
        if (stage, done) == ("Tuning", 4):  # so that the best trial is a stored one
            raise KeyboardInterrupt

    unbroken = train(trials=4, **weights)
    with pytest.raises(KeyboardInterrupt):
        train(trials=4, progress=interrupt, **weights)
    (killed,) = mlflow.MlflowClient().search_runs(["0"], "status = 'KILLED'")
    resumed = train(trials=4, resume=killed.info.run_id, **weights)
    assert (resumed.best_params, resumed.metrics) == (unbroken.best_params, unbroken.metrics)
    shared = train(trials=3, **weights, **SHARED)
    assert shared.best_params.get("learner.class_weight", WEIGHTS[1]) in WEIGHTS
    assert "FAILED" not in statuses()
