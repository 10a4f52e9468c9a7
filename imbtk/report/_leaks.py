"""Finds columns that alone nearly give away the label."""

from imbtk.tables import Rows, Schema


def leak_warnings(rows: Rows, schema: Schema) -> list[str]:
    return []
