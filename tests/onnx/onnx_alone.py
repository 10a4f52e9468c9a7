"""Scores `rows.json` with `model.onnx` into `answers.json`, in a process that cannot import imbtk."""

import json
import sys
from pathlib import Path

sys.modules["imbtk"] = None

import numpy as np  # noqa: E402
import onnxruntime  # noqa: E402

session = onnxruntime.InferenceSession("model.onnx")
rows = json.loads(Path("rows.json").read_text())
feed = {
    given.name: np.array(rows[given.name], object if given.type == "tensor(string)" else float)[:, None]
    for given in session.get_inputs()
}
names = [output.name for output in session.get_outputs()]
answers = {name: values.tolist() for name, values in zip(names, session.run(names, feed), strict=True)}
Path("answers.json").write_text(json.dumps(answers | {"version": onnxruntime.__version__}))
