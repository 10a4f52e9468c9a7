"""What the workflows return."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

from imbtk.runtime.storage import plain

#: Called with the stage of a job, the steps done in it, and their number.
Progress = Callable[[str, int, int], None]


@dataclass
class Result:
    """Its fields are those of the command's JSON, and can be read as attributes or by key."""

    @property
    def exit_status(self) -> int:
        return 0

    @property
    def note_codes(self) -> list[str | None]:
        """The code of each of the `notes` (see docs/warnings.md)."""
        return [getattr(text, "code", None) for text in getattr(self, "notes", ())]

    @property
    def warning_codes(self) -> list[str | None]:
        """The code of each of the `warnings`."""
        return [getattr(text, "code", None) for text in getattr(self, "warnings", ())]

    def __getitem__(self, name: str) -> Any:
        if name not in {"note_codes", "warning_codes", *(item.name for item in fields(self))}:
            raise KeyError(name)
        return getattr(self, name)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values; a figure that is not a number is None."""
        values = plain(self)
        for texts, codes in (("notes", "note_codes"), ("warnings", "warning_codes")):
            if texts in values:
                values |= {texts: [str(text) for text in values[texts]], codes: self[codes]}
        return values | {
            name: part.to_dict() for name, part in vars(self).items() if isinstance(part, Result)
        }
