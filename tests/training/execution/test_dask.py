"""Real Dask clusters that lose their client, their workers or their scheduler."""

import os
import re
import subprocess
import sys
import time

import mlflow
import pytest
from sklearn.naive_bayes import GaussianNB

import imbtk
from imbtk.errors import FitError

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.system

QUICK = {"ensembler": "single", "learner": "logistic", "control": False, "report": False}
LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}


def train(**options):
    return imbtk.train(imbtk.demo_table(600), "fraud", **QUICK | options)


def cluster_in_threads(n_workers):
    return distributed.LocalCluster(n_workers=n_workers, threads_per_worker=1, processes=False, **LOOPBACK)


def test_a_killed_client_leaves_no_rows_on_the_cluster():
    with cluster_in_threads(1) as cluster:
        (worker,), scheduler = cluster.workers.values(), cluster.scheduler

        def held():
            return [
                name
                for name in (*worker.plugins, *scheduler.plugins, *scheduler.worker_plugins)
                if "imbtk" in name
            ]

        code = (
            "import imbtk, time\n"
            "def stall(*_): print(flush=True); time.sleep(300)\n"
            f"imbtk.train(imbtk.demo_table(600), 'fraud', scheduler={scheduler.address!r}, progress=stall)"
        )
        with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as client:
            client.stdout.readline()
            before = held()
            client.kill()
        for _ in range(600):
            time.sleep(0.1 * bool(held()))
        assert len(before) == 3 and not held()


def test_rows_are_sent_in_pieces_also_to_a_worker_that_joins_later(monkeypatch):
    monkeypatch.setattr("imbtk.training.execution._dask._PIECE_BYTES", 10_000)
    sizes = []
    with cluster_in_threads(1) as cluster:

        def replace_the_worker(stage, done, total):
            if (stage, done) == ("Tuning", 1):
                held = cluster.scheduler.worker_plugins
                sizes.extend(len(plugin) for name, plugin in held.items() if "imbtk" in name)
                for n_workers in (0, 1):
                    cluster.scale(n_workers)
                    cluster.sync(cluster._correct_state)

        spread = train(trials=3, scheduler=cluster.scheduler_address, progress=replace_the_worker)
    assert len(sizes) > 2 and max(sizes) < 10_500
    assert spread.metrics == train(trials=3).metrics


def test_an_adaptive_cluster_with_no_worker_scales_up():
    with cluster_in_threads(0) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
        assert train(trials=2, scheduler=cluster.scheduler_address).metrics == train(trials=2).metrics


def test_a_lost_scheduler_is_named_with_the_way_to_go_on(free_port):
    address, dask = f"tcp://127.0.0.1:{free_port}", (sys.executable, "-m", "dask")
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    quiet = {"stderr": subprocess.DEVNULL}
    processes = [
        subprocess.Popen([*dask, "scheduler", "--port", str(free_port), *local], **quiet),
        subprocess.Popen([*dask, "worker", address, "--nthreads", "1", "--no-nanny", *local], **quiet),
    ]

    def lose_it(stage, done, total):
        if (stage, done) == ("Tuning", 1):
            processes[0].kill()

    try:
        distributed.Client(address, timeout=90, set_as_default=False).close()
        with pytest.raises(FitError, match=r"scheduler at \S+ was lost.*`resume=") as caught:
            train(trials=3, scheduler=address, progress=lose_it)
    finally:
        for process in processes:
            process.kill()
            process.wait()
    resumed = train(trials=3, resume=re.search(r"resume='(\w+)'", str(caught.value))[1])
    assert resumed.best_params == train(trials=3).best_params


def test_a_trial_that_kills_its_workers_fails_alone():
    import dask

    class Deadly(GaussianNB):
        def fit(self, X, y, sample_weight=None):
            if self.var_smoothing == 0.5:
                os._exit(1)
            return super().fit(X, y, sample_weight)

    def stop(stage, done, total):
        if stage == "Tuning" and (failed := mlflow.MlflowClient().search_runs(["0"], "status = 'FAILED'")):
            seen.append(failed[0].data.tags["imbtk.reason"])
            if len(seen) == 2:  # a trial has run after it
                raise KeyboardInterrupt

    seen = []
    search = {"learner.var_smoothing": {"choices": [1e-9, 0.5, 1e-3, 1e-5]}}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as cluster,
        pytest.raises(KeyboardInterrupt),
    ):
        train(trials=20, learner=Deadly(), search=search, scheduler=cluster.scheduler_address, progress=stop)
    assert "Dask worker" in seen[0]
