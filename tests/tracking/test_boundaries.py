"""What opening a store and loading a model leave alone."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import mlflow
import pytest

import imbtk
from imbtk.runtime.storage import write_model

ROOT = Path(__file__).parents[2]


@pytest.fixture
def folder():
    """A model of today's format, with rows for it."""
    table = imbtk.demo_table(400)
    table.to_csv("rows.csv", index=False)
    classifier = imbtk.ImbalancedClassifier("rusboost", n_trials=0).fit(
        table.drop(columns="fraud"), table["fraud"]
    )
    write_model(classifier.model_, Path("model"))
    return "model"


def imported_by(code):
    """The modules that are loaded once `code` has run in a new process."""
    script = f"{code}\nimport sys; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def above_runtime():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    (layers,) = (contract["layers"] for contract in contracts if "runtime" in contract.get("layers", ()))
    return {f"imbtk.{name}" for layer in layers[: layers.index("runtime")] for name in layer.split(" | ")}


@pytest.mark.system
def test_loading_a_folder_and_scoring_import_nothing_of_training_or_mlflow(folder):
    loaded = imported_by(f"import imbtk; imbtk.load_model({folder!r}).predict_frame('rows.csv')")
    assert loaded & (above_runtime() | {"mlflow", "optuna"}) == {"imbtk.api", "imbtk.compat"}


@pytest.mark.system
def test_the_pyfunc_imports_nothing_of_training_and_leaves_mlflow_as_it_is(folder):
    loaded = imported_by(
        "from mlflow.pyfunc import scoring_server; before = dict(vars(scoring_server))\n"
        f"from imbtk.tracking.pyfunc import _load_pyfunc; _load_pyfunc({folder!r})\n"
        "assert dict(vars(scoring_server)) == before"
    )
    assert loaded & (above_runtime() | {"optuna"}) == {"imbtk.tracking", "imbtk.compat"}


@pytest.mark.slow
@pytest.mark.parametrize("old_file_store", [False, True])
def test_the_default_store_needs_no_global_setting(monkeypatch, old_file_store):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    if old_file_store:  # MLflow's own default is then this folder, which it refuses
        Path("mlruns/0").mkdir(parents=True)
        Path("mlruns/0/meta.yaml").write_text("name: Default")
    before = {name: value for name, value in os.environ.items() if name.startswith("MLFLOW")}
    quick = {"ensembler": "single", "learner": "tree", "trials": 0, "control": False, "report": False}
    result = imbtk.train(imbtk.demo_table(600), "fraud", register="m", **quick)
    for uri in (result.model_uri, f"runs:/{result.run_id}/model", "models:/m/1", "models:/m@challenger"):
        assert imbtk.load_model(uri).threshold == result.model.threshold
    assert {name: value for name, value in os.environ.items() if name.startswith("MLFLOW")} == before
    assert not mlflow.is_tracking_uri_set()
