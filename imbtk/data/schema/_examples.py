"""Draws synthetic rows that fit a schema. Each column is drawn by itself, so no real row appears."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from imbtk.data.cells import CURRENCIES
from imbtk.data.schema._columns import DURATION, Column

_WORDS = ("a", "the", "not", "new", "order", "call", "was", "sent", "again", "today", "no", "2", "!")


#: These days are well within the years 1 to 9999, even after rounding.
_DAYS = (-719_000, 2_932_000)


def draw_sparse(n: int, width: int) -> Any:
    return sparse.random(n, width, min(0.5, 200 / width), "csr", np.float32, np.random.default_rng(0))


def draw_block(columns: Sequence[Column], n: int, rng: np.random.Generator) -> np.ndarray:
    return np.column_stack([_draw(column, n, rng) for column in columns])


def written_rows(columns: Sequence[Column], n: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    return pd.DataFrame({column.name: _written(column, _draw(column, n, rng)) for column in columns})


def _draw(column: Column, n: int, rng: np.random.Generator) -> np.ndarray:
    """Random values in the column's typical range, in the form that a `Block` holds."""
    if column.kind == "text":
        return np.array([" ".join(rng.choice(_WORDS, 6)) for _ in range(n)], object)
    if column.kind == "category":
        return rng.integers(len(column.categories), size=n)
    limits = _DAYS if column.kind == "date" else (-3e38, 3e38)
    values = np.interp(rng.random(n), [0, 1], np.clip(column.typical or (0, 1), *limits).tolist())
    return values.round() if column.whole else np.array([float(f"{value:.4g}") for value in values])


def _written(column: Column, values: np.ndarray) -> np.ndarray:
    """The values of `_draw` as a user would write them."""
    if column.kind == "text":
        return values
    if column.kind == "category":
        return np.array([column.categories[i] for i in values], dtype=str)
    if column.unit == DURATION:
        return np.array([f"{'-' * (value < 0)}PT{abs(value):f}S" for value in values.tolist()])
    if column.kind == "number" and column.offset:
        return np.array([str(int(value) + column.offset) for value in values])
    values = values.astype(np.int64) if column.whole else values
    if column.unit and column.unit not in CURRENCIES:
        return np.array([f"{value} ".replace(".", column.decimal or ".") + column.unit for value in values])
    return values.astype("datetime64[D]").astype(str) if column.kind == "date" else values
