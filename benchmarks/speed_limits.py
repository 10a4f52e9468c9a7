"""What the speed benchmarks say about memory, and about the distance from the machine's limit."""

import tracemalloc
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from imbtk.components.ensemblers._bagging import draw_bag


def extra_memory(work: Callable[[], Any]) -> int:
    """The peak of what it allocates, in bytes."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def reading_seconds(X: np.ndarray, y: np.ndarray, n_members: int, n_rounds: int) -> float:
    """How long one thread takes just to read a bag, at a byte for each value, once in every round."""
    bag = np.ones(len(draw_bag(y == 1, n_members, 0)) * X.shape[1] // 8, np.int64)
    started = perf_counter()
    for _ in range(n_members * n_rounds):
        bag.max()
    return perf_counter() - started
