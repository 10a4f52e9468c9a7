"""Works out what a stored model needs in a new environment."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.metadata import Distribution, PackageNotFoundError, distribution, distributions
from itertools import chain
from typing import TYPE_CHECKING

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from imbtk.core import registry
from imbtk.core.contract import KINDS
from imbtk.core.errors import Note
from imbtk.tracking._wheels import comes_from_an_index, top_level_modules

if TYPE_CHECKING:
    from imbtk.training.recipe import Recipe

#: What loading and predicting always import. mlflow-skinny serves models, without the store and the plots.
_ALWAYS = ["mlflow-skinny", "imbtk", "joblib", "numpy", "pandas", "pyarrow", "pyyaml"]
_ALWAYS += ["filelock", "llvmlite", "numba", "psutil", "scikit-learn", "scipy", "threadpoolctl"]
#: This avoids a search through every installed distribution.
_USUAL_OWNERS = {"sklearn": ("scikit-learn",), "imblearn": ("imbalanced-learn",), "xgboost": ("xgboost-cpu",)}
_STORED_KINDS = ("ensembler", "learner", "extractor", "encoder")


def requirements(modules: Iterable[str]) -> tuple[list[str], list[Distribution]]:
    """For a model that imports `modules`, give the pinned requirements and the distributions to include as wheels."""
    waiting = [distribution(name) for name in _ALWAYS]
    waiting += [owner for module in sorted(modules) if (owner := _owner(module))]
    pins: dict[str, str] = {}
    carried: dict[str, Distribution] = {}
    while waiting:
        found = waiting.pop()
        name = canonicalize_name(found.name)
        if comes_from_an_index(found):
            pins[name] = f"{name}=={Version(found.version).public}"
        elif name not in carried:
            carried[name] = found
            if name != "imbtk":  # Most of imbtk's dependencies are needed only for training.
                waiting += _dependencies(found)
    return sorted(pins.values()), [carried[name] for name in sorted(carried)]


def portability_warnings(recipe: "Recipe") -> list[Note]:
    """A warning for each stored component whose code no installed distribution holds."""
    warnings = []
    for slot in recipe.slots.values():
        component, kind = slot.component, slot.component.kind
        if kind not in _STORED_KINDS or component.distribution != registry.LOCAL:
            continue
        module = component.cls.__module__
        if _owner(module.partition(".")[0]) is None:
            text = (
                f"The {kind} {component.name} is defined in {module}, which is in no installed package, so "
                "the logged model will load only where that class is defined. To serve it elsewhere, make "
                "it a plugin: imbtk plugins new writes one."
            )
            warnings.append(Note("component-not-installed", text))
    return warnings


def _owner(module: str) -> Distribution | None:
    """The distribution that installs a top-level module."""
    if module in sys.stdlib_module_names or module == "__main__":
        return None
    plugins = sorted({entry.distribution for kind in KINDS for entry in registry.entries(kind)})
    likely = _installed([*_USUAL_OWNERS.get(module, ()), module, *plugins])
    return next((d for d in chain(likely, distributions()) if module in top_level_modules(d)), None)


def _dependencies(parent: Distribution, extras: Iterable[str] = ()) -> list[Distribution]:
    needed = []
    for requirement in map(Requirement, parent.requires or ()):
        marker = requirement.marker
        if marker is None or any(marker.evaluate({"extra": extra}) for extra in extras or [""]):
            for found in _installed([requirement.name]):
                needed.append(found)
                # A pin names no extras, so what they bring is listed too.
                if requirement.extras and found.name not in (parent.name, "imbtk"):
                    needed += _dependencies(found, requirement.extras)
    return needed


def _installed(names: Iterable[str]) -> Iterator[Distribution]:
    for name in names:
        with suppress(PackageNotFoundError):
            yield distribution(name)
