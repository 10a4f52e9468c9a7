"""A model's whole way, from raw values to the label, as the bytes of an ONNX file."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import helper

from imbtk.data.schema import Labels
from imbtk.onnx._graph import IR_VERSION, OPSETS, Graph, NotExportable, Tensor
from imbtk.onnx._scores import tensor
from imbtk.onnx._typed import OUTPUTS, Input, Typed, inputs_of
from imbtk.runtime.model import Model
from imbtk.runtime.nodes import Chain, calibrated

_MOST_BYTES = 2**31 - 2**24


@dataclass(frozen=True)
class Converted:
    content: bytes
    inputs: list[Input]
    #: The values of `prediction`: the negative label, then the positive one.
    labels: np.ndarray
    #: As for `Graph`.
    float32_sums: bool
    float32_features: bool


def convert(model: Model) -> Converted:
    """Raises an `InputError` that names the first part that has no ONNX form."""
    inputs = inputs_of(model.schema)
    graph = Graph([each.name for each in inputs])
    given = [(each.column, Tensor(graph, each.name, each.dtype)) for each in inputs]
    score = tensor(model.scorer, Typed.of([(column, x) for column, x in given if column.width]))
    chance = tensor(calibrated(Chain([]), model.calibration), score)
    flagged = (score > model.threshold).cast(np.int64)
    if model.schema.cost:
        amount = next(x for column, x in given if column.name == model.schema.cost).finite(
            np.finfo(float).max
        )
        pays = chance * amount > (1 - chance) * model.objective.false_alarm_cost
        flagged = pays.cast(np.int64).replaced(amount.is_nan(), flagged)
    labels = _labels(model.schema.labels)
    results = zip(OUTPUTS, (flagged.rows_of(labels), chance, score), strict=True)
    outputs = [x.flat().apply("Identity", name=name) for name, x in results]
    if sum(part.ByteSize() for part in (*graph.nodes, *graph.constants)) > _MOST_BYTES:
        raise NotExportable("A model of over 2 GB", "Use fewer or smaller trees.")
    content = _file(model, graph, inputs, outputs)
    return Converted(content, inputs, labels, graph.float32_sums, graph.float32_features)


def _labels(labels: Labels) -> np.ndarray:
    """In the labels' own type if ONNX has it, and otherwise as text."""
    pair = labels.decode([False, True])
    if dtype := {"b": bool, "i": np.int64, "f": np.float64}.get(pair.dtype.kind):
        return pair.astype(dtype)
    return np.array([str(label) for label in pair], object)


def _file(model: Model, graph: Graph, inputs: list[Input], outputs: list[Tensor]) -> bytes:
    def described(name: str, dtype: np.dtype, shape: list[Any], text: str = "") -> Any:
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape, text)

    whole = helper.make_graph(
        graph.nodes,
        "imbtk",
        [described(each.name, each.dtype, ["N", 1], each.holds) for each in inputs],
        [described(x.name, x.dtype, ["N"]) for x in outputs],
        graph.constants,
    )
    opsets = [helper.make_opsetid(domain, number) for domain, number in OPSETS.items()]
    file = helper.make_model(whole, producer_name="imbtk", ir_version=IR_VERSION, opset_imports=opsets)
    facts = {
        "positive_label": str(model.positive_label),
        "threshold": repr(float(model.threshold)),
        "objective": model.objective.text,
        "inputs": json.dumps({each.name: each.holds for each in inputs}),
    }
    helper.set_model_props(file, facts)
    return file.SerializeToString()
