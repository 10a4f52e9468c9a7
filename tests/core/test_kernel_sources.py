"""Numba's cache must not outlive a change to any file that a kernel is made from."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import imbtk
from imbtk.core.kernel_sources import kernel_files

PACKAGE = Path(imbtk.__file__).parent


def test_every_file_with_compiled_code_is_in_the_digest():
    marks = re.compile(r"^\s*(@(compiled|inner)\b|from numba|import numba)", re.MULTILINE)
    found = {file for file in PACKAGE.rglob("*.py") if marks.search(file.read_text())}
    assert len(found) > 5 and found <= set(kernel_files())


@pytest.mark.system
def test_a_change_to_an_inlined_file_is_compiled(monkeypatch):
    shutil.copytree(PACKAGE / "core", "imbtk/core", ignore=shutil.ignore_patterns("__pycache__"))
    (kernels := Path("imbtk/components/trees")).mkdir(parents=True)
    Path("imbtk/__init__.py").touch()
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    head = "from imbtk.core.compiler import compiled, inner\n"
    (kernels / "_growth.py").write_text(
        f"{head}from ._splits import split\n@compiled\ndef grow(): return split()"
    )

    def answer_and_hits(value):
        (kernels / "_splits.py").write_text(f"{head}@inner\ndef split(): return {value}")
        code = "from imbtk.components.trees._growth import grow; print(grow(), len(grow.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-c", code], text=True).strip()

    assert [answer_and_hits(value) for value in (1, 1, 2)] == ["1 0", "1 1", "2 0"]
