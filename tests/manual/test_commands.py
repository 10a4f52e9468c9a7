"""Runs the shell commands of the README and the manual as they are written. `make test-manual` runs this file.

Only ports are changed, to free ones. A page of plain imbtk commands runs in this process, which spares the
imports; any other runs in bash, in a virtual environment of its own on top of this one.
"""

import contextlib
import os
import re
import shlex
import shutil
import signal
import site
import socket
import subprocess
import tempfile
import venv
from pathlib import Path

import pandas as pd
import pytest

import imbtk
from imbtk.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
#: What is not run here, and why.
ELSEWHERE = {
    r"make ": "It sets up and runs the tests.",
    r"\. \.venv/bin/activate|pip install \"\.\[": "`make install` has done it.",
    r"python benchmarks/": "It takes from minutes to hours.",
}
#: tests/test_lifecycle.py runs it, and also checks what it prints.
OWN_TEST = "lifecycle.md"
_PLAIN = re.compile(r"imbtk (?!serve)(\"[^\"$`]*\"|[^\"&|<>;$*`])*")


def commands(page):
    text = "".join(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))
    lines = text.replace("\\\n", "").splitlines()
    return [line for line in lines if line and not re.match("|".join(ELSEWHERE), line)]


def demo():
    """What `make run` leaves."""
    imbtk.demo_table(raw=True).to_csv("demo.csv", index=False)


def champion():
    """A registered model, for the pages that begin with one, and later rows with their labels apart."""
    for name, seed, start in (("demo.csv", 0, "2024-01-01"), ("new.csv", 1, "2024-02-01")):
        table = imbtk.demo_table(seed=seed)
        table["payment_id"] = [f"P{seed}{row:05}" for row in range(len(table))]
        table.assign(paid=pd.date_range(start, periods=len(table), freq="20min")).to_csv(name, index=False)
    table[["payment_id", "fraud"]].to_csv("outcomes.csv", index=False)
    quick = {"trials": 0, "control": False, "report": False}
    imbtk.train("demo.csv", "fraud", id="payment_id", time="paid", register="fraud", **quick)
    assert imbtk.promote("fraud", 1, "new.csv", require="recall>=0.1").outcome == "promoted"
    pd.read_csv("new.csv").drop(columns="fraud").to_csv("new.csv", index=False)


def challenger():
    demo()
    imbtk.train("demo.csv", "fraud", register="fraud", trials=0, control=False, report=False)


def kinds():
    """The page's own Python writes its table."""
    exec(
        re.findall(
            r"^```python\n(.*?)^```", (ROOT / "docs/multiclass.md").read_text(), re.DOTALL | re.MULTILINE
        )[0],
        {},
    )


BEFORE = {
    "multiclass.md": kinds,
    "README.md": demo,
    "monitoring.md": champion,
    "onnx.md": champion,
    "reasons.md": challenger,
}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page) and page.name != OWN_TEST], ids=lambda page: page.name
)
def test_the_commands_of_a_page_succeed(page, missing, capsys):
    lines = commands(page)
    BEFORE.get(page.name, lambda: None)()
    if not all(map(_PLAIN.fullmatch, lines)):
        return in_bash("\n".join(lines), missing)
    for line in lines:
        status = main(shlex.split(line, comments=True)[1:])
        # An alert is an answer too, and the rows here are not the page's own.
        assert status in ((0, 3) if line.startswith("imbtk monitor") else (0,)), (line, capsys.readouterr())


def in_bash(script, missing):
    for port in set(re.findall(r"(?:127\.0\.0\.1:|-p |--port )(\d{4})\b", script)):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            script = re.sub(rf"\b{port}\b", str(probe.getsockname()[1]), script)
    # A reader leaves a server in one terminal, goes on in another, and stops it before starting the next.
    serve = re.compile(r"^(?:mlflow models serve .* -p|imbtk serve .* --port) (\d+)\b.*$", re.MULTILINE)
    script = serve.sub(lambda line: f"serve {line[1]} {line[0]}", script)
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile("w+") as log:
        folder = Path(name)
        for file in ("MLproject", "conda.yaml"):
            shutil.copy(ROOT / file, folder)
        programs = environment(folder / ".venv")
        if "pg_ctl" in script:
            add_postgres(programs, folder, missing)
        settings = {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "TMPDIR": name}
        process = subprocess.Popen(
            ["bash", "-euxo", "pipefail", "-c", _PRELUDE + script],
            cwd=folder,
            env=os.environ | settings,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            process.wait()
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        log.seek(0)
        assert process.returncode == 0, log.read()[-8000:]


_PRELUDE = """
server=
stop_server() { [ -z "$server" ] || kill -KILL -- "-$server"; server=; }
serve() {
    stop_server
    setsid "${@:2}" &
    server=$!
    until curl -s "http://127.0.0.1:$1/health"; do kill -0 "$server"; sleep 1; done
}
curl() { command curl --fail "$@"; }
finish() {
    stop_server
    for pid in */postmaster.pid; do [ ! -e "$pid" ] || pg_ctl -D "${pid%/*}" stop -m immediate; done
}
trap finish EXIT
"""


def environment(folder):
    """It sees this environment's packages, and keeps what a page installs to itself. Gives its programs' folder."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "outer.pth").write_text(
        "".join(f"import site; site.addsitedir({p!r})\n" for p in site.getsitepackages())
    )
    for program in ("imbtk", "mlflow", "dask", "pip"):
        write_program(folder / "bin" / program, [folder / "bin" / "python", "-m", program])
    return folder / "bin"


def add_postgres(programs, folder, missing):
    found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    if not found:
        missing("PostgreSQL")
    user = ["runuser", "-u", "postgres", "--"] if os.geteuid() == 0 else []  # it refuses to run as root
    if user:
        shutil.chown(folder, "postgres")
    for program in ("initdb", "pg_ctl"):
        write_program(programs / program, [*user, Path(found).with_name(program)])


def write_program(path, command):
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)
