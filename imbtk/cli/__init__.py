"""The command line: it parses arguments and prints. Each command imports its workflow only when it runs."""

import argparse
import atexit
import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from typing import Any

from imbtk.cli import _options, _plugins
from imbtk.cli._output import fail, warn
from imbtk.core.errors import ImbtkError, ImbtkWarning, InputError


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 0, or 2 for bad input, 3 for a refusal or an alert, and 1 otherwise."""
    if argv is None:
        own_the_process()
    args = build_parser().parse_args(argv)
    for name, value in _QUIET_MLFLOW.items():
        os.environ.setdefault(name, value)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the run is marked as interrupted
    try:
        with warnings.catch_warnings(action="ignore"):
            warnings.simplefilter("default", ImbtkWarning)
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            return args.run(args) or 0
    except ImbtkError as error:
        fail(str(error))
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt as interrupt:
        fail(" ".join(["Interrupted.", *getattr(interrupt, "__notes__", ())]))
    except BrokenPipeError:  # as with `imbtk predict ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        fail(str(error))
    return 1


def own_the_process() -> None:
    """Run the garbage collector less often. Its walks over imported objects can take a quarter of a short run."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="imbtk",
        description="Tuned, calibrated and tracked classifiers for tables in which one class is rare.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    _options.add_commands(commands)
    _plugins.add_commands(commands)
    return parser


class _Version(argparse.Action):
    """Looks the version up only when asked, since that takes longer than all the rest of `--help`."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        import imbtk

        print(f"imbtk {imbtk.__version__}")
        parser.exit()


_QUIET_MLFLOW = {
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
