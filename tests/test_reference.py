"""The generated reference is up to date, and has every option and every public name with its default."""

import inspect
import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest

import imbtk
from imbtk.api.commands import COMMANDS, REQUIRED

DOCS = Path(__file__).parent.parent / "docs"
MODULES = ["imbtk", *(f"imbtk.{name}" for name in dir(imbtk) if name not in imbtk.__all__)]


def sections(page, level):
    _, *parts = re.split(rf"^{level} (.*)\n", (DOCS / page).read_text(), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def row_of(name, section, others):
    """Find the cells that describe an option, also where the section refers to another one for it."""
    own = re.search(rf"^\| ((?:`\w+`, )*`{re.escape(name)}[` ].*) \|$", section, re.MULTILINE)
    if own:
        return re.split(r" (?<!\\)\| ?", own[1])
    elsewhere = re.search(rf"as for \[`(\w+)`\].*`{re.escape(name)}`", section)
    assert elsewhere, f"{name} is not described"
    return row_of(name, others.get(elsewhere[1]) or others[f"imbtk.{elsewhere[1]}"], {})


@pytest.mark.parametrize("page", ["commands.md", "python.md"])
def test_the_page_is_up_to_date(page):
    fresh = runpy.run_path(str(DOCS / "sphinx" / "reference.py"))["PAGES"][page]()
    assert (DOCS / page).read_text().splitlines() == fresh.splitlines(), (
        "Run `python docs/sphinx/reference.py`."
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_has_its_default_and_a_description(command):
    page = sections("commands.md", "##")
    for option in (option for group in COMMANDS[command].groups.values() for option in group if option.flag):
        _, default, meaning = row_of(option.flag, page[command], page)
        assert default and meaning
        if option.default not in (None, ()) and option.type != "bool":
            assert default == ("required" if option.default is REQUIRED else f"`{option.default}`")


@pytest.mark.parametrize("module", MODULES)
def test_every_public_name_has_its_parameters_with_their_defaults(module):
    page = sections("python.md", "###")
    for name in import_module(module).__all__:
        item, section = getattr(import_module(module), name), page[f"{module}.{name}"]
        assert item.__doc__, name
        if module == "imbtk.errors":
            continue
        for p in inspect.signature(item).parameters.values():
            assert (p.name if p.default is p.empty else f"{p.name}={p.default!r}") in section, (name, p.name)
            if "\nParameters\n" in inspect.getdoc(item) and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL):
                assert row_of(p.name, section, page)[3], (name, p.name)
