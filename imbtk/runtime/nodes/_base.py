"""What all nodes share."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, Self, dataclass_transform

#: Each kind of node, by the name under which it is stored.
KINDS: dict[str, type["Node"]] = {}


@dataclass_transform(eq_default=False)
class Node:
    """A subclass is a dataclass of plain values, arrays and other nodes. Its `name` and its fields are stored."""

    def __init_subclass__(cls, name: str = "") -> None:
        if name:
            KINDS[name] = dataclass(cls, eq=False, repr=False)

    def __call__(self, X: Any) -> Any:
        raise NotImplementedError

    def to_state(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}  # type: ignore[arg-type]

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**state)

    def replaced(self, **changes: Any) -> Self:
        return self.from_state(self.to_state() | changes)

    def walk(self) -> Iterator["Node"]:
        """This node and all that it holds, in the order of their fields."""
        yield self
        for value in self.to_state().values():
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, Node):
                    yield from child.walk()

    def __getstate__(self) -> dict[str, Any]:
        return self.to_state()  # without what scoring has cached
