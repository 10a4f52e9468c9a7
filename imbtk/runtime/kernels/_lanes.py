"""Short vectors in registers, for compiled code, and other instructions that Numba lacks.

`load` gives some neighbouring values of an array as one value, on which operators work lane by lane. A number beside it
takes its type. LLVM fits the lanes to any processor. Its own vectoriser does little for loops as short as a row, and is
slow to compile. No index is checked, and one that is left out at the end is 0.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

#: The columns that are worked on at once.
LANES = 16
_ARITHMETIC = {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.truediv: "div",
    operator.and_: "and_",
    operator.or_: "or_",
}
_COMPARISONS = {operator.lt: "<", operator.le: "<=", operator.eq: "==", operator.ge: ">=", operator.gt: ">"}


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """It begins a cache line. In NumPy's own arrays, every wide load would straddle two."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(n_bytes + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:n_bytes].view(dtype).reshape(shape)


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"{count} lanes of {dtype}")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    empty, word = context.get_value_type(wanted)(ir.Undefined), ir.IntType(32)
    first = builder.insert_element(empty, context.cast(builder, value, given, wanted.dtype), word(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(word, wanted.count)(None))


def _define(operation: Any) -> None:
    def result(a: Any, b: Any) -> Lanes | None:
        if not isinstance(a, Lanes) or not (a == b or isinstance(b, types.Number)):
            return None
        return Lanes(types.boolean, a.count) if operation in _COMPARISONS else a

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes, other = signature.args
        a, b = values[0], _as_lanes(context, builder, values[1], other, lanes)
        is_float = isinstance(lanes.dtype, types.Float)
        if operation in _ARITHMETIC:
            return getattr(builder, "f" * is_float + _ARITHMETIC[operation])(a, b)
        if is_float:
            return builder.fcmp_ordered(_COMPARISONS[operation], a, b)
        compare = builder.icmp_signed if lanes.dtype.signed else builder.icmp_unsigned
        return compare(_COMPARISONS[operation], a, b)

    type_callable(operation)(lambda context: result)
    for other in (Lanes, types.Number):
        lower_builtin(operation, Lanes, other)(generate)


for _operation in (*_ARITHMETIC, *_COMPARISONS):
    _define(_operation)


def _address(context: Any, builder: Any, signature: Any, values: Any, at: int = 0) -> Any:
    """Where the arguments `at` and `at + 1`, an array and a tuple of indices, point."""
    kind, index = signature.args[at : at + 2]
    given = zip(cgutils.unpack_tuple(builder, values[at + 1]), index, strict=True)
    indices = [context.cast(builder, value, own, types.intp) for value, own in given]
    indices += [context.get_constant(types.intp, 0)] * (kind.ndim - len(indices))
    array = context.make_array(kind)(context, builder, values[at])
    return cgutils.get_item_pointer(context, builder, kind, array, indices)


@intrinsic(prefer_literal=True)
def load(typing_context: Any, array: Any, index: Any, count: Any) -> Any:
    """`count` values of a contiguous array, from `array[index]` on. The count is a constant."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.bitcast(_address(context, builder, signature, values), pointer), align=1)

    return Lanes(array.dtype, count.literal_value)(array, index, count), generate


@intrinsic
def store(typing_context: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, values), values[2].type.as_pointer())
        builder.store(values[2], address, align=1)

    return (types.void(array, index, lanes), generate) if lanes.dtype == array.dtype else None


@intrinsic(prefer_literal=True)
def filled(typing_context: Any, value: Any, dtype: Any, count: Any) -> Any:
    """The value in each of `count` lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_lanes(context, builder, values[0], value, signature.return_type)

    return Lanes(dtype.dtype, count.literal_value)(value, dtype, count), generate


@intrinsic
def where(typing_context: Any, condition: Any, yes: Any, no: Any) -> Any:
    """One of `yes` and `no` may be a number."""
    lanes = yes if isinstance(yes, Lanes) else no

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sides = (_as_lanes(context, builder, values[at], signature.args[at], lanes) for at in (1, 2))
        return builder.select(values[0], *sides)

    return lanes(condition, yes, no), generate


@intrinsic
def as_doubles(typing_context: Any, lanes: Any) -> Any:
    """Of signed whole numbers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sitofp(values[0], context.get_value_type(signature.return_type))

    return Lanes(types.float64, lanes.count)(lanes), generate


@intrinsic
def add(typing_context: Any, array: Any, index: Any, amount: Any) -> Any:
    """`array[index] += amount` for whole numbers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        more = context.cast(builder, values[2], amount, array.dtype)
        builder.store(builder.add(builder.load(address), more), address)

    return types.void(array, index, amount), generate


@intrinsic
def copy(typing_context: Any, target: Any, to: Any, source: Any, start: Any, count: Any) -> Any:
    """Copy `count` neighbouring values from `source[start]` on to `target[to]`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        addresses = (_address(context, builder, signature, values, at) for at in (0, 2))
        cgutils.raw_memcpy(builder, *addresses, values[4], source.dtype.bitwidth // 8)

    return types.void(target, to, source, start, types.intp), generate


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        address = builder.bitcast(_address(context, builder, signature, values), pointer)
        # For reading, into every level of the cache, as data.
        builder.call(function, [address, word(0), word(3), word(1)])

    return types.void(array, index), generate
