"""The summaries of all entities, as they are after the entries of a journal."""

from dataclasses import dataclass, field
from io import BytesIO
from itertools import pairwise
from math import inf
from typing import Any

import numpy as np

from imbtk.data.history import LiveHistory
from imbtk.runtime.requests import Record, cell

#: The number of entries between two `State.marks`, which is also the least number between two snapshots.
MARK_ENTRIES = 1000
#: How many entries the journal keeps if no shared clock tells which ones are too old.
_ENTRIES_WITHOUT_CLOCK = 1_000_000


@dataclass
class State:
    """The state depends only on the entries and their order, so every process that reads the journal has the same one."""

    #: None for a model without history.
    live: LiveHistory | None
    by_key: dict[int, np.ndarray] = field(default_factory=dict)
    #: The latest time of an event. It stays at -inf if each entity has its own clock.
    clock: float = -inf
    #: Whether the last event lay further ahead of the clock than any key is remembered.
    jumped: bool = False
    #: The position in the journal of the last entry that was applied.
    position: int = 0
    #: Some earlier positions, each with the clock at that point. They tell where the journal can be trimmed.
    marks: list[list[float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._replaced: dict[int, np.ndarray | None] = {}
        self._before = self.clock, self.jumped

    def apply(self, kind: str, row: Record, detail: Any) -> Record:
        """Apply an entry. If it is an event, return its features."""
        if not (live := self.live):
            return {}
        if kind == "related":
            if detail in live.history.related:
                self._write(live.add(live.read(row, detail), self.by_key))
            return {}
        event = live.read(row)
        if kind == "label":
            self._write(live.label(event, detail, self.by_key, self.clock))
            return {}
        features, changed = live.score(event, self.by_key)
        if kind == "event of the past":  # the state counts it already
            return features
        self._write(changed)
        if (label := cell(row, live.history.target)) is not None:
            self._write(live.label(event, label, self.by_key, self.clock))
        if event.time is not None and not live.history.own_clocks:
            # One mistyped year must not expire every key, so the clock jumps only after two such events in a row.
            self.jumped = not self.jumped and event.time - live.memory > self.clock > -inf
            self.clock = self.clock if self.jumped else max(self.clock, event.time)
        return features

    def _write(self, changed: dict[int, np.ndarray]) -> None:
        for key, values in changed.items():
            self._replaced.setdefault(key, self.by_key.get(key))
            self.by_key[key] = values

    def keep(self, position: int) -> None:
        """Make the applied entries final, now that the journal holds them up to this position."""
        if position // MARK_ENTRIES > self.position // MARK_ENTRIES:
            self.marks.append([position, self.clock])
        self.position, self._replaced, self._before = position, {}, (self.clock, self.jumped)

    def undo(self) -> None:
        """Take back every entry that was applied since the last call of `keep`."""
        for key, values in self._replaced.items():
            if values is None:
                del self.by_key[key]
            else:
                self.by_key[key] = values
        self._replaced, (self.clock, self.jumped) = {}, self._before

    def expire(self) -> int:
        """Delete the keys that have expired. Return the position before which no entry matters any more."""
        self.by_key = {key: values for key, values in self.by_key.items() if values[0] >= self.clock}
        memory = self.live.memory if self.live else inf
        last = self.position - _ENTRIES_WITHOUT_CLOCK if memory == inf else 0
        old = [position for position, clock in self.marks if clock < self.clock - memory or position < last]
        del self.marks[: len(old)]
        return int(max(old, default=0))

    def next_snapshot(self) -> int:
        """The position of the next snapshot. A larger state is saved less often, so the cost for each entry stays fixed."""
        return self.position + max(MARK_ENTRIES, len(self.by_key))

    def snapshot(self) -> bytes:
        arrays = [np.empty(0), *self.by_key.values()]
        np.savez(
            file := BytesIO(),
            keys=np.array(list(self.by_key), np.int64),
            ends=np.cumsum(list(map(len, arrays))),
            values=np.concatenate(arrays),
            marks=np.array(self.marks, float),
            rest=np.array([self.clock, self.jumped, self.position], float),
        )
        return file.getvalue()

    @classmethod
    def of_snapshot(cls, live: LiveHistory | None, content: bytes) -> "State":
        with np.load(BytesIO(content)) as saved:
            values, (clock, jumped, position) = saved["values"], saved["rest"].tolist()
            arrays = (values[start:end].copy() for start, end in pairwise(saved["ends"].tolist()))
            by_key = dict(zip(saved["keys"].tolist(), arrays, strict=True))
            return cls(live, by_key, clock, bool(jumped), int(position), saved["marks"].tolist())
