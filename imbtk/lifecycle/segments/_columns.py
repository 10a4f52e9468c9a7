"""Reads the columns that divide rows into segments, and finds the rows of each value or band."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError, Note
from imbtk.data.cells import Cells, key, listing, spelling
from imbtk.data.io import DEFAULT_OPTIONS, ReadOptions, Table, as_tuple
from imbtk.data.schema import Column, Schema, named_column, quantities
from imbtk.runtime.model import Model

#: A number with more distinct values than this is divided into bands.
FEW_VALUES = 10
#: A column's most common values each get a segment. So do further ones that have enough rows, up to a limit.
_COMMON_VALUES, _ENOUGH_ROWS, _MOST_VALUES = 20, 60, 100
MISSING, OTHER = "(missing)", "(other)"
_QUARTILES = (0.25, 0.5, 0.75)


@dataclass(frozen=True)
class SegmentColumns:
    """The columns that `segment=` names and those that a model remembers."""

    options: ReadOptions = DEFAULT_OPTIONS
    #: Each column, with the upper edges of its bands. It has none if each value is a segment.
    edges: dict[Column, list[float]] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)

    @classmethod
    def of(
        cls, given: Any, table: Table, options: ReadOptions, schema: Schema, models: Sequence[Model] = ()
    ) -> "SegmentColumns":
        """The `models` keep their own bands. New bands are the quartiles of `table`."""
        found, absent = dict[int, tuple[Column, list[float]]](), []
        for model in models:
            for name, edges in model.settings.get("segments", {}).items():
                if (position := table.find(name)) is None:
                    absent.append(name)
                else:
                    found.setdefault(position, (_column(model.schema, table, name, options), edges))
        for name in table.names(as_tuple(given), "segment"):
            if (position := table.position(name)) not in found:
                column = _column(schema, table, name, options)
                found[position] = column, _band_edges(schema, table, column, options)
        text = f"{table.name} lacks {listing(dict.fromkeys(absent))}, so the model's segments for that are left out."
        return cls(options, dict(found.values()), [Note("segment-column-absent", text)] * bool(absent))

    def stored(self) -> dict[str, Any]:
        """What a model keeps among its settings."""
        return (
            {"segments": {column.name: edges for column, edges in self.edges.items()}} if self.edges else {}
        )

    def read(self, table: Table) -> pd.DataFrame:
        """Each row's value, or the name of its band, in each of the columns."""
        values = {}
        for column, edges in self.edges.items():
            if edges:
                numbers = read_numbers(table, column, self.options)
                codes = np.where(np.isnan(numbers), -1, np.searchsorted(edges, numbers))
                values[column.name] = pd.Categorical.from_codes(codes, _band_names(column, edges))
            else:
                values[column.name] = table.column(column.name)
        return pd.DataFrame(values, pd.RangeIndex(len(table)))

    def split(
        self, values: pd.DataFrame, sizes: np.ndarray | None = None
    ) -> Iterator[tuple[str, Any, np.ndarray]]:
        """Each segment's column, value and row positions. `sizes` says how many rows each entry stands for."""
        for column, edges in self.edges.items():
            codes, names = value_codes(values[column.name], column, sizes, _MOST_VALUES)
            order = _band_names(column, edges).index if edges else _natural_order
            named = sorted(range(len(names) - 2), key=[order(name) for name in names[:-2]].__getitem__)
            for code in [*named, len(named), len(named) + 1]:
                if len(rows := np.flatnonzero(codes == code)):
                    yield column.name, names[code], rows


def _column(schema: Schema, table: Table, name: str, options: ReadOptions) -> Column:
    position = table.position(name, "segment")
    known = next((column for column in schema.columns if table.find(column.name) == position), None)
    if known and known.role == "target":
        raise InputError(
            f"`segment=` names the label, {known.name!r}. Recall and specificity already describe each class."
        )
    return known or named_column(schema, table, name, "segment", options)


def _band_edges(schema: Schema, table: Table, column: Column, options: ReadOptions) -> list[float]:
    categorical = {table.find(name) for name in (*schema.options.categorical, *options.categorical)}
    is_category = column.role in ("group", "entity") or table.find(column.name) in categorical
    if is_category or column.kind not in ("number", "date"):
        return []
    numbers = read_numbers(table, column, options)
    if len(distinct := np.unique(numbers[~np.isnan(numbers)])) <= FEW_VALUES:
        return []
    edges = round_quantiles(numbers, _QUARTILES)
    return (edges if len(edges) else round_quantiles(distinct, _QUARTILES)).tolist()


def read_numbers(table: Table, column: Column, options: ReadOptions) -> np.ndarray:
    """Numbers, or dates as whole days, with NaN for a missing value."""
    numbers = quantities(table, column, options, strict=False, local=True)
    return np.where(np.abs(numbers) < 1e39, np.floor(numbers) if column.kind == "date" else numbers, np.nan)


def round_quantiles(numbers: np.ndarray, fractions: Sequence[float]) -> np.ndarray:
    """The distinct quantiles below the maximum, each rounded to a tenth of the distance to its neighbours or less."""
    if not len(numbers := numbers[~np.isnan(numbers)]):
        return numbers
    points = np.unique(np.quantile(numbers, [0, *fractions, 1], method="lower"))
    steps = np.diff(points)
    digits = np.ceil(1 - np.log10(np.minimum(steps, np.append(np.inf, steps[:-1]))))
    edges = np.array([round(float(p), int(n)) for p, n in zip(points[:-1], digits, strict=True)])
    return edges[1:] if np.mean(numbers == points[0]) < fractions[0] else edges


def number_text(column: Column, number: float) -> str:
    return str(np.datetime64(int(number), "D")) if column.kind == "date" else f"{number:,.15g}"


def _band_names(column: Column, edges: Sequence[float]) -> list[str]:
    ends = [number_text(column, edge) for edge in edges]
    return [
        f"up to {ends[0]}",
        *(f"over {low} to {high}" for low, high in pairwise(ends)),
        f"over {ends[-1]}",
    ]


def value_codes(
    values: pd.Series, column: Column, sizes: np.ndarray | None = None, most: int = _COMMON_VALUES
) -> tuple[np.ndarray, list[Any]]:
    """Each row's position in a list of the most common values, which ends in `OTHER` and `MISSING`.

    Spellings that training would merge, such as `Male` and `male`, are one value with the more common spelling.
    """
    cells = Cells.of(values)
    spellings = Cells(cells.codes, cells.values, sizes).spellings(column.keep_case)
    known = {name: own for name, own in spellings.items() if not column.calls_missing(own[0][1])}
    counts = {name: sum(count for count, _ in own) for name, own in known.items()}
    n_large = sum(count >= _ENOUGH_ROWS for count in counts.values())
    common = sorted(known, key=lambda name: (-counts[name], name))[: min(max(n_large, _COMMON_VALUES), most)]
    other, missing = len(common), len(common) + 1
    places = dict.fromkeys(known, other) | {name: place for place, name in enumerate(common)}
    codes = [places.get(key(value, column.keep_case), missing) for value in cells.values]
    names = [_as_written(known[name][0][1], column.keep_case) for name in common]
    return cells.spread(codes, missing, np.intp), [*names, OTHER, MISSING]


def _as_written(value: Any, keep_case: bool) -> Any:
    """Text, but a plain number is a number in every file format. A code such as 007 stays text."""
    text = spelling(value)
    if keep_case or not re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", text):
        return value if isinstance(value, bool) else text
    return int(float(text)) if float(text).is_integer() else float(text)


def _natural_order(value: Any) -> tuple[bool, Any]:
    return (True, (value.casefold(), value)) if isinstance(value, str) else (False, value)
