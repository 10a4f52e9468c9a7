"""Chooses the back end."""

from collections.abc import Iterator
from contextlib import contextmanager

from joblib import effective_n_jobs

from imbtk.errors import InputError
from imbtk.execution._autolog import autologging_paused
from imbtk.execution._threads import Backend
from imbtk.fitting import Workspace


@contextmanager
def open_backend(workspace: Workspace, n_jobs: int | None, scheduler: str | None = None) -> Iterator[Backend]:
    if n_jobs is not None and (not isinstance(n_jobs, int) or n_jobs == 0):
        raise InputError(f"The number of jobs must be 1 or more, or -1 for all cores; got {n_jobs!r}.")
    if scheduler is None:
        with autologging_paused():
            yield Backend(workspace, effective_n_jobs(n_jobs))
        return
    try:
        from imbtk.execution._dask import open_cluster
    except ImportError as error:
        install = 'Run pip install ".[dask]" in a checkout of imbtk.'
        raise InputError(f"`scheduler=` needs Dask. {install}") from error
    with autologging_paused(), open_cluster(workspace, scheduler) as backend:
        yield backend
