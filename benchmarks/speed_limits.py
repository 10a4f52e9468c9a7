"""What speed.py says about memory, and about the distance from the machine's limit."""

import tracemalloc
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from imbtk.ensemblers._bagging import draw_bag
from imbtk.trees import Growth, bin_columns, empty_nodes, grow_tree


def extra_memory(work: Callable[[], Any]) -> int:
    """The peak of what it allocates, in bytes. NumPy and Numba both report to tracemalloc."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def histogram_rates(X: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """About how many updates 500 trees of depth 3 make, and how many a second the loop makes at best."""
    bins, n, rng = bin_columns(X, y == 1, 63), int(y.sum()), np.random.default_rng(0)
    columns, bag = np.arange(X.shape[1], dtype=np.uint32), draw_bag(y == 1, 10, 0)

    def grow(rows: np.ndarray, depth: int) -> int:
        growth = Growth(depth, 2.0, len(columns), 0.75)
        return grow_tree(
            bins, rows, n, np.ones(2 * n), columns, growth, empty_nodes(1, growth, 2 * n), 0, rng
        )

    def drawn() -> np.ndarray:
        return np.concatenate([bag[:n], np.sort(rng.choice(bag[n:], n))])

    updates = 500 * np.mean([grow(drawn(), 3) for _ in range(50)])
    cached = np.resize(np.arange(100), 2 * n)
    started = perf_counter()
    made = sum(grow(cached, 1) for _ in range(100))
    return updates, made / (perf_counter() - started)
