"""Keeps `mlflow.autolog()` from making a run, and logging a model, for each of a job's inner fits.

MLflow's public `autolog(disable=True)` cannot be undone, since the user's settings cannot be read. So this uses the
switch that MLflow's own integrations use, which is not public, and says so if that is gone.
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from importlib import import_module
from threading import Lock
from typing import Any

from imbtk.core.errors import Note, warn

_lock = Lock()
_pause = ExitStack()
_jobs = 0


@contextmanager
def autologging_paused() -> Iterator[None]:
    """MLflow's switch is one flag for the process, so of jobs in several threads the last to end resets it."""
    global _jobs
    # A process that has not imported MLflow logs nothing, and should not pay for the import.
    switch = _switch() if "mlflow" in sys.modules else nullcontext
    with _lock:
        _jobs += 1
        _pause.enter_context(switch())
    try:
        yield
    finally:
        with _lock:
            _jobs -= 1
            if not _jobs:
                _pause.close()


def _switch() -> Any:
    try:
        return import_module("mlflow.utils.autologging_utils").disable_autologging
    except (ImportError, AttributeError):
        text = (
            "imbtk cannot pause autologging in this version of MLflow. If you have called mlflow.autolog(), each "
            "inner fit makes a run; call mlflow.autolog(disable=True) first."
        )
        warn(Note("autolog-not-paused", text))
        return nullcontext
