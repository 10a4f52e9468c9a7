"""What makes a function a command: the declared options document its parameters, and wrong arguments are refused."""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

from imbtk.api.commands import COMMANDS, REQUIRED, Option
from imbtk.core.parameters import checks_names

P = ParamSpec("P")
R = TypeVar("R")
#: These have checks of their own. A model stores `date_format` as pairs.
_ACCEPTED = {"date_format": "", "force": "str or bool"}


def command(function: Callable[P, R]) -> Callable[P, R]:
    """Put a "Parameters" section in front of the docstring's other sections, and check the arguments of each call."""
    # Where two flags set one parameter, the first describes it.
    options = {option.name: option for option in reversed(COMMANDS[function.__name__].options)}
    entries = "\n".join(_entry(options[name]) for name in inspect.signature(function).parameters)
    summary, *sections = re.split(r"\n\n(?=\w+\n-+\n)", inspect.getdoc(function) or "")
    function.__doc__ = "\n\n".join([summary, f"Parameters\n----------\n{entries}", *sections])
    return checks_names(function, declared_types(function.__name__))


def declared_types(name: str) -> dict[str, str]:
    """Of a command's options. Python may give a column's name as a number, and a time as an object."""

    def accepted(option: Option) -> str:
        if option.metavar in ("COL", "WORD"):
            return option.type.replace("list of str", "a list of names").replace("str", "one name")
        return "one value" if option.type == "str or float" else _ACCEPTED.get(option.name, option.type)

    return {option.name: accepted(option) for option in reversed(COMMANDS[name].options)}


def record_of(record: Callable[..., R], arguments: Mapping[str, Any]) -> R:
    """A record, such as `ReadOptions`, made from those of a command's arguments that it has fields for."""
    return record(
        **{name: arguments[name] for name in inspect.signature(record).parameters if name in arguments}
    )


def _entry(option: Option) -> str:
    is_empty = option.default in (None, ())
    default = (
        "" if option.default is REQUIRED else ", optional" if is_empty else f", default={option.default!r}"
    )
    return f"{option.name} : {option.type}{default}\n" + textwrap.indent(
        textwrap.fill(option.help, 100), "    "
    )
