"""A column's bins under names that a reader knows."""

import numpy as np

from imbtk.data.schema import Schema
from imbtk.runtime.model import GAP, N_CUTS, N_VALUES, NEW, span


def category_names(schema: Schema, name: str, cuts: np.ndarray) -> list[str]:
    """Those that have a bin of their own."""
    column = next(column for column in schema.columns if column.name == name)
    return [column.categories[int(code)] for code in cuts[np.isfinite(cuts)]]


def histogram(
    schema: Schema, name: str, kind: str, cuts: np.ndarray, now: np.ndarray, then: np.ndarray
) -> list[tuple[str, float, float]]:
    """The name of each bin that has rows, with its share now and before."""
    bounds = cuts[np.isfinite(cuts)]
    if kind == "category":
        names = category_names(schema, name, cuts)
    elif kind == "date":
        names = ["a date"]
    else:
        filled = np.flatnonzero((now + then)[:N_VALUES]).tolist()
        # The outermost bins with rows are shown as open.
        names = [
            span(bounds, i * (i not in filled[:1]), len(bounds) + 1 if i in filled[-1:] else i + 1)
            for i in range(len(bounds) + 1)
        ]
    parts = [(f"length {text}" if kind == "text" else text, slice(i, i + 1)) for i, text in enumerate(names)]
    if kind == "category":
        parts.append(("(rare categories)", slice(N_CUTS, N_VALUES)))
    parts += [("(new categories)", slice(NEW, NEW + 1)), ("(missing)", slice(GAP, GAP + 1))]
    shares = [(text, float(now[part].sum()), float(then[part].sum())) for text, part in parts]
    return [entry for entry in shares if entry[1] or entry[2]]
