"""Interprets nodes for one row, with all that does not depend on the row worked out once.

A row is a flat list of floats and texts, and each step appends what it makes. A *layout* is the `Columns` that a step
would get, holding each value's position in that list.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from imbtk.data.schema import Columns, Schema
from imbtk.runtime.nodes._base import Node
from imbtk.runtime.nodes._columns import Feature
from imbtk.runtime.nodes._encoded import Encoded, OpaqueEncoder
from imbtk.runtime.nodes._forest import Forest
from imbtk.runtime.nodes._preprocessor import MatrixPreprocessor
from imbtk.runtime.nodes._scores import Link, LogOdds
from imbtk.runtime.nodes._structure import Chain, Stack, Sum, chain, in_one_walk

Row = list[Any]
Function = Callable[[Any], Any]
#: From here on a value is infinite as float32, and so missing.
_OVERFLOW = 2.0**128 - 2.0**103


def row_scorer(scorer: Node, schema: Schema) -> Function | None:
    """Make a function that scores one row's values of `schema.inputs`. Give None if a step needs whole columns."""
    if schema.sparse or any(isinstance(node, OpaqueEncoder) for node in scorer.walk()):
        return None
    blocks = schema.typed(schema.probes(1)).blocks
    layout = Columns(tuple(replace(block, values=np.array([block.places])) for block in blocks))
    try:
        return _on_row(scorer, layout, len(schema.inputs))
    except NotImplementedError:
        return None


def _on_row(node: Node, layout: Columns, size: int) -> Function:
    """`size` is the length of the row so far."""
    match node:
        case Chain([Encoded() as step, *rest]):
            width = sum(feature.n_outputs for feature in step.features)
            layout = step.with_features(layout, size + np.arange(width)[None])
            return chain(partial(_extended, step.features), _on_row(Chain(rest), layout, size + width))
        case Chain([first, *rest]):
            return chain(_on_row(first, layout, size), *_after(rest))
        case MatrixPreprocessor() if not layout.block("date"):
            positions, adapt = layout.matrix(np.float64)[0].astype(int).tolist(), node.for_one_row()
            return lambda row: adapt(np.array([row[at] for at in positions], np.float32))
        case Sum() | Stack():
            return _with_parts(node, [_on_row(part, layout, size) for part in node.parts])
    raise NotImplementedError


def _extended(features: list[Feature], row: Row) -> Row:
    made: Row = []
    for feature in features:
        values = feature(row)
        made += [values] if isinstance(values, float) else values.ravel().tolist()
    return row + [value if abs(value) < _OVERFLOW else np.nan for value in made]


def _after(steps: list[Node]) -> list[Function]:
    """Interpret steps that take a vector of features or a score. If they hold only trees, one walk serves all."""
    if all(isinstance(step, Link | LogOdds) for step in steps):
        return [*steps]
    whole = in_one_walk(Chain(steps)) or Chain(steps)
    stacked = any(isinstance(node, Stack) for node in Chain(steps).walk())
    if isinstance(forest := whole.steps[0], Forest) and forest.gives_floats and not stacked:
        combine = whole.steps[1]
        # Python's own floats are the quickest to add.
        return [lambda x: combine(forest(x[None])[:, 0].tolist())]
    return [lambda x: whole(x[None])[0]]


def _with_parts(node: Sum | Stack, parts: list[Function]) -> Function:
    if isinstance(node, Stack):
        return lambda row: np.hstack([part(row) for part in parts])
    return node.replaced(parts=parts).of_parts
