"""imbtk works when it is installed as docs/installing.md says, away from its repository."""

import os
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PIP = (sys.executable, "-m", "pip")
LOAD = """
import imbtk
print(imbtk.__file__)
print(len(imbtk.load_model("models:/fraud@challenger").predict_frame("demo.csv")))
"""


def run(*command, **options):
    settings = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, env=settings, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_of(package):
    return {path.relative_to(package) for path in package.rglob("*.*") if "__pycache__" not in path.parts}


def from_wheel(source):
    run(*PIP, "wheel", "--no-deps", ".", cwd=source)
    return next(source.glob("imbtk-*.whl"))


def from_git(source):
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "commit",
        "-m",
        "Copy",
        cwd=source,
    )
    return f"git+{source.as_uri()}"


@pytest.mark.system
@pytest.mark.parametrize(
    ("requirement", "options"),
    # The default method compiles its kernels in each new place, so only one of the two uses it.
    [(from_wheel, []), (from_git, ["--ensembler=single", "--learner=logistic", "--no-report"])],
    ids=["wheel", "git"],
)
def test_an_installed_copy_trains_logs_and_loads_a_model(requirement, options, tmp_path):
    source, programs = tmp_path / "source", tmp_path / "env" / "bin"
    shutil.copytree(ROOT / "imbtk", source / "imbtk", ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / file, source)
    venv.create(programs.parent, symlinks=True)
    (packages,) = programs.parent.glob("lib/python*/site-packages")
    run(*PIP, "--python", programs / "python", "install", "--no-deps", requirement(source))
    assert files_of(packages / "imbtk") == files_of(ROOT / "imbtk")
    shutil.rmtree(source)

    # This lends it the installed libraries, but not the editable imbtk, which only a .pth file there can find.
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
    run(programs / "imbtk", "demo", "demo.csv", "--rows=600")
    run(programs / "imbtk", "train", "demo.csv", "--target=fraud", "--trials=0", "--register=fraud", *options)
    assert run(programs / "python", "-c", LOAD).splitlines() == [
        str(packages / "imbtk" / "__init__.py"),
        "600",
    ]
