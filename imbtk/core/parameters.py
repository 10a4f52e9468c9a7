"""Refuses a keyword argument that a function does not have, and an argument of the wrong type."""

import inspect
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from functools import wraps
from numbers import Integral, Real
from os import PathLike
from typing import Any, ParamSpec, TypeVar

from imbtk.core.errors import InputError
from imbtk.core.registry import suggestion

P = ParamSpec("P")
R = TypeVar("R")
Class = TypeVar("Class", bound=type)

#: Names for one thing in imbtk's functions, in its flags, in scikit-learn and in pandas.
_SYNONYMS = (
    {"trials", "n_trials", "n_iter"},
    {"jobs", "n_jobs"},
    {"seed", "random_state"},
    {"positive", "pos_label"},
    {"target", "label", "y"},
    {"weight", "sample_weight"},
    {"objective", "scoring", "metric"},
    {"holdout", "test_size"},
    {"pinned", "set", "params"},
    {"separator", "sep", "delimiter"},
)
_ADVICE = {("retrain", "config"): " It takes the model's own recipe. For another, use train with `config=`."}
#: By the words in which options declare their type. Any other, such as "data frame", is left to what reads it.
_TYPES: dict[str, Any] = {
    "str": str | PathLike,
    "path": str | PathLike,
    "name": Hashable,  # a frame's columns may have numbers or tuples for names
    "label": Hashable,
    "value": Hashable,
    "int": Integral,
    "float": Real,
    "dict": Mapping,
    "callable": Callable,
}


class UnknownParameterError(InputError, TypeError):
    """A keyword argument that the function does not have. Python raises a TypeError for that, so this is one too."""


def checks_names(function: Callable[P, R], types: Mapping[str, str] | None = None) -> Callable[P, R]:
    """Check the names of the arguments, and their `types`, before each call. Type checkers still see the signature."""
    known = [name for name in inspect.signature(function).parameters if name != "self"]
    owner = function.__qualname__.removesuffix(".__init__")

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        for name in kwargs:
            if name not in known:
                advice = _ADVICE.get((owner, name)) or _suggestion(name, known)
                raise UnknownParameterError(f"{owner}() has no parameter {name!r}.{advice}")
        check_types(dict(zip(known, args, strict=False)) | kwargs if types else {}, types or {})
        return function(*args, **kwargs)

    return checked


def constructor_checks_names(cls: Class) -> Class:
    """The same check for a class whose constructor is generated, such as a dataclass."""
    cls.__init__ = checks_names(cls.__init__)  # type: ignore[misc]
    return cls


def check_types(arguments: Mapping[str, Any], types: Mapping[str, str]) -> None:
    """The `types` are in the documentation's words, such as "str or list of str". None stands for the default."""
    for name, value in arguments.items():
        if value is not None and not any(
            _fits(value, kind) for kind in re.split(",| or ", types.get(name, ""))
        ):
            raise InputError(
                f"`{name}=` takes {types[name]}; got the {type(value).__name__} {repr(value)[:60]}."
            )


def _fits(value: Any, kind: str) -> bool:
    if "list" in kind:
        many = (
            isinstance(value, Iterable)
            and not isinstance(value, str | Mapping)
            and getattr(value, "ndim", 1) == 1
        )
        items = (
            [value] if not many else value if isinstance(value, Collection) else ()
        )  # an iterator is read once
        return all(_fits(item, kind.partition(" of ")[2] or "label") for item in items)
    if kind.strip() == "bool":
        return isinstance(value, Hashable) and value in (0, 1)
    words = (word.removesuffix("s") for word in kind.split())
    return isinstance(value, next((_TYPES[word] for word in words if word in _TYPES), object))


def _suggestion(name: str, known: Collection[str]) -> str:
    synonyms = [other for names in _SYNONYMS if name in names for other in names if other in known]
    return suggestion(synonyms[0] if synonyms else name, known)
