"""The examples of the README and the manual run as they are written, and print what the pages show.

`make test-manual` runs this file, and `make refresh-docs` runs it with `--rewrite`.
"""

import shutil
import tempfile
from pathlib import Path

import pytest

from imbtk.core import registry

from .printed import matches, rewritten
from .reader import EXAMPLE, ROOT, Reader

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture
def empty_folder(empty_store, monkeypatch):
    """Unlike pytest's own folders, this one can be given to PostgreSQL's user."""
    monkeypatch.setattr(registry, "_registered", {})
    with tempfile.TemporaryDirectory() as name:
        monkeypatch.chdir(name)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shutil.copy(empty_store, Path.cwd())}")
        yield
        monkeypatch.chdir(ROOT)


def check(page, reader, rewrite):
    """Run a page's examples, and compare or replace the output that it shows."""
    examples, stale = list(EXAMPLE.finditer(page.read_text())), []
    while rewrite and examples and examples[-1]["shown"] is None:
        examples.pop()
    with reader:
        for example in examples:
            printed = reader.run(example)
            if example["shown"] is None or matches(shown := example["shown"].splitlines(), printed):
                continue
            fresh = "".join(f"{line}\n" for line in rewritten(shown, printed))
            stale.append(
                f"{example['code']}--- {page.name} shows:\n{example['shown']}--- It prints:\n{fresh}"
            )
            if rewrite:
                start = example[0][: example.start("shown") - example.start()]
                page.write_text(page.read_text().replace(example[0], f"{start}{fresh}```\n", 1))
    if stale and not rewrite:
        pytest.fail("\n".join([*stale, f"To update it: make refresh-docs PAGE={page.name}"]), pytrace=False)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda p: p.name
)
def test_page(page, empty_folder, missing, pytestconfig):
    check(page, Reader(missing), pytestconfig.getoption("rewrite"))
