"""Hands the columns of one type to an encoder, and puts its numbers in their place."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin

from imbtk.components.base import describer
from imbtk.core.errors import Note
from imbtk.data.cells import listing
from imbtk.data.schema import Block, Columns, Rows
from imbtk.runtime.nodes import Encoded, Feature, Input, Milliseconds, OpaqueEncoder, encoder_frame

_SAMPLE_ROWS = 8192
_NOUNS = {"category": "Categories", "text": "Free text", "date": "Dates", "number": "Numbers"}


def gives_own_output(transformer: Any) -> bool:
    """Whether its training rows may come out otherwise than new ones would, as when it cross-fits."""
    return getattr(type(transformer), "fit_transform", None) not in (None, TransformerMixin.fit_transform)


def fit_and_transform(
    transformer: Any, X: Any, y: np.ndarray, context: Callable[[Any], dict[str, Any]]
) -> Any:
    """`context` gives the further arguments that a method takes."""
    if gives_own_output(transformer):
        return transformer.fit_transform(X, y, **context(transformer.fit_transform))
    return transformer.fit(X, y, **context(transformer.fit)).transform(X)


@dataclass
class Encoding:
    """A stage from typed columns to typed columns."""

    kind: str
    encoder: Any
    #: Whether the encoder gets categories as numbered codes, and not as their values.
    coded: bool
    #: Set by fitting, unless the encoder takes no column.
    node: Encoded | None = None

    def get_params(self) -> dict[str, Any]:
        return {"kind": self.kind, "class": type(self.encoder), **self.encoder.get_params()}

    def fit_transform(self, X: Columns, y: np.ndarray, groups: Any = None, time: Any = None) -> Columns:
        block = X.block(self.kind)
        if block and block.columns and hasattr(self.encoder, "takes"):
            sample = block.take(slice(None, None, 1 + len(X) // _SAMPLE_ROWS))
            block = block.only(np.asarray(self.encoder.takes(encoder_frame(sample, self.coded)), bool))
        if not block or not block.columns:
            return X
        context = Rows(X, y, groups=groups, time=time).context
        made = fit_and_transform(self.encoder, encoder_frame(block, self.coded), y, context)
        self.node = self.to_node(block, np.shape(made)[1])
        return self.node.with_features(X, made)

    def to_node(self, block: Block, width: int) -> Encoded:
        """Given the columns that the fitted encoder takes, and the number of features that it gives."""
        inputs = [Input(place) for place in block.places]
        features = self._described(block, inputs) or [OpaqueEncoder(self.encoder, inputs, self.coded, width)]
        made = getattr(self.encoder, "made", f"encoded by {type(self.encoder).__name__}")
        note = Note(
            "encoded-columns", f"{_NOUNS[self.kind]} {made}: {listing(c.name for c in block.columns)}."
        )
        return Encoded(features, list(block.places), [note])

    def _described(self, block: Block, inputs: list[Input]) -> list[Feature] | None:
        if (describe := describer(self.encoder)) is None:
            return None
        if self.kind != "category" or self.coded:
            return describe(self.encoder, [Milliseconds(x) if self.kind == "date" else x for x in inputs])
        # Nodes get a category's position, so they must be told what was written there.
        if "written" not in inspect.signature(describe).parameters:
            return None
        return describe(self.encoder, inputs, written=[column.written for column in block.columns])
