"""Values as the formats that have few types take them."""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd


def as_text(value: Any) -> str:
    """A value for which the format has no type, with nothing of it lost."""
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, np.ndarray | list | dict):
        return json.dumps(value, ensure_ascii=False, default=json_value)
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def json_value(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else as_text(value)


def records(frame: pd.DataFrame) -> Iterator[list[Any]]:
    """Rows of Python values, with None for what neither JSON nor a workbook can hold."""
    columns = [
        [None if absent else value for value, absent in zip(column.tolist(), column.isna(), strict=True)]
        for _, column in frame.items()
    ]
    for row in zip(*columns, strict=True):
        values = [value.item() if isinstance(value, np.generic) else value for value in row]
        yield [None if isinstance(value, float) and not np.isfinite(value) else value for value in values]
