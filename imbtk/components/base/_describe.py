"""Asks a fitted component for its nodes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from imbtk.core.registry import declared_describer
from imbtk.runtime.nodes import Node, Opaque, Stack, Sum

_SCORING_METHODS = {"transform", "predict", "predict_proba", "decision_function"}
_CHECKED_ROWS = 256
#: Libraries that work in float32 differ from their nodes by less.
_TOLERANCE = 1e-4


def describer(component: Any) -> Callable[..., Any] | None:
    """Its `to_nodes`, or the function that its declaration names, unless a subclass has since changed how it scores.

    Either gets the component, and may give None for settings that have no nodes.
    """
    return class_describer(type(component))


def class_describer(of: type) -> Callable[..., Any] | None:
    for cls in of.__mro__:
        if function := vars(cls).get("to_nodes") or declared_describer(cls):
            return function
        if _SCORING_METHODS & set(vars(cls)):
            break
    return None


def described(component: Any, output: str = "probability") -> Node | None:
    """The nodes of a classifier or an extractor, unchecked. `output` is as for `Opaque`."""
    function, gives_vote = describer(component), getattr(component, "nodes_give_vote", False)
    if function is None or (node := function(component)) is None:
        return None
    if gives_vote != (output == "vote"):
        # A vote from -1 to 1 and a probability are the same score on two scales.
        node = Sum([node], [0.5], 0.5) if gives_vote else Sum([node], [2.0], -1.0)
    if output == "probabilities" and len(component.classes_) == 2:
        node = Stack([Sum([node], [-1.0], 1.0), node])
    return node


def describe(component: Any, output: str = "probability", rows: Any = None) -> Node:
    """Its nodes, or else an opaque one.

    A parameter can change what a class computes, so the nodes are checked on `rows` of its input, if there are any.
    """
    opaque, node = Opaque(component, output), described(component, output)
    if node is None or rows is None:
        return node or opaque
    rows = rows[:: 1 + rows.shape[0] // _CHECKED_ROWS]
    return node if agree(node(rows), opaque(rows)) else opaque


def agree(of_nodes: Any, of_component: Any) -> bool:
    ours, theirs = (each.toarray() if sparse.issparse(each) else each for each in (of_nodes, of_component))
    return np.shape(ours) == np.shape(theirs) and np.allclose(ours, theirs, _TOLERANCE, _TOLERANCE, True)
