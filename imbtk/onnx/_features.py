"""Converts the nodes that lead from the user's columns to the matrix of features."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from imbtk.onnx._graph import NotExportable, Tensor, side_by_side
from imbtk.onnx._typed import date_part
from imbtk.runtime import nodes
from imbtk.runtime.nodes import CROSS_SPREAD, LOG_STEPS, MAX_ONE_HOT


def feature(node: nodes.Feature, inputs: Sequence[Tensor]) -> Tensor:
    match node:
        case nodes.Input(place):
            return inputs[place]
        case nodes.Shift(of, origin):
            return feature(of, inputs) - origin
        case nodes.Difference(first, second):
            return feature(first, inputs) - feature(second, inputs)
        case nodes.Logarithm(of, floor):
            x = feature(of, inputs)
            return ((x.replaced(x < 0, 0) + floor).apply("Log") * LOG_STEPS).apply("Round") / LOG_STEPS
        case nodes.Cross(first, second):
            return feature(first, inputs) * CROSS_SPREAD + feature(second, inputs).filled(-0.5)
        case nodes.Quantile(of, knots):
            x, slopes = (
                feature(of, inputs).clip(knots[0], knots[-1]),
                np.append(np.diff(node.heights) / np.diff(knots), 0),
            )
            at = x.apply("GreaterOrEqual", knots[1:], dtype=bool).cast(np.int64).row_sums()
            return at.rows_of(slopes) * (x - at.rows_of(knots)) + at.rows_of(node.heights)
        case nodes.Milliseconds(of):
            return (feature(of, inputs) * 86_400_000).apply("Round") / 1000 / 86_400
        case nodes.DatePart(of, part):
            return date_part(feature(of, inputs), part)
        case nodes.Lookup(of, keys, table):
            return feature(of, inputs).filled(-np.inf).places(keys).rows_of(table)
    raise NotExportable(f"The encoder {type(getattr(node, 'encoder', node)).__name__}")


def preprocessed(state: dict[str, Any], X: Tensor) -> Tensor:
    if len(state["safe"]):
        X = X.filled(state["safe"])
    columns, width = list(state["category_columns"]), state["n_features_in"]
    levels = np.split(state["category_codes"], np.cumsum(state["category_sizes"], dtype=int))[:-1]
    ranks = [X.columns(j).places(codes) for j, codes in zip(columns, levels, strict=True)]
    sizes, blocks = [len(codes) for codes in levels], []
    if "categories" in state["accepts"]:
        order = np.arange(width)
        order[columns] = width + np.arange(len(columns))
        coded = (r.cast(np.float32).replaced(r.equals(n), np.nan) for r, n in zip(ranks, sizes, strict=True))
        kept = side_by_side([X, *coded]).columns(order)
    else:
        blocks = [_one_hot(*each) for each in zip(ranks, sizes, state["category_had_missing"], strict=True)]
        if len(columns) == width:
            return side_by_side(blocks)
        kept = X.columns(np.delete(np.arange(width), columns))
    if len(state["flagged"]):
        blocks.insert(0, kept.columns(state["flagged"]).is_nan().cast(np.float32))
    if len(state["fill"]):
        kept = kept.filled(state["fill"])
    if len(state["scale"]):
        kept = ((kept - state["centre"]) / state["scale"]).clip(-1e30, 1e30)
    return side_by_side([kept, *blocks])


def _one_hot(ranks: Tensor, n_levels: int, had_missing: bool) -> Tensor:
    hot = [1] if n_levels == 2 and not had_missing else list(range(min(n_levels, MAX_ONE_HOT))) or [1]
    block = ranks.equals(hot).cast(np.float32)
    if n_levels <= MAX_ONE_HOT:
        return block
    return side_by_side([block, (ranks.cast(np.float64) / n_levels).cast(np.float32)])
