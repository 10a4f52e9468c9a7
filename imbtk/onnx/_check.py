"""Compares a file's answers in ONNX Runtime with the model's own."""

import unicodedata
from typing import Any

import numpy as np
import onnxruntime

from imbtk.core.errors import ModelError
from imbtk.data.schema import Column
from imbtk.onnx._categories import MISSING, NEW
from imbtk.onnx._convert import Converted
from imbtk.runtime.model import Model

_N_ROWS = 496
_TOLERANCE, _FLOAT32_TOLERANCE = 1e-6, 1e-4
#: The fraction of the rows that the rounding of a feature may send to the other side of a split.
_STRAY_FRACTION = 0.01


def check_file(converted: Converted, model: Model) -> tuple[int, float]:
    """Compare them on synthetic rows. Return the number of rows, and the largest difference in a probability or score."""
    values, feed = _rows(converted, model)
    score = model.scores(model.schema.typed(values))
    amount = next((feed[i.name][:, 0] for i in converted.inputs if i.column.name == model.schema.cost), None)
    its_labels, *its_answers = run_file(converted, feed)
    _, *answers = model.answers(score, amount)
    moves = np.abs(np.subtract(its_answers, answers)).max(axis=0)
    # A row within rounding of the boundary between two decisions may fall on either side.
    its = dict(zip(converted.outputs[1:], its_answers, strict=True))
    its_probability = np.column_stack(its_answers[1:]) if score.ndim > 1 else its["probability"]
    wrong = (
        its_labels != converted.labels[model.decide(its.get("score"), its_probability, amount).astype(int)]
    )
    wrong |= ~(moves <= (_FLOAT32_TOLERANCE if converted.float32_sums else _TOLERANCE))
    if wrong.mean() > _STRAY_FRACTION * converted.float32_features:
        raise ModelError(
            f"The ONNX file would predict differently from the model on {wrong.sum()} of {len(wrong)} synthetic rows, "
            f"by up to {moves.max():.2g}, so it was not written."
        )
    return len(score), float(moves.max())


def run_file(converted: Converted, feed: dict[str, np.ndarray]) -> list[np.ndarray]:
    """The file's outputs in ONNX Runtime."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    try:
        session = onnxruntime.InferenceSession(converted.content, options, ["CPUExecutionProvider"])
        return session.run(converted.outputs, feed)
    except Exception as error:
        raise ModelError(f"ONNX Runtime {onnxruntime.__version__} cannot run the file: {error}") from error


def _rows(converted: Converted, model: Model) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The probe rows, and more with missing values, zeros and new categories, as typed columns and as the file's inputs."""
    rng, values = np.random.default_rng(0), {}
    for kind, drawn in model.schema.probes(_N_ROWS).items():
        odd = rng.choice([MISSING, NEW] if kind == "category" else [np.nan, 0], drawn.shape)
        drawn = np.where(rng.random(drawn.shape) < np.linspace(0, 0.3, _N_ROWS)[:, None], odd, drawn)
        values[kind] = np.vstack([model.probes.get(kind, drawn[:0]), drawn])
    feed, columns = {}, {kind: iter(array.T) for kind, array in values.items()}
    n_rows = len(next(iter(values.values())))
    for each in converted.inputs:
        column = each.column
        x = next(columns[column.kind]) if column.width else rng.choice([np.nan, 0, 10, 1e3, 1e5], n_rows)
        feed[each.name] = _as_given(column, x)[:, None]
    return values, feed


def _as_given(column: Column, x: np.ndarray) -> np.ndarray:
    """The raw values of a typed column. It changes `x` in place to what the model reads from them."""
    if column.kind == "category":
        new = "new"
        while column.code(new) is not None:
            new += " value"
        texts = np.array([*column.categories, new, ""], object)[x]
        # A third stay as training wrote them. The others are in upper case, or in Unicode's normalised form.
        for first, respell in enumerate(
            [lambda t: f" {t.upper()} ", lambda t: unicodedata.normalize("NFKD", t)]
        ):
            texts[first::3] = [
                odd if column.code(odd := respell(t)) == column.code(t) else t for t in texts[first::3]
            ]
        x[x == MISSING] = column.missing_code
        return texts
    if column.kind == "number" and not column.offset:
        x[np.isin(x, column.missing_numbers)] = np.nan
    if column.kind == "date" or not column.offset:
        return x.astype(np.float64)
    offset = int(column.offset)
    given = x + float(offset)
    x[:] = given - float(offset) + (int(float(offset)) - offset)
    return given
