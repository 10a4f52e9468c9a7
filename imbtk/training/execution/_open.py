"""Chooses between threads and Dask."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from joblib import effective_n_jobs

from imbtk.core.errors import InputError
from imbtk.data.io import Partition
from imbtk.training.execution._autolog import autologging_paused
from imbtk.training.execution._pieces import Pass, Sums, in_threads
from imbtk.training.execution._threads import Backend
from imbtk.training.fitting import FoldFitter


def thread_count(n_jobs: int | None) -> int:
    if n_jobs is not None and (not isinstance(n_jobs, int) or n_jobs == 0):
        raise InputError(f"The number of jobs must be 1 or more, or -1 for all cores; got {n_jobs!r}.")
    return effective_n_jobs(n_jobs)


@contextmanager
def open_backend(fitter: FoldFitter, n_jobs: int | None, scheduler: str | None = None) -> Iterator[Backend]:
    n_threads = thread_count(n_jobs)
    with autologging_paused():
        if scheduler is None:
            yield Backend(fitter, n_threads)
            return
        with _dask().open_cluster(fitter, scheduler) as backend:
            yield backend


def run_pass(
    work: Pass,
    parts: Sequence[Partition],
    n_threads: int,
    scheduler: str | None,
    advance: Callable[[int], None],
) -> Sums:
    """`advance` gets the number of partitions that are done."""
    if scheduler is None:
        return in_threads(work, parts, n_threads, advance)
    sums = _dask().on_cluster(work, parts, scheduler)
    advance(len(parts))
    return sums


def each_partition(
    work: Callable[[int, Partition], Any], parts: Sequence[Partition], scheduler: str
) -> Generator[Any, None, None]:
    """What `work` gives for each partition and its number, in order."""
    return _dask().each_on_cluster(work, parts, scheduler)


def worker_memory(scheduler: str) -> int | None:
    """The least that any worker may hold; None if none has a limit."""
    return _dask().worker_memory(scheduler)


def _dask() -> Any:
    try:
        return import_module("imbtk.training.execution._dask")
    except ImportError as error:
        install = 'Run pip install ".[dask]" in a checkout of imbtk.'
        raise InputError(f"`scheduler=` needs Dask. {install}") from error
