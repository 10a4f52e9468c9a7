"""The docstrings' examples run, the manual's commands parse, and its links lead somewhere. tests/manual runs the rest."""

import ast
import doctest
import pkgutil
import re
import shlex
from functools import partial
from pathlib import Path

import pytest
import yaml

import imbtk
from imbtk.cli import build_parser
from imbtk.core import registry
from imbtk.training.recipe import RecipeConfig, resolve_recipe

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
DOCUMENTED = ast.Module | ast.ClassDef | ast.FunctionDef
SOURCES = {
    module.name: Path(module.module_finder.path, module.name.rpartition(".")[2] + ".py")
    for module in pkgutil.walk_packages(imbtk.__path__, "imbtk.")
    if not module.ispkg
}


@pytest.fixture(autouse=True)
def registrations_end_with_the_test(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, path in SOURCES.items() if ">>>" in path.read_text()])
def test_docstring_examples_run(name, monkeypatch):
    if name != "imbtk.api.train":
        # The other examples train only to have a model, which the control and the report do not change.
        monkeypatch.setattr(imbtk, "train", partial(imbtk.train, control=False, report=False))
    # A public class names its public module, where doctest would not look for it.
    found = [node for node in ast.walk(ast.parse(SOURCES[name].read_text())) if isinstance(node, DOCUMENTED)]
    texts = [text for node in found if ">>>" in (text := ast.get_docstring(node) or "")]
    examples = [doctest.DocTestParser().get_doctest(text, {}, name, None, 0) for text in texts]
    assert examples and not any(doctest.DocTestRunner().run(example).failed for example in examples)


def test_commands_parse():
    lines = [
        line
        for page in PAGES
        for block in blocks(page, "sh")
        for line in block.replace("\\\n", "").splitlines()
    ]
    commands = [
        shlex.split(line.removesuffix("&"), comments=True)[1:] for line in lines if line.startswith("imbtk ")
    ]
    assert len(commands) > 20 and all(build_parser().parse_args(command).run for command in commands)


def test_the_recipe_in_the_manual_is_valid():
    (text,) = blocks(ROOT / "docs" / "training.md", "yaml")
    assert resolve_recipe(RecipeConfig.read(yaml.safe_load(text))).start()["ensembler.n_estimators"] == 12


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}
