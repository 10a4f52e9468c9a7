"""A loaded scorer that is built, and imports scikit-learn, only when more than single rows are scored."""

from collections.abc import Callable
from typing import Any, NamedTuple

from imbtk.runtime.model._pipeline import Blend, Pipeline


class Deferred(NamedTuple):
    #: The scorer, with an `Outline` in place of each estimator.
    outline: Pipeline | Blend
    build: Callable[[], Pipeline | Blend]


class BuiltOnUse:
    """A model's `scorer` field, which may be given as `Deferred`."""

    def __get__(self, model: Any, owner: type | None = None) -> Pipeline | Blend:
        if model is None:
            raise AttributeError("scorer")
        if isinstance(held := vars(model)["scorer"], Deferred):
            held = vars(model)["scorer"] = held.build()
        return held

    def __set__(self, model: Any, scorer: Pipeline | Blend | Deferred) -> None:
        vars(model)["scorer"] = scorer
        vars(model).pop("_row_scorer", None)
