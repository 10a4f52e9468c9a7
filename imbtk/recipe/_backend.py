"""Where fits run: in this process's threads, or on a Dask cluster. The results are the same."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

from imbtk.errors import InputError
from imbtk.recipe._folds import Fold
from imbtk.recipe._pipeline import FoldScores, Pipeline, Workspace
from imbtk.recipe._recipe import Recipe

Task = tuple[Recipe, Mapping[str, Any], Fold]


class Backend:
    """Threads. Either the folds run side by side, or one component uses all the threads: pools never nest."""

    #: How many recipes `compare` should work on side by side.
    studies_at_once = 1

    def __init__(self, workspace: Workspace, n_jobs: int) -> None:
        self.workspace = workspace
        self.n_jobs = n_jobs
        self._libraries = ThreadpoolController()

    def score(self, tasks: Sequence[Task]) -> Generator[FoldScores, None, None]:
        """Results in the order of the tasks. Closing the generator drops the tasks that have not begun."""
        return self._map(self.workspace.score_fold, tasks)

    def fit(self, tasks: Sequence[Task]) -> list[Pipeline]:
        return list(self._map(self.workspace.fit, tasks))

    def forget(self) -> None:
        """Free what was kept for the folds so far."""
        self.workspace.forget()

    def _map(self, function: Any, tasks: Sequence[Task]) -> Generator[Any, None, None]:
        threaded = all(recipe.slots["ensembler"].component.declaration.threads for recipe, _, _ in tasks)
        side_by_side = 1 if threaded else min(self.n_jobs, len(tasks))
        # BLAS gives other digits on other thread counts, so it gets one.
        with self._libraries.limit(limits=1):
            if side_by_side == 1:
                yield from (function(*task, self.n_jobs) for task in tasks)
                return
            pool = ThreadPoolExecutor(side_by_side, initializer=lambda: self._libraries.limit(limits=1))
            try:
                yield from pool.map(lambda task: function(*task, self.n_jobs // side_by_side), tasks)
            finally:
                pool.shutdown(cancel_futures=True)


@contextmanager
def open_backend(workspace: Workspace, n_jobs: int | None, scheduler: str | None = None) -> Iterator[Backend]:
    if n_jobs is not None and (not isinstance(n_jobs, int) or n_jobs == 0):
        raise InputError(f"The number of jobs must be 1 or more, or -1 for all cores; got {n_jobs!r}.")
    if scheduler is None:
        yield Backend(workspace, effective_n_jobs(n_jobs))
        return
    try:
        from imbtk.recipe._cluster import open_cluster
    except ImportError as error:
        raise InputError(
            '--scheduler needs Dask. Run pip install ".[dask]" in a checkout of imbtk.'
        ) from error
    with open_cluster(workspace, scheduler) as backend:
        yield backend
