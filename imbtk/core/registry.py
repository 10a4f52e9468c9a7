"""Finds components through entry points, and loads each on first use."""

import difflib
import inspect
import pkgutil
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from itertools import chain
from typing import Any

from packaging.utils import canonicalize_name

from imbtk.core.catalog.learners import PARTS
from imbtk.core.contract import KINDS, Declaration
from imbtk.core.errors import ComponentError, InputError

#: Stands in for the distribution of components that `register` added.
LOCAL = "local"


@dataclass(frozen=True)
class Entry:
    """A component as it is listed, before any of its code is imported."""

    kind: str
    name: str
    distribution: str
    version: str
    module: str
    load: Callable[[], Any]

    @property
    def qualified_name(self) -> str:
        return f"{self.distribution}:{self.name}"


@dataclass(frozen=True)
class Component:
    """A component's declaration, and the way to its class."""

    kind: str
    name: str
    distribution: str
    version: str
    declaration: Declaration
    #: The class, or its `module:name` where a declaration names it so.
    target: Any

    @property
    def qualified_name(self) -> str:
        return f"{self.distribution}:{self.name}"

    @property
    def missing_modules(self) -> list[str]:
        return [module for module in self.declaration.requires if find_spec(module) is None]

    @property
    def cls(self) -> Any:
        if missing := self.missing_modules:
            extra = self.declaration.extra
            command = (
                f'pip install ".[{extra}]" in a checkout of {self.distribution}'
                if extra
                else f"pip install {' '.join(missing)}"
            )
            raise ComponentError(f"The {self.kind} {self.name} needs {', '.join(missing)}. Run {command}.")
        if not isinstance(self.target, str):
            return self.target
        try:
            return pkgutil.resolve_name(self.target)
        except Exception as error:
            raise _broken(self.kind, self.qualified_name, error) from error

    @property
    def open_ended(self) -> bool:
        """Whether its constructor takes any keyword."""
        return any(p.kind is p.VAR_KEYWORD for p in inspect.signature(self.cls).parameters.values())

    def default_params(self) -> dict[str, Any]:
        """Its constructor's named parameters, with the values that they have unless the user sets them."""
        return _constructor_defaults(self.cls) | dict(self.declaration.defaults)

    def create(self, **params: Any) -> Any:
        cls = self.cls
        try:
            return cls(**{**self.declaration.defaults, **params})
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The {self.kind} {self.name} cannot be made with {params}: {error}. "
                f"Its parameters are {', '.join(self.default_params())}."
            ) from error


_registered: dict[tuple[str, str], Entry] = {}


def create(kind: str, name: str, /, **params: Any) -> Any:
    """Make a component by name.

    Parameters
    ----------
    kind : {"sampler", "splitter", "extractor", "encoder", "learner", "ensembler"}
        The kind of component.
    name : str
        The component's name, or ``distribution:name`` where two distributions use one name.
    **params
        Arguments of its constructor.

    Examples
    --------
    >>> import imbtk
    >>> imbtk.create("sampler", "smote", k_neighbors=3)
    SMOTE(k_neighbors=3)
    """
    return find(kind, name).create(**params)


def register(kind: str, name: str, component: type, **declaration: Any) -> None:
    """Add a component to this process, without packaging it.

    Parameters
    ----------
    kind : {"sampler", "splitter", "extractor", "encoder", "learner", "ensembler"}
        The kind of component.
    name : str
        The name by which recipes refer to it. Registering a name again replaces the earlier class.
    component : type
        The component's class.
    **declaration
        Keys of a plugin's declaration, such as ``search_space`` and ``accepts`` (see docs/plugins.md).

    Examples
    --------
    >>> import imbtk
    >>> from sklearn.naive_bayes import GaussianNB
    >>> imbtk.register("learner", "bayes", GaussianNB, accepts=["unscaled"])
    >>> imbtk.create("learner", "bayes")
    GaussianNB()
    """
    if not re.fullmatch(r"[\w.-]+", name):
        raise InputError(f"A component's name has letters, digits, '_', '.' and '-'; got {name!r}.")
    entry = replace(entry_of_class(kind, component, **declaration), name=name)
    load(entry)
    _registered[kind, canonicalize_name(name)] = entry


def entry_of_class(kind: str, cls: type, /, **declaration: Any) -> Entry:
    """An entry for a class that no entry point names."""
    _check_kind(kind)
    if not isinstance(cls, type):
        raise InputError(f"Give the class, not an object; got {cls!r}.")
    target = {**getattr(cls, "imbtk_declaration", {}), **declaration, "class": cls}
    return Entry(kind, cls.__name__, LOCAL, "", cls.__module__, lambda: target)


def entries(kind: str) -> list[Entry]:
    """Every component of one kind, by name. Imports none of them."""
    _check_kind(kind)
    added = [entry for entry in _registered.values() if entry.kind == kind]
    return sorted([*_installed(kind), *added], key=lambda entry: (entry.name, entry.distribution))


def find(kind: str, name: str) -> Component:
    """The one component that `name` or `distribution:name` means."""
    return load(entry_named(kind, name))


def entry_named(kind: str, name: str) -> Entry:
    """The entry of `find`'s component, with nothing imported."""
    distribution, _, bare = name.strip().rpartition(":")
    known = entries(kind)
    matches = [
        entry
        for entry in known
        if canonicalize_name(entry.name) == canonicalize_name(bare)
        and (not distribution or entry.distribution == canonicalize_name(distribution))
    ]
    if len(matches) > 1:
        both = " and ".join(entry.qualified_name for entry in matches)
        raise ComponentError(f"The {kind} name {bare!r} is ambiguous: {both}. Give one of these full names.")
    if not matches:
        names = sorted({entry.qualified_name if distribution else entry.name for entry in known})
        raise ComponentError(
            f"There is no {kind} named {name!r}.{suggestion(name, names)} Installed: {', '.join(names)}."
        )
    return matches[0]


def load(entry: Entry) -> Component:
    """Import what an entry point names: a class, or a declaration with a `class`."""
    try:
        target = entry.load()
        data = target if isinstance(target, Mapping) else getattr(target, "imbtk_declaration", {})
        target = target["class"] if isinstance(target, Mapping) else target
        if not isinstance(target, type | str):
            raise TypeError(f"its entry point must name a class or a declaration, not {target!r}")
        declaration = Declaration.parse(data)
    except (Exception, SystemExit) as error:
        raise _broken(entry.kind, entry.qualified_name, error) from error
    return Component(entry.kind, entry.name, entry.distribution, entry.version, declaration, target)


def component_of(kind: str, instance: Any) -> Component:
    """The registered component of an object's class, or else one that describes the bare class."""
    cls = type(instance)
    bare = Entry(kind, cls.__name__, LOCAL, "", cls.__module__, lambda: cls)
    return next(_components_of(kind, cls), None) or load(bare)


def declared_describer(cls: type) -> Callable[..., Any] | None:
    """The function that a declaration names for this very class."""
    return _declared_describer(cls, tuple(_registered.values()))


@cache
def _declared_describer(cls: type, registered: tuple[Entry, ...]) -> Callable[..., Any] | None:
    """`registered` makes the cache forget when a component is added."""
    own = Declaration(nodes=vars(cls).get("imbtk_declaration", {}).get("nodes"))
    part = Declaration(nodes=PARTS.get(f"{cls.__module__.partition('.')[0]}:{cls.__name__}"))
    # Any plugin may describe another library's class, but they are imported only if nothing nearer does.
    searches = [False] if cls.__module__.startswith("imbtk.") else [False, True]
    named = (
        each.declaration for wide in searches for kind in KINDS for each in _components_of(kind, cls, wide)
    )
    return next(filter(None, (each.function("nodes") for each in chain([own, part], named))), None)


def loadable(kind: str) -> Iterator[Component]:
    """The components of one kind, but for those that fail to load: a broken plugin breaks only itself."""
    for entry in entries(kind):
        with suppress(ComponentError):
            yield load(entry)


def _components_of(kind: str, cls: type, of_any_plugin: bool = False) -> Iterator[Component]:
    package = cls.__module__.partition(".")[0]
    for entry in entries(kind):
        if of_any_plugin or entry.module.partition(".")[0] in ("imbtk", package):
            with suppress(ComponentError):
                component = load(entry)
                named = not isinstance(component.target, str) or component.target.endswith(f":{cls.__name__}")
                if named and component.cls is cls:
                    yield component


def suggestion(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence that offers the nearest known word, or nothing."""
    close = difflib.get_close_matches(word, list(known), n=1, cutoff=cutoff)
    return f" Did you mean {close[0]!r}?" if close else ""


@cache
def _installed(kind: str) -> tuple[Entry, ...]:
    points = entry_points(group=f"imbtk.{kind}s")
    owners = {dist: (canonicalize_name(dist.name), dist.version) for dist in {p.dist for p in points} if dist}
    return tuple(Entry(kind, p.name, *owners[p.dist], p.module, p.load) for p in points if p.dist)


def _check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise ComponentError(
            f"There is no kind of component named {kind!r}.{suggestion(kind, KINDS)} "
            f"The kinds are {', '.join(KINDS)}."
        )


@cache
def _constructor_defaults(cls: Any) -> dict[str, Any]:
    params: dict[str, Any] = {}
    for base in reversed(cls.__mro__[:-1]):
        own = inspect.signature(base.__init__).parameters.values()
        if not any(p.kind is p.VAR_KEYWORD for p in own):
            params = {}  # without **kwargs, nothing reaches the parent's constructor by name
        params |= {
            p.name: None if p.default is p.empty else p.default
            for p in list(own)[1:]
            if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
        }
    return params


def _broken(kind: str, name: str, error: BaseException) -> ComponentError:
    return ComponentError(f"The {kind} {name} failed to load: {type(error).__name__}: {error}")
