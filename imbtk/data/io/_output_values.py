"""Converts values for output formats that have few types."""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd


def as_text(value: Any) -> str:
    """The value as text that loses nothing, for a format that has no type for it."""
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, np.ndarray | list | dict):
        return json.dumps(value, ensure_ascii=False, default=_json_value)
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def _json_value(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else as_text(value)


def python_values(column: pd.Series) -> list[Any]:
    return [None if absent else value for value, absent in zip(column.tolist(), column.isna(), strict=True)]


def records(frame: pd.DataFrame) -> Iterator[list[Any]]:
    """Rows of Python values, with None for what neither JSON nor a workbook can hold."""
    for row in zip(*(python_values(column) for _, column in frame.items()), strict=True):
        values = [value.item() if isinstance(value, np.generic) else value for value in row]
        yield [None if isinstance(value, float) and not np.isfinite(value) else value for value in values]
