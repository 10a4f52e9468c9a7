"""Asks a fitted component for its nodes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from imbtk.core.registry import declared_describer
from imbtk.runtime.nodes import Node, Opaque, Stack, Sum

_SCORING_METHODS = {"transform", "predict", "predict_proba", "decision_function"}
_CHECKED_ROWS = 256
#: Libraries that work in float32 differ from their nodes by less.
_TOLERANCE = 1e-4


def describer(component: Any) -> Callable[..., Any] | None:
    """Its `to_nodes`, unless a subclass has since changed how it scores; or the function that its declaration names.

    Either gets the component, and may give None for settings that have no nodes.
    """
    own: type = type(component)
    for cls in own.__mro__:
        if "to_nodes" in vars(cls):
            return cls.to_nodes  # type: ignore[attr-defined]
        if _SCORING_METHODS & set(vars(cls)):
            break
    return declared_describer(own)


def describe(component: Any, output: str = "probability", rows: Any = None) -> Node:
    """The nodes of a classifier or an extractor, or else an opaque one. `output` is as for `Opaque`.

    A parameter can change what a class computes, so the nodes are checked on `rows` of its input, if there are any.
    """
    opaque, function = Opaque(component, output), describer(component)
    if function is None or (output == "vote") != getattr(component, "nodes_give_vote", False):
        return opaque
    if (node := function(component)) is None:
        return opaque
    if output == "probabilities" and len(component.classes_) == 2:
        node = Stack([Sum([node], [-1.0], 1.0), node])
    if rows is not None:
        rows = rows[:: 1 + rows.shape[0] // _CHECKED_ROWS]
        if not np.allclose(node(rows), opaque(rows), _TOLERANCE, _TOLERANCE):
            return opaque
    return node
