"""Loads stored models and scores rows in every way. A new process runs `main`."""

import os
import subprocess
import sys
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from imbtk.core.errors import InputError
from imbtk.runtime.storage import read_model, write_model

_TOLERANCE, _SINGLE_ROWS = 1e-4, 20


def store(folder: Path, model: Any, rows: pd.DataFrame, expected: np.ndarray) -> None:
    write_model(model, folder / "model")
    pd.to_pickle((rows, expected), folder / "rows.pickle")


def failures_in_new_process(folders: list[Path]) -> list[str]:
    """Return the `failure` of each model. One process loads them all, since starting it takes longer than they do."""
    if not folders:
        return []
    settings = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    command = [sys.executable, "-c", f"import {__name__} as own; own.main()", *map(str, folders)]
    done = subprocess.run(command, env=settings, capture_output=True, text=True, errors="replace")
    ended = f"A new process ended with the status {done.returncode} before it scored: {done.stderr[-500:]}"
    files = (folder / "failure.txt" for folder in folders)
    return [file.read_text("utf-8") if file.exists() else ended for file in files]


def failure(folder: Path) -> str:
    """What is wrong with the model that `store` put there, or nothing."""
    rows, expected = pd.read_pickle(folder / "rows.pickle")
    try:
        for way, scores in _scores(read_model(folder / "model"), rows):
            errors = np.abs(scores - expected[: len(scores)])
            if (wrong := ~(errors <= _TOLERANCE)).any():
                return (
                    f"Through {way}, the stored model scores {wrong.sum()} of {len(scores)} new rows otherwise than "
                    f"the component does on their values, by up to {errors.max():.2g}. One is "
                    f"{rows[: len(scores)][wrong].to_dict('records')[0]}. Let a row's result depend only on its "
                    "values and on attributes that fit sets. If it does, report this as a fault of imbtk."
                )
    except Exception as error:
        return f"The stored model fails: {error} Keep all that it learns in attributes of the object."
    return ""


def _scores(model: Any, rows: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    yield "a batch", model.predict_frame(rows)["score"].to_numpy()
    records = rows[:_SINGLE_ROWS].to_dict("records")
    yield "one row", np.array([model.predict_one(row)["score"] for row in records])
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        return
    from imbtk.onnx import convert, run_file

    try:
        converted = convert(model)
    except InputError:  # a part has no ONNX form
        return
    feed = {each.name: _for_onnx(rows[each.column.name])[:, None] for each in converted.inputs}
    yield "ONNX", run_file(converted, feed)[-1]


def _for_onnx(values: pd.Series) -> np.ndarray:
    if values.dtype.kind == "M":
        values = (values - pd.Timestamp(0)) / pd.Timedelta(days=1)
    return values.to_numpy(float) if values.dtype.kind == "f" else values.fillna("").to_numpy(object)


def main() -> None:
    warnings.simplefilter("ignore")
    for folder in map(Path, sys.argv[1:]):
        (folder / "failure.txt").write_text(failure(folder), "utf-8")
