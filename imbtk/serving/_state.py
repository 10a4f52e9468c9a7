"""What a model's history has made of a journal so far."""

from collections import ChainMap
from collections.abc import MutableMapping
from dataclasses import dataclass, field
from io import BytesIO
from itertools import pairwise
from math import inf
from typing import Any

import numpy as np

from imbtk.data.history import LiveHistory
from imbtk.runtime.requests import Record, cell


@dataclass
class State:
    """It depends only on the entries and their order, so every process that reads the journal has the same one."""

    #: None for a model without history.
    live: LiveHistory | None
    by_key: MutableMapping[int, np.ndarray] = field(default_factory=dict)
    #: The latest time of an event. It stays at -inf where each entity has its own.
    clock: float = -inf
    #: Whether the last event lay further ahead of the clock than any key is remembered.
    leapt: bool = False
    #: That of the last entry that it holds.
    position: int = 0
    #: Some earlier positions, each with the clock at that point. They tell where the journal can be trimmed.
    marks: list[list[float]] = field(default_factory=list)

    def apply(self, kind: str, row: Record, detail: Any) -> Record:
        """Take in an entry, and give its features if it is an event. An entry that is refused changes nothing."""
        if not (live := self.live) or (kind == "related" and detail not in live.history.related):
            return {}
        event = live.read(row, detail if kind == "related" else None)
        if kind == "related":
            self.by_key.update(live.add(event, self.by_key))
            return {}
        if kind == "label":
            self.by_key.update(live.label(event, detail, self.by_key, self.clock))
            return {}
        features, changed = live.score(event, self.by_key)
        if kind == "event of the past":  # which has been counted
            return features
        if (label := cell(row, live.history.target)) is not None:
            changed |= live.label(event, label, ChainMap(changed, self.by_key), self.clock)
        self.by_key.update(changed)
        if event.time is not None and not live.history.own_clocks:
            # One mistyped year must not expire every key, so such a leap takes two events in a row.
            self.leapt = not self.leapt and event.time - live.memory > self.clock > -inf
            self.clock = self.clock if self.leapt else max(self.clock, event.time)
        return features

    def draft(self) -> "State":
        """A copy to try entries on, which `accept` takes back."""
        return State(self.live, ChainMap({}, self.by_key), self.clock, self.leapt)

    def accept(self, draft: Any) -> None:
        self.by_key.update(draft.by_key.maps[0])
        self.clock, self.leapt = draft.clock, draft.leapt

    def expire(self) -> None:
        self.by_key = {key: values for key, values in self.by_key.items() if values[0] >= self.clock}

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
