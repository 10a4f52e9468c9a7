"""Balanced training batches. They are made in NumPy, so every device is given the same ones."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def balanced_batches(minority: np.ndarray, half: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Endless batches of row numbers: `half` of the minority, then `half` of the majority."""
    rare, common = (_chunks(np.flatnonzero(rows), half, rng) for rows in (minority, ~minority))
    while True:
        yield np.concatenate([next(rare), next(common)])


def shift_and_mirror(
    images: np.ndarray, max_shift: int, mirror: bool, rng: np.random.Generator
) -> np.ndarray:
    """Move each image by up to `max_shift` pixels each way, repeating its edge, and mirror about half."""
    n, height, width, _ = images.shape
    margin = (max_shift, max_shift)
    padded = np.pad(images, ((0, 0), margin, margin, (0, 0)), mode="edge")
    top, left = rng.integers(2 * max_shift + 1, size=(2, n))
    crops = sliding_window_view(padded, (height, width), axis=(1, 2))[np.arange(n), top, left]
    moved = np.ascontiguousarray(np.moveaxis(crops, 1, -1))
    if mirror:
        chosen = rng.random(n) < 0.5
        moved[chosen] = moved[chosen, :, ::-1]
    return moved


def _chunks(rows: np.ndarray, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Walk through the rows again and again, each time in a new order."""
    waiting = rows[:0]
    while True:
        while len(waiting) < size:
            waiting = np.concatenate([waiting, rng.permutation(rows)])
        yield waiting[:size]
        waiting = waiting[size:]
