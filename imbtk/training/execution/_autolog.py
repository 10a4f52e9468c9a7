"""Keeps `mlflow.autolog()` from making a run, and logging a model, for each of a job's inner fits."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

_lock = Lock()
_pause = ExitStack()
_jobs = 0


@contextmanager
def autologging_paused() -> Iterator[None]:
    """MLflow's switch is one flag for the process, so of jobs in several threads the last to end resets it."""
    global _jobs
    with _lock:
        _jobs += 1
        # A process that has not imported MLflow logs nothing, and should not pay for the import.
        if autologging := sys.modules.get("mlflow.utils.autologging_utils"):
            _pause.enter_context(autologging.disable_autologging())
    try:
        yield
    finally:
        with _lock:
            _jobs -= 1
            if not _jobs:
                _pause.close()
