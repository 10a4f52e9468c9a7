"""Keeps the digits that a float would lose, in long whole numbers and in large values of a sparse matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from imbtk.data.cells import exact_whole, split_unit

#: From here on, float64 no longer holds every whole number.
EXACT_LIMIT = 2**53
_POWERS = np.array([float(f"1e{n}") for n in range(-64, 65)])
_LARGE = 2**16

#: A column of a sparse matrix, its value nearest to zero in training, and the offset that is subtracted from it.
SparseOffset = tuple[int, int, int]


def residuals(values: Any, numbers: np.ndarray, decimal: str = ".") -> np.ndarray | None:
    """Each cell's exact value minus its float64 in `numbers`, as Python integers. None if no number is that long."""
    long = np.flatnonzero((np.abs(numbers) >= EXACT_LIMIT) & np.isfinite(numbers))
    if not len(long):
        return None
    cells = [values[i] for i in long] if isinstance(values, list) else values.take(long).tolist()
    found = np.zeros(len(numbers), object)
    found[long] = [
        (cell if type(cell) is int else exact_whole(split_unit(cell)[0], number, decimal)) - int(number)
        for cell, number in zip(cells, numbers[long].tolist(), strict=True)
    ]
    return found


def less_offset(numbers: np.ndarray, rest: np.ndarray | None, offset: int) -> np.ndarray:
    """Compute `numbers + rest - offset` without rounding anything before the large parts have cancelled."""
    small = int(float(offset)) - offset
    return (numbers - float(offset)) + (float(small) if rest is None else (rest + small).astype(np.float64))


def shortened(numbers: np.ndarray, single: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each number rounded to the digits that count towards a row's identity, and whether float32 keeps those.

    A fraction keeps ten digits and at least three decimals. Programs differ in how they round the 15th to 17th digit,
    and with more than ten digits that would sometimes change a hash.
    """
    size = np.abs(numbers)
    exponent = np.floor(np.log10(np.maximum(size, 1e-50))).astype(np.intp)
    scale = _POWERS[64 + np.maximum(9 - exponent, 3)]
    digits = np.rint(numbers * scale)
    values = np.where(size < 2**42, digits / scale, numbers)
    widened = single.astype(np.float64)
    carried = (digits == np.rint(widened * scale)) & (size < 2**42)
    # A float32 is written with the fewest digits that give it back: at most nine, and any six will.
    usual = (size < 2**23) & (size > 1e-37)
    carried |= usual & (np.rint(digits / 1e4) * 1e4 == digits)
    undecided = np.flatnonzero(usual & ~carried & (np.rint(digits / 10) * 10 == digits))
    for step in (1e4, 1e3, 1e2, 1e1):
        own = scale[undecided]
        written = np.rint(widened[undecided] * own / step) * step
        fits = (written / own).astype(np.float32) == single[undecided]
        carried[undecided[fits]] = (written == digits[undecided])[fits]
        undecided = undecided[~fits]
    return values, carried


def canonical(matrix: Any) -> Any:
    """The matrix as CSR without duplicate entries, and with NaN for any value that is infinite as float32."""
    X = sparse.csr_matrix(matrix)
    X = X if X.dtype.kind in "iuf" else X.astype(np.float32)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    if X.dtype.kind == "f" and (infinite := np.abs(X.data) > np.finfo(np.float32).max).any():
        X = X.copy()
        X.data[infinite] = np.nan
    return X


def sparse_offsets(X: Any) -> tuple[SparseOffset, ...]:
    """An offset for each column whose nonzero values are large, of one sign, and close together."""
    if not (large := np.abs(X.data) >= _LARGE).any():
        return ()
    candidates, found = np.unique(X.indices[large]), []
    by_column = X[:, candidates].tocsc()
    columns = np.split(by_column.data, by_column.indptr[1:-1])
    for column, values in zip(candidates.tolist(), columns, strict=True):
        values = values[np.abs(values) > 0]
        near, far = sorted((int(values.min()), int(values.max())), key=abs)
        # The moved values stay at least their own range away from zero.
        room = abs(far - near) + 1
        if abs(near) > 256 * room and (values != values[0]).any():
            found.append((column, near, near - room if near > 0 else near + room))
    return tuple(found)


def sparse_features(X: Any, offsets: Sequence[SparseOffset]) -> Any:
    """The matrix as float32. A column with an offset is moved towards zero, keeping its zeros and its order."""
    out = X.astype(np.float32, copy=bool(offsets))
    if offsets:
        order = np.argsort(X.indices, kind="stable")
        columns = X.indices[order]
    for column, near, offset in offsets:
        at = order[slice(*np.searchsorted(columns, [column, column + 1]))]
        numbers = X.data[at].astype(np.float64)
        moved = less_offset(numbers, residuals(X.data[at], numbers) if X.dtype.kind in "iu" else None, offset)
        edge = (near - offset) / 2
        out.data[at] = np.where(moved / edge >= 1, moved, numbers * edge / (offset + edge))
    return out
