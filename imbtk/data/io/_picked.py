"""Keeps rows from a source that is read in pieces, and joins them into one table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from imbtk.core.errors import Note
from imbtk.data.io._table import Table


@dataclass(frozen=True, eq=False)
class Picked:
    """A copy of some rows, which keeps no other part of their table in memory."""

    columns: dict[str, pd.Series]
    places: np.ndarray

    @classmethod
    def of(cls, table: Table) -> "Picked":
        columns = {name: table.values(at).reset_index(drop=True) for at, name in enumerate(table.columns)}
        for name, column in columns.items():
            if isinstance(column.dtype, pd.CategoricalDtype):
                columns[name] = column.cat.remove_unused_categories()
        return cls(columns, table.places())

    @classmethod
    def together(cls, pieces: Sequence["Picked"], order: Any = slice(None)) -> "Picked":
        """The rows of all pieces, in the given `order`."""
        columns = {}
        for name in dict.fromkeys(name for piece in pieces for name in piece.columns):
            parts = [piece._column(name) for piece in pieces]
            columns[name] = _concatenated(parts).iloc[order].reset_index(drop=True)
        return cls(columns, np.concatenate([piece.places for piece in pieces])[order])

    def _column(self, name: str) -> pd.Series:
        own = self.columns.get(name)
        return pd.Series(None, range(len(self.places)), object) if own is None else own


def joined(
    like: Table, pieces: Sequence[Picked], notes: Sequence[Note] = (), order: Any = slice(None), of: int = 0
) -> Table:
    """One table of the pieces' rows, in the given `order`. It is from the same source as `like`, which has `of` rows."""
    rows = Picked.together(pieces, order)
    frame, notes = pd.DataFrame(rows.columns, copy=False), list(dict.fromkeys(notes))
    table = Table(like.name, frame, notes=notes, places=rows.places)
    for name in ("has_lines", "separator", "n_unnamed", "repeated", "respelled", "implied", "not_in_frame"):
        setattr(table, name, getattr(like, name))
    table.n_source_rows = of or len(table)
    return table


def as_one(name: str, tables: list[Table]) -> Table:
    """Join consecutive tables of one source, which is called `name`."""
    if len(tables) == 1 and tables[0].name == name:
        return tables[0]
    table = joined(tables[0], list(map(Picked.of, tables)), [note for each in tables for note in each.notes])
    # Each file of a folder has its own lines, so the folder's rows are counted instead.
    if table.name != name:
        table.name, table.has_lines, table._places = name, False, None
    return table


def _concatenated(parts: list[pd.Series]) -> pd.Series:
    if all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
        filled = [part for part in parts if len(part.cat.categories)] or parts
        categories = filled[0].cat.categories.append([part.cat.categories for part in filled[1:]]).unique()
        return pd.concat([part.cat.set_categories(categories) for part in parts], ignore_index=True)
    # A piece without values has the type object, which pandas would then give to the whole column.
    blank = [part.dtype == object and bool(part.isna().all()) for part in parts]
    if any(blank) and not all(blank):
        dtype = parts[blank.index(False)].dtype
        if isinstance(dtype, np.dtype) and dtype.kind in "iub":
            dtype = object if dtype.kind == "b" else pd.ArrowDtype(pa.from_numpy_dtype(dtype))
        parts = [pd.Series(None, p.index, dtype) if b else p for p, b in zip(parts, blank, strict=True)]
    return pd.concat(parts, ignore_index=True)
