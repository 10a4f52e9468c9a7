"""What the workflows return."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

from imbtk.runtime.storage import plain

#: Called with the stage of a job, the steps done in it, and their number.
Progress = Callable[[str, int, int], None]


def no_progress(stage: str, done: int, total: int) -> None:
    """The default for `progress`."""


@dataclass
class Result:
    """Its fields are those of the command's JSON, and can be read as attributes or by key."""

    @property
    def exit_status(self) -> int:
        return 0

    def __getitem__(self, name: str) -> Any:
        if name not in {item.name for item in fields(self)}:
            raise KeyError(name)
        return getattr(self, name)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values; a figure that is not a number is None."""
        return plain(self)
