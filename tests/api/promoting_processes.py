"""Runs real promotions in processes that race or are killed. test_promote_processes.py starts it.

Each process is forked from this one, so that the libraries are imported only once.
"""

import itertools
import json
import multiprocessing
import os
import signal
import sys
import tempfile
from pathlib import Path

from mlflow import MlflowClient
from sqlalchemy import Engine, event

from imbtk.api.promote import promote
from imbtk.tracking._lock import locked
from imbtk.tracking._registry import register_model

FORK = multiprocessing.get_context("fork")


def together(target, each, machines):
    """The exit codes of one process for each item. A machine is known by its temporary folder."""

    def run(number, item):
        tempfile.tempdir = str(Path(f"machine-{number % machines}").resolve())
        Path(tempfile.tempdir).mkdir(exist_ok=True)
        target(item)

    processes = [FORK.Process(target=run, args=pair, daemon=True) for pair in enumerate(each)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(120)
    return [process.exitcode for process in processes]


def race(name, data, machines, *versions):
    barrier = FORK.Barrier(len(versions), timeout=60)

    class LatePath:
        """A promotion opens its data after reading the champion, so all start from the same one."""

        waited = False

        def __fspath__(self):
            if not self.waited:
                self.waited = True
                barrier.wait()
            return data

    def run(version):
        result = promote(name, version, LatePath(), objective="roc_auc")
        Path(f"{name}-{version}.json").write_text(json.dumps(result.to_dict()))

    return together(run, versions, machines)


def kill(data, *names):
    """Promote version 2 of each name. The nth process is killed at its nth write to the database."""

    def run(nth, name):
        writes = itertools.count()

        @event.listens_for(Engine, "after_cursor_execute")
        def die(connection, cursor, statement, *_):
            if statement.startswith(("INSERT", "UPDATE", "DELETE")) and next(writes) == nth:
                os.kill(os.getpid(), signal.SIGKILL)

        promote(name, 2, data)

    codes = []
    for pair in enumerate(names):
        process = FORK.Process(target=run, args=pair, daemon=True)
        process.start()
        process.join(120)
        codes.append(process.exitcode)
    return codes


def count(name):
    """Three machines each add 1 to a tag five times, by reading and then writing it."""
    barrier = FORK.Barrier(3, timeout=60)

    def run(_):
        client = MlflowClient()
        barrier.wait()
        for _ in range(5):
            with locked(client, name):
                now = int(client.get_registered_model(name).tags.get("count", 0))
                client.set_registered_model_tag(name, "count", now + 1)

    return together(run, range(3), 3)


def register(name, model_uri, run_id):
    barrier = FORK.Barrier(3, timeout=60)

    def run(_):
        client = MlflowClient()
        barrier.wait()
        register_model(client, name, model_uri, run_id)

    return together(run, range(3), 1)


def warm_up():
    """Load what MLflow and Numba load on first use, and leave no connection for the forks to share."""
    engines = set()
    event.listen(Engine, "engine_connect", lambda connection: engines.add(connection.engine))
    name = MlflowClient().search_registered_models()[0].name
    promote(name, 2, "new.csv", dry_run=True)
    for engine in engines:
        engine.dispose()


if __name__ == "__main__":
    warm_up()
    tasks = {"race": race, "kill": kill, "count": count, "register": register}
    print(json.dumps([tasks[task](*arguments) for task, *arguments in json.loads(sys.argv[1])]))
