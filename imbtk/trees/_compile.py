"""The one way in which imbtk compiles a function, and the one instruction that Numba lacks."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL, and keep the machine code between runs.

    Numba caches beside the source or, in a read-only install, in the user's cache folder. It checks only
    the file of the function itself, so after editing a function that others inline, delete `__pycache__`.
    """
    try:
        return njit(nogil=True, error_model="numpy", cache=True)(function)
    except RuntimeError:  # no folder can be written, as in some serving containers
        return njit(nogil=True, error_model="numpy")(function)


@intrinsic
def prefetch(typing_context: Any, address: Any) -> Any:
    """In compiled code, start loading the memory at `address` into the cache. Any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        # For reading, into every level of the cache, as data.
        builder.call(function, [builder.inttoptr(arguments[0], pointer), word(0), word(3), word(1)])

    return types.void(types.uint64), generate
