"""Converts a whole model, from raw values to the label, to the bytes of an ONNX file."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import helper

from imbtk.onnx._graph import IR_VERSION, OPSETS, Graph, NotExportable, Tensor
from imbtk.onnx._scores import tensor
from imbtk.onnx._typed import Input, Typed, inputs_of
from imbtk.runtime.model import Model

_MOST_BYTES = 2**31 - 2**24


@dataclass(frozen=True)
class Converted:
    content: bytes
    inputs: list[Input]
    outputs: list[str]
    #: The values of `prediction`, by the number of their class.
    labels: np.ndarray
    #: As for `Graph`.
    float32_sums: bool
    float32_features: bool


def convert(model: Model) -> Converted:
    """Raises an `InputError` that names the first part that has no ONNX form."""
    inputs = inputs_of(model.schema, model.outputs)
    graph = Graph([*(each.name for each in inputs), *model.outputs])
    given = [(each.column, Tensor(graph, each.name, each.dtype)) for each in inputs]
    score = tensor(model.scorer, Typed.of([(column, x) for column, x in given if column.width]))
    probability = tensor(model.task.probability_node(model), score)
    amount = next((x for column, x in given if column.name == model.schema.cost), None)
    chosen, *answers = _answers(model, score, probability, amount)
    labels = _labels(model.schema.labels.decode(np.arange(len(model.classes_))))
    results = zip(model.outputs, (chosen.rows_of(labels), *answers), strict=True)
    outputs = [x.flat().apply("Identity", name=name) for name, x in results]
    if sum(part.ByteSize() for part in (*graph.nodes, *graph.constants)) > _MOST_BYTES:
        raise NotExportable("A model of over 2 GB", "Use fewer or smaller trees.")
    content = _file(model, graph, inputs, outputs)
    return Converted(content, inputs, model.outputs, labels, graph.float32_sums, graph.float32_features)


def _answers(model: Model, score: Tensor, probability: Tensor, amount: Tensor | None) -> list[Tensor]:
    """The number of the predicted class, by the model's offsets or its threshold; then the other outputs."""
    if model.offsets is not None:
        chosen = (probability * np.exp(model.offsets)).apply("ArgMax", dtype=np.int64, axis=1)
        own = probability.apply("GatherElements", chosen, axis=1)
        return [chosen, own, *map(probability.columns, range(len(model.offsets)))]
    flagged = (score > model.threshold).cast(np.int64)
    if amount is not None:
        amount = amount.finite(np.finfo(float).max)
        pays = probability * amount > (1 - probability) * model.objective.false_alarm_cost
        flagged = pays.cast(np.int64).replaced(amount.is_nan(), flagged)
    return [flagged, probability, score]


def _labels(labels: np.ndarray) -> np.ndarray:
    """In the labels' own type if ONNX has it, and otherwise as text."""
    if dtype := {"b": bool, "i": np.int64, "f": np.float64}.get(labels.dtype.kind):
        return labels.astype(dtype)
    return np.array([str(label) for label in labels], object)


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
        **{
            key: value if isinstance(value, str) else json.dumps(value)
            for key, value in model.task.describe().items()
        },
        **({} if model.threshold is None else {"threshold": repr(float(model.threshold))}),
        "objective": model.objective.text,
        "inputs": json.dumps({each.name: each.holds for each in inputs}),
    }
    helper.set_model_props(file, facts)
    return file.SerializeToString()
