"""A trained encoder's forward pass in NumPy, so that a stored model needs neither torch nor a GPU.

A dense layer's weights are (inputs, outputs). A convolution's are (row, column, channel in, channel out),
and images are (image, row, column, channel).
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

KERNEL, STRIDE, PADDING = 3, 2, 1


def encode(values: np.ndarray, weights: list[np.ndarray], biases: list[np.ndarray]) -> np.ndarray:
    """The bottleneck's activations: ReLU after every layer but the last, and a sigmoid after that."""
    for depth, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        if depth > 0:
            np.maximum(values, 0, out=values)
        values = _convolve(values, weight) if weight.ndim == 4 else values.reshape(len(values), -1) @ weight
        values += bias
    return expit(values)


def convolved_size(size: int) -> int:
    """An image's height or width after one convolution."""
    return (size + 2 * PADDING - KERNEL) // STRIDE + 1


def _convolve(images: np.ndarray, weight: np.ndarray) -> np.ndarray:
    padded = np.pad(images, ((0, 0), (PADDING, PADDING), (PADDING, PADDING), (0, 0)))
    windows = sliding_window_view(padded, weight.shape[:3], axis=(1, 2, 3))[:, ::STRIDE, ::STRIDE, 0]
    kernels = weight.reshape(-1, weight.shape[-1])
    return (windows.reshape(-1, len(kernels)) @ kernels).reshape(*windows.shape[:3], -1)
