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
from tempfile import TemporaryDirectory

from imbtk.cli import build_parser, main, own_the_process
from imbtk.cli._output import fail
from imbtk.errors import ImbtkError

_SWITCHES = ("json", "refit", "worklist", "dry-run", "allow-new-columns", "keep-seen-rows")


def command_line(arguments: Sequence[str]) -> list[str]:
    first_option = next((i for i, word in enumerate(arguments) if word.startswith("--")), len(arguments))
    words, pairs = list(arguments[:first_option]), arguments[first_option:]
    for key, value in zip(pairs[::2], pairs[1::2], strict=True):
        name = key.removeprefix("--").replace("_", "-")
        if name == "options":
            words += shlex.split(value)
        elif (name in _SWITCHES or name.startswith("no-")) and value.lower() in (
            "true",
            "false",
            "yes",
            "no",
            "1",
            "0",
        ):
            words += [f"--{name}"] * (value.lower() in ("true", "yes", "1"))
        elif value:
            words.append(f"--{name}={value}")
    return words


def run(words: list[str]) -> int:
    """Run a command. Remote data is downloaded by MLflow, unless workers read it or it is plain S3."""
    args = build_parser().parse_args(words)
    on_s3 = args.data.startswith("s3://") and not os.environ.get("MLFLOW_S3_ENDPOINT_URL")
    in_place = args.query or args.table or on_s3 or getattr(args, "scheduler", None)
    if in_place or not re.match(r"[A-Za-z][\w+-]+:/", args.data):
        return main(words)
    from imbtk.tracking import download_data

    with TemporaryDirectory() as folder:
        try:
            local = str(download_data(args.data, folder))
        except ImbtkError as error:
            fail(str(error))
            return 2
        return main(
            [{args.data: local, f"--data={args.data}": f"--data={local}"}.get(word, word) for word in words]
        )


if __name__ == "__main__":
    own_the_process()
    os.chdir(sys.argv[1])
    raise SystemExit(run(command_line(sys.argv[2:])))
