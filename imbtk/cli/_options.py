"""Options that several commands share. One that is not given is left to the workflow's own default."""

import argparse
import pkgutil
import re
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from imbtk.cli._output import print_json, progress_bar
from imbtk.components.compiling import compiling_ahead


def add_command(
    commands: Any, name: str, help: str, workflow: str, show: Callable[[Any], None]
) -> argparse.ArgumentParser:
    """A command whose options are the arguments of `workflow`, given as module:function, and whose result is shown."""

    def run(args: argparse.Namespace) -> int:
        fits = name in ("train", "retrain", "compare")
        with (
            compiling_ahead() if fits and args.jobs != 1 else nullcontext(),
            progress_bar() if fits else nullcontext() as progress,
        ):
            function = pkgutil.resolve_name(f"imbtk.api.{workflow}")
            result = function(**arguments(args), **({"progress": progress} if progress else {}))
        if args.json:
            print_json(result.to_dict())
        else:
            show(result)
        return result.exit_status

    parser = commands.add_parser(name, help=help)
    add_flag(parser, "--json", "print one JSON object, and nothing else, on standard output")
    parser.set_defaults(run=run)
    return parser


def arguments(args: argparse.Namespace) -> dict[str, Any]:
    given = {
        name: value for name, value in vars(args).items() if value is not None and name not in ("run", "json")
    }
    for name in {"pinned", "search", "vary", "encoders"} & set(given):
        given[name] = dict(pair for several in given[name] for pair in several)
    return given


def add_flag(parser: Any, name: str, help: str) -> None:
    parser.add_argument(name, action="store_true", help=help)


def add_scheduler(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask cluster, whose workers read the data")


def add_read_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the data").add_argument
    add("--table", metavar="NAME", help="of the database whose URL is the data")
    add("--query", metavar="SQL", help="gives the rows of that database")
    add("--encoding", metavar="NAME", help="of a text file that is not UTF-8, such as cp1252")
    add("--separator", metavar="CHAR", help="found unless given; 'tab' for tabs")
    add("--decimal", metavar="CHAR", help="the decimal mark, where the values leave it open")
    add("--date-order", choices=["dmy", "mdy"], help="where the dates leave it open")
    add("--header-line", type=int, metavar="N", help="the line with the column names")
    add("--no-header", action="store_true", default=None, help="the first line is data")
    add("--skip-line", type=int, metavar="N", action="append", dest="skip_lines", help="such as totals")
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--keep-case", metavar="COL", action="append", help="keep codes that differ only in case apart")
    add(
        "--categorical", metavar="COL", action="append", help="read as categories, even if numeric or id-like"
    )


def settings(text: str) -> list[tuple[str, Any]]:
    """`KEY=VALUE`, or several with commas or spaces between them."""
    return [(key, _value(value)) for key, value in pairs(text)]


def ranges(text: str) -> list[tuple[str, Any]]:
    """`KEY=LOW..HIGH` or `KEY=A,B,C`."""
    return [
        (key, tuple(map(_value, v.split(".."))) if ".." in v else list(map(_value, v.split(","))))
        for key, v in pairs(text)
    ]


def choices(text: str) -> list[tuple[str, list[str]]]:
    """`KIND=A,B,C`."""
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
