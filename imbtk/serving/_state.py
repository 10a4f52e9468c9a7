"""What a model's history has made of a journal so far."""

from dataclasses import dataclass, field
from io import BytesIO
from itertools import pairwise
from math import inf
from typing import Any

import numpy as np

from imbtk.data.history import LiveHistory
from imbtk.runtime.requests import Record, cell

#: The entries between two marks, and the fewest between two snapshots.
MARK_ENTRIES = 1000
#: The length of the journal where no clock tells which entries are too old.
_ENTRIES_WITHOUT_CLOCK = 1_000_000


@dataclass
class State:
    """It depends only on the entries and their order, so every process that reads the journal has the same one."""

    #: None for a model without history.
    live: LiveHistory | None
    by_key: dict[int, np.ndarray] = field(default_factory=dict)
    #: The latest time of an event. It stays at -inf where each entity has its own.
    clock: float = -inf
    #: Whether the last event lay further ahead of the clock than any key is remembered.
    leapt: bool = False
    #: That of the last entry that it holds.
    position: int = 0
    #: Some earlier positions, each with the clock at that point. They tell where the journal can be trimmed.
    marks: list[list[float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._replaced: dict[int, np.ndarray | None] = {}
        self._before = self.clock, self.leapt

    def apply(self, kind: str, row: Record, detail: Any) -> Record:
        """Take in an entry, and give its features if it is an event."""
        if not (live := self.live) or (kind == "related" and detail not in live.history.related):
            return {}
        event = live.read(row, detail if kind == "related" else None)
        if kind == "related":
            self._write(live.add(event, self.by_key))
            return {}
        if kind == "label":
            self._write(live.label(event, detail, self.by_key, self.clock))
            return {}
        features, changed = live.score(event, self.by_key)
        if kind == "event of the past":  # which has been counted
            return features
        self._write(changed)
        if (label := cell(row, live.history.target)) is not None:
            self._write(live.label(event, label, self.by_key, self.clock))
        if event.time is not None and not live.history.own_clocks:
            # One mistyped year must not expire every key, so such a leap takes two events in a row.
            self.leapt = not self.leapt and event.time - live.memory > self.clock > -inf
            self.clock = self.clock if self.leapt else max(self.clock, event.time)
        return features

    def _write(self, changed: dict[int, np.ndarray]) -> None:
        for key, values in changed.items():
            self._replaced.setdefault(key, self.by_key.get(key))
            self.by_key[key] = values

    def keep(self, position: int) -> None:
        """What has been applied is in the journal, up to this position."""
        if position // MARK_ENTRIES > self.position // MARK_ENTRIES:
            self.marks.append([position, self.clock])
        self.position, self._replaced, self._before = position, {}, (self.clock, self.leapt)

    def undo(self) -> None:
        """Take back all that was applied since `keep`."""
        for key, values in self._replaced.items():
            if values is None:
                del self.by_key[key]
            else:
                self.by_key[key] = values
        self._replaced, (self.clock, self.leapt) = {}, self._before

    def expire(self) -> int:
        """Delete the keys that have expired. Gives the position before which no entry matters any more."""
        self.by_key = {key: values for key, values in self.by_key.items() if values[0] >= self.clock}
        memory = self.live.memory if self.live else inf
        last = self.position - _ENTRIES_WITHOUT_CLOCK if memory == inf else 0
        old = [position for position, clock in self.marks if clock < self.clock - memory or position < last]
        del self.marks[: len(old)]
        return int(max(old, default=0))

    def next_snapshot(self) -> int:
        """It waits for an entry for each key, so that its cost for each entry is fixed."""
        return self.position + max(MARK_ENTRIES, len(self.by_key))

    def snapshot(self) -> bytes:
        arrays = [np.empty(0), *self.by_key.values()]
        np.savez(
            file := BytesIO(),
            keys=np.array(list(self.by_key), np.int64),
            ends=np.cumsum(list(map(len, arrays))),
            values=np.concatenate(arrays),
            marks=np.array(self.marks, float),
            rest=np.array([self.clock, self.leapt, self.position], float),
        )
        return file.getvalue()

    @classmethod
    def of_snapshot(cls, live: LiveHistory | None, content: bytes) -> "State":
        with np.load(BytesIO(content)) as saved:
            values, (clock, leapt, position) = saved["values"], saved["rest"].tolist()
            arrays = (values[start:end].copy() for start, end in pairwise(saved["ends"].tolist()))
            by_key = dict(zip(saved["keys"].tolist(), arrays, strict=True))
            return cls(live, by_key, clock, bool(leapt), int(position), saved["marks"].tolist())
