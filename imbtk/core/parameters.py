"""Refuses a keyword argument that a function does not have, and suggests the one that was meant."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import ParamSpec, TypeVar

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


class UnknownParameterError(InputError, TypeError):
    """A keyword argument that the function does not have. Python raises a TypeError for that, so this is one too."""


def checks_names(function: Callable[P, R]) -> Callable[P, R]:
    """Check the names of the keyword arguments before each call. Type checkers still see the signature."""
    known = frozenset(inspect.signature(function).parameters) - {"self"}
    owner = function.__qualname__.removesuffix(".__init__")

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        for name in kwargs:
            if name not in known:
                advice = _ADVICE.get((owner, name)) or _suggestion(name, known)
                raise UnknownParameterError(f"{owner}() has no parameter {name!r}.{advice}")
        return function(*args, **kwargs)

    return checked


def constructor_checks_names(cls: Class) -> Class:
    """The same check for a class whose constructor is generated, such as a dataclass."""
    cls.__init__ = checks_names(cls.__init__)  # type: ignore[misc]
    return cls


def _suggestion(name: str, known: Collection[str]) -> str:
    synonyms = [other for names in _SYNONYMS if name in names for other in names if other in known]
    return suggestion(synonyms[0] if synonyms else name, known)
