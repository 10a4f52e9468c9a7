"""Balanced training batches. They are made in NumPy, so every device is given the same ones."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_MAX_SHIFT = 1
_MAX_LOG_BRIGHTNESS = 0.3
_NOISE = 0.2

#: What the encoder is given, and what the decoder should rebuild.
Batch = tuple[np.ndarray, np.ndarray]


def balanced_batches(minority: np.ndarray, half: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Endless batches of row numbers: `half` of the minority, then `half` of the majority."""
    rare, common = (_chunks(np.flatnonzero(rows), half, rng) for rows in (minority, ~minority))
    while True:
        yield np.concatenate([next(rare), next(common)])


def augmented(images: np.ndarray, rng: np.random.Generator) -> Batch:
    """Copies with random shifts and brightness, with and without noise, which are hard to memorise."""
    n, height, width, _ = images.shape
    margin = (_MAX_SHIFT, _MAX_SHIFT)
    padded = np.pad(images, ((0, 0), margin, margin, (0, 0)), mode="edge")
    top, left = rng.integers(2 * _MAX_SHIFT + 1, size=(2, n))
    crops = sliding_window_view(padded, (height, width), axis=(1, 2))[np.arange(n), top, left]
    brightness = np.exp(rng.uniform(-1, 1, (n, 1, 1, 1)) * _MAX_LOG_BRIGHTNESS).astype(np.float32)
    clean = np.minimum(np.moveaxis(crops, 1, -1) * brightness, 1, order="C")
    return clean + _NOISE * rng.standard_normal(clean.shape, dtype=np.float32), clean


def _chunks(rows: np.ndarray, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Walk through the rows again and again, each time in a new order."""
    waiting = rows[:0]
    while True:
        while len(waiting) < size:
            waiting = np.concatenate([waiting, rng.permutation(rows)])
        yield waiting[:size]
        waiting = waiting[size:]
