"""What `predict` does with the pieces of a table, in this process or on a worker."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError, Note
from imbtk.data.cells import Period
from imbtk.data.io import ReadOptions, Table, spooled
from imbtk.data.schema import Columns, Schema, identifiers, named_column, quantities, required_times
from imbtk.metrics import Objective, period_top
from imbtk.runtime.model import Model, Watch

_REASON_PARTS = ("", "_value", "_effect")


class Piece(NamedTuple):
    """Some rows: the kept columns and the predictions, and what ranking and explaining them will need."""

    frame: pd.DataFrame
    #: The expected loss, or −∞ where there is none, and the score. A budget ranks by the second, and adds the
    #: period and the entity.
    urgency: np.ndarray
    read: tuple[Columns, Table] | None


@dataclass
class Account:
    """Counts the rows that a job has handled, and passes on its warnings and progress."""

    watch: Watch
    on_warning: Callable[[Note], None]
    progress: Callable[[str, int, int], None] | None = None
    #: The rows that are "Scored", "Explained" and "Flagged".
    counts: Counter[str] = field(default_factory=Counter)

    def advance(self, stage: str, n: int) -> None:
        self.counts[stage] += n
        if self.progress:
            self.progress(stage, self.counts[stage], 0)


class Audit(NamedTuple):
    """The unflagged rows that are added to a worklist: their positions among the unflagged rows, and their weight."""

    places: np.ndarray
    weight: float

    @classmethod
    def draw(cls, wanted: int, n_unflagged: int) -> "Audit":
        """The seed is the number of unflagged rows, so a rerun draws the same rows and a new table draws others."""
        n, rng = min(wanted, n_unflagged), np.random.default_rng(n_unflagged)
        return cls(rng.choice(n_unflagged, n, replace=False), n_unflagged / (n or 1))


@dataclass(frozen=True)
class Predictor:
    model: Model
    options: ReadOptions
    keep: tuple[str, ...]
    score_threshold: float | None
    probability_threshold: float | None
    n_reasons: int
    worklist: bool
    #: The number or the fraction of rows to flag, or a budget for each period, in place of a threshold.
    top: int | Fraction | Objective | None
    #: The number of unflagged rows to audit or, in one partition, those that were drawn.
    audit: int | Audit | None
    for_file: bool
    #: Under a budget on a cluster: the urgencies of the rows that win a place in earlier and in later partitions.
    rivals: tuple[np.ndarray, ...] = ()

    @property
    def budget(self) -> Period | None:
        return self.top.period if isinstance(self.top, Objective) else None

    @property
    def cost(self) -> str | None:
        """The column of costs. It is not needed if a threshold is given, since that replaces the decision by cost."""
        given = self.score_threshold is not None or self.probability_threshold is not None
        return None if given else self.model.schema.cost

    @property
    def columns(self) -> set[str]:
        """The names of the columns that the result adds."""
        names = set(self.model.outputs) | ({"rank"} if self.worklist else set())
        names |= {f"reason_{i + 1}{part}" for i in range(self.n_reasons) for part in _REASON_PARTS}
        names |= set() if self.audit is None else {"audit_weight"}
        names |= {"period"} if self.worklist and self.budget else set()
        return names | ({"expected_loss"} if self.worklist and self.cost else set())

    def frames(self, tables: Iterable[Table], account: Account) -> Iterator[pd.DataFrame]:
        """The result, in pieces, indexed by each row's position. A worklist is not ranked yet."""
        model, pieces = self.model, self.scored(tables, account)
        pieces = pieces if self.top is None else _flag_top(pieces, self.top, model, self.rivals)
        for frame, _, read in pieces if self.audit is None else _audited(pieces, self.audit, model):
            flagged = model.flagged(frame)
            account.counts["Flagged"] += int(flagged.sum())
            listed = flagged if self.audit is None else frame["audit_weight"]
            rows: Any = np.flatnonzero(listed) if self.worklist else slice(None)
            frame = frame.iloc[rows]
            if read:
                advance = partial(account.advance, "Explained")
                found = model.explainer.reasons(read[0][rows], read[1].take(rows), self.n_reasons, advance)
                frame = frame.join(found.set_axis(frame.index))
            yield frame

    def scored(self, tables: Iterable[Table], account: Account) -> Iterator[Piece]:
        model, options = self.model, self.options
        thresholds = self.score_threshold, self.probability_threshold
        for table in tables:
            named = [name for entry in self.keep for name in str(entry).split(",")]
            table = table.with_implied([*named, *(column.name for column in model.schema.columns)])
            kept = self._kept(table)
            for note in table.notes:
                account.on_warning(note)
            X = account.watch.see(model.schema.transform(table, options, account.on_warning))
            frame = model.predict_piece(table, X, options, *thresholds, account.on_warning)
            loss = np.full(len(frame), np.nan)
            if self.cost and (self.worklist or self.top is not None):
                loss = frame["probability"].to_numpy() * model.schema.amounts(table, options, self.cost)
                frame = frame.assign(expected_loss=loss) if self.worklist else frame
            frame = pd.DataFrame(kept | dict(frame.items()))
            frame.index += account.counts["Scored"]
            account.advance("Scored", len(frame))
            urgency = np.column_stack([np.fmax(loss, -np.inf), model.task.urgency(model, frame)])
            if self.budget:
                period, entity = _periods_and_entities(model.schema, table, options, self.budget)
                urgency = np.column_stack([urgency[:, [0, 0 if self.cost else 1]], period, entity])
                frame = frame.assign(period=period) if self.worklist else frame
            yield Piece(frame, urgency, (X, table) if self.n_reasons else None)

    def for_parquet(self, frames: Iterable[pd.DataFrame]) -> Iterable[pd.DataFrame]:
        """Labels such as 1 and "not 1" are text in Parquet, also where only the first is predicted."""
        is_mixed = self.model.schema.labels.decode([True]).dtype == object
        return (frame.astype({"prediction": str}) for frame in frames) if is_mixed else frames

    def _kept(self, table: Table) -> dict[str, pd.Series]:
        """The columns, under their names as the user spelled them."""
        names = [
            name
            for entry in self.keep
            for name in ([entry] if table.find(entry) is not None else table.names([entry], "keep"))
        ]
        if clash := set(names) & self.columns:
            raise InputError(
                f"`keep={clash.pop()!r}` would clash with a column of the result. Rename it in the data."
            )
        return {name: table.as_stored(name) if self.for_file else table.column(name) for name in names}


def _periods_and_entities(
    schema: Schema, table: Table, options: ReadOptions, period: Period
) -> tuple[np.ndarray, np.ndarray]:
    """Give each row's period and entity as numbers. A row without an entity gets a number of its own."""
    if schema.roles.time is None:
        raise InputError("`top=` for each period needs a model that was trained with `time=`.")
    clock = named_column(schema, table, schema.roles.time, "time", options)
    period.check(clock.name, clock.kind, "`top='100/{}'`")
    entity = -np.random.default_rng().random(len(table))
    for name in schema.roles.entity[:1]:
        hashes, absent = identifiers(table, named_column(schema, table, name, "id", options))
        entity = np.where(absent, entity, hashes >> np.uint64(11))
    time = required_times(table, clock, options)
    return period.numbers(quantities(table, clock, options, local=True) if clock.zones else time), entity


def most_urgent(pieces: Iterable[tuple[Any, np.ndarray]], top: Any) -> tuple[np.ndarray, np.ndarray]:
    """Find the `top` most urgent rows among pieces of row numbers and urgencies. In a tie, the earlier row wins."""
    by_period = isinstance(top, Objective)
    rows, urgency = np.empty(0, np.intp), np.empty((0, 4 if by_period else 2))
    for numbers, own in pieces:
        rows, urgency = np.append(rows, numbers), np.vstack([urgency, own])
        if by_period:
            first = period_top(urgency[:, 1], urgency[:, 2], top.level, urgency[:, 3])
        else:
            first = np.lexsort(-urgency.T[::-1])[:top]
        rows, urgency = rows[first], urgency[first]
    return rows, urgency


def _flag_top(
    pieces: Iterable[Piece], top: Any, model: Model, rivals: tuple[np.ndarray, ...]
) -> Iterator[Piece]:
    """Flag the `top` rows. The data is read only once, since a query need not give its rows in the same order twice."""
    with spooled(pieces) as parts:
        if isinstance(top, Fraction):
            top = math.ceil(top * sum(len(piece.frame) for piece in parts()))
        others = [(np.full(len(urgency), -1), urgency) for urgency in rivals]
        own = ((piece.frame.index, piece.urgency) for piece in parts())
        rows = most_urgent(chain(others[:1], own, others[1:]), top)[0]
        for piece in parts():
            labels = model.schema.labels.decode(np.isin(piece.frame.index, rows))
            yield piece._replace(frame=piece.frame.assign(prediction=labels))


def _audited(pieces: Iterable[Piece], audit: int | Audit, model: Model) -> Iterator[Piece]:
    """Add `audit_weight`, which is 0 for a row that is neither flagged nor drawn."""
    with spooled(pieces) as parts:
        if not isinstance(audit, Audit):
            audit = Audit.draw(audit, sum(int((~model.flagged(piece.frame)).sum()) for piece in parts()))
        before = 0
        for piece in parts():
            unflagged = ~model.flagged(piece.frame)
            drawn = np.isin(before + np.cumsum(unflagged) - 1, audit.places)
            before += int(unflagged.sum())
            weight = np.where(unflagged, drawn * audit.weight, 1.0)
            yield piece._replace(frame=piece.frame.assign(audit_weight=weight))
