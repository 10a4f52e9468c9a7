"""Columns that have an encoder of their own, or for which a plugin offers one."""

from contextlib import suppress

import pandas as pd

from imbtk.core.errors import InputError, Note
from imbtk.core.registry import loadable
from imbtk.data.cells import texts
from imbtk.data.io import Table
from imbtk.data.schema._columns import Column
from imbtk.data.schema._convert import Located
from imbtk.data.schema._infer import infer_feature
from imbtk.data.schema._training_parser import FEW_LEVELS, TrainingParser

_SAMPLE_ROWS = 100


def encoded_column(parser: TrainingParser, position: int, kind: str | None) -> Column:
    """Describe a column whose encoder is for the type `kind`. With no `kind`, the encoder gets each cell's text."""
    name = parser.table.columns[position]
    if kind in (None, "text"):
        if not texts(parser.table.values(position)).any():
            raise InputError(f"Column {name!r} is empty, so its encoder would have nothing to read.")
        return Column(name, "text", keep_case=True)
    column = infer_feature(parser, position, forced=kind == "category", keep_case=kind == "category")[0]
    if column.kind != kind or not column.width:
        raise InputError(f"The encoder of {name!r} is for a {kind} column, but that column is not one.")
    return column


def encoder_hints(table: Table, located: Located) -> list[Note]:
    """A note for each column of text, ids or many categories that an installed encoder recognises."""
    wordy = [
        (column.name, position)
        for column, position in located
        if column.role in ("feature", "id-like")
        and (column.kind == "text" or len(column.categories) > FEW_LEVELS)
    ]
    notes = []
    for encoder in (each for each in loadable("encoder") if each.declaration.recognises) if wordy else ():
        for name, position in wordy:
            sample = texts(table.values(position, slice(None, None, 1 + len(table) // _SAMPLE_ROWS)))
            with suppress(Exception):  # A broken plugin must not stop training.
                recognises = encoder.declaration.function("recognises")
                if recognises and sample.any() and recognises(pd.Series(sample[sample != ""], dtype=object)):
                    option = f"`encoder={{{name!r}: {encoder.name!r}}}`"
                    text = f"The encoder {encoder.name} can read {name!r}. To use it, pass {option}."
                    notes.append(Note("encoder-available", text))
    return notes
