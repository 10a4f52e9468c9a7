"""Decides whether a source is read whole or out of core, and runs one pass over it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from imbtk.core.errors import InputError, Note
from imbtk.data.io import Partitions, ReadOptions, Table, source_changed
from imbtk.training.execution import Pass, Piece, Sums, run_pass, thread_count, worker_memory
from imbtk.training.out_of_core._memory import (
    LIBRARY_BYTES,
    column_bytes,
    in_words,
    machine_memory,
    of_any_length,
    parse_memory,
    reading_room,
    release_memory,
    room,
    rows_that_fit,
)

_FEWEST_ROWS, _MOST_ROWS = 5_000, 250_000
#: No line of text takes more than this many times its length in memory.
_MOST_GROWTH = 60
_MOST_REMARKS = 50


@dataclass(frozen=True)
class Resources:
    """The memory, threads and cluster that a job may use, and the function that shows its progress."""

    memory: str | float | None = None
    jobs: int | None = -1
    scheduler: str | None = None
    progress: Callable[[str, int, int], None] | None = None

    def __post_init__(self) -> None:
        thread_count(self.jobs)
        if self.memory is not None:
            parse_memory(self.memory)

    def advance(self, stage: str, done: int, total: int) -> None:
        if self.progress:
            self.progress(stage, done, total)

    def limit(self) -> int:
        """The most memory that one process may use, in bytes."""
        if self.memory is not None:
            return parse_memory(self.memory)
        return min(machine_memory(), (self.scheduler and worker_memory(self.scheduler)) or machine_memory())


@dataclass(frozen=True)
class Scan:
    """A source that is read out of core, one piece at a time."""

    source: Partitions
    options: ReadOptions
    resources: Resources
    #: The memory limit in bytes.
    limit: int
    #: The average bytes of a value in each text column, once a pass has measured them.
    measured: Mapping[str, float] | None = None

    @classmethod
    def on_cluster(cls, data: Any, options: ReadOptions, resources: Resources) -> "Scan":
        if (source := Partitions.of(data, options, reading_room(resources.limit()))) is None:
            raise InputError(
                "With `scheduler=`, the workers read the data themselves, so it must be Parquet with rows in it, "
                "delimited text or a database."
            )
        return cls(source, options, resources, resources.limit())

    @property
    def head(self) -> Table:
        return self.source.head

    @property
    def capacity(self) -> int:
        """The number of rows that training could hold in memory."""
        return rows_that_fit(self.limit, self.head, self.measured)

    @property
    def reason(self) -> str:
        return f"{self.head.name} would take more than {in_words(self.limit)} of memory (`memory=`)"

    def memory_notes(self) -> list[Note]:
        text = (
            f"The libraries alone use up to {in_words(LIBRARY_BYTES)}, so the process may exceed `memory=`."
        )
        return [Note("little-memory", text)] if self.limit < LIBRARY_BYTES * 3 // 2 else []

    def refuse(self, why: str) -> InputError:
        return InputError(f"{self.reason}, so it would be read piece by piece. {why}, or allow more memory.")

    @property
    def piece_rows(self) -> int:
        return int(np.clip(self.capacity // (4 * self._n_threads), _FEWEST_ROWS, _MOST_ROWS))

    @property
    def _n_threads(self) -> int:
        # A piece's own sums take as much as some tens of thousands of rows.
        return max(1, min(thread_count(self.resources.jobs), room(self.limit) // 200_000_000))

    def run(self, stage: str, step: Callable[[Piece], Sums], only: Sequence[str] = ()) -> Any:
        """Call `step` on each piece, and add up the results."""
        work, parts = Pass(partial(_tally, step), self.piece_rows, only), self.source.parts
        advance = partial(self.resources.advance, stage, total=len(parts))
        advance(0)
        release_memory()
        try:
            found = run_pass(work, parts, self._n_threads, self.resources.scheduler, advance)
        except InputError:
            self.source.check_unchanged()  # If the source has changed, that is the real cause.
            raise
        self.source.check_unchanged()
        sizes, sums = found or (Counter(), None)
        if len(self.head) and not sizes:
            raise source_changed(self.head.name, "it has no rows now")
        self.source.hold_to(sizes)
        release_memory()
        return sums


def _tally(step: Callable[[Piece], Sums], piece: Piece) -> Sums:
    return Counter({piece.part: len(piece.table)}), step(piece)


def open_source(data: Any, options: ReadOptions, resources: Resources) -> Any:
    """Give a `Scan` if the table would not fit in memory. Otherwise give the source, or its table if it had to be read."""
    if isinstance(data, Scan):
        return replace(data, options=options)
    if (source := Partitions.of(data, options, reading_room(resources.limit()))) is None:
        return data
    scan = Scan(source, options, resources, resources.limit())
    if source.most_bytes is not None and _MOST_GROWTH * source.most_bytes <= room(scan.limit):
        return data
    if source.n_rows is not None and (source.n_rows > scan.capacity or not of_any_length(scan.head)):
        return scan if source.n_rows > scan.capacity else data
    if source.n_bytes is not None and 2 * source.n_bytes > room(scan.limit):
        return scan
    # Only reading tells how many rows there are, and how long their values are.
    tables, n_rows, n_bytes = [], 0, Counter[str]()
    for table in source.tables(4 * _FEWEST_ROWS):
        tables += [table] * (source.n_rows is None)  # Parquet is quicker to read again, whole.
        n_rows, n_bytes = n_rows + len(table), n_bytes + column_bytes(table, of_any_length(table))
        if n_rows > rows_that_fit(scan.limit, table, {name: n / n_rows for name, n in n_bytes.items()}):
            return scan
    return source.joined(tables) if tables else data


@dataclass(frozen=True)
class Remarks:
    """Notes or warnings from the pieces. Of those that differ only in their examples, the first is kept."""

    texts: tuple[str, ...]

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Remarks":
        first: dict[str, str] = {}
        for text in texts:
            first.setdefault(text.rpartition(": ")[0] or text, text)
        return cls(tuple(first.values())[:_MOST_REMARKS])

    def __add__(self, other: "Remarks") -> "Remarks":
        return Remarks.of(self.texts + other.texts)
