"""Real processes that are killed, lose their servers, or start at the same time."""

import functools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import mlflow
import optuna
import pytest

import imbtk
from imbtk.cli import main
from imbtk.errors import InputError, TrackingError

SMALL = {"ensembler.n_rounds": 10}
QUICK = {"control": False, "report": False, "pinned": SMALL}


@pytest.fixture(autouse=True)
def table(own_store):
    imbtk.demo_table(800).to_csv("t.csv", index=False)


@pytest.fixture
def spawn():
    started = []

    def start(*command, **options):
        started.append(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def train_command(trials, *more):
    options = [
        "--trials",
        str(trials),
        "--set",
        "ensembler.n_rounds=10",
        "--no-control",
        "--no-report",
        "--jobs",
        "1",
    ]
    return [sys.executable, "-m", "imbtk", "train", "t.csv", "--target", "fraud", "--json", *options, *more]


def runs():
    return mlflow.MlflowClient().search_runs(["0"])


def wait_until(condition):
    for _ in range(2400):
        if found := condition():
            return found
        time.sleep(0.05)
    pytest.fail("Nothing happened in two minutes.")


def result_of(process):
    out, err = process.communicate(timeout=300)
    assert process.returncode == 0, err
    return json.loads(out)


@functools.cache
def unbroken_result():
    return imbtk.train("t.csv", "fraud", trials=20, **QUICK)


@pytest.mark.parametrize(("blow", "status"), [(signal.SIGKILL, "RUNNING"), (signal.SIGINT, "KILLED")])
def test_a_stopped_study_resumes_without_repeating_a_trial(spawn, blow, status):
    process = spawn(*train_command(20), preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until(lambda: len(runs()) > 3)
    process.send_signal(blow)
    error = process.communicate()[1]
    (parent,) = [run.info for run in runs() if "mlflow.parentRunId" not in run.data.tags]
    before = {run.info.run_id for run in runs()}
    assert parent.status == status and len(before) < 21
    assert blow == signal.SIGKILL or f"--resume {parent.run_id}" in error

    imbtk.demo_table(800, 1).to_csv("other.csv", index=False)
    with pytest.raises(InputError, match="differs from its start: data"):
        imbtk.train("other.csv", "fraud", trials=20, resume=parent.run_id, **QUICK)
    with pytest.raises(InputError, match="differs from its start: recipe"):
        imbtk.train("t.csv", "fraud", trials=20, resume=parent.run_id, objective="f1", **QUICK)
    resumed = imbtk.train("t.csv", "fraud", trials=20, resume=parent.run_id, **QUICK)
    assert resumed.run_id == parent.run_id and before < {run.info.run_id for run in runs()}
    assert [run.info.status for run in runs()] == ["FINISHED"] * 21
    unbroken = unbroken_result()
    assert resumed.best_params == unbroken.best_params and resumed.metrics == unbroken.metrics


def test_an_unreachable_server_is_reported_before_fitting_and_without_the_password(
    monkeypatch, free_port, capsys
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:s3cret@127.0.0.1:{free_port}")
    assert main(["train", "t.csv"]) == 1
    error = capsys.readouterr().err
    assert "does not answer" in error and "s3cret" not in error and "Tuning" not in error


def test_a_server_lost_during_the_study_loses_nothing(tracking_server):
    def stop_after_the_first_trial(stage, done, total):
        if (stage, done) == ("Tuning", 1):
            tracking_server.stop()

    with pytest.raises(TrackingError, match="imbtk log") as caught:
        imbtk.train("t.csv", "fraud", trials=3, register="m", progress=stop_after_the_first_trial, **QUICK)
    folder = re.search(r"imbtk log (\S+)", str(caught.value))[1]
    expected = imbtk.load_model(f"{folder}/model").predict_frame("t.csv")
    tracking_server.start()
    assert main(["log", folder]) == 0
    assert [run.info.status for run in runs()] == ["FINISHED"] * 4
    assert imbtk.load_model("models:/m/1").predict_frame("t.csv").equals(expected)


@pytest.mark.slow
def test_a_model_is_saved_elsewhere_when_the_artifacts_cannot_be_written(tmp_path):
    (tmp_path / "blocked").write_text("a file, where a folder is needed")
    mlflow.create_experiment("full", artifact_location=str(tmp_path / "blocked" / "artifacts"))
    with pytest.raises(TrackingError, match="model is safe in") as caught:
        imbtk.train("t.csv", "fraud", trials=0, experiment="full", **QUICK)
    (tmp_path / "blocked").unlink()
    assert main(["log", re.search(r"imbtk log (\S+)", str(caught.value))[1]]) == 0


def test_four_first_runs_at_once(spawn, tmp_path):
    shutil.copy("t.csv", tmp_path)
    environment = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
    command = train_command(0, "--register", "m", "--experiment", "new")
    results = [result_of(p) for p in [spawn(*command, cwd=tmp_path, env=environment) for _ in range(4)]]
    assert sorted(result["version"] for result in results) == [1, 2, 3, 4]
    assert {result["store"] for result in results} == {f"sqlite:///{tmp_path / 'mlflow.db'}"}


def test_a_dask_cluster_gives_the_same_model_and_survives_a_killed_worker(spawn, free_port, missing):
    try:
        from distributed import Client
    except ImportError:
        missing("Dask")
    dask, address = (sys.executable, "-m", "dask"), f"tcp://127.0.0.1:{free_port}"
    quiet = {"env": os.environ | {"DASK_LOGGING__DISTRIBUTED": "critical"}}
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    spawn(*dask, "scheduler", "--port", str(free_port), *local, **quiet)
    workers = [
        spawn(*dask, "worker", address, "--nthreads", "1", "--no-nanny", *local, **quiet) for _ in range(2)
    ]
    with Client(address, timeout=90, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=90)

        def kill_one(stage, done, total):
            if (stage, done) == ("Tuning", 2):
                workers[0].kill()

        alone = imbtk.train("t.csv", "fraud", trials=7, jobs=1, **QUICK)
        for progress in (lambda *_: None, kill_one):
            spread = imbtk.train("t.csv", "fraud", trials=7, scheduler=address, progress=progress, **QUICK)
            assert spread.best_params == alone.best_params
            assert spread.model.predict_frame("t.csv").equals(alone.model.predict_frame("t.csv"))
        assert len(client.nthreads()) == 1
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count > 20).values())

        options = {
            "vary": {"learner": ["tree", "logistic"]},
            "ensembler": "single",
            "trials": 2,
            "outer_folds": 2,
        }
        boards = [
            imbtk.compare("t.csv", "fraud", report=False, scheduler=s, **options).folds
            for s in (None, address)
        ]
        assert boards[0].equals(boards[1])


def test_two_processes_finish_one_study_with_one_model(spawn, postgres):
    command = train_command(40, "--storage", postgres, "--study", "fraud", "--register", "m")
    processes = [spawn(*command) for _ in range(2)]
    results = [result_of(process) for process in processes]
    assert results[0]["run_id"] == results[1]["run_id"]
    assert sorted(result.get("version", 0) for result in results) == [0, 1]
    trials = optuna.load_study(study_name="fraud", storage=postgres).trials
    assert 40 <= len(trials) <= 41 and len({trial.user_attrs["worker"] for trial in trials}) == 2
    assert [run.info.status for run in runs()] == ["FINISHED"] * (len(trials) + 1)
    assert b"s3cret" not in Path("mlflow.db").read_bytes()
    with pytest.raises(InputError, match="other data or settings"):
        imbtk.train("t.csv", "fraud", storage=postgres, study="fraud", seed=1, trials=40, **QUICK)
