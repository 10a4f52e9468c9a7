"""The Dask back end."""

import asyncio
import pickle
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

import cloudpickle
from dask import bag, delayed
from distributed import Client, KilledWorker, SchedulerPlugin, WorkerPlugin, get_worker
from joblib import parallel_config
from threadpoolctl import threadpool_limits

from imbtk.core.errors import FitError, InputError, TrackingError
from imbtk.data.io import Partition
from imbtk.runtime.nodes import Chain
from imbtk.training.execution._pieces import Pass, Sums, total
from imbtk.training.execution._threads import Backend, Task
from imbtk.training.fitting import FoldFitter, FoldScores

_PATIENCE_SECONDS = 10
_AHEAD = 16
#: Dask cannot send a plugin of 4 GiB.
_PIECE_BYTES = 2**28
_joining = threading.Lock()


class _Holder(WorkerPlugin):
    """A piece of the pickled rows. The scheduler hands it to every worker, also to one that joins later."""

    def __init__(self, piece: bytes, n_pieces: int) -> None:
        self.piece, self.n_pieces = piece, n_pieces
        #: The first holder on a worker gets it once the pieces are joined.
        self.fitter: FoldFitter | None = None


class _Cleaner(SchedulerPlugin):
    """Takes the rows off the cluster when their client is gone, since a killed one cannot."""

    def __init__(self, client: str, name: str) -> None:
        self.client, self.name = client, name

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client:
            scheduler.remove_plugin(self.name)
            held = [name for name in scheduler.worker_plugins if name.startswith(self.name)]
            self._removal = asyncio.gather(*(scheduler.unregister_worker_plugin(None, name) for name in held))


class ClusterBackend(Backend):
    """Each fold is a task. Dask runs the tasks of a lost worker again elsewhere."""

    def __init__(self, fitter: FoldFitter, client: Client, name: str) -> None:
        super().__init__(fitter, max(1, sum(client.nthreads().values())))
        self._client, self._name = client, name
        self.studies_at_once = max(2, self.n_jobs // 2)

    def score(self, tasks: Sequence[Task]) -> Generator[FoldScores, None, None]:
        return self._submit("score_fold", tasks)

    def fit(self, tasks: Sequence[Task]) -> list[Chain]:
        recipe, _, fold = tasks[0]
        final = len(tasks) == 1 and len(fold.train) + len(fold.reference) == len(self.fitter.rows)
        if not final or not recipe.declaration.threads:
            return list(self._submit("fit", tasks))
        with self._client.as_current(), parallel_config(backend="dask"):  # one model: spread its members
            return super().fit(tasks)

    def forget(self) -> None:
        super().forget()
        self._client.run(_forget, self._name, on_error="ignore")

    def _submit(self, method: str, tasks: Sequence[Task]) -> Generator[Any, None, None]:
        futures = [
            self._client.submit(_run, self._name, method, *task, pure=False, priority=-order)
            for order, task in enumerate(tasks)
        ]
        try:
            yield from (future.result() for future in futures)
        except KilledWorker as error:
            raise FitError(
                "Each Dask worker that was given this fit died, perhaps for lack of memory."
            ) from error
        finally:
            self._client.cancel(futures)


@contextmanager
def open_cluster(fitter: FoldFitter, address: str) -> Iterator[ClusterBackend]:
    name = f"imbtk-{uuid4().hex}"
    with _connected(address) as client:
        client.register_plugin(_Cleaner(client.id, name), name=name)
        _send(client, name, cloudpickle.dumps(fitter))
        client.run(_forget, name)  # A worker that lacks a component fails here, and not in each trial.
        yield ClusterBackend(fitter, client, name)


def _send(client: Client, name: str, pickled: bytes) -> None:
    starts = range(0, len(pickled), _PIECE_BYTES)
    for n, start in enumerate(starts):
        client.register_plugin(
            _Holder(pickled[start : start + _PIECE_BYTES], len(starts)), name=f"{name}-{n}"
        )


def _fitter(worker: Any, name: str) -> FoldFitter:
    with _joining:
        if (first := worker.plugins[f"{name}-0"]).fitter is None:
            holders, pickled = [worker.plugins[f"{name}-{n}"] for n in range(first.n_pieces)], bytearray()
            for holder in holders:
                pickled += holder.piece
                holder.piece = b""
            first.piece = pickled  # If it cannot be loaded, the next task gets the same error.
            first.fitter, first.piece = pickle.loads(pickled), b""
        return first.fitter


def on_cluster(work: Pass, parts: Sequence[Partition], address: str) -> Sums:
    """Workers read their partitions and add up each other's results. Only the total comes back."""
    results = bag.from_sequence(list(enumerate(parts)), partition_size=1).map(
        _on_partition, delayed(work.on_partition, traverse=False)
    )
    with _connected(address) as client:
        with _large_graphs():
            sums = client.compute(results.reduction(total, total, split_every=4))
        return _of_partitions(sums)


def each_on_cluster(
    work: Callable[[int, Partition], Any], parts: Sequence[Partition], address: str
) -> Generator[Any, None, None]:
    """The result for each partition, in order. The workers keep only so far ahead of whoever takes them."""
    with _connected(address) as client:
        with _large_graphs():
            held = client.compute(delayed(work, traverse=False))
        begun: deque[Any] = deque()
        for numbered in enumerate(parts):
            begun.append(client.submit(_on_partition, numbered, held, pure=False))
            if len(begun) > _AHEAD and len(begun) > 2 * sum(client.nthreads().values()):
                yield _of_partitions(begun.popleft())
        while begun:
            yield _of_partitions(begun.popleft())


@contextmanager
def _large_graphs() -> Iterator[None]:
    """A model travels in the graph. Scattered, as Dask advises, it would be lost with its worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def _of_partitions(future: Any) -> Any:
    try:
        return future.result()
    except KilledWorker as error:
        raise FitError(
            "Each Dask worker that was given one of the partitions died, perhaps for lack of memory."
        ) from error


def worker_memory(address: str) -> int | None:
    with _connected(address) as client:
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
    return min((worker["memory_limit"] for worker in workers if worker["memory_limit"]), default=None)


@contextmanager
def _connected(address: str) -> Iterator[Client]:
    try:
        client = Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            _wait_for_a_worker(client, address)
            yield client
        except Exception as error:
            if isinstance(error, TrackingError) or _answers(client):  # a result saved on disk must be told of
                raise
            # Dask's own errors for this are many, and none of them says it.
            said = [f"The Dask scheduler at {address} was lost.", *getattr(error, "__notes__", ())]
            raise FitError(" ".join(said)) from error


def _wait_for_a_worker(client: Client, address: str) -> None:
    try:
        # An adaptive cluster starts a worker only once it has a task.
        client.submit(int, pure=False).result(timeout=6 * _PATIENCE_SECONDS)
    except TimeoutError as error:
        raise InputError(f"The Dask scheduler at {address} has no workers.") from error


def _answers(client: Client) -> bool:
    try:
        return client.status == "running" and client.nthreads() is not None
    except (OSError, RuntimeError):
        return False


def _run(name: str, method: str, *task: Any) -> Any:
    with threadpool_limits(1):
        return getattr(_fitter(get_worker(), name), method)(*task, 1)


def _on_partition(numbered: tuple[int, Partition], work: Callable[[int, Partition], Any]) -> Any:
    with threadpool_limits(1), parallel_config(backend="sequential"):
        return work(*numbered)


def _forget(name: str, dask_worker: Any) -> None:
    _fitter(dask_worker, name).forget()
