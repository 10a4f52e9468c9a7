"""Turns X into the matrix that a component accepts. It learns from rows, so each fold fits its own."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from imbtk.core.errors import InputError
from imbtk.data.io import GIB, row_blocks
from imbtk.data.schema import Columns
from imbtk.runtime.nodes._base import KINDS, Node
from imbtk.runtime.nodes._levels import Levels
from imbtk.runtime.nodes._safe_values import safe_values

_MEDIAN_ROWS = 20_000
_ARRAYS = ("fill", "centre", "scale", "flagged", "safe")


class MatrixPreprocessor(Node):
    """Imputes, scales, one-hot encodes and densifies, each only if `accepts` does not say otherwise.

    The result has the kept columns in their order, then an indicator for each that had missing values,
    then the one-hot blocks. `categorical_` lists the columns of the result that hold category codes.
    With `guards_missing`, a missing value in a column that had none is always replaced by a value of low risk.
    Where sparse input is accepted, an encoder's sparse output comes last, and the whole result is sparse.
    """

    #: The preprocessor of an encoder's sparse output, and the columns of X that this output has.
    _sparse_part: "MatrixPreprocessor | None" = None
    _sparse_columns = np.empty(0, np.intp)

    def __init__(
        self, accepts: Collection[str], categorical: Sequence[int] = (), guards_missing: bool = False
    ) -> None:
        self.accepts = frozenset(accepts)
        #: The columns of a matrix that hold codes. Typed columns say so themselves.
        self.categorical = categorical
        self.guards_missing = guards_missing

    def get_params(self) -> dict[str, Any]:
        return {
            "accepts": sorted(self.accepts),
            "categorical": self.categorical,
            "guards_missing": self.guards_missing,
        }

    @property
    def n_made_sparse(self) -> int:
        """How many of the fitted columns an encoder gave as a sparse matrix, and were kept so."""
        return len(self._sparse_columns)

    @staticmethod
    def can_densify(shape: tuple[int, ...]) -> bool:
        return 4 * int(shape[0]) * int(shape[1]) <= GIB

    def fit(self, X: Any, y: Any = None) -> "MatrixPreprocessor":
        self._fit(X, y)
        return self

    def fit_and_apply(self, X: Any, y: Any) -> Any:
        """Fit, and transform the same rows. Typed columns become a matrix only once."""
        matrix = self._fit(X, y)
        return self.transform(matrix if self._sparse_part is None else X)

    def _fit(self, X: Any, y: Any) -> Any:
        categories = self.categorical
        if isinstance(X, Columns):
            has_codes = "categories" in self.accepts and X.block("category") is not None
            if "sparse" in self.accepts and not has_codes and len(columns := X.made_sparse()):
                X, made = X.apart()
                self._sparse_part, self._sparse_columns = MatrixPreprocessor(self.accepts).fit(made), columns
            categories = [i for i, feature in enumerate(X.features) if feature.n_categories]
        is_sparse = X.sparse if isinstance(X, Columns) else sparse.issparse(X)
        self.sparse_ = is_sparse and "sparse" in self.accepts
        X = self._in_form(X)
        self.n_features_in_: int = X.shape[1]
        self._levels = [Levels.of(i, X[:, i]) for i in categories]
        self._lay_out()
        self._fill = self._centre = self._scale = self._safe = np.empty(0, np.float32)
        if self.guards_missing and y is not None:
            self._safe = safe_values(X, np.asarray(y), list(categories))
        self._flagged = np.empty(0, np.intp)
        if self.sparse_:
            self._fit_sparse(X)
        else:
            self._fit_dense(X)
        return X

    def _lay_out(self) -> None:
        coded = "categories" in self.accepts
        columns = [levels.column for levels in self._levels]
        self.categorical_ = columns if coded else []
        self._one_hot = [] if coded else self._levels
        self._kept = np.delete(np.arange(self.n_features_in_), [] if coded else columns)

    def _fit_sparse(self, X: Any) -> None:
        if "missing" not in self.accepts:
            self._flagged = np.unique(X.indices[np.isnan(X.data)]).astype(np.intp)
        if "unscaled" not in self.accepts:
            # The standard deviation of a rare column is tiny, and dividing by it would let that column rule.
            largest = np.zeros(X.shape[1], np.float32)
            np.fmax.at(largest, X.indices, np.abs(X.data))
            self._scale = np.where(largest > 0, largest, np.float32(1))

    def _fit_dense(self, X: np.ndarray) -> None:
        if {"missing", "unscaled"} <= self.accepts:
            return
        count, total, squares = np.zeros((3, X.shape[1]))
        # Sums around the median lose no digits to a large mean.
        median = _medians(X)
        for rows in row_blocks(*X.shape):
            absent = np.isnan(X[rows])
            count += len(absent) - absent.sum(axis=0)
            if "unscaled" not in self.accepts:
                deviation = np.where(absent, 0, X[rows] - median.astype(np.float64))
                total += deviation.sum(axis=0)
                squares += np.einsum("ij,ij->j", deviation, deviation)
        if "missing" not in self.accepts:
            self._fill = median[self._kept]
            self._fill[self.categorical_] = 0
            self._flagged = np.flatnonzero(count[self._kept] < len(X))
        if "unscaled" not in self.accepts:
            mean = total / np.maximum(count, 1)
            spread = np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 0)).astype(np.float32)
            self._centre = (median + mean)[self._kept].astype(np.float32)
            self._scale = np.where(spread > 0, spread, np.float32(1))[self._kept]
            self._centre[self.categorical_], self._scale[self.categorical_] = 0, 1

    def _in_form(self, X: Any) -> Any:
        if isinstance(X, Columns):
            if not X.sparse and any(sparse.issparse(block.values) for block in X.blocks):
                self._check_dense(X.shape)
            X = X.matrix()
        if self.sparse_:
            is_ready = sparse.issparse(X) and X.format == "csr" and X.dtype == np.float32
            return X if is_ready else sparse.csr_matrix(X, dtype=np.float32)
        if not sparse.issparse(X):
            return np.ascontiguousarray(X, dtype=np.float32)
        self._check_dense(X.shape)
        return X.astype(np.float32).toarray()

    def _check_dense(self, shape: tuple[int, int]) -> None:
        if not self.can_densify(shape):
            raise InputError(
                f"A step needs dense rows, and {shape[0]:,} × {shape[1]:,} sparse values would take "
                f"{4 * shape[0] * shape[1] / GIB:.1f} GiB, over the limit of 1 GiB. Choose "
                "components that accept sparse input, such as the learners lightgbm and logistic."
            )

    def transform(self, X: Any) -> Any:
        """Convert X to float32 in the accepted form. If it already has that form, it is not copied."""
        if self._sparse_part is None:
            return self._transform(X)
        others, made = X.apart()
        return sparse.hstack([sparse.csr_matrix(self._transform(others)), self._sparse_part(made)], "csr")

    def _transform(self, X: Any) -> Any:
        X = self._guarded(self._in_form(X))
        if not self._levels and not len(self._scale) and not len(self._flagged):
            values = X.data if self.sparse_ else X
            # The minimum is NaN if any value is, and finding it allocates nothing.
            if "missing" in self.accepts or not values.size or not np.isnan(values.min()):
                return X
        if self.sparse_:
            return self._transform_sparse(X)
        width = len(self._kept) + len(self._flagged) + sum(levels.width for levels in self._one_hot)
        out = np.empty((len(X), width), np.float32)
        for rows in row_blocks(len(X), width, 2**21):
            self._write(X[rows], out[rows])
        return out

    __call__ = transform

    def for_one_row(self) -> Callable[[np.ndarray], np.ndarray]:
        """Make a quick `transform` for one row, given as a vector in which a new category is any negative code."""
        places = np.array([levels.column for levels in self._levels], np.intp)
        guarded = np.flatnonzero(~np.isnan(self._safe))

        @lru_cache(2**14)
        def block(number: int, code: float) -> np.ndarray:
            levels = self._levels[number]
            levels.write(levels.ranks(np.array([code])), out := np.empty((1, levels.width), np.float32))
            return out[0]

        def transform(x: np.ndarray) -> np.ndarray:
            codes = x.take(places).tolist()
            if min(codes, default=0) < 0 or math.isnan(sum(codes) + sum(x.take(guarded).tolist())):
                x[places] = [code if code >= 0 else np.nan for code in codes]
                codes = np.fmax(
                    (x := self._guarded(x)).take(places), -1
                ).tolist()  # NaN is no key for a cache
            if self.categorical_:
                return self.transform(x[None])[0]
            indicators = self._impute_and_scale(kept := x.take(self._kept))
            return np.concatenate([kept, indicators, *map(block, range(len(codes)), codes)])

        return transform

    def _guarded(self, X: Any) -> Any:
        values = X.data if self.sparse_ else X
        if not len(self._safe) or not values.size or not np.isnan(values.min()):
            return X
        safe = self._safe[X.indices] if self.sparse_ else self._safe
        filled = np.isnan(values) & ~np.isnan(safe)
        if not filled.any():
            return X
        values = np.where(filled, safe, values)
        return sparse.csr_matrix((values, X.indices, X.indptr), X.shape) if self.sparse_ else values

    def known_missing(self) -> dict[int, bool] | None:
        """Whether each column had missing values in training, as far as the fitted state shows it.

        For sparse rows it lists only the columns that had some, and gives None if it cannot tell.
        """
        shown = "missing" not in self.accepts
        if self.sparse_:
            return dict.fromkeys(self._flagged.tolist(), True) if shown else None
        flagged = set(self._flagged.tolist())
        numbers = {column: i in flagged for i, column in enumerate(self._kept.tolist())} if shown else {}
        return numbers | {levels.column: levels.had_missing for levels in self._levels}

    def _write(self, X: np.ndarray, out: np.ndarray) -> None:
        kept = out[:, : len(self._kept)]
        kept[:] = X.take(self._kept, 1) if self._one_hot else X
        for levels in self._levels if self.categorical_ else ():
            ranks = levels.ranks(X[:, levels.column])
            kept[:, levels.column] = np.where(ranks < len(levels.codes), ranks, np.nan)
        out[:, self._indicators] = self._impute_and_scale(kept)
        for levels, block in self._blocks():
            levels.write(levels.ranks(X[:, levels.column]), out[:, block])

    def _impute_and_scale(self, kept: np.ndarray) -> np.ndarray:
        """Change the kept columns in place, and give the indicators of their missing values."""
        indicators = np.isnan(kept[..., self._flagged])
        if len(self._fill):
            np.copyto(kept, self._fill, where=np.isnan(kept))
        if len(self._scale):
            with np.errstate(over="ignore"):
                kept -= self._centre
                kept /= self._scale
            np.maximum(np.minimum(kept, 1e30, out=kept), -1e30, out=kept)  # Estimators refuse infinities.
        return indicators

    def _transform_sparse(self, X: Any) -> Any:
        out = X.copy()
        if len(self._scale):
            out.data /= self._scale[out.indices]
        if "missing" not in self.accepts:
            out.data[np.isnan(out.data)] = 0
        if not len(self._flagged):
            return out
        indicators = X[:, self._flagged]
        indicators.data = np.isnan(indicators.data).astype(np.float32)
        indicators.eliminate_zeros()
        return sparse.hstack([out, indicators], format="csr")

    @property
    def _indicators(self) -> slice:
        return slice(len(self._kept), len(self._kept) + len(self._flagged))

    def _blocks(self) -> list[tuple[Levels, slice]]:
        blocks, start = [], self._indicators.stop
        for levels in self._one_hot:
            blocks.append((levels, slice(start, start + levels.width)))
            start += levels.width
        return blocks

    def sources(self) -> np.ndarray:
        """For each column of the result, the column of X that it comes from."""
        hot = [np.full(levels.width, levels.column) for levels in self._one_hot]
        own = np.concatenate([self._kept, self._kept[self._flagged], *hot])
        if self._sparse_part is None:
            return own
        others = np.delete(np.arange(self.n_features_in_ + len(self._sparse_columns)), self._sparse_columns)
        return np.append(others[own], self._sparse_columns[self._sparse_part.sources()])

    def snap(self, X: Any) -> Any:
        """Round one-hot blocks, indicators and codes to valid values, after a sampler has interpolated between rows."""
        if self._sparse_part is not None and sparse.issparse(X):
            width = X.shape[1] - len(self._sparse_part.sources())
            others = sparse.csr_matrix(self.snap(X[:, :width].toarray()))
            return sparse.hstack([others, self._sparse_part.snap(X[:, width:])], format="csr")
        if not self._levels and not len(self._flagged):
            return X
        if sparse.issparse(X):
            out = sparse.csr_matrix(X, dtype=np.float32, copy=True)
            indicators = out.indices >= self._indicators.start
            out.data[indicators] = out.data[indicators] >= 0.5
            return out
        out = np.array(X, dtype=np.float32, order="C")
        out[:, self._indicators] = out[:, self._indicators] >= 0.5
        for levels in self._levels if self.categorical_ else ():
            out[:, levels.column] = np.clip(np.rint(out[:, levels.column]), 0, max(len(levels.codes) - 1, 0))
        for levels, block in self._blocks():
            levels.write(levels.nearest(out[:, block]), out[:, block])
        return out

    def to_state(self) -> dict[str, Any]:
        """What was learned, as plain values and arrays."""
        codes = [np.empty(0, np.float32), *(levels.codes for levels in self._levels)]
        apart = {"sparse_part": self._sparse_part, "sparse_columns": self._sparse_columns}
        return {
            "accepts": sorted(self.accepts),
            "sparse": self.sparse_,
            "n_features_in": self.n_features_in_,
            "category_columns": [levels.column for levels in self._levels],
            "category_had_missing": [levels.had_missing for levels in self._levels],
            "category_sizes": [len(levels.codes) for levels in self._levels],
            "category_codes": np.concatenate(codes),
            **{name: getattr(self, f"_{name}") for name in _ARRAYS},
            **(apart if self._sparse_part else {}),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "MatrixPreprocessor":
        node = cls(state["accepts"])
        node.sparse_, node.n_features_in_ = bool(state["sparse"]), int(state["n_features_in"])
        ends = np.cumsum(state["category_sizes"], dtype=int)
        codes = np.split(np.asarray(state["category_codes"], np.float32), ends)
        node._levels = list(map(Levels, state["category_columns"], codes, state["category_had_missing"]))
        node._lay_out()
        if "sparse_part" in state:
            node._sparse_part, node._sparse_columns = state["sparse_part"], state["sparse_columns"]
        for name in _ARRAYS:
            dtype = np.intp if name == "flagged" else np.float32
            setattr(node, f"_{name}", np.asarray(state.get(name, ()), dtype))
        return node

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)


KINDS["encoder"] = MatrixPreprocessor


def _medians(X: np.ndarray) -> np.ndarray:
    """Each column's median, from evenly spaced rows of a long table; 0 for a column with no values."""
    if not len(X):
        return np.zeros(X.shape[1], np.float32)
    ordered = np.sort(X[:: len(X) // _MEDIAN_ROWS + 1], axis=0)  # NaN sorts last.
    count = np.count_nonzero(~np.isnan(ordered), axis=0)
    columns = np.arange(X.shape[1])
    medians = ordered[(count - 1) // 2, columns] / 2 + ordered[count // 2, columns] / 2
    for i in np.flatnonzero(count == 0):
        present = X[:, i][~np.isnan(X[:, i])]
        medians[i] = np.median(present) if len(present) else 0
    return medians
