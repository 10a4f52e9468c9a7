"""Rows that are kept from a source while it is read in pieces."""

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
    """Values that hold on to nothing else of their table."""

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
        """The pieces' rows, in that `order`."""
        columns = {}
        for name in dict.fromkeys(name for piece in pieces for name in piece.columns):
            parts = [
                piece.columns[name]
                if name in piece.columns
                else pd.Series(None, range(len(piece.places)), object)
                for piece in pieces
            ]
            columns[name] = _concatenated(parts).iloc[order].reset_index(drop=True)
        return cls(columns, np.concatenate([piece.places for piece in pieces])[order])


def joined(
    like: Table, pieces: Sequence[Picked], notes: Sequence[Note] = (), order: Any = slice(None), of: int = 0
) -> Table:
    """One table, written `like` that one, of the pieces' rows in that `order`. They are some `of` so many."""
    rows = Picked.together(pieces, order)
    table = Table(
        like.name,
        pd.DataFrame(rows.columns, copy=False),
        notes=list(dict.fromkeys(notes)),
        lines=rows.places if len(like) and like.line(0) else None,
        separator=like.separator,
        n_unnamed=like.n_unnamed,
        numbers=rows.places,
        picked_from=of,
    )
    table.repeated, table.respelled, table.implied = like.repeated, like.respelled, like.implied
    table.not_in_frame = like.not_in_frame
    return table


def _concatenated(parts: list[pd.Series]) -> pd.Series:
    if all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
        filled = [part for part in parts if len(part.cat.categories)] or parts
        categories = filled[0].cat.categories.append([part.cat.categories for part in filled[1:]]).unique()
        return pd.concat([part.cat.set_categories(categories) for part in parts], ignore_index=True)
    # A piece without values has no type, and would make objects of the others' values.
    blank = [part.dtype == object and bool(part.isna().all()) for part in parts]
    if any(blank) and not all(blank):
        dtype = parts[blank.index(False)].dtype
        if isinstance(dtype, np.dtype) and dtype.kind in "iub":
            dtype = object if dtype.kind == "b" else pd.ArrowDtype(pa.from_numpy_dtype(dtype))
        parts = [pd.Series(None, p.index, dtype) if b else p for p, b in zip(parts, blank, strict=True)]
    return pd.concat(parts, ignore_index=True)
