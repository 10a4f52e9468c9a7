"""Dates as the numbers that a learner can use."""

from dataclasses import asdict
from typing import Any, Self

import numpy as np
import pandas as pd

from imbtk.components.encoders._base import Encoder
from imbtk.data.io import ReadOptions, Table
from imbtk.data.schema import Column, TrainingParser, quantities
from imbtk.runtime.nodes import DatePart, Feature, Shift


class DatePartsEncoder(Encoder):
    """Encode each date as its days from the training data's median, its month, its day and its weekday.

    If the training data has times of day, the hour is added. For dates that are written as text, `fit` infers the
    order of day and month, the century and the time zone. New dates are then read in the same way.

    Parameters
    ----------
    date_order, date_format, time_zone : str, optional
        As for `imbtk.train`. The format, such as ``"%Y%m%d"``, is that of every column.

    Examples
    --------
    >>> from imbtk.encoders import DatePartsEncoder
    >>> DatePartsEncoder().fit_transform([["2024-03-15"], ["2024-03-17"]]).tolist()
    [[-1.0, 3.0, 15.0, 4.0], [1.0, 3.0, 17.0, 6.0]]
    """

    made = "split into days, month, day and weekday"

    # For an encoder that was pickled before it had these.
    date_order: str | None = None
    date_format: str | None = None
    time_zone: str | None = None

    def __init__(
        self, date_order: str | None = None, date_format: str | None = None, time_zone: str | None = None
    ) -> None:
        self.date_order, self.date_format, self.time_zone = date_order, date_format, time_zone

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find how each column is written, its median, and whether it has times of day."""
        table = self._table(super()._columns(X, fitting=True))
        formats = [(name, self.date_format) for name in table.columns if self.date_format]
        options = ReadOptions(
            date_order=self.date_order, date_format=tuple(formats), time_zone=self.time_zone
        )
        parser = TrainingParser(table, options)
        self.columns_ = [
            asdict(parser.date_column(at, Column(n, "date"))) for at, n in enumerate(table.columns)
        ]
        days = self._columns(X)
        self.medians_ = pd.DataFrame(days).median(axis=1).fillna(0).to_numpy()
        self.parts_ = [
            ["days", "month", "day", "weekday", *["hour"] * bool(np.nansum(each % 1))] for each in days
        ]
        return self

    def to_nodes(self, inputs: list[Feature]) -> list[Feature]:
        return [
            Shift(days, float(median)) if part == "days" else DatePart(days, part)
            for days, median, parts in zip(inputs, self.medians_, self.parts_, strict=True)
            for part in parts
        ]

    def _table(self, columns: list[Any]) -> Table:
        frame = pd.DataFrame({at: pd.Series(column).array for at, column in enumerate(columns)})
        return Table("X", frame, header=getattr(self, "feature_names_in_", [f"x{at}" for at in frame]))

    def _columns(self, X: Any, *, fitting: bool = False) -> list[Any]:
        table, options = self._table(super()._columns(X)), ReadOptions(date_order=self.date_order)
        stored = getattr(self, "columns_", [{"name": name, "kind": "date"} for name in table.columns])
        return [quantities(table, Column(**fields), options, local=True) for fields in stored]

    def _outputs(self, names: list[str]) -> list[str]:
        return [f"{name} ({part})" for name, parts in zip(names, self.parts_, strict=True) for part in parts]
