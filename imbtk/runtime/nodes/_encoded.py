"""The step that puts features in the place of some of the user's columns."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from imbtk.core.errors import InputError
from imbtk.data.schema import Block, Columns
from imbtk.runtime.nodes._base import Node
from imbtk.runtime.nodes._columns import Feature, Input

_MOST_CELLS = 2**28


class InputValues:
    """Typed columns by their place, as features read them. Each is read on use, since there may be many."""

    def __init__(self, X: Columns) -> None:
        self.columns = X
        self._found = {place: (block, j) for block in X.blocks for j, place in enumerate(block.places)}

    def __getitem__(self, place: int) -> np.ndarray:
        block, j = self._found[place]
        values = block.column(j)
        if block.kind == "category":
            return np.where(values == -1, np.nan, values)
        return values if block.kind == "text" else values.astype(np.float64)


class Encoded(Node, name="encoded"):
    """From typed columns to typed columns: the `features` are added, and the columns at the places `dropped` go."""

    features: list[Feature]
    dropped: list[int]
    #: What was made, in words for the user.
    notes: list[Any]

    def __call__(self, X: Columns) -> Columns:
        values = InputValues(X)
        return self.with_features(X, np.column_stack([feature(values) for feature in self.features]))

    def with_features(self, X: Columns, made: Any) -> Columns:
        return self.remaining(X).added(dense_features(made))

    def remaining(self, X: Columns) -> Columns:
        kept = (block.only(~np.isin(block.places, self.dropped)) for block in X.blocks)
        return Columns(tuple(block for block in kept if block.columns))


class OpaqueEncoder(Feature, name="opaque_encoder"):
    """An encoder that cannot describe itself, and so is called."""

    encoder: Any
    inputs: list[Input]
    #: Whether it gets categories as their positions, and not as their values.
    coded: bool
    width: int

    @property
    def n_outputs(self) -> int:
        return self.width

    def __call__(self, X: InputValues) -> np.ndarray:
        (block,) = (block for block in X.columns.blocks if self.inputs[0].place in block.places)
        frame = encoder_frame(block.only(np.isin(block.places, self.parents)), self.coded)
        return dense_features(self.encoder.transform(frame))


def encoder_frame(block: Block, coded: bool) -> pd.DataFrame:
    """The columns of one type, as an encoder gets them."""
    values, names = block.read(), [column.name for column in block.columns]
    if block.kind == "category" and coded:
        values = np.where(values == -1, np.nan, values)
    elif block.kind == "category":
        values = np.column_stack([column.written[values[:, j]] for j, column in enumerate(block.columns)])
    elif block.kind == "date":
        values = np.rint(values * 86_400_000).astype("datetime64[ms]")
    return pd.DataFrame(values, columns=names, dtype=values.dtype, copy=True)


def dense_features(made: Any) -> np.ndarray:
    if sparse.issparse(made):
        if made.shape[0] * made.shape[1] > _MOST_CELLS:
            raise InputError(
                f"Its {made.shape[1]:,} sparse columns are too many to make dense. Reduce them in the "
                "encoder, as with a linear model or TruncatedSVD."
            )
        made = made.astype(np.float32).toarray()
    return np.asarray(made, np.float64)
