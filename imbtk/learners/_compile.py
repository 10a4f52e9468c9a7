"""The one way in which imbtk compiles a function."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL, and keep the machine code between runs.

    Numba caches beside the source or, in a read-only install, in the user's cache folder. It checks only
    the file of the function itself, so after editing a function that others inline, delete `__pycache__`.
    """
    try:
        return njit(nogil=True, error_model="numpy", cache=True)(function)
    except RuntimeError:  # no folder can be written, as in some serving containers
        return njit(nogil=True, error_model="numpy")(function)
