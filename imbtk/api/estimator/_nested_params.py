"""Parameters such as `learner__num_leaves`, where the slot holds a name and so has no object to keep them."""

from collections.abc import Mapping
from typing import Any

from imbtk.training.recipe import SLOTS


def as_pinned(estimator: Any, params: Mapping[str, Any]) -> dict[str, Any]:
    """`params` for scikit-learn's `set_params`, with those that no object can take moved into `pinned`."""
    kept, pins = {}, {}
    for key, value in params.items():
        slot, _, name = key.partition("__")
        if name and _is_named(slot, params.get(slot, getattr(estimator, slot, None))):
            pins[key.replace("__", ".")] = value
        else:
            kept[key] = value
    # A new dict, since the user's own may be shared with other estimators.
    return kept | {"pinned": {**(kept.get("pinned", estimator.pinned) or {}), **pins}} if pins else kept


def as_nested(estimator: Any) -> dict[str, Any]:
    """What is pinned for named components, under scikit-learn's keys."""
    pinned = estimator.pinned if isinstance(estimator.pinned, Mapping) else {}
    parts = ((*str(key).partition("."), value) for key, value in pinned.items())
    return {
        f"{slot}.{name}".replace(".", "__"): value
        for slot, _, name, value in parts
        if name and _is_named(slot, getattr(estimator, slot, None))
    }


def _is_named(slot: str, given: Any) -> bool:
    """Also true of an empty slot, which has a default, and of a splitter object, which has no `set_params`."""
    return slot in SLOTS and not hasattr(given, "set_params")
