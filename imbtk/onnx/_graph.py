"""Writes ONNX nodes from formulas. Each operator is one node, so the roundings are those of NumPy."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partialmethod
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from imbtk.core.errors import InputError

#: The oldest that have RegexFullMatch, and trees with leaves of double precision.
OPSETS = {"": 21, "ai.onnx.ml": 5}
IR_VERSION = 10
_ML = ("LabelEncoder", "TreeEnsemble")


class NotExportable(InputError):
    """A part of a model has no ONNX form."""

    def __init__(self, what: str, remedy: str = "") -> None:
        super().__init__(f"{what} cannot be exported to ONNX. {remedy}".rstrip())


class Graph:
    """The nodes so far. Their names keep clear of those in `reserved`."""

    def __init__(self, reserved: Collection[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        #: Whether the model has sums of float32 values, whose last digits depend on their order.
        self.float32_sums = False
        #: Whether such sums are the input of a learner, which may split on them.
        self.float32_features = False
        self._prefix = "t"
        while any(name.startswith(self._prefix) and name[-1].isdigit() for name in reserved):
            self._prefix += "_"

    def _name(self) -> str:
        return f"{self._prefix}{len(self.nodes) + len(self.constants)}"

    def constant(self, values: Any, dtype: Any = None) -> "Tensor":
        array, name = np.asarray(values, dtype), self._name()
        self.constants.append(numpy_helper.from_array(array, name))
        return Tensor(self, name, array.dtype)

    def node(
        self, op: str, inputs: Sequence["Tensor"], dtype: Any, name: str = "", **attributes: Any
    ) -> "Tensor":
        name, domain = name or self._name(), "ai.onnx.ml" if op in _ML else ""
        attributes = {
            key: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            for key, value in attributes.items()
        }
        self.nodes.append(helper.make_node(op, [x.name for x in inputs], [name], domain=domain, **attributes))
        return Tensor(self, name, np.dtype(dtype))


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value with one row for each row scored. Plain operands take its type."""

    graph: Graph
    name: str
    dtype: np.dtype
    __array_ufunc__ = None  # so that `array * tensor` comes here

    def like(self, value: Any) -> "Tensor":
        return value if isinstance(value, Tensor) else self.graph.constant(value, self.dtype)

    def apply(self, op: str, *others: Any, dtype: Any = None, **attributes: Any) -> "Tensor":
        return self.graph.node(op, [self, *map(self.like, others)], dtype or self.dtype, **attributes)

    def _reflected(self, op: str, other: Any) -> "Tensor":
        return self.like(other).apply(op, self)

    __add__ = __radd__ = partialmethod(apply, "Add")
    __mul__ = __rmul__ = partialmethod(apply, "Mul")
    __sub__ = partialmethod(apply, "Sub")
    __rsub__ = partialmethod(_reflected, "Sub")
    __truediv__ = partialmethod(apply, "Div")
    __rtruediv__ = partialmethod(_reflected, "Div")
    __matmul__ = partialmethod(apply, "MatMul")
    __gt__ = partialmethod(apply, "Greater", dtype=bool)
    __lt__ = partialmethod(apply, "Less", dtype=bool)
    equals = partialmethod(apply, "Equal", dtype=bool)
    is_nan = partialmethod(apply, "IsNaN", dtype=bool)

    def __floordiv__(self, other: Any) -> "Tensor":
        return (self / other).apply("Floor")

    def __mod__(self, other: Any) -> "Tensor":
        return self - self // other * other

    def cast(self, dtype: Any) -> "Tensor":
        if self.dtype == dtype:
            return self
        return self.apply("Cast", dtype=dtype, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def replaced(self, condition: "Tensor", value: Any) -> "Tensor":
        """With `value` where the condition holds."""
        return self.graph.node("Where", [condition, self.like(value), self], self.dtype)

    def filled(self, value: Any) -> "Tensor":
        return self.replaced(self.is_nan(), value)

    def clip(self, low: float, high: float) -> "Tensor":
        """NaN stays, which ONNX's own Clip does not promise."""
        return self.replaced(self < low, low).replaced(self > high, high)

    def finite(self, largest: Any) -> "Tensor":
        return self.replaced(self.apply("Abs") > largest, np.nan)

    def columns(self, at: Any) -> "Tensor":
        return self.apply("Gather", self.graph.constant(np.atleast_1d(at), np.int64), axis=1)

    def row_sums(self) -> "Tensor":
        return self.apply("ReduceSum", self.graph.constant([1], np.int64))

    def flat(self) -> "Tensor":
        """One column, as a vector."""
        return self.apply("Squeeze", self.graph.constant([1], np.int64))

    def places(self, keys: np.ndarray) -> "Tensor":
        """Each value's place among the keys; one past the last if it is not there."""
        if not len(keys):
            return self.is_nan().cast(np.int64) * 0
        return self.apply(
            "LabelEncoder",
            dtype=np.int64,
            keys_tensor=np.asarray(keys, self.dtype),
            values_tensor=np.arange(len(keys), dtype=np.int64),
            default_tensor=np.array([len(keys)], np.int64),
        )

    def rows_of(self, table: np.ndarray) -> "Tensor":
        """`table[self]` for one column of places. A vector counts as a table of one column."""
        return self.graph.constant(table).apply("Gather", self if table.ndim == 1 else self.flat())


def side_by_side(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else parts[0].apply("Concat", *parts[1:], axis=1)


def total(parts: Sequence[Tensor]) -> Tensor:
    return sum(parts[1:], parts[0])
