"""`imbtk export`."""

import os
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from imbtk.api._command import command
from imbtk.api._result import Result
from imbtk.api.loading import as_model
from imbtk.core.errors import ComponentError, Note
from imbtk.data.cells import listing
from imbtk.data.io import atomic_path, check_output

_TYPES = {"O": "string", "f": "double", "i": "int64", "b": "bool"}


@dataclass
class ExportResult(Result):
    path: str
    n_bytes: int
    #: Each input's `name`, its `column`, its `type`, and what it `holds`.
    inputs: list[dict[str, str]]
    #: Each output's `name` and `type`.
    outputs: list[dict[str, str]]
    #: The made-up rows on which the file was compared with the model, and how far a probability or score differed.
    n_checked: int
    largest_difference: float
    notes: list[str]
    warnings: list[str]


@command
def export(model: Any, path: str | os.PathLike[str]) -> ExportResult:
    """Write a model's whole recipe as one ONNX file, if ONNX Runtime gives the model's answers with it.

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
    check_output(path, suffixes=(".onnx",))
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
            f"The numbers in {listing(long)} have more digits than a double holds. The model reads them all, and "
            "the file does not, so it may score such rows otherwise."
        )
        found.append(Note("onnx-long-numbers", text))
    if converted.float32_features:
        text = (
            "The last digits of principal components depend on the library that sums them. Now and then that "
            "sends a row to the other side of a tree's split, and the file scores it a little otherwise."
        )
        found.append(Note("onnx-rounding", text))
    return found
