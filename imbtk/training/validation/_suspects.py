"""Finds the columns that look like an entity or like time. It fits nothing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from imbtk.data.schema import Column, Labelled, Rows, left_out
from imbtk.runtime.model import column_values
from imbtk.training.validation._sample import class_sample

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 100_000, 2_000, 4_000_000
_FEWEST_VALUES, _DEFAULT_FRACTION = 20, 0.2
#: Fewer values with positives could not, as groups, fill a holdout and five folds.
_FEWEST_WITH_POSITIVES = 7
#: An entity's positives must share their value with other positives by this much more than is usual, and
#: by this many standard errors.
_LEAST_EXCESS, _LEAST_Z = 0.05, 2.0
_MOST_OF_A_KIND = 2
#: The ranges of numbers such as 2024, 202412 and 20241231, and of seconds and milliseconds since 1970.
_CALENDARS = ((1950, 2100), (1950e2, 2100e2), (1950e4, 2100e4), (6e8, 2.6e9), (6e11, 2.6e12))
_TIME_NAME = re.compile(r"(time.?)?(period|step|stamp)|time|week|year|.*[\W_]year", re.IGNORECASE)
_AGE_NAME = re.compile(r"birth|born|dob|built", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Suspect:
    column: Column
    #: "entity", "calendar" or "counter".
    kind: str
    #: One for each row, with NaN for a missing value.
    values: np.ndarray


def find_suspects(data: Labelled, positions: np.ndarray) -> list[Suspect]:
    """The likeliest entities, then the likeliest times, judged by the rows at `positions`."""
    rows = data.rows
    if rows.X.sparse:
        return []
    size = int(np.clip(_MOST_CELLS // rows.X.row_cells, _FEWEST_ROWS, _MOST_ROWS))
    # In the order of the file, in which a running number shows.
    sample = np.sort(positions[class_sample(Rows(None, rows.y[positions]), size)[0]])
    y = rows.y[sample]
    inputs = [column for column in data.schema.columns if column.width]

    def candidates() -> Iterator[tuple[Column, np.ndarray, int | np.ndarray]]:
        for place, kind, values in column_values(rows.X[sample], range(len(inputs))):
            if kind != "text":
                yield inputs[place], values, place
        for column, values in left_out(data.schema, data.table):
            yield column, values[sample], values

    found: list[tuple[str, float, Column, int | np.ndarray]] = []
    named = (*history.entities, history.clock.name) if (history := data.schema.history) else ()
    for column, values, source in candidates():
        if column.derived or column.name in named:
            continue
        present = np.isfinite(values)
        if present.mean() < 0.5 or values[present].min() == values[present].max():
            continue
        clock = _clock(column, values[present])
        if clock:
            found.append((clock, 1 + (column.kind == "date") - (clock == "counter"), column, source))
        if clock != "calendar" and (excess := _entity_excess(column, values[present], y[present])):
            found.append(("entity", excess, column, source))

    def whole(source: int | np.ndarray) -> np.ndarray:
        return next(column_values(rows.X, [source]))[2] if isinstance(source, int) else source

    found.sort(key=lambda item: -item[1])
    entities = [item for item in found if item[0] == "entity"][:_MOST_OF_A_KIND]
    times = [item for item in found if item[0] != "entity"][:_MOST_OF_A_KIND]
    return [Suspect(column, kind, whole(source)) for kind, _, column, source in entities + times]


def _clock(column: Column, values: np.ndarray) -> str | None:
    """Return "calendar" if a column looks like a time, and "counter" if it looks like a running number."""
    if column.kind not in ("number", "date") or _AGE_NAME.search(column.name):
        return None
    if column.kind == "date":
        return "calendar"
    is_whole, low, high = (values == np.floor(values)).all(), values.min(), values.max()
    within = [first <= low and high <= last for first, last in _CALENDARS]
    if is_whole and (_TIME_NAME.fullmatch(column.name) or any(within[:3])):
        return "calendar"
    n_values, steps = len(np.unique(values)), np.diff(values)
    if n_values < _FEWEST_VALUES:
        return None
    if n_values > len(values) / 2 and any(within[3:]):
        return "calendar"
    numbers_rows = column.role != "feature" and n_values == len(values)
    return "counter" if is_whole and (numbers_rows or (steps >= 0).all() or (steps <= 0).all()) else None


def _entity_excess(column: Column, values: np.ndarray, y: np.ndarray) -> float:
    """How well a positive row predicts the labels of other rows with its value. It is 0 unless that is clear.

    For a number that is an input, that counts only beyond what it predicts of the neighbouring values.
    """
    if column.kind == "number" and (values != np.floor(values)).any():
        return 0.0
    level, sizes = np.unique(values, return_inverse=True, return_counts=True)[1:]
    if len(sizes) < _FEWEST_VALUES:
        return 0.0
    # A value of so many rows is a default, such as an amount of 0. It says nothing of the others.
    if (default := sizes[level] > _DEFAULT_FRACTION * len(level)).any():
        return _entity_excess(column, values[~default], y[~default]) if default.mean() < 0.5 else 0.0
    positives = np.bincount(level, y)
    if np.count_nonzero(positives) < _FEWEST_WITH_POSITIVES:
        return 0.0
    usual = np.full(len(sizes), y.mean())
    if column.kind == "number" and column.width:
        usual = np.convolve(positives, [1, 0, 1], "same") / np.convolve(sizes, [1, 0, 1], "same")
    repeated = sizes > 1
    excess = (positives * ((positives - 1) / np.maximum(sizes - 1, 1) - usual))[repeated]
    # Each value counts for at most a few rows, so that no single large one decides.
    votes = excess / np.maximum(1, positives[repeated] / 3)
    is_large = excess.sum() > _LEAST_EXCESS * positives[repeated].sum()
    is_clear = votes.sum() > _LEAST_Z * np.sqrt((votes**2).sum())
    return float(excess.sum() / y.sum()) if is_large and is_clear else 0.0
