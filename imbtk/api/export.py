"""`imbtk export`."""

import os
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logit

from imbtk.api._command import command
from imbtk.api._result import Result
from imbtk.api.loading import as_model
from imbtk.core.errors import ComponentError, Note
from imbtk.data.cells import listing
from imbtk.data.io import atomic_path, check_output, write_table
from imbtk.runtime.model import Model

_TYPES = {"O": "string", "f": "double", "i": "int64", "b": "bool"}


@dataclass
class ExportResult(Result):
    path: str
    n_bytes: int
    #: Of an ONNX file: each input's `name`, `column`, `type` and what it `holds`, and each output's `name` and `type`.
    inputs: list[dict[str, str]] = field(default_factory=list)
    outputs: list[dict[str, str]] = field(default_factory=list)
    #: The number of synthetic rows on which an ONNX file was compared with the model, and the largest difference on them.
    n_checked: int = 0
    largest_difference: float = 0.0
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    #: Of a scorecard: the total of points above which a row is flagged. None if that depends on a column of costs.
    cutoff: float | None = None


@command
def export(model: Any, path: str | os.PathLike[str]) -> ExportResult:
    """Write a model as one ONNX file or, if it is an additive model, as a CSV scorecard.

    The ONNX file holds the whole recipe, and is written only if ONNX Runtime gives the model's answers with it. The
    scorecard has the rows of ``model.shapes()``, and a last row with the cut-off.

    Raises
    ------
    imbtk.errors.InputError
        A part of the model, which the message names, has no ONNX form.
    imbtk.errors.ModelError
        The file would predict differently from the model.

    Examples
    --------
    >>> import imbtk
    >>> table = imbtk.demo_table(500)
    >>> classifier = imbtk.ImbalancedClassifier(n_trials=0).fit(table.drop(columns="fraud"), table["fraud"])
    >>> imbtk.export(classifier, "fraud.onnx").largest_difference < 1e-6
    True
    """
    check_output(path, suffixes=(".onnx", ".csv"))
    if os.fspath(path).lower().endswith(".csv"):
        return _scorecard(as_model(model), path)
    if absent := [name for name in ("onnx", "onnxruntime") if find_spec(name) is None]:
        raise ComponentError(
            f"Exporting needs {' and '.join(absent)}. Install imbtk's extra: pip install '.[onnx]'."
        )
    from imbtk.onnx import check_file, convert

    model = as_model(model)
    converted = convert(model)
    n_checked, difference = check_file(converted, model)
    with atomic_path(path) as temporary:
        temporary.write_bytes(converted.content)
    return _result(converted, str(Path(path).expanduser()), n_checked, difference)


def _scorecard(model: Model, path: str | os.PathLike[str]) -> ExportResult:
    table, cutoff = model.shapes(), None
    if model.schema.cost is None:
        cutoff = float(logit(np.clip(model.threshold, 1e-16, 1 - 1e-16)))
        table.loc[len(table)] = {
            "column": "",
            "kind": "cut-off",
            "lower": cutoff,
            "upper": np.inf,
            "value": "",
        }
    write_table(table, path)
    written = Path(path).expanduser()
    return ExportResult(str(written), written.stat().st_size, cutoff=cutoff)


def _result(converted: Any, path: str, n_checked: int, difference: float) -> ExportResult:
    inputs = [
        {"name": each.name, "column": each.column.name, "type": _TYPES[each.dtype.kind], "holds": each.holds}
        for each in converted.inputs
    ]
    types = dict.fromkeys(converted.outputs, "double") | {"prediction": _TYPES[converted.labels.dtype.kind]}
    outputs = [{"name": name, "type": kind} for name, kind in types.items()]
    renamed = "The column {column!r} is the input {name!r}, since ONNX cannot give it its own name."
    notes: list[str] = [
        Note("onnx-input-renamed", renamed.format(**each))
        for each in inputs
        if each["name"] != each["column"]
    ]
    size = len(converted.content)
    return ExportResult(path, size, inputs, outputs, n_checked, difference, notes, _warnings(converted))


def _warnings(converted: Any) -> list[str]:
    found: list[str] = []
    if made := [each.column.name for each in converted.inputs if each.column.derived]:
        text = (
            f"An ONNX file keeps no earlier events, so it takes the model's history columns as inputs: {listing(made, 3)}. "
            "To make them for a table, give their names as `keep=` to predict. To score raw events, use imbtk serve."
        )
        found.append(Note("onnx-history-inputs", text))
    if long := [c.name for each in converted.inputs if (c := each.column).kind == "number" and c.offset]:
        text = (
            f"The numbers in {listing(long)} have more digits than a 64-bit float holds. The model reads them all, and "
            "the file does not, so it may score such rows differently."
        )
        found.append(Note("onnx-long-numbers", text))
    if converted.float32_features:
        text = (
            "The last digits of principal components depend on the library that sums them. Now and then that "
            "sends a row to the other side of a tree's split, and the file gives it a slightly different score."
        )
        found.append(Note("onnx-rounding", text))
    return found
