"""Hands the columns of one type to an encoder, and puts its numbers in their place."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from imbtk.core.errors import InputError
from imbtk.data.cells import listing
from imbtk.data.schema import Block, Columns, Rows

_MOST_CELLS = 2**28
_SAMPLE_ROWS = 8192


def gives_own_output(transformer: Any) -> bool:
    """Whether its training rows may come out otherwise than new ones would, as when it cross-fits."""
    from sklearn.base import TransformerMixin  # loading a model does not wait for it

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
    #: Which of the columns it takes; set by fitting.
    taken: Any = None

    def get_params(self) -> dict[str, Any]:
        return {"kind": self.kind, "class": type(self.encoder), **self.encoder.get_params()}

    def fit_transform(self, X: Columns, y: np.ndarray, groups: Any = None, time: Any = None) -> Columns:
        block = X.block(self.kind)
        self.taken = np.ones(len(block.columns) if block else 0, bool)
        if block and hasattr(self.encoder, "takes"):
            self.taken = np.asarray(
                self.encoder.takes(self._frame(block.take(slice(None, None, 1 + len(X) // _SAMPLE_ROWS)))),
                bool,
            )
        if self.idle:
            return X
        context = Rows(X, y, groups=groups, time=time).context
        return self._replaced(X, fit_and_transform(self.encoder, self._frame(self.own(X)), y, context))

    def transform(self, X: Columns) -> Columns:
        if self.idle:
            return X
        return self._replaced(X, self.encoder.transform(self._frame(self.own(X))))

    @property
    def idle(self) -> bool:
        return not self.taken.any()

    def notes(self, X: Columns) -> list[str]:
        """What was made, given the columns that it takes."""
        names = listing(column.name for column in self.own(X).columns)
        made = getattr(self.encoder, "made", f"encoded by {type(self.encoder).__name__}")
        return [f"{_NOUNS[self.kind]} {made}: {names}."]

    def own(self, X: Columns) -> Block:
        return next(block for block in X.blocks if block.kind == self.kind).only(self.taken)

    def others(self, X: Columns) -> Columns:
        rest = (block.only(~self.taken) if block.kind == self.kind else block for block in X.blocks)
        return Columns(tuple(block for block in rest if block.columns))

    def _frame(self, block: Block) -> pd.DataFrame:
        values, names = block.read(), [column.name for column in block.columns]
        if self.kind == "category" and self.coded:
            values = np.where(values == -1, np.nan, values)
        elif self.kind == "category":
            values = np.column_stack([column.written[values[:, j]] for j, column in enumerate(block.columns)])
        elif self.kind == "date":
            values = np.rint(values * 86_400_000).astype("datetime64[ms]")
        return pd.DataFrame(values, columns=names, dtype=values.dtype, copy=True)

    def _replaced(self, X: Columns, made: Any) -> Columns:
        if sparse.issparse(made):
            if made.shape[0] * made.shape[1] > _MOST_CELLS:
                raise InputError(
                    f"Its {made.shape[1]:,} sparse columns are too many to make dense. Reduce them in the "
                    "encoder, as with a linear model or TruncatedSVD."
                )
            made = made.astype(np.float32).toarray()
        return self.others(X).added(np.asarray(made, np.float64))


_NOUNS = {"category": "Categories", "text": "Free text", "date": "Dates", "number": "Numbers"}
