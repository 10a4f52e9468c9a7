"""The ways in which imbtk compiles a function.

A first fit waits for the compiler, so kernels are written for it: they allocate nothing, and use plain loops in place
of NumPy's methods and of assignments to slices, each of which is compiled as a function of its own.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

from imbtk.core.kernel_sources import kernel_digest

#: The largest value that a column can hold.
LARGEST = np.finfo(np.float32).max


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL, and keep the machine code between runs.

    Numba caches beside the source or, in a read-only install, in the user's cache folder. It checks only
    the file of the function itself, and not those that it inlines. So the name by which it files the machine code
    gets a digest of all kernel files.

    Call a function that takes a random generator inside `interrupts_deferred`. Numba runs Python code to unpack
    the generator, and the process crashes if Ctrl-C raises an exception there.
    """
    function.__qualname__ += f"_{kernel_digest()}"
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # no folder can be written, as in some serving containers
        return njit(**options)(function)


def inner(function: Callable[..., Any]) -> Any:
    """For a function that only compiled code calls. It gets no entry from Python, which is slow to compile."""
    return register_jitable(error_model="numpy", no_cfunc_wrapper=True)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """For a short function that takes arrays in a tight loop, where each call would count references to them."""
    return njit(inline="always", error_model="numpy")(function)


def as_float32(X: np.ndarray) -> np.ndarray:
    """X as the compiled code takes it; an array already in that form is not copied."""
    with np.errstate(over="ignore"):
        X = np.ascontiguousarray(X, dtype=np.float32).view()
    X.flags.writeable = False  # read-only and writable arrays would each be compiled for
    return X
