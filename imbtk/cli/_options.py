"""Makes each command's parser from its declaration, and runs the command's function with what was given."""

import argparse
import gc
import re
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from itertools import chain
from typing import Any

import imbtk
from imbtk.api.commands import COMMANDS, REQUIRED, Option
from imbtk.cli import _backtest, _comparison, _models, _monitor, _promote, _summary
from imbtk.cli._output import print_json, progress_bar, with_flags
from imbtk.components.compiling import compiling_ahead

#: How each result is printed without --json.
_SHOW: dict[str, Callable[[Any], None]] = {
    "train": _summary.show_training,
    "retrain": _summary.show_training,
    "compare": _comparison.show_comparison,
    "backtest": _backtest.show_backtest,
    "log": _models.show_logged,
    "evaluate": _models.show_evaluated,
    "rethreshold": _models.show_threshold,
    "export": _models.show_exported,
    "monitor": _monitor.show_monitoring,
    "promote": _promote.show_decision,
    "rollback": _promote.show_decision,
    "history": _promote.show_history,
}
#: These have no result to print.
_WRITE: dict[str, Callable[..., None]] = {
    "predict": _models.predict,
    "demo": _models.demo,
    "serve": lambda **given: imbtk.serve(**given),
}


def add_commands(commands: Any) -> None:
    for name, command in COMMANDS.items():
        description = f"{command.summary[0].upper()}{command.summary[1:]}."
        parser = commands.add_parser(name, help=command.summary, description=description)
        parser.set_defaults(run=partial(_run, name))
        if name in _SHOW:
            parser.add_argument(
                "--json", action="store_true", help="Print one JSON object, and nothing else."
            )
        for option in command.arguments:
            parser.add_argument(option.name, help=_help(option), **_values(option))
        for title, options in command.groups.items():
            group = parser.add_argument_group(title)
            for option in options:
                if option.flag:
                    _add_flag(group, option, option.flag)


def _add_flag(group: Any, option: Option, flag: str) -> None:
    """Add an option's flag. If it is not given, it is None, and the function's own default applies."""
    add, text = partial(group.add_argument, flag, dest=option.name), _help(option)
    if option.type == "bool":
        turns_off = flag.startswith("--no-") and not option.name.startswith("no_")
        text = f"Do not {text[0].lower()}{text[1:]}" if turns_off else text
        add(action="store_const", const=not turns_off, help=text)
        return
    values = _values(option)
    if option.repeatable:
        add(action="extend" if "nargs" in values else "append", help=f"{text} Repeatable.", **values)
    else:
        default = f" The default is {option.default}." * (option.default not in (None, REQUIRED))
        add(required=option.default is REQUIRED, help=text + default, **values)


def _help(option: Option) -> str:
    return with_flags(option.help).replace("%", "%%")


def _values(option: Option) -> dict[str, Any]:
    """How argparse reads the values of an option."""
    if option.metavar.startswith("{"):
        return {"choices": option.metavar.strip("{}").split(",")}
    readers = {"KEY=VALUE": settings, "KEY=LOW..HIGH": ranges, "KIND=A,B": choices}
    convert = {
        "int": int,
        "int or list of int": int,
        "float": float,
        "dict": readers.get(option.metavar, pairs),
    }
    several = {"nargs": "+"} if option.metavar.endswith("...") else {}
    return {"type": convert.get(option.type, str), "metavar": option.metavar.removesuffix("..."), **several}


def _run(name: str, args: argparse.Namespace) -> int:
    given: dict[str, Any] = {}
    for option in COMMANDS[name].options:
        if (value := getattr(args, option.name, None)) is not None:
            given[option.name] = dict(chain(*value)) if option.type == "dict" else value
    if name in _WRITE:
        _WRITE[name](**given)
        return 0
    fits = hasattr(args, "trials")
    with (
        compiling_ahead() if fits and args.jobs != 1 else nullcontext(),
        progress_bar() if fits else nullcontext() as progress,
    ):
        function: Any = _models.log if name == "log" else _imported(name)
        result = function(**given, **({"progress": progress} if progress else {}))
    if args.json:
        print_json(result.to_dict())
    else:
        _SHOW[name](result)
    return result.exit_status


def _imported(name: str) -> Any:
    """Import a command's function. Its libraries make a million lasting objects, which the collector need never visit."""
    if f"imbtk.api.{name}" not in sys.modules:
        gc.disable()
        try:
            getattr(imbtk, name)
        finally:
            gc.freeze()
            gc.enable()
    return getattr(imbtk, name)


def settings(text: str) -> list[tuple[str, Any]]:
    """Parse `KEY=VALUE`, or several with commas or spaces between them."""
    return [(key, _value(value)) for key, value in pairs(text)]


def ranges(text: str) -> list[tuple[str, Any]]:
    """Parse `KEY=LOW..HIGH` or `KEY=A,B,C`."""
    return [
        (key, tuple(map(_value, v.split(".."))) if ".." in v else list(map(_value, v.split(","))))
        for key, v in pairs(text)
    ]


def choices(text: str) -> list[tuple[str, list[str]]]:
    """Parse `KIND=A,B,C`."""
    return [(key, [name.strip() for name in value.split(",") if name.strip()]) for key, value in pairs(text)]


def pairs(text: str) -> list[tuple[str, str]]:
    parts = [part.partition("=") for part in re.split(r"[,;\s]+(?=[\w.:-]+=)", text.strip())]
    if not all(key and equals and value for key, equals, value in parts):
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, got {text!r}")
    return [(key.strip(), value.strip()) for key, _, value in parts]


def _value(text: str) -> Any:
    from imbtk.runtime.storage import load_yaml

    try:
        return None if text.lower() == "none" else load_yaml(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"cannot read the value {text[:80]!r}: {error}") from error
