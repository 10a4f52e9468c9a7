"""The file's inputs, and the typed columns that they give: the graph's form of `Schema.transform` and `Columns`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from imbtk.data.cells import listing
from imbtk.data.schema import DURATION, Column, Schema
from imbtk.onnx._categories import category_codes
from imbtk.onnx._graph import NotExportable, Tensor, side_by_side

OUTPUTS = ("prediction", "probability", "score")
_SECONDS_A_DAY = 86_400
_LARGEST = np.finfo(np.float32).max


@dataclass(frozen=True)
class Input:
    """One of the file's inputs. It has its column's name, unless an output has that."""

    name: str
    column: Column

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(object if self.column.kind == "category" else np.float64)

    @property
    def holds(self) -> str:
        if self.column.kind != "number":
            return "category" if self.column.kind == "category" else "date, as days since 1970-01-01 UTC"
        if self.column.unit == DURATION:
            return "duration, in seconds"
        return f"number, in {self.column.unit}" if self.column.unit else "number"


def inputs_of(schema: Schema) -> list[Input]:
    """The features in their order, then the column of costs if it is none of them."""
    if schema.sparse:
        raise NotExportable("A model of a sparse matrix", "Train on a table with named columns.")
    columns = [column for column in schema.columns if column.width]
    if texts := [column.name for column in columns if column.kind == "text"]:
        remedy = f"Train with `drop={texts!r}`, or with `categorical={texts!r}`."
        raise NotExportable(f"The free text in {listing(texts)}", remedy)
    if schema.cost:
        cost = next((c for c in schema.columns if c.name == schema.cost), Column(schema.cost, "number"))
        if not cost.width:
            columns.append(Column(cost.name, "number", "dropped", unit=cost.unit))
        elif cost.kind != "number":
            raise NotExportable(f"The cost of a miss from the {cost.kind} column {cost.name!r}")
    inputs, names = [], {column.name for column in columns}
    for column in columns:
        name = column.name
        while name in ("", *OUTPUTS) or (name != column.name and name in names):
            name += "_input"
        inputs.append(Input(name, column))
    return inputs


@dataclass(frozen=True)
class Part:
    """As `Block`. Its values are doubles, but for those that a stage made, which are float32."""

    kind: str
    values: Tensor
    columns: Sequence[Column]
    places: Sequence[int]

    def only(self, chosen: np.ndarray) -> "Part":
        values = self.values.columns(np.flatnonzero(chosen))
        return Part(self.kind, values, [*compress(self.columns, chosen)], [*compress(self.places, chosen)])

    def each(self) -> list[Tensor]:
        return [self.values.columns(j) for j in range(len(self.columns))]

    def numbers(self) -> Tensor:
        if self.kind == "date":
            return side_by_side(
                [
                    days - column.offset if name == "days" else date_part(days, name)
                    for days, column in zip(self.each(), self.columns, strict=True)
                    for name in column.parts
                ]
            )
        return self.values.replaced(self.values < 0, np.nan) if self.kind == "category" else self.values


def typed(given: Sequence[tuple[Column, Tensor]]) -> list[Part]:
    parts = []
    for kind in dict.fromkeys(column.kind for column, _ in given):
        places = [place for place, (column, _) in enumerate(given) if column.kind == kind]
        own = [given[place] for place in places]
        if kind == "category":
            values = side_by_side([category_codes(text, column) for column, text in own])
        else:
            values = side_by_side([x for _, x in own]).finite(_LARGEST)
        if kind == "number" and any(offsets := [int(column.offset) for column, _ in own]):
            values = values - [*map(float, offsets)] + [int(float(offset)) - offset for offset in offsets]
        parts.append(Part(kind, values, [column for column, _ in own], places))
    return parts


def added(parts: Sequence[Part], made: Sequence[Tensor], width: int) -> list[Part]:
    values = side_by_side([x.cast(np.float32) for x in made]).finite(_LARGEST)
    return [*parts, Part("made", values, [Column("", "number")] * width, [2**31] * width)]


def matrix(X: Sequence[Part] | Tensor) -> Tensor:
    """As float32, with the features in the user's order and the made ones last."""
    if isinstance(X, Tensor):
        return X
    places = np.concatenate([np.repeat(part.places, [len(c.features) for c in part.columns]) for part in X])
    values = side_by_side([part.numbers().cast(np.float32) for part in X])
    return values.columns(np.argsort(places, kind="stable"))


def date_part(days: Tensor, part: str) -> Tensor:
    """As `cells.date_part`. The calendar repeats every 400 years, here counted from 1 March of the year 0."""
    seconds = (days * _SECONDS_A_DAY).apply("Round")
    if part == "hour":
        return seconds % _SECONDS_A_DAY / 3600
    if part == "weekday":
        return (seconds // _SECONDS_A_DAY + 3) % 7
    day = (seconds // _SECONDS_A_DAY + 719_468) % 146_097
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day_of_year = day - (365 * year + year // 4 - year // 100)
    month = (5 * day_of_year + 2) // 153
    return (month + 2) % 12 + 1 if part == "month" else day_of_year - (153 * month + 2) // 5 + 1
