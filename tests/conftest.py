import contextlib
import gc
import os
import re
import shutil
import signal as signal_module
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import pytest
import requests
from filelock import FileLock
from hypothesis import settings

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# Or Amazon's libraries would ask a cloud machine's metadata service for a region and credentials.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# The workers fill the cores already, and a numerical library's idle threads spin. This must precede NumPy's import.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
# For the same reason, "all cores" means one. The tests of threads ask for two.
os.environ.setdefault("LOKY_MAX_CPU_COUNT", "1")
# A worker imports millions of objects, which the collector would walk again and again.
gc.set_threshold(20_000)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")

#: A test that needs one of these fixtures, even through another, starts a process or a server.
STARTING_PROCESSES = {"imbtk_serve", "listening", "postgres", "redis_url", "spawn", "tracking_server"}


@pytest.hookimpl(tryfirst=True)  # before `-m` selects by the markers
def pytest_collection_modifyitems(items):
    for item in items:
        if STARTING_PROCESSES & set(item.fixturenames):
            item.add_marker(pytest.mark.system)
        if item.path.parent.name == "release":
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets; see docs/benchmarks.md."""
    if not os.environ.get("IMBTK_DATA_DIR"):
        pytest.skip("IMBTK_DATA_DIR is not set, so the public data sets are not available")
    return Path(os.environ["IMBTK_DATA_DIR"]).resolve()


@pytest.fixture
def signal():
    """1,000 rows, about 5% of them positive, that can be learned."""
    from sklearn.datasets import make_classification

    return make_classification(1000, weights=[0.95], random_state=0)


@pytest.fixture
def noise():
    """500 rows whose last 25 are positive, with nothing to learn."""
    import numpy as np

    return np.random.default_rng(0).normal(size=(500, 5)), (np.arange(500) >= 475).astype(int)


@pytest.fixture(scope="session")
def empty_store(pytestconfig, tmp_path_factory):
    """An MLflow database to copy. Creating one takes seconds, so it is kept for later sessions."""
    home = tmp_path_factory.mktemp("store")
    cache = pytestconfig.cache.mkdir("stores") if hasattr(pytestconfig, "cache") else home
    kept = cache / f"mlflow-{version('mlflow')}.db"
    with FileLock(f"{kept}.lock"):
        if not kept.exists():
            import mlflow

            with contextlib.chdir(home):
                mlflow.MlflowClient(f"sqlite:///{home / 'new.db'}").search_registered_models()
            Path(shutil.copy(home / "new.db", cache / "copy.db")).rename(kept)
    path = shutil.copy(kept, home / "mlflow.db")
    # MLflow has no call that moves the default experiment's artifacts.
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE experiments SET artifact_location = ?", [str(home / "mlruns" / "0")])
    return path


@pytest.fixture(scope="session")
def emptied_store(empty_store, tmp_path_factory):
    """Call it for the path of an empty store. MLflow is slow to open a new database, so it is always the same."""
    path, emptied_at = tmp_path_factory.mktemp("store") / "mlflow.db", None

    def emptied():
        nonlocal emptied_at
        if reused.execute("PRAGMA data_version").fetchone() != emptied_at:
            empty.backup(reused)  # unlike a copy of the file, this is seen by connections that are open
            emptied_at = reused.execute("PRAGMA data_version").fetchone()
        return path

    with (
        contextlib.closing(sqlite3.connect(empty_store)) as empty,
        contextlib.closing(sqlite3.connect(path)) as reused,
    ):
        reused.execute("PRAGMA synchronous = OFF")
        yield emptied


@pytest.fixture(autouse=True)
def own_store(emptied_store, tmp_path_factory, monkeypatch):
    """Each test works in an empty folder, with an empty SQLite store."""
    folder, store = tmp_path_factory.mktemp("work"), emptied_store()
    (folder / "mlflow.db").symlink_to(store)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{store}")
    for name in ("MLFLOW_RUN_ID", "MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture(scope="session")
def shared_store(empty_store, tmp_path_factory):
    """A context manager for a fixture that trains once for many tests. Its store lasts for the whole session."""
    home = tmp_path_factory.mktemp("shared")
    uri = f"sqlite:///{shutil.copy(empty_store, home)}"

    @contextlib.contextmanager
    def use():
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(home)
            patch.setenv("MLFLOW_TRACKING_URI", uri)
            yield

    return use


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server:
    """A real `mlflow server` on loopback."""

    def __init__(self, folder, port):
        self.folder, self.port, self.uri = folder, port, f"http://127.0.0.1:{port}"

    def start(self):
        command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(self.port)]
        command += ["--workers", "1", "--backend-store-uri", f"sqlite:///{self.folder / 'mlflow.db'}"]
        with (self.folder / "server.log").open("a") as log:
            self.process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        for _ in range(900):
            with contextlib.suppress(requests.RequestException):
                if requests.get(f"{self.uri}/health", timeout=2).ok:
                    return
            time.sleep(0.1)
        pytest.fail((self.folder / "server.log").read_text())

    def stop(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal_module.SIGKILL)
        self.process.wait()


@pytest.fixture
def tracking_server(empty_store, tmp_path_factory, free_port, monkeypatch):
    """A running server that MLFLOW_TRACKING_URI names. It has `uri`, `stop()` and `start()`."""
    server = Server(tmp_path_factory.mktemp("server"), free_port)
    shutil.copy(empty_store, server.folder / "mlflow.db")
    try:
        server.start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.uri)
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="session")
def missing():
    """Call it with the name of a program that is not installed: the test skips, or fails in CI."""
    return lambda program: (pytest.fail if os.environ.get("CI") else pytest.skip)(
        f"{program} is not installed"
    )


@pytest.fixture
def postgres(free_port, missing):
    """The SQLAlchemy URL of an empty PostgreSQL server on loopback."""
    found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    if not found:
        missing("PostgreSQL")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def pg_ctl(*arguments):
            subprocess.run(
                [found, "-s", "-D", f"{folder}/data", *arguments], user=user, cwd=folder, check=True
            )

        pg_ctl("init", "-o", "--username=imbtk --auth=trust --no-sync")
        pg_ctl("start", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {free_port} -k {folder} -F")
        try:
            yield f"postgresql+psycopg://imbtk:s3cret@127.0.0.1:{free_port}/postgres"
        finally:
            pg_ctl("stop", "-m", "immediate")


@pytest.fixture(scope="session")
def listening(tmp_path_factory):
    """Runs an `mlflow` command that serves on loopback, as a context manager that gives its address."""

    @contextlib.contextmanager
    def run(*arguments, **settings):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        folder, address = tmp_path_factory.mktemp("server"), f"http://127.0.0.1:{port}"
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        with (folder / "log").open("w") as log:
            process = subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    "mlflow",
                    *map(str, arguments),
                    "--host",
                    "127.0.0.1",
                    "--port",
                    str(port),
                ],
                cwd=folder,
                env=os.environ | {"PATH": path, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"} | settings,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            for _ in range(900):
                with contextlib.suppress(requests.RequestException):
                    if process.poll() is not None or requests.get(f"{address}/health", timeout=2).ok:
                        break
                time.sleep(0.2)
            assert process.poll() is None, (folder / "log").read_text()
            yield address
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal_module.SIGKILL)
            process.wait()

    return run


class Served:
    """The process of `imbtk serve`, on a free port of loopback."""

    def __init__(self, arguments, output):
        self._output, self._session = output, requests.Session()
        command = [sys.executable, "-m", "imbtk", "serve", *map(str, arguments), "--port", "0"]
        with output.open("w") as file:
            self.process = subprocess.Popen(command, stdout=file, stderr=file)

    @property
    def said(self):
        return self._output.read_text()

    @property
    def address(self):
        """Waits until it listens."""
        deadline = time.monotonic() + 300
        while not (found := re.search(r"Listening on (http://127\.0\.0\.1:\d+)", self.said)):
            assert self.process.poll() is None and time.monotonic() < deadline, self.said
            time.sleep(0.05)
        return found[1]

    def post(self, path, records):
        response = self._session.post(self.address + path, json={"dataframe_records": records}, timeout=120)
        assert response.ok, response.text
        return response.json()

    def scores(self, records):
        return [row["score"] for row in self.post("/invocations", records)["predictions"]]

    def stop(self, how=signal_module.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)


@pytest.fixture
def imbtk_serve(tmp_path):
    """Call it with the command's arguments."""
    started = []

    def start(*arguments):
        started.append(Served(arguments, tmp_path / f"server-{len(started)}.txt"))
        return started[-1]

    yield start
    for server in started:
        server.stop(signal_module.SIGKILL)


@pytest.fixture
def every_type():
    """Rows on which every encoder and a ratio have work, their labels, and some awkward new rows."""
    import numpy as np

    import imbtk

    n = 1500
    table, rng = imbtk.demo_table(n, raw=True), np.random.default_rng(0)
    y, quantity = table.pop("fraud") == "yes", np.exp(3 * rng.normal(size=n))
    X = table.assign(
        quantity=quantity,
        total=quantity * np.exp(y + rng.normal(size=n) / 3),
        account=9e8 + rng.integers(40, size=n) / 2,
        on=np.datetime64("2024-01-01") + rng.integers(300, size=n),
    )
    return (
        X,
        y,
        X.head(4).assign(
            note=["", None, "ünseen wörds 詐欺", "x"], terminal="new", quantity=[0, 0, 1, np.nan]
        ),
    )


@pytest.fixture
def nodes_in():
    """A model's nodes of one kind, by its stored name."""
    from imbtk.runtime.nodes import KINDS

    return lambda model, kind: [node for node in model.scorer.walk() if type(node) is KINDS[kind]]
