"""Promotions in real processes: at once, and killed."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from sqlalchemy import Engine, event

import imbtk
from imbtk.errors import TrackingError
from imbtk.tracking._lock import CLAIM, locked
from imbtk.tracking._models import log_model
from imbtk.tracking._registry import register_model

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the processes are forked")

HERE = Path(__file__).parent
QUICK = {"trials": 0, "jobs": 1, "control": False, "report": False}
STUMP = {"ensembler": "single", "learner": "tree", "pinned": {"learner.max_depth": 1}}


def processes(*tasks):
    """The exit codes of the processes of each task of promoting_processes.py."""
    command = [sys.executable, HERE / "promoting_processes.py", json.dumps(tasks)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=300, check=True)
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def models(shared_store):
    """A weak model, a middling one and a strong one."""
    with shared_store():
        recipes = STUMP, {"ensembler": "rusboost", "pinned": {"ensembler.n_rounds": 3}}, {}
        return [imbtk.train(imbtk.demo_table(), "fraud", **QUICK, **recipe).model for recipe in recipes]


def logged(models):
    """The URIs of the models in the store that is open, and their run. It also writes new.csv."""
    imbtk.demo_table(4000, seed=1).to_csv("new.csv", index=False)
    run_id = mlflow.MlflowClient().create_run("0").info.run_id
    return [log_model(mlflow.MlflowClient(), model, run_id) for model in models], run_id


def enter(name, uris, run_id):
    for uri in uris:
        register_model(mlflow.MlflowClient(), name, uri, run_id)
    mlflow.MlflowClient().set_registered_model_alias(name, "champion", "1")


def check_race(name):
    record = imbtk.history(name)
    first, second = record.decisions
    assert (first["champion"], first["outcome"]) == (1, "promoted")
    # Both began against version 1, so the second had to be compared again, with the first.
    assert second["champion"] == first["version"]
    assert second["figures"]["champion"] == first["figures"]["candidate"]
    assert "compared again" in json.loads(Path(f"{name}-{second['version']}.json").read_text())["notes"][0]
    assert record.champion == 3


@pytest.mark.system
def test_processes_at_once_on_one_machine_and_on_several(models):
    uris, run_id = logged(models)
    for name in ("one", "several", "in turn"):
        enter(name, uris, run_id)
    # Either racer may come first, so each version must clearly beat the one before it.
    for version in (2, 3):
        assert imbtk.promote("in turn", version, "new.csv", objective="roc_auc").outcome == "promoted"
    codes = processes(
        ("race", "one", "new.csv", 1, 2, 3),
        ("race", "several", "new.csv", 2, 2, 3),
        ("count", "several"),
        ("register", "new", uris[0], run_id),
    )
    assert codes == [[0, 0], [0, 0], [0, 0, 0], [0, 0, 0]]
    check_race("one")
    check_race("several")
    tags = mlflow.MlflowClient().get_registered_model("several").tags
    assert tags["count"] == "15" and not [key for key in tags if key.startswith(CLAIM)]
    assert imbtk.history("new").challenger == 3


@pytest.mark.slow
def test_registering_survives_a_rival_that_creates_the_alias_first(models):
    (uri,), run_id = logged(models[:1])
    client, rivals = mlflow.MlflowClient(), []

    def rival(connection, cursor, statement, *_):
        if statement.startswith("INSERT INTO registered_model_aliases") and not rivals:
            rivals.append(statement)
            register_model(client, "fraud", uri, run_id)

    event.listen(Engine, "before_cursor_execute", rival)
    try:
        assert register_model(client, "fraud", uri, run_id) == 1
    finally:
        event.remove(Engine, "before_cursor_execute", rival)
    assert rivals and imbtk.history("fraud").challenger == 2


@pytest.mark.system
def test_a_promotion_killed_at_each_of_its_writes(models):
    names, entries = [f"fraud-{nth}" for nth in range(7)], logged(models[:2])
    for name in names:
        enter(name, *entries)
    assert processes(("kill", "new.csv", *names)) == [[-signal.SIGKILL] * 6 + [0]]

    rows, states = imbtk.demo_table(50, seed=2), []
    for name in names:
        record = imbtk.history(name)
        outcomes = [decision["outcome"] for decision in record.decisions]
        states.append((record.champion, outcomes))
        served = imbtk.load_model(f"models:/{name}@champion").predict_frame(rows)
        pd.testing.assert_frame_equal(served, models[record.champion - 1].predict_frame(rows))
        # The next command finds no lock in its way, and the killed one's outcome stays as it was.
        if record.champion == 2:
            assert imbtk.rollback(name).version == 1
        else:
            assert imbtk.promote(name, 2, rows, force="again").outcome == "promoted"
        assert [decision["outcome"] for decision in imbtk.history(name).decisions][:-1] == outcomes
        assert not [key for key in mlflow.MlflowClient().get_registered_model(name).tags if CLAIM in key]
    assert states == [(1, []), (1, []), (1, ["unfinished"]), *[(2, ["promoted"])] * 4]


def test_another_machines_dead_claim_expires_and_a_lost_lock_is_noticed():
    client = mlflow.MlflowClient()
    client.create_registered_model("fraud", {f"{CLAIM}dead": "process 1 on another machine"})
    with locked(client, "fraud", lease=1):
        assert f"{CLAIM}dead" not in client.get_registered_model("fraud").tags
    with locked(client, "fraud") as confirm:
        confirm()
        client.delete_registered_model_tag("fraud", *client.get_registered_model("fraud").tags)
        with pytest.raises(TrackingError, match="lost the lock"):
            confirm()
