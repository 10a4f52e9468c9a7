"""Options that several commands share. One that is not given is left to the workflow's own default."""

import argparse
import re
from typing import Any

_READ = (
    "encoding",
    "separator",
    "decimal",
    "header_line",
    "skip_lines",
    "sheet",
    "date_order",
    "keep_case",
    "categorical",
)


def add_flag(parser: Any, name: str, help: str) -> None:
    parser.add_argument(name, action="store_true", help=help)


def add_read_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the file").add_argument
    add("--encoding", metavar="NAME", help="of a text file that is not UTF-8, such as cp1252")
    add("--separator", metavar="CHAR", help="found unless given; 'tab' for tabs")
    add("--decimal", metavar="CHAR", help="the decimal mark, where the values leave it open")
    add("--date-order", choices=["dmy", "mdy"], help="where the dates leave it open")
    add("--header-line", type=int, metavar="N", help="the line with the column names")
    add(
        "--skip-line",
        type=int,
        metavar="N",
        action="append",
        dest="skip_lines",
        help="such as totals; repeatable",
    )
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--keep-case", metavar="COL", action="append", help="keep codes that differ only in case apart")
    add(
        "--categorical", metavar="COL", action="append", help="read as categories, even if numeric or id-like"
    )


def read_options(args: argparse.Namespace) -> dict[str, Any]:
    return given(args, *_READ)


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def settings(text: str) -> list[tuple[str, Any]]:
    """`KEY=VALUE`, or several with commas or spaces between them."""
    return [(key, _value(value)) for key, value in _pairs(text)]


def ranges(text: str) -> list[tuple[str, Any]]:
    """`KEY=LOW..HIGH` or `KEY=A,B,C`."""
    return [
        (
            key,
            tuple(map(_value, value.split(".."))) if ".." in value else [_value(v) for v in value.split(",")],
        )
        for key, value in _pairs(text)
    ]


def choices(text: str) -> list[tuple[str, list[str]]]:
    """`KIND=A,B,C`."""
    return [(key, [name.strip() for name in value.split(",") if name.strip()]) for key, value in _pairs(text)]


def _pairs(text: str) -> list[tuple[str, str]]:
    parts = [part.partition("=") for part in re.split(r"[,;\s]+(?=[\w.:-]+=)", text.strip())]
    if not all(key and equals and value for key, equals, value in parts):
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, got {text!r}")
    return [(key.strip(), value.strip()) for key, _, value in parts]


def _value(text: str) -> Any:
    from imbtk.storage import load_yaml

    try:
        return None if text.lower() == "none" else load_yaml(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"cannot read the value {text!r}") from error
