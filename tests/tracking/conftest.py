import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import requests


@pytest.fixture(scope="session")
def listening(tmp_path_factory):
    """Runs an `mlflow` command that serves on loopback, as a context manager that gives its address."""

    @contextmanager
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
                with suppress(requests.RequestException):
                    if process.poll() is not None or requests.get(f"{address}/health", timeout=2).ok:
                        break
                time.sleep(0.2)
            assert process.poll() is None, (folder / "log").read_text()
            yield address
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    return run
