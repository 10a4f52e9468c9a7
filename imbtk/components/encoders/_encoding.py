"""Hands one column, or the columns of one type, to an encoder, and puts its numbers in their place."""

import threading
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin

from imbtk.components.base import agree, describer, direction_of
from imbtk.core.errors import InputError, Note
from imbtk.data.cells import caseless, listing
from imbtk.data.schema import Block, Columns, Rows
from imbtk.runtime.nodes import (
    Encoded,
    Feature,
    Input,
    InputValues,
    KnownOutputs,
    Milliseconds,
    OpaqueEncoder,
    as_features,
    encoder_frame,
)

_SAMPLE_ROWS, _CHECKED_ROWS = 8192, 64
_MOST_KEPT_CELLS = 2**26
_ONE_AT_A_TIME = threading.Lock()
_NOUNS = {"category": "Categories", "text": "Free text", "date": "Dates", "number": "Numbers"}


def gives_own_output(transformer: Any) -> bool:
    """Whether its training rows may come out otherwise than new ones would, as when it cross-fits."""
    return getattr(type(transformer), "fit_transform", None) not in (None, TransformerMixin.fit_transform)


def fit_and_transform(
    transformer: Any, X: Any, y: np.ndarray | None, context: Callable[[Any], dict[str, Any]]
) -> Any:
    """`context` gives the further arguments that a method takes."""
    if gives_own_output(transformer):
        return transformer.fit_transform(X, y, **context(transformer.fit_transform))
    return transformer.fit(X, y, **context(transformer.fit)).transform(X)


@dataclass
class StatelessFits:
    """Encoders that learn nothing, each run once on a job's distinct rows, for all its folds and trials."""

    X: Columns
    _fits: dict[str, tuple[Any, KnownOutputs]] = field(default_factory=dict)

    def of(self, encoding: "Encoding", places: list[int]) -> tuple[Any, KnownOutputs]:
        """The fitted encoder and its outputs."""
        with _ONE_AT_A_TIME:
            if (key := f"{encoding.get_params()}{places}") not in self._fits:
                (block,) = (block for block in self.X.blocks if places[0] in block.places)
                frame, encoder = encoding.frame(block.only(np.isin(block.places, places))), encoding.encoder
                known = KnownOutputs(frame, lambda rows: fit_and_transform(encoder, rows, None, lambda _: {}))
                while sum(each.outputs.size for _, each in self._fits.values()) > _MOST_KEPT_CELLS:
                    del self._fits[next(iter(self._fits))]
                self._fits[key] = encoder, known
            return self._fits[key]


@dataclass
class Encoding:
    """A stage from typed columns to typed columns."""

    #: The type of the columns that it takes, unless it takes one `column`, by name.
    kind: str
    encoder: Any
    #: Whether the encoder gets categories as numbered codes, and not as their values.
    coded: bool
    #: Set by fitting, unless the encoder takes no column.
    node: Encoded | None = None
    column: str | None = None
    #: What stands for missing text.
    no_text: str | None = ""
    #: Given for an encoder that learns nothing.
    stateless: StatelessFits | None = None
    #: Those of the user's columns, by their places. A feature that could not keep them is left out.
    directions: Mapping[int, int] = field(default_factory=dict)

    def get_params(self) -> dict[str, Any]:
        own = {"takes": self.column or self.kind, "class": type(self.encoder), "directions": self.directions}
        return own | self.encoder.get_params()

    def frame(self, block: Block) -> Any:
        return encoder_frame(block, self.coded, self.no_text)

    def fit_transform(
        self, X: Columns, y: np.ndarray, groups: Any = None, time: Any = None, known: Any = None
    ) -> Columns:
        block = self._of_kind(X) if self.column is None else _named(X, self.column)
        if not block or not block.columns:
            return X
        outputs = None
        if self.stateless:
            self.encoder, outputs = self.stateless.of(self, list(block.places))
            made = outputs.of(self.frame(block))
        else:
            context = Rows(X, y, groups=groups, time=time, known=known).context
            made = as_features(fit_and_transform(self.encoder, self.frame(block), y, context))
        self.node = self.to_node(block, np.shape(made)[1], outputs, keeps_sparse=True)
        features = self.node.features
        if not all(usable := [direction_of(each, self.directions) is not None for each in features]):
            if not any(usable):
                raise InputError("none of its features can keep the direction of the column")
            made = made[:, np.repeat(usable, [each.n_outputs for each in features])]
            self.node = self.node.replaced(features=[*compress(features, usable)])
        is_called = isinstance(self.node.features[0], OpaqueEncoder)
        return self.node.with_features(X, as_features(made, keeps_sparse=is_called))

    def _of_kind(self, X: Columns) -> Block | None:
        block = X.block(self.kind)
        if block and block.columns and hasattr(self.encoder, "takes"):
            sample = block.take(slice(None, None, 1 + len(X) // _SAMPLE_ROWS))
            return block.only(np.asarray(self.encoder.takes(self.frame(sample)), bool))
        return block

    def to_node(
        self, block: Block, width: int, known: KnownOutputs | None = None, keeps_sparse: bool = False
    ) -> Encoded:
        """Given the columns that the fitted encoder takes, and the number of features that it gives."""
        inputs = [Input(place) for place in block.places]
        opaque = OpaqueEncoder(
            self.encoder, inputs, self.coded, width, self.no_text, keeps_sparse, bool(known)
        )
        opaque.known = known and weakref.ref(known)
        features = self.described(block)
        # imbtk's own encoders are held to their nodes by its tests.
        if not features or not (_is_own(type(self.encoder)) or self.agrees(features, block)):
            features = [opaque]
        made = getattr(self.encoder, "made", f"encoded by {type(self.encoder).__name__}")
        names, subject = (
            listing(c.name for c in block.columns),
            "Column" if self.column else _NOUNS[self.kind],
        )
        notes = [Note("encoded-columns", f"{subject} {made}: {names}.")]
        notes += [Note("encoder-warning", str(text)) for text in getattr(self.encoder, "warnings_", ())]
        return Encoded(features, list(block.places), notes)

    def described(self, block: Block) -> list[Feature] | None:
        """The fitted encoder's nodes, unchecked."""
        if (describe := describer(self.encoder)) is None:
            return None
        inputs = [Input(place) for place in block.places]
        if block.kind != "category" or self.coded:
            return describe(self.encoder, [Milliseconds(x) if block.kind == "date" else x for x in inputs])
        # Nodes get a category's position, so they must be told what was written there.
        for each, column in zip(inputs, block.columns, strict=True):
            each.categories = column.categories
        return describe(self.encoder, inputs)

    def agrees(self, features: list[Feature], block: Block) -> bool:
        """Whether the nodes give what the encoder does, on some rows and on new categories like theirs."""
        block = block.take(slice(None, None, 1 + len(Columns((block,))) // _CHECKED_ROWS))
        blocks = [block]
        if block.kind == "category":
            new = np.char.add(block.written().astype(str), "0x").astype(object)
            blocks.append(replace(block, values=np.full(new.shape, -2), rows=None, new=new))
        for each in blocks:
            values = InputValues(Columns((each,)))
            try:
                ours = np.column_stack([feature(values) for feature in features])
            except (TypeError, ValueError, AttributeError):  # inherited nodes, for another type of column
                return False
            if not agree(ours, as_features(self.encoder.transform(self.frame(each)))):
                return False
        return True


def _is_own(cls: type) -> bool:
    return cls.__module__.partition(".")[0] == "imbtk"


def _named(X: Columns, name: str) -> Block | None:
    for spelled in (str, caseless):
        for block in X.blocks:
            if (chosen := np.array([spelled(c.name) == spelled(name) for c in block.columns], bool)).any():
                return block.only(chosen)
    return None
