"""A damaged model is refused. The kernels check no index, so it could otherwise hang or crash the process."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import imbtk
from imbtk.errors import ModelError
from imbtk.runtime.storage import write_model

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture(scope="module")
def model():
    table = imbtk.demo_table(300)
    classifier = imbtk.ImbalancedClassifier(ensembler="single", learner="tree", n_trials=0)
    return classifier.fit(table.drop(columns="fraud"), table["fraud"]).model_


def array_keys(stored):
    """The keys in arrays.npz of the first trees' fields, in any format."""
    if isinstance(stored, dict):
        is_dict = stored.get("type") == "dict"
        fields = {str(name): value for name, value in stored["items"]} if is_dict else stored
        if "missing_left" in fields:
            return {name: value["key"] for name, value in fields.items() if isinstance(value, dict)}
        stored = list(fields.values())
    return next(filter(None, map(array_keys, stored)), None) if isinstance(stored, list) else None


def damage(folder, field, change):
    key = array_keys(json.loads((folder / "model.json").read_text())["objects"]["scorer"])
    with np.load(folder / "arrays.npz") as stored:
        arrays = dict(stored)
    arrays[key[field]] = change({name: arrays[key[name]] for name in key})
    np.savez(folder / "arrays.npz", **arrays)


@pytest.mark.parametrize(
    ("field", "change"),
    [
        pytest.param("left", lambda tree: tree["left"] * 0, id="a cycle"),
        pytest.param("right", lambda tree: tree["right"] + 10**6, id="a child outside"),
        pytest.param("right", lambda tree: tree["left"], id="a shared child"),
        pytest.param("column", lambda tree: np.where(tree["column"] < 0, -1, 2**30), id="no such column"),
        pytest.param("value", lambda tree: tree["value"][:1], id="too few leaves"),
        pytest.param("sizes", lambda tree: np.append(tree["sizes"], 0), id="a tree without nodes"),
    ],
)
def test_nodes_that_form_no_tree(model, field, change):
    write_model(model, Path("model"))
    damage(Path("model"), field, change)
    with pytest.raises(ModelError, match="tree"):
        imbtk.load_model("model")


def test_a_cycle_in_a_model_of_an_earlier_format():
    shutil.copytree(FIXTURES / "format_1" / "default", "model")
    damage(next(Path("model").rglob("model.json")).parent, "left", lambda tree: tree["left"] * 0)
    with pytest.raises(ModelError, match="children must come after"):
        imbtk.load_model("model")


@pytest.mark.parametrize(
    "text", ['{"format": 3}', "[" * 100_000, '{"format": 3, "obj'], ids=["bare", "deep", "cut"]
)
def test_a_manifest_that_describes_no_model(model, text):
    write_model(model, Path("model"))
    Path("model/model.json").write_text(text)
    with pytest.raises(ModelError, match="no readable imbtk model"):
        imbtk.load_model("model")
