"""Runs the examples of a page in order, as a reader would. Only the ports are changed, to free ones.

Python, and plain imbtk commands, run in this process, which spares the imports. Other commands run in one bash, in a
virtual environment of its own on top of this one.
"""

import contextlib
import io
import os
import re
import shlex
import shutil
import signal
import site
import socket
import subprocess
import venv
from functools import cached_property
from pathlib import Path

from imbtk.cli import _output, main

ROOT = Path(__file__).parents[2]
#: An example, and the output that the page shows right after it, if any.
EXAMPLE = re.compile(
    r"^```(?P<language>sh|python)\n(?P<code>.*?)^```\n(?:\n*```text\n(?P<shown>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)
#: What is not run here, and why.
ELSEWHERE = {
    r"make (?!run)": "It sets up and runs the tests.",
    r"\. \.venv/bin/activate|pip install \"\.\[": "`make install` has done it.",
    r"python benchmarks/": "It takes from minutes to hours.",
}
_PLAIN = re.compile(r"imbtk (?!serve)(\"[^\"$`]*\"|'[^']*'|[^\"'&|<>;$*`])*")
#: After one of these, imbtk in the shell is no longer the same as imbtk in this process.
_CHANGES_THE_SHELL = re.compile(
    r"pip install|cd |\. |export (?!MLFLOW_TRACKING_URI=\"sqlite:///\$PWD/mlflow.db)"
)
_SERVER = re.compile(r"(?:mlflow (?:models serve|ui) .*(?:-p|--port)|imbtk serve .*--port) (\d+)")
_PORT = re.compile(r"(127\.0\.0\.1:|-p |--port |port=)(\d{4,5})\b")
#: A terminal shows a bar in place of these lines, and removes it at the end.
_PROGRESS = re.compile(r"[^:]+: \d+/\d+(?:[ ,].*)?")
_PRELUDE = """
set -o pipefail
server=
stop_server() { [ -z "$server" ] || { kill -KILL -- "-$server"; wait "$server"; } 2>/dev/null; server=; }
# A reader leaves a server in one terminal, goes on in another, and stops it before starting the next.
serve() {
    stop_server
    setsid "${@:2}" &
    server=$!
    until command curl -so /dev/null "http://127.0.0.1:$1/health"; do kill -0 "$server" || return; sleep 1; done
}
curl() { command curl --silent --show-error --fail-with-body --write-out '\\n' "$@"; }
make() { command make --silent --no-print-directory --old-file .venv/.installed "$@"; }
finish() {
    stop_server
    for pid in */postmaster.pid; do [ ! -e "$pid" ] || pg_ctl -D "${pid%/*}" stop -m immediate; done
}
trap finish EXIT
"""


def commands(code):
    """Split a block of shell code into whole commands, each of which may span lines."""
    command = ""
    for line in code.replace("\\\n", "").splitlines(keepends=True):
        command += line
        if not subprocess.run(["bash", "-n"], input=command, capture_output=True, text=True).stderr:
            if command.strip() and not re.match("|".join([*ELSEWHERE, "#"]), command):
                yield command.strip()
            command = ""
    assert not command, f"This command is not complete: {command}"


class Reader(contextlib.ExitStack):
    """Works in the current folder. `missing` is called with the name of a program that is not installed."""

    def __init__(self, missing):
        super().__init__()
        self.folder, self.missing = Path.cwd(), missing
        self.ports, self.names, self.only_in_bash = {}, {"__name__": "__main__"}, False

    def run(self, example):
        """Run one match of `EXAMPLE`, and give the lines that it printed."""
        code = _PORT.sub(lambda found: found[1] + self.port(found[2]), example["code"])
        if example["language"] == "python":
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(compile(code, "<the page>", "exec"), self.names)
            text = output.getvalue()
        else:
            text = "".join(map(self.command, commands(code)))
        for written, used in self.ports.items():
            text = text.replace(f":{used}", f":{written}")
        lines = text.replace(str(self.folder), "/...").strip("\n").splitlines()
        return [line.rstrip() for line in lines if not _PROGRESS.fullmatch(line)]

    def port(self, written):
        if written not in self.ports:
            with socket.create_server(("127.0.0.1", 0)) as probe:
                self.ports[written] = str(probe.getsockname()[1])
        return self.ports[written]

    def command(self, command):
        self.only_in_bash |= bool(_CHANGES_THE_SHELL.match(command))
        plain = _PLAIN.fullmatch(command) and not self.only_in_bash
        status, text = self._in_this_process(command) if plain else self._in_bash(command)
        expected = re.search(r"# exits with (\d)", command)
        assert status == (int(expected[1]) if expected else 0), (
            f"{command}\nexited with {status}:\n{text[-8000:]}"
        )
        return text

    def _in_this_process(self, command):
        _output._warned.clear()
        output = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
            try:
                status = main(shlex.split(command, comments=True)[1:])
            except SystemExit as stop:
                status = stop.code
        return status, output.buffer.getvalue().decode()

    def _in_bash(self, command):
        shell = self._bash
        if server := _SERVER.match(command):
            command = f"serve {server[1]} {command.removesuffix('&')}"
        if re.match("initdb|pg_ctl", command):
            self._add_postgres()
        output = self.folder / ".output"
        output.unlink(missing_ok=True)  # a command in the background goes on writing to the old file
        print(
            f"{{ {command}\n}} </dev/null >{shlex.quote(str(output))} 2>&1; echo $?",
            file=shell.stdin,
            flush=True,
        )
        return int(shell.stdout.readline()), output.read_text()

    @cached_property
    def _bash(self):
        for program in ("curl", "make"):
            if not shutil.which(program):
                self.missing(program)
        for file in ("MLproject", "conda.yaml", "Makefile"):
            shutil.copy(ROOT / file, self.folder)
        programs = _environment(self.folder / ".venv")
        settings = os.environ | {
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
            "TMPDIR": str(self.folder),
        }
        for name in ("MLFLOW_TRACKING_URI", "MAKEFLAGS"):
            settings.pop(name, None)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        shell = subprocess.Popen(["bash"], env=settings, start_new_session=True, **pipes)
        self.callback(_close, shell)
        shell.stdin.write(_PRELUDE)
        return shell

    def _add_postgres(self):
        found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
        if not found:
            self.missing("PostgreSQL")
        user = ["runuser", "-u", "postgres", "--"] if os.geteuid() == 0 else []  # it refuses to run as root
        if user:
            shutil.chown(self.folder, "postgres")
        for program in ("initdb", "pg_ctl"):
            _write_program(self.folder / ".venv/bin" / program, [*user, Path(found).with_name(program)])


def _close(shell):
    shell.stdin.close()
    with contextlib.suppress(subprocess.TimeoutExpired):
        shell.wait(30)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(shell.pid, signal.SIGKILL)


def _environment(folder):
    """Make an environment that sees this one's packages, and keeps what a page installs. Give its programs' folder."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "outer.pth").write_text(
        "".join(f"import site; site.addsitedir({p!r})\n" for p in site.getsitepackages())
    )
    for program in ("imbtk", "mlflow", "dask", "pip"):
        _write_program(folder / "bin" / program, [folder / "bin" / "python", "-m", program])
    return folder / "bin"


def _write_program(path, command):
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)
