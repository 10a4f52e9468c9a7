"""Lists and describes components, and writes the package for a new one."""

import keyword
import re
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

from imbtk.core import registry
from imbtk.core.contract import CONTRACT_VERSION, KINDS
from imbtk.core.errors import ComponentError, InputError


def list_components() -> list[dict[str, Any]]:
    """Every component, with its `error` if it is broken and what it `needs` that is not installed.

    Only what an entry point names is imported, so a declaration that gives its class as text costs nothing.
    """
    listed = []
    for kind in KINDS:
        for entry in registry.entries(kind):
            row: dict[str, Any] = {"summary": "", "needs": [], "error": None}
            try:
                component = registry.load(entry)
                row |= {"summary": component.declaration.summary, "needs": component.missing_modules}
            except ComponentError as error:
                row["error"] = str(error)
            listed.append(_identity(entry) | row)
    return listed


def describe(kind: str, name: str) -> dict[str, Any]:
    """A component's declaration and, if what it needs is installed, its parameters."""
    from imbtk.runtime.storage import plain  # listing needs no NumPy

    component = registry.find(kind, name)
    declaration, target = component.declaration, component.target
    return _identity(component) | {
        "class": target if isinstance(target, str) else f"{target.__module__}:{target.__qualname__}",
        "summary": declaration.summary,
        "accepts": sorted(declaration.accepts),
        "encodes": declaration.encodes,
        "learner": declaration.learner,
        "stateless": declaration.stateless,
        "table": declaration.table,
        "has_nodes": None if component.missing_modules else _has_nodes(component),
        "needs": component.missing_modules,
        "parameters": plain(
            declaration.defaults if component.missing_modules else component.default_params()
        ),
        "search_space": {key: values.to_dict() for key, values in declaration.search_space.items()},
    }


def scaffold(folder: str | PathLike[str], kind: str) -> dict[str, str]:
    """Write an installable package with one working component. Gives its names, and the `options` that choose it."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from imbtk.data.io import atomic_path, is_filled

    folder = Path(folder)
    names = _names(folder.name, kind)
    if folder.is_file() or is_filled(folder):
        raise InputError(f"{folder} exists already. Choose another name, or remove it.")
    loader = PackageLoader("imbtk.api", "scaffold")
    templates = Environment(loader=loader, keep_trailing_newline=True, undefined=StrictUndefined)
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"src/{names['module']}/__init__.py": f"{kind}.py",
        f"tests/test_{names['module']}.py": "test.py",
    }
    try:
        with atomic_path(folder) as temporary:
            for path, template in files.items():
                text = templates.get_template(f"{template}.jinja").render(names, contract=CONTRACT_VERSION)
                (temporary / path).parent.mkdir(parents=True, exist_ok=True)
                (temporary / path).write_text(text, "utf-8")
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}.") from error
    return names


def _names(distribution: str, kind: str) -> dict[str, str]:
    taken = {entry.name: entry.qualified_name for entry in registry.entries(kind)}
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", distribution):
        raise InputError(
            f"A plugin's name starts with a letter and has letters, digits, '-' and '_'; got {distribution!r}."
        )
    module = distribution.lower().replace("-", "_")
    name = module.removeprefix("imbtk_")
    spec = find_spec(module)
    # A folder of that name in the working directory has a spec too, but no origin.
    if keyword.iskeyword(module) or name == "none" or (spec and spec.origin):
        raise InputError(f"The name {distribution!r} is taken by Python or a package. Choose another.")
    if name in taken:
        raise InputError(
            f"The {kind} {taken[name]} is installed, so {name!r} would be ambiguous. Choose another."
        )
    cls = name.title().replace("_", "").removesuffix(kind.title()) + kind.title()
    cls = cls if cls.isidentifier() else f"The{cls}"
    return {"kind": kind, "distribution": distribution, "module": module, "name": name, "cls": cls}


def _has_nodes(component: registry.Component) -> bool:
    from imbtk.components.base import class_describer

    return class_describer(component.cls) is not None


def _identity(item: registry.Entry | registry.Component) -> dict[str, Any]:
    return {key: getattr(item, key) for key in ("kind", "name", "distribution", "version")}
