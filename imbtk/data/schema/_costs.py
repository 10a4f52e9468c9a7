"""Gives training rows the cost of missing each of them."""

from dataclasses import replace

import numpy as np

from imbtk.core.errors import InputError
from imbtk.data.io import ReadOptions
from imbtk.data.schema._schema import Labelled


def with_costs(data: Labelled, column: str | None, options: ReadOptions) -> Labelled:
    """The rows with that column's values as their `amount`, and a schema that reads it from new rows too."""
    if column is None:
        return data
    name, y = data.table.columns[data.table.position(column, "objective")], data.rows.y
    if name == data.schema.roles.target:
        raise InputError(f"`objective=` takes the cost of a miss from {name!r}, which is the label.")
    amount = data.schema.amounts(data.table, options, name, y)
    if not amount[y == 1].any():
        raise InputError(f"{name!r} is 0 in every positive row, so no miss would cost anything.")
    if not (amount[y == 0] > 0).any():
        raise InputError(
            f"{name!r} is above 0 in positive rows only, so it gives the label away. The cost of a miss must be "
            "known when a row is scored. For a loss that is known only afterwards, use its mean, as in "
            f"`objective='cost={np.mean(amount[y == 1]):.2f}:5'`."
        )
    return replace(data, rows=replace(data.rows, amount=amount), schema=replace(data.schema, cost=name))
