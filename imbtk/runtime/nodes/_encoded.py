"""The step that puts features in the place of some of the user's columns."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from imbtk.data.schema import Block, Columns
from imbtk.runtime.nodes._base import Node
from imbtk.runtime.nodes._columns import Feature, Input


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
        made = [feature(values) for feature in self.features]
        if sparse.issparse(made[0]):
            return self.with_features(X, made[0])
        with np.errstate(over="ignore"):  # Writing whole columns is quicker than writing across rows.
            return self.with_features(X, np.vstack([each.T for each in made], dtype=np.float32).T)

    def with_features(self, X: Columns, made: Any) -> Columns:
        return self.remaining(X).added(made)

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
    #: What stands for missing text.
    no_text: str | None = ""
    #: Whether sparse output stays so. In models of imbtk 0.2 it does not.
    keeps_sparse: bool = False
    #: Whether it learns nothing, and so is asked once for each distinct row.
    stateless: bool = False
    #: A weak reference to its `KnownOutputs`, which live as long as the training job. They are not stored.
    known = None  # type: Any

    @property
    def n_outputs(self) -> int:
        return self.width

    def __call__(self, X: InputValues) -> Any:
        (block,) = (block for block in X.columns.blocks if self.inputs[0].place in block.places)
        frame = encoder_frame(block.only(np.isin(block.places, self.parents)), self.coded, self.no_text)
        if not self.stateless:
            return as_features(self.encoder.transform(frame), self.keeps_sparse)
        known = self.known and self.known()
        if known is None or (outputs := known.of(frame)) is None:
            outputs = KnownOutputs(frame, self.encoder.transform).of(frame)
        return outputs


class KnownOutputs:
    """What a function gives for each distinct row of a frame."""

    def __init__(self, frame: pd.DataFrame, encode: Callable[[pd.DataFrame], Any]) -> None:
        keys = _row_keys(frame)
        first = np.sort(np.unique(keys, return_index=True)[1])
        self._keys = pd.Index(keys[first])
        self.outputs = as_features(encode(frame.iloc[first].reset_index(drop=True)))

    def of(self, frame: pd.DataFrame) -> Any:
        """None if a row is not among them."""
        at = self._keys.get_indexer(_row_keys(frame))
        return None if (at < 0).any() else self.outputs[at]


def _row_keys(frame: pd.DataFrame) -> np.ndarray:
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()


def encoder_frame(block: Block, coded: bool, no_text: str | None = "") -> pd.DataFrame:
    """The columns of one type, as an encoder gets them."""
    values, names = block.read(), [column.name for column in block.columns]
    if block.kind == "category":
        values = np.where(values == -1, np.nan, values) if coded else block.written()
    elif block.kind == "date":
        values = np.rint(values * 86_400_000).astype("datetime64[ms]")
    elif block.kind == "text" and no_text is None:
        values = np.where(values == "", np.array(None), values)
    return pd.DataFrame(values, columns=names, dtype=values.dtype, copy=True)


def as_features(made: Any, keeps_sparse: bool = True) -> Any:
    """An encoder's output as float32, in an array or a CSR matrix."""
    if not sparse.issparse(made):
        with np.errstate(over="ignore"):
            return np.asarray(made, np.float32)
    return sparse.csr_matrix(made, dtype=np.float32) if keeps_sparse else made.astype(np.float32).toarray()
