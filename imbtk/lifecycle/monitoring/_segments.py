"""What monitoring keeps of each piece of the rows, in order to measure segments and to search for weak slices."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from imbtk.data.io import Table
from imbtk.data.schema import Column
from imbtk.lifecycle.segments import (
    Breakdown,
    SegmentColumns,
    find_weak_slices,
    measure_segments,
    sample_for_slices,
)
from imbtk.metrics import Scored
from imbtk.runtime.model import Model

#: Once this many rows have been kept for the search for weak slices, later pieces add none.
_MOST_SEARCHED = 100_000


@dataclass(frozen=True)
class SegmentRows:
    """Scored rows with their values, piece by piece. Once any row has a label, only labelled rows are kept."""

    labelled: tuple[tuple[Scored, pd.DataFrame], ...] = ()
    #: One entry stands for all the rows that have the same values and the same prediction.
    unlabelled: tuple[tuple[Scored, pd.DataFrame], ...] = ()
    searched: tuple[tuple[Scored, list[Column], pd.DataFrame], ...] = ()

    @classmethod
    def of(cls, model: Model, columns: SegmentColumns, scored: Scored, table: Table) -> "SegmentRows":
        if (known := scored.y >= 0).any():
            scored, table = scored.take(known), table.take(known)
            return cls(
                ((scored, columns.read(table)),), (), (sample_for_slices(model, columns, scored, table),)
            )
        if not columns.edges:
            return cls()
        values = columns.read(table)
        kinds = pd.util.hash_pandas_object(values.astype(str).set_index(scored.flagged))
        _, first, kind = np.unique(kinds, return_index=True, return_inverse=True)
        entries = replace(
            scored.take(first), count=np.bincount(kind), weight=np.bincount(kind, scored.weights())
        )
        return cls(unlabelled=((entries, values.iloc[first]),))

    def __add__(self, other: "SegmentRows") -> "SegmentRows":
        labelled, has_room = (
            self.labelled + other.labelled,
            sum(len(each[0].y) for each in self.searched) < _MOST_SEARCHED,
        )
        unlabelled = () if labelled else self.unlabelled + other.unlabelled
        return SegmentRows(labelled, unlabelled, self.searched + other.searched * has_room)

    def breakdown(self, model: Model, columns: SegmentColumns) -> Breakdown:
        found = Breakdown()
        if columns.edges:
            scored, values = zip(*(self.labelled or self.unlabelled), strict=True)
            found = measure_segments(model, columns, Scored.joined(scored), pd.concat(values))
        if self.searched:
            scored, searched, values = zip(*self.searched, strict=True)
            found.weak_slices = find_weak_slices(Scored.joined(scored), searched[0], pd.concat(values))
        return found
