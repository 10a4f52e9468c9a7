"""Spells the options that messages name as the command's flags."""

import ast
import re
import shlex

from imbtk.api.commands import COMMANDS
from imbtk.core.errors import OPTION

_RENAMED = {
    option.name: option.spelling
    for command in COMMANDS.values()
    for option in command.options
    if option.spelling and option.type != "bool"
}


def with_flags(message: str) -> str:
    """`skip_lines=[2]` becomes --skip-line 2, and `control=False` becomes --no-control."""
    return OPTION.sub(_flag, message)


def _flag(mention: re.Match[str]) -> str:
    name, _, text = mention[1].partition("=")
    flag = _RENAMED.get(name, name.replace("_", "-"))
    try:
        value = ast.literal_eval(text) if text else True
    except (ValueError, SyntaxError):
        return mention[0]  # the user's own text
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    if isinstance(value, dict):
        value = [f"{key}={item}" for key, item in value.items()]
    items = value if isinstance(value, list) else [value]
    return " ".join(f"--{flag} {shlex.quote(str(item))}" for item in items)
