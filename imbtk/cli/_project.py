"""What MLproject runs: `python -m imbtk.cli._project CALLER_DIRECTORY COMMAND ...`.

`mlflow run` starts in the project's folder, and passes each `-P key=value` on as `--key value`. This
returns to the caller's folder, so that relative paths mean what they did there, and turns those pairs
into the command's own options.
"""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from glob import escape, glob
from tempfile import TemporaryDirectory

from imbtk.api.commands import COMMANDS
from imbtk.cli import build_parser, main, own_the_process
from imbtk.cli._output import fail
from imbtk.core.errors import ImbtkError

_URI = re.compile(r"[A-Za-z][\w+-]+:/")
_SWITCHES = {"--json"} | {
    o.flag for command in COMMANDS.values() for o in command.options if o.type == "bool"
}
_ANSWERS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def command_line(arguments: Sequence[str]) -> list[str]:
    first_option = next((i for i, word in enumerate(arguments) if word.startswith("--")), len(arguments))
    words, pairs = list(arguments[:first_option]), arguments[first_option:]
    for key, value in zip(pairs[::2], pairs[1::2], strict=True):
        name = key.removeprefix("--").replace("_", "-")
        if name == "options":
            words += shlex.split(value)
        elif f"--{name}" in _SWITCHES and value.lower() in _ANSWERS:
            words += [f"--{name}"] * _ANSWERS[value.lower()]
        elif value:
            words.append(f"--{name}={value}")
    return words


def tables(text: str) -> list[str]:
    """The `data` of `compare`: one table, or several as a shell would take them, with patterns such as *.csv."""
    try:
        words = shlex.split(text)
    except ValueError:
        return [text]
    if _paths(text) or not all(_URI.match(word) or _paths(word) for word in words[1:]):
        words = [text]
    return [path for word in words for path in _paths(word) or [word]]


def _paths(pattern: str) -> list[str]:
    """A name that exists is taken as it is. `Path.glob` would refuse a pattern that is absolute."""
    return glob(escape(pattern)) or sorted(glob(pattern))  # noqa: PTH207


def run(words: list[str]) -> int:
    """Run a command. Remote data is downloaded by MLflow, unless workers read it or it is plain S3."""
    if words[0] == "compare":
        words = ["compare", *tables(words[1]), *words[2:]]
    args = build_parser().parse_args(words)
    in_place = args.query or args.table or getattr(args, "scheduler", None)
    plain_s3 = not os.environ.get("MLFLOW_S3_ENDPOINT_URL")
    sources = [] if in_place or not args.data else args.data if isinstance(args.data, list) else [args.data]
    remote = [
        source
        for source in sources
        if _URI.match(source) and "#" not in source and not (plain_s3 and source.startswith("s3://"))
    ]
    if not remote:
        return main(words)
    from imbtk.tracking import download_data

    with ExitStack() as stack:
        copies: dict[str, str] = {}
        for source in remote:
            try:
                local = str(download_data(source, stack.enter_context(TemporaryDirectory())))
            except ImbtkError as error:
                fail(str(error))
                return 2
            copies |= {source: local, f"--data={source}": f"--data={local}"}
        return main([copies.get(word, word) for word in words])


if __name__ == "__main__":
    own_the_process()
    os.chdir(sys.argv[1])
    raise SystemExit(run(command_line(sys.argv[2:])))
