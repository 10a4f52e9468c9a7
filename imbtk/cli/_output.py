"""Prints lines, tables and progress. The user's text is never interpreted as markup."""

import ast
import json
import math
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from datetime import timedelta
from textwrap import indent
from time import monotonic
from typing import Any

from imbtk.api.commands import COMMANDS
from imbtk.core.errors import OPTION, redacted

_QUIET_SECONDS = 5
#: A log names the time that is left only if it is longer than this.
_LONG_SECONDS = 120
_warned: set[str] = set()
_RENAMED = {
    option.name: option.spelling
    for command in COMMANDS.values()
    for option in command.options
    if option.spelling and option.type != "bool"
}


def say(text: str = "") -> None:
    print(_printable(text))


def with_code(text: str) -> str:
    """Append the code of a note or a warning. The message of a Python warning has its code already."""
    return f"{text} [{code}]" if (code := getattr(text, "code", None)) else text


def warn(message: str) -> None:
    """Print a warning on standard error, unless it was printed before."""
    message = with_code(message)
    if message not in _warned:
        _warned.add(message)
        print(f"Warning: {_printable(message)}", file=sys.stderr)


def fail(message: str) -> None:
    print(f"imbtk: {_printable(redacted(message))}", file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(_spelled(value), indent=2))


def _spelled(value: Any, key: str = "") -> Any:
    """Write options as flags in those fields of a result that are messages."""
    if isinstance(value, dict):
        return {name: _spelled(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_spelled(item, key) for item in value]
    return (
        with_flags(value)
        if isinstance(value, str) and key in ("notes", "warnings", "detail", "error")
        else value
    )


def show_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a table whose columns are as wide as their content, so that nothing is cut or wrapped."""
    from tabulate import tabulate

    lines = [[with_flags(str(cell)) for cell in row] for row in rows]
    say(indent(tabulate(lines, header, tablefmt="plain", disable_numparse=True), "  "))


def show_periods(header: Sequence[str], rows: Sequence[Sequence[Any]], most: int) -> None:
    show_table(header, rows[-most:])
    if len(rows) > most:
        say(f"  These are the last {most} of {len(rows):,} periods.")


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Show a bar on standard error, or an occasional line if that is a log. What libraries print goes there too."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (
        "{task.description}",
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        "{task.fields[left]}",
    )
    with (
        redirect_stdout(sys.stderr),
        Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar,
    ):
        task, begun = bar.add_task("Reading", total=None, left=""), ("", 0, 0.0)

        def update(stage: str, done: int, total: int) -> None:
            nonlocal begun
            if stage != begun[0] or done <= begun[1]:
                begun = stage, done, monotonic()
            # From the mean pace of this stage. A resumed run begins with steps that took no time.
            seconds = (monotonic() - begun[2]) * (total - done) / (done - begun[1] or math.inf)
            left = f"about {timedelta(seconds=round(seconds))} left" if seconds >= 1 else ""
            bar.update(task, description=stage, completed=done, total=total, left=left)
            is_long, is_due = seconds > _LONG_SECONDS, done == total or done % max(1, total // 5) == 0
            if not console.is_terminal and done and is_due and (is_long or stage != "Fitting"):
                print(f"{stage}: {done}/{total}" + f", {left}" * is_long, file=sys.stderr)

        yield update


class RowCounter:
    """Shows the number of rows on standard error, once a job has run for a while.

    Unlike `progress_bar`, it leaves standard output to the rows, and a short job imports nothing for it.
    """

    def __init__(self) -> None:
        self.stage, self.last = "", (0, 0)
        self._due, self._width = 0.0, 0

    def __call__(self, stage: str, done: int, total: int) -> None:
        self.stage, self.last = stage, (done, total)
        self._due = self._due or monotonic() + _QUIET_SECONDS  # finding the model is not part of the job
        if total or monotonic() < self._due:
            return
        line = f"{stage} {done:,} rows"
        if sys.stderr.isatty():
            # The cursor goes back, so that a warning or a row is written over the line.
            print(line.ljust(self._width), end="\r", file=sys.stderr, flush=True)
            self._width = max(self._width, len(line))
        else:
            print(line, file=sys.stderr)
            self._due = monotonic() + _QUIET_SECONDS

    def __enter__(self) -> "RowCounter":
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            print(" " * self._width, end="\r", file=sys.stderr, flush=True)


def _printable(text: str) -> str:
    """Replace control characters, and those that the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    return (
        re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", with_flags(text))
        .encode(encoding, "replace")
        .decode(encoding)
    )


def measure_and_sign(measure: str) -> tuple[str, int]:
    """The printed name of an objective's measure, and the factor for its values. Results hold a cost as a negative."""
    return ("cost per row", -1) if measure == "minus the cost per row" else (measure, 1)


def figure(value: float | None, sign: int = 1) -> str:
    if value is None or value != value:
        return "-"
    value = round(sign * value, 12) + 0.0  # neither a rounding error such as 6e-33, nor -0.0
    return f"{value:#.2g}" if 0 < abs(value) < 0.01 else f"{value:.3f}"


def span(ends: list[float], sign: int = 1) -> str:
    low, high = (figure(end, sign) for end in ends[::sign])
    return "-" if low == high == "-" else f"{low} to {high}"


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
