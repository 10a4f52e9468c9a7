"""Ctrl-C at each of the moments at which it could crash the process, get lost, or leave a run RUNNING."""

import contextlib
import ctypes
import signal
import sys
import time
from pathlib import Path

import mlflow
import pytest
from sqlalchemy import Engine, event

import imbtk
from imbtk.core import interrupts
from imbtk.tracking import Run, open_store

TABLE = imbtk.demo_table(300)
QUICK = {"trials": 2, "jobs": 1, "report": False, "ensembler": "single", "learner": "logistic"}


@pytest.fixture(autouse=True)
def usual_handler():
    """A shell starts a job in the background with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


@contextlib.contextmanager
def interrupted_at(moment, function):
    """Ctrl-C arrives at the first "call" of a Python function, or at its first "return"."""

    def watch(frame, kind, _):
        if kind == moment and frame.f_code is function.__code__:
            sys.setprofile(None)
            ctrl_c()

    sys.setprofile(watch)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        sys.setprofile(None)


def statuses():
    runs = mlflow.MlflowClient().search_runs(["0"])
    return [run.info.status for run in runs if "mlflow.parentRunId" not in run.data.tags]


def train(during_the_study=lambda: None, **options):
    def progress(stage, done, total):
        if (stage, done) == ("Tuning", 1):
            during_the_study()

    return imbtk.train(TABLE, "fraud", control=False, progress=progress, **QUICK | options)


@pytest.mark.parametrize(
    ("ensembler", "learner"), [("bagging_rusboost", "tree"), ("rusboost", "logistic"), ("single", "tree")]
)
def test_while_numba_unpacks_a_random_generator(ensembler, learner):
    """Numba calls `ctypes.cast` and uses the result unchecked, so an exception there is a segmentation fault."""
    pinned = {} if ensembler == "single" else {"ensembler.n_rounds": 2}
    with contextlib.ExitStack() as stack:

        def from_now_on():
            sys.setprofile(watch)
            stack.callback(sys.setprofile, None)

        def watch(frame, kind, _):
            if (
                frame.f_code is ctypes.cast.__code__
                and "imbtk" in Path(frame.f_back.f_code.co_filename).parts
            ):
                sys.setprofile(None)
                ctrl_c()

        with pytest.raises(KeyboardInterrupt):
            train(from_now_on, ensembler=ensembler, learner=learner, pinned=pinned)
    assert statuses() == ["KILLED"]


@pytest.mark.parametrize("function", [mlflow.MlflowClient.create_run, Run.start])
@pytest.mark.parametrize("command", [train, lambda: imbtk.compare(TABLE, "fraud", outer_folds=2, **QUICK)])
def test_just_after_the_run_is_made(command, function):
    with interrupted_at("return", function):
        command()
    assert statuses() == ["KILLED"]


def test_just_after_the_run_of_a_shorter_command_is_made():
    result = train()
    for command in (
        lambda: imbtk.rethreshold(result.model_uri, objective="f1"),
        lambda: imbtk.monitor(result.model, TABLE, report=False),
    ):
        with interrupted_at("return", Run.start):
            command()
    assert statuses() == ["KILLED", "KILLED", "FINISHED"]


def test_just_after_a_run_is_reopened():
    with pytest.raises(KeyboardInterrupt):
        train(ctrl_c)
    run_id = mlflow.MlflowClient().search_runs(["0"], "attributes.status = 'KILLED'")[0].info.run_id
    with interrupted_at("return", Run.resume):
        train(resume=run_id)
    assert statuses() == ["KILLED"]


def test_before_a_write_is_committed():
    def on_the_next_commit():
        event.listen(Engine, "commit", lambda _: ctrl_c(), once=True)

    with pytest.raises(KeyboardInterrupt):
        train(on_the_next_commit)
    assert statuses() == ["KILLED"]


def swallowed():
    with contextlib.suppress(KeyboardInterrupt):  # as Python does in `__del__` and in a callback from C
        ctrl_c()


def turned_into_an_error():
    swallowed()
    raise SystemError


def sent_twice():
    try:
        ctrl_c()
    finally:
        try:
            ctrl_c()
        except KeyboardInterrupt:
            pytest.fail("The repeated signal cut the cleaning up short.")


@pytest.mark.parametrize("interrupt", [swallowed, turned_into_an_error, sent_twice])
def test_an_interrupt_that_is_not_passed_on_as_it_came(interrupt):
    with pytest.raises(KeyboardInterrupt):
        train(interrupt)
    assert statuses() == ["KILLED"]


def test_again_while_the_run_is_being_marked(monkeypatch):
    monkeypatch.setattr(interrupts, "_SAME_SIGNAL_SECONDS", 0)
    with interrupted_at("call", Run.end):
        run = Run.start(open_store(), "twice")
        with run.ending():
            ctrl_c()
    assert statuses() == ["KILLED"]


def test_a_later_second_interrupt_ends_a_step_that_hangs(monkeypatch):
    monkeypatch.setattr(interrupts, "_SAME_SIGNAL_SECONDS", 0.01)
    reached = []
    with pytest.raises(KeyboardInterrupt), interrupts.interrupts_deferred():
        for step in range(2):
            ctrl_c()
            time.sleep(0.02)
            reached.append(step)
    assert reached == [0]


def test_an_ignored_signal_stays_ignored():
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    train(ctrl_c)
    assert signal.signal(signal.SIGINT, signal.default_int_handler) is signal.SIG_IGN
    assert statuses() == ["FINISHED"]


@pytest.mark.slow
def test_a_store_whose_creation_is_cut_short_does_not_appear(monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'new' / 'mlflow.db'}")
    monkeypatch.setattr(interrupts, "_SAME_SIGNAL_SECONDS", 0)

    def twice_after_a_table(connection, cursor, statement, *_):
        if "CREATE TABLE logged_models " in statement:
            ctrl_c()
            ctrl_c()

    event.listen(Engine, "after_cursor_execute", twice_after_a_table)
    try:
        with pytest.raises(KeyboardInterrupt):
            open_store()
    finally:
        event.remove(Engine, "after_cursor_execute", twice_after_a_table)
    assert {path.name for path in (tmp_path / "new").iterdir()} <= {"mlflow.db.lock"}
    assert open_store().client.get_experiment("0").artifact_location == str(Path.cwd() / "mlruns" / "0")
