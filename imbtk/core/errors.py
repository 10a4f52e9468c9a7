"""The exceptions and the warning that imbtk raises.

A message names an option as Python spells it, between backticks: `decimal=` or `decimal=','`. Being text,
that survives logs, reports and other processes; the command line spells it as a flag when it prints.
"""

import re
import warnings
from typing import Self

OPTION = re.compile(r"`(\w+=[^`]*)`")


class ImbtkError(Exception):
    """The root of imbtk's exceptions. Its message is written for the user."""

    @property
    def options(self) -> list[str]:
        """The names of the options that the message points to."""
        return list(dict.fromkeys(found.partition("=")[0] for found in OPTION.findall(str(self))))


class InputError(ImbtkError, ValueError):
    """The data or the options cannot be used as given. Commands exit with status 2."""


class ComponentError(InputError):
    """A component is unknown, ambiguous, broken or not installed."""


class FitError(ImbtkError):
    """A component failed on the rows that it was given."""


class ModelError(ImbtkError):
    """A stored model cannot be loaded faithfully here."""


class TrackingError(ImbtkError):
    """The MLflow store cannot be reached or written."""


class Note(str):
    """The text of a note or a warning, with a `code` that stays the same when the wording changes."""

    code: str

    def __new__(cls, code: str, text: str) -> Self:
        note = super().__new__(cls, text)
        note.code = code
        return note

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return Note, (self.code, str(self))


class ImbtkWarning(UserWarning):
    """Something about the data or the result that the user should know. The message ends with `[code]`."""

    @property
    def code(self) -> str | None:
        """What kind of warning it is (see docs/warnings.md)."""
        found = re.search(r"\[([a-z-]+)\]$", str(self))
        return found[1] if found else None


def warn(note: Note, stacklevel: int = 2) -> None:
    """Issue a Python warning, which `warnings.filterwarnings` can select by the code in its message."""
    warnings.warn(f"{note} [{note.code}]", ImbtkWarning, stacklevel=stacklevel + 1)


def redacted(text: str) -> str:
    """`text` without the passwords and tokens of any URL in it."""
    text = re.sub(r"(://[^/:@\s]*:)\S*@", r"\1***@", text)
    return re.sub(r"(?i)([?&;][\w-]*(?:password|pwd|token|secret|signature|sig)=)[^&;\s'\"]+", r"\1***", text)


# Tracebacks and pickles name the public module.
for _public in (ImbtkError, *ImbtkError.__subclasses__(), ComponentError, ImbtkWarning, Note):
    _public.__module__ = "imbtk.errors"
