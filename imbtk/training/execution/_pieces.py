"""Applies a step to every piece of a source, and adds up the results in the source's order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

from joblib import parallel_config

from imbtk.data.io import Partition, Table

#: What a step gives: things that add up, or tuples of them. None stands for nothing, in any place and as a whole.
Sums = tuple[Any, ...] | None


class Piece(NamedTuple):
    table: Table
    #: The number of its partition, and the rows of that partition before it.
    part: int
    start: int


@dataclass(frozen=True)
class Pass:
    step: Callable[[Piece], Sums]
    rows: int
    #: The columns that the step needs, if not all.
    only: Sequence[str] = ()

    def pieces(self, number: int, partition: Partition) -> Iterator[Piece]:
        start = 0
        for table in partition.tables(self.rows, self.only):
            if len(table):
                yield Piece(table, number, start)
            start += len(table)

    def on_piece(self, piece: Piece) -> Sums:
        # The pieces run side by side, and pools never nest.
        with parallel_config(backend="sequential"):
            return self.step(piece)

    def on_partition(self, number: int, partition: Partition) -> Sums:
        return total(map(self.on_piece, self.pieces(number, partition)))


def total(results: Iterable[Sums]) -> Sums:
    def both(first: Any, second: Any) -> Any:
        if first is None or second is None:
            return second if first is None else first
        return tuple(map(both, first, second)) if type(first) is tuple else first + second

    return reduce(both, results, None)


def in_threads(work: Pass, parts: Sequence[Partition], n_jobs: int, advance: Callable[[int], None]) -> Sums:
    """This thread reads, and no more pieces are held than there are threads to work on them."""

    def pieces() -> Iterator[Piece]:
        for number, partition in enumerate(parts):
            yield from work.pieces(number, partition)
            advance(number + 1)

    def results(pool: ThreadPoolExecutor) -> Iterator[Sums]:
        begun: deque[Future[Sums]] = deque()
        for piece in pieces():
            begun.append(pool.submit(work.on_piece, piece))
            if len(begun) >= n_jobs:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()

    if n_jobs == 1:
        return total(map(work.on_piece, pieces()))
    with ThreadPoolExecutor(n_jobs) as pool:
        return total(results(pool))
