import logging
import shutil
import tempfile
from functools import partial
from pathlib import Path

import mlflow
import pytest

from imbtk.core import registry

from .printed import matches, rewritten
from .reader import EXAMPLE


def pytest_addoption(parser):
    parser.addoption("--rewrite", action="store_true", help="write what the examples print into the pages")


@pytest.fixture
def check_page(empty_store, monkeypatch, pytestconfig):
    """Call it with a page and a `Reader`. Unlike pytest's own folders, its folder can be given to PostgreSQL's user."""
    monkeypatch.setattr(registry, "_registered", {})
    # The command does this before it imports MLflow, which is already imported here.
    logging.getLogger(mlflow.__name__).setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as name, monkeypatch.context() as patch:
        patch.chdir(name)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shutil.copy(empty_store, Path.cwd())}")
        yield partial(_check, rewrite=pytestconfig.getoption("rewrite"))


def _check(page, reader, rewrite):
    """Run a page's examples, and compare or replace the output that it shows."""
    examples, stale = list(EXAMPLE.finditer(page.read_text())), []
    last = max(
        (number for number, example in enumerate(examples) if example["shown"] is not None), default=-1
    )
    with reader:
        for number, example in enumerate(examples[: last + 1] if rewrite else examples):
            printed = reader.run(example)
            if example["shown"] is None or matches(shown := example["shown"].splitlines(), printed):
                continue
            fresh = "".join(f"{line}\n" for line in rewritten(shown, printed))
            stale.append(
                f"{example['code']}--- {page.name} shows:\n{example['shown']}--- It prints:\n{fresh}"
            )
            if rewrite:
                text = page.read_text()
                start, end = list(EXAMPLE.finditer(text))[number].span("shown")
                page.write_text(text[:start] + fresh + text[end:])
    if stale and not rewrite:
        pytest.fail("\n".join([*stale, f"To update it: make refresh-docs PAGE={page.stem}"]), pytrace=False)
