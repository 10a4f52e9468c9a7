"""Which of the user's columns each column of a pipeline's matrix was made from."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from imbtk.data.schema import Columns, Inputs
from imbtk.explain._exact import class_of

#: Places among the input columns, in order.
Parents = tuple[int, ...]


def origins(stages: Sequence[Any], X: Columns) -> list[Parents] | None:
    """None where that is not known, as after an extractor, which mixes all columns. X is any rows."""
    made: list[Parents] = []
    found = None
    for stage in stages:
        match class_of(stage):
            case "imbtk", "Adapter":
                before = found or [*_own(X), *made]
                found = [before[source] for source in stage.sources().tolist()]
            case "imbtk", "Pairs":
                made += derived_parents(stage, X)
                X = stage.transform(X)
            case "imbtk", "Encoding" if not stage.idle:
                block = next(block for block in X.blocks if block.kind == stage.kind)
                X = stage.transform(X)
                places = np.compress(stage.taken, block.places).tolist()
                if (parents := _encoded(stage.encoder, places, len(X.blocks[-1].columns))) is None:
                    return None
                made += parents
            case "imbtk", "Encoding":
                pass
            case _:
                return None
    return found


def _own(X: Columns) -> list[Parents]:
    """The user's columns that are still there, as they stand in the matrix."""
    if X.sparse:
        return [(place,) for place in range(X.shape[1])]
    blocks = [block for block in X.blocks if block.kind != "made"]
    places = [np.repeat(block.places, [len(c.features) for c in block.columns]) for block in blocks]
    return [(place,) for place in sorted(place for some in places for place in some.tolist())]


def derived_parents(pairs: Any, X: Columns) -> list[Parents]:
    """For each column that the stage adds."""
    inputs = Inputs.of(X, pairs.coded_)

    def parents(derived: Any) -> Parents:
        codes = [at for at in (*derived.crossed, derived.within) if at is not None]
        columns = [inputs.measures[at] for at in derived.parents] + [inputs.categories[at] for at in codes]
        return tuple(sorted({block.places[j] for block, j in columns}))

    # A code becomes two numbers: its lift and its frequency.
    return [*map(parents, pairs.numbers_), *(parents(code) for code in pairs.codes_ for _ in range(2))]


def _encoded(encoder: Any, places: list[int], width: int) -> list[Parents] | None:
    if len(places) == 1 or class_of(encoder) == ("imbtk", "NgramEncoder"):
        return [tuple(places)] * width
    match class_of(encoder):
        case "imbtk", "TargetRateEncoder" | "RecentringEncoder":
            widths = [width // len(places)] * len(places)
        case "imbtk", "DatePartsEncoder":
            widths = [len(parts) for parts in encoder.parts_]
        case "sklearn", "OneHotEncoder":
            rare = getattr(encoder, "infrequent_categories_", [None] * len(places))
            merged = [0 if values is None else len(values) - 1 for values in rare]
            widths = [len(values) - n for values, n in zip(encoder.categories_, merged, strict=True)]
        case _:
            return None
    return [(place,) for place in np.repeat(places, widths).tolist()] if sum(widths) == width else None
