"""The file's inputs, and the typed columns that they give. This does in ONNX what `Schema.transform` and `Columns` do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from imbtk.data.cells import listing
from imbtk.data.schema import DURATION, Column, Schema
from imbtk.onnx._categories import MISSING, category_codes
from imbtk.onnx._graph import NotExportable, Tensor, side_by_side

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
        if self.column.derived:
            return f"{self.column.kind}, from the history"
        if self.column.kind != "number":
            clock = f"on the local clock ({', '.join(self.column.zones)})" if self.column.zones else "UTC"
            return "category" if self.column.kind == "category" else f"date, as days since 1970-01-01 {clock}"
        if self.column.unit == DURATION:
            return "duration, in seconds"
        return f"number, in {self.column.unit}" if self.column.unit else "number"


def inputs_of(schema: Schema, outputs: Sequence[str]) -> list[Input]:
    """The features in their order, then the column of costs if it is none of them."""
    if schema.sparse:
        raise NotExportable("A model of a sparse matrix", "Train on a table with named columns.")
    columns = [column for column in schema.columns if column.width]
    if texts := [column.name for column in columns if column.kind == "text" and column.keep_case]:
        raise NotExportable(
            f"The encoder of {listing(texts)}, which reads text,", "Serve the model through MLflow."
        )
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
        while name in ("", *outputs) or (name != column.name and name in names):
            name += "_input"
        inputs.append(Input(name, column))
    return inputs


@dataclass(frozen=True)
class Typed:
    """As `Columns`: each of the user's columns as doubles, and the float32 features that were made of them."""

    columns: Sequence[Column]
    inputs: Sequence[Tensor]
    dropped: Sequence[int] = ()
    made: Sequence[Tensor] = ()

    @classmethod
    def of(cls, given: Sequence[tuple[Column, Tensor]]) -> "Typed":
        return cls([column for column, _ in given], [_values(*each) for each in given])

    def added(self, features: Sequence[Tensor], dropped: Sequence[int]) -> "Typed":
        made = side_by_side([x.cast(np.float32) for x in features]).finite(_LARGEST)
        return replace(self, dropped=[*self.dropped, *dropped], made=[*self.made, made])

    def matrix(self) -> Tensor:
        """As float32, with the features in the user's order and the made ones last."""
        numbers = []
        for place, (column, x) in enumerate(zip(self.columns, self.inputs, strict=True)):
            if place in self.dropped:
                continue
            if column.kind == "date":
                numbers += [
                    x - column.offset if name == "days" else date_part(x, name) for name in column.parts
                ]
            else:
                numbers.append(x.replaced(x < 0, np.nan) if column.kind == "category" else x)
        kept = [side_by_side(numbers).cast(np.float32)] if numbers else []
        return side_by_side([*kept, *self.made])


def _values(column: Column, given: Tensor) -> Tensor:
    if column.kind == "category":
        codes = category_codes(given, column)
        return codes.replaced(codes.equals(MISSING), np.nan)
    x, offset = given.finite(_LARGEST), int(column.offset)
    for number in column.missing_numbers if column.kind == "number" else ():
        x = x.replaced(x.equals(number), np.nan)
    return x - float(offset) + (int(float(offset)) - offset) if column.kind == "number" and offset else x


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
