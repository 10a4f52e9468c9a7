"""`predict` on Dask: each worker reads and scores its own partitions, and may write their parts."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from imbtk.api._predictor import Account, Audit, Predictor, most_urgent
from imbtk.data.io import Partition, Parts
from imbtk.metrics import Objective
from imbtk.runtime.model import Watch
from imbtk.training.execution import Piece as Read
from imbtk.training.execution import Sums, each_partition
from imbtk.training.out_of_core import Remarks, Scan, portable


class _Done(NamedTuple):
    #: Empty if the worker wrote them.
    frames: list[pd.DataFrame]
    counts: Counter[str]
    seen: tuple[int, np.ndarray]
    remarks: Remarks


@dataclass(frozen=True)
class _Job:
    predictor: Predictor
    piece_rows: int
    folder: Parts | None
    #: The settings that differ for each partition: its part of `top` and of `audit`.
    own: Sequence[dict[str, Any]] = ()

    def predict(self, number: int, partition: Partition) -> _Done:
        predictor = replace(self.predictor, **self.own[number]) if self.own else self.predictor
        account, notes = self._account()
        frames = predictor.frames(partition.tables(self.piece_rows), account)
        if self.folder:
            self.folder.write(number, predictor.for_parquet(frames))
        return _Done(list(frames), account.counts, account.watch.seen, Remarks.of(notes))

    def rank(self, number: int, partition: Partition) -> tuple[np.ndarray, np.ndarray]:
        """The urgencies of the partition's first `top` rows, each with the partition's number."""
        pieces = self.predictor.scored(partition.tables(self.piece_rows), self._account()[0])
        numbered = ((np.full(len(piece.frame), number), piece.urgency) for piece in pieces)
        return most_urgent(numbered, self.predictor.top)

    def _account(self) -> tuple[Account, list[str]]:
        notes: list[str] = []
        return Account(Watch(self.predictor.model.profile, self.predictor.model.schema), notes.append), notes


def frames_from_cluster(
    predictor: Predictor, scan: Scan, account: Account, folder: Parts | None
) -> Iterator[pd.DataFrame]:
    """Do what `Predictor.frames` does, on a cluster. With a `folder`, the workers write the frames there instead."""
    job = _Job(replace(predictor, model=portable(predictor.model)), scan.piece_rows, folder)
    if predictor.top is not None:
        job = replace(job, own=_quotas(job, scan, predictor.top))
    if isinstance(predictor.audit, int):
        job = replace(job, own=_audits(job, scan, predictor.audit))
    remarks = Remarks(())
    with closing(each_partition(job.predict, scan.source.parts, str(scan.resources.scheduler))) as results:
        for done in results:
            before, remarks = len(remarks.texts), remarks + done.remarks
            for text in remarks.texts[before:]:
                account.on_warning(text)
            for frame in done.frames:
                yield frame.set_axis(frame.index + account.counts["Scored"])
            account.watch.add(*done.seen)
            account.advance("Scored", done.counts.pop("Scored", 0))
            account.counts += done.counts


def _quotas(job: _Job, scan: Scan, top: int | Fraction | Objective) -> list[dict[str, Any]]:
    """Find in an extra pass which partitions have the most urgent rows."""
    if isinstance(top, Fraction):
        top = math.ceil(top * (scan.source.n_rows or (scan.run("Counting", _size) or [0])[0]))
    job, parts = replace(job, predictor=replace(job.predictor, top=top)), scan.source.parts
    with closing(each_partition(job.rank, parts, str(scan.resources.scheduler))) as ranked:
        numbers, urgency = most_urgent(ranked, top)
    if isinstance(top, Objective):  # in the partitions' order, so each has views of one array
        edges = np.searchsorted(numbers, np.arange(len(parts) + 1))
        return [{"rivals": (urgency[:start], urgency[end:])} for start, end in pairwise(edges)]
    return [{"top": n} for n in np.bincount(numbers, minlength=len(parts)).tolist()]


def _audits(job: _Job, scan: Scan, wanted: int) -> list[dict[str, Any]]:
    """Count each partition's unflagged rows in an extra pass, so that the draw is the same as in one process."""
    job = replace(job, predictor=replace(job.predictor, audit=None, n_reasons=0))
    with closing(each_partition(job.predict, scan.source.parts, str(scan.resources.scheduler))) as results:
        starts = np.cumsum([0, *(done.counts["Scored"] - done.counts["Flagged"] for done in results)])
    audit = Audit.draw(wanted, int(starts[-1]))
    audits = [{"audit": audit._replace(places=audit.places - start)} for start in starts[:-1]]
    return [own | more for own, more in zip(job.own, audits, strict=True)] if job.own else audits


def _size(piece: Read) -> Sums:
    return (len(piece.table),)
