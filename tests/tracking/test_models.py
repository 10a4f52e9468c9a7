import json
import sys
import tomllib
from importlib.metadata import PathDistribution
from pathlib import Path
from zipfile import ZipFile

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from packaging.requirements import Requirement
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.naive_bayes import GaussianNB

import imbtk
from imbtk.core import registry
from imbtk.errors import InputError, ModelError
from imbtk.runtime.storage import write_model
from imbtk.tracking import open_store, portability_warnings
from imbtk.tracking._models import log_model, save_model
from imbtk.tracking._requirements import requirements
from imbtk.tracking._wheels import write_wheel
from imbtk.training.recipe import RecipeConfig, resolve_recipe


def fit(X, y, **slots):
    return imbtk.ImbalancedClassifier(**slots, n_trials=0, random_state=0).fit(X, y).model_


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"count": rng.integers(50, size=300), "size": rng.normal(size=300)})
    X["shop"] = pd.Categorical(rng.choice(["007", "A1", "B2"], 300))
    y = np.where(X["size"] + (X["shop"] == "007") > 1.6, "yes", "no")
    X.loc[::20, "size"] = np.nan
    return X, y


@pytest.fixture(scope="module")
def model(rows):
    return fit(*rows)


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    save_model(model, folder := tmp_path_factory.mktemp("saved") / "model")
    return folder


def test_every_form_of_uri_loads_and_the_run_is_left_alone(model, rows, folder, tmp_path):
    client = open_store().client
    run_id = client.create_run("0").info.run_id
    logged = log_model(client, model, run_id, rows[0].head())
    assert mlflow.active_run() is None
    assert client.get_run(run_id).info.status == "RUNNING"
    assert client.get_logged_model(logged.removeprefix("models:/")).status == "READY"

    mlflow.register_model(logged, "shop")
    client.set_registered_model_alias("shop", "champion", "1")
    write_model(model, tmp_path / "bare")
    in_store = [logged, f"runs:/{run_id}/model", "models:/shop/1", "models:/shop@champion"]
    for uri in [*in_store, folder, folder.as_uri(), tmp_path / "bare"]:
        assert_frame_equal(imbtk.load_model(uri).predict_frame(rows[0]), model.predict_frame(rows[0]))

    absent = ["models:/m-0", f"runs:/{run_id}/other", "models:/shop/2", "models:/shop@x", "models:/none/1"]
    for uri in [*absent, "models:/shop", "runs:/0/model", "odd://x", tmp_path / "nothing"]:
        with pytest.raises(InputError, match=r"(?s)There is no model.*models:/NAME@ALIAS"):
            imbtk.load_model(uri)


def test_the_pyfunc_takes_integers_categories_and_missing_values(model, rows, folder):
    served, X = mlflow.pyfunc.load_model(str(folder)), rows[0]
    odd = X.astype({"count": object}).assign(extra=1)
    odd.loc[0, "count"] = "?"
    for frame in (X, odd, X[X.columns[::-1]]):
        assert_frame_equal(served.predict(frame), model.predict_frame(frame))
    assert list(served.input_example.columns) == list(X.columns)
    assert served.metadata.get_input_schema().input_names() == list(X.columns)
    assert served.metadata.get_output_schema().input_names() == ["prediction", "probability", "score"]
    assert served.metadata.metadata["imbtk_format"] == 3
    assert len(served.predict(served.input_example)) == 5


def test_a_threshold_holds_for_one_request(model, rows, folder):
    served, X = mlflow.pyfunc.load_model(str(folder)), rows[0]
    assert set(served.predict(X, {"score_threshold": -2})["prediction"]) == {"yes"}
    assert set(served.predict(X, {"probability_threshold": 1.0})["prediction"]) == {"no"}
    assert_frame_equal(served.predict(X), model.predict_frame(X))
    with pytest.raises(MlflowException, match="not both"):
        served.predict(X, {"score_threshold": 0.0, "probability_threshold": 0.5})


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_model_of_unnamed_columns_takes_arrays_and_no_paths(form, signal, tmp_path):
    X, y = signal
    model = fit(form(X), y, ensembler="single", learner="logistic")
    save_model(model, tmp_path / "model")
    served = mlflow.pyfunc.load_model(str(tmp_path / "model"))
    for given in (form(X[:5]), X[:5].tolist(), pd.DataFrame(X[:5]).add_prefix("x")):
        assert_frame_equal(served.predict(given), model.predict_frame(X[:5]))
    with pytest.raises(MlflowException, match="got a string"):
        served.predict("rows.csv")


def test_a_newer_format_is_refused(model, tmp_path):
    save_model(model, tmp_path / "model")
    (manifest,) = tmp_path.rglob("model.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    for load in (imbtk.load_model, mlflow.pyfunc.load_model):
        with pytest.raises(ModelError, match=r"format 99.*Upgrade imbtk"):
            load(str(tmp_path / "model"))


def test_requirements_hold_only_what_is_used(folder):
    lines = (folder / "requirements.txt").read_text().split()
    (wheel,) = folder.glob("code/*.whl")
    assert [line for line in lines if "imbtk" in line] == [
        f"imbtk=={wheel.name.split('-')[1]}"
    ] and "+" in wheel.name
    with ZipFile(wheel) as archive:
        assert b"Requires-Dist" not in archive.read(next(n for n in archive.namelist() if "METADATA" in n))
        assert not any("__pycache__" in name for name in archive.namelist())
    names = {line.partition("==")[0] for line in lines}
    assert not names & {"mlflow", "optuna", "matplotlib", "torch", "lightgbm", "skops", "imbalanced-learn"}
    more = {pin.partition("==")[0] for pin in requirements({"lightgbm", "imblearn", "builtins"})[0]}
    assert more - names == {"lightgbm", "imbalanced-learn"}


def test_the_compiler_is_pinned_within_the_bounds_of_the_project(folder):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    allowed = {each.name: each.specifier for each in map(Requirement, project["dependencies"])}
    pins = dict(
        line.split("==") for line in (folder / "requirements.txt").read_text().split() if "==" in line
    )
    for name in ("numba", "llvmlite"):
        assert pins[name] in allowed[name] and "<" in {bound.operator for bound in allowed[name]}


def test_an_editable_install_that_lists_no_modules_is_packed(tmp_path, monkeypatch):
    (package := tmp_path / "project" / "hatched").mkdir(parents=True)
    (package / "__init__.py").write_text("")
    (package / ".env").write_text("")
    (info := tmp_path / "hatched-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: hatched\nVersion: 1.0\n")
    (info / "RECORD").write_text("")
    (info / "entry_points.txt").write_text("[imbtk.learners]\na = hatched:A\nb = sklearn.svm:SVC\n")
    origin = {"url": package.parent.as_uri(), "dir_info": {"editable": True}}
    (info / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(package.parent)
    first = write_wheel(PathDistribution(info), tmp_path)
    with ZipFile(first) as archive:
        assert [name for name in archive.namelist() if "dist-info" not in name] == ["hatched/__init__.py"]
    (package / "__init__.py").write_text("A = 1")
    assert write_wheel(PathDistribution(info), tmp_path) != first


def test_a_notebook_class_is_warned_of_and_still_loads_here(rows, tmp_path, monkeypatch):
    cell = type("CellBayes", (GaussianNB,), {"__module__": "__main__"})
    monkeypatch.setattr(sys.modules["__main__"], "CellBayes", cell, raising=False)
    monkeypatch.setattr(registry, "_registered", {})
    imbtk.register("learner", "cell", cell)
    imbtk.register("learner", "bayes", GaussianNB)

    def warned(learner):
        return portability_warnings(resolve_recipe(RecipeConfig({"ensembler": "single", "learner": learner})))

    assert "imbtk plugins new" in warned("cell")[0]
    assert warned(cell())
    assert not warned("bayes") + warned(GaussianNB()) + warned("logistic")

    model = fit(*rows, ensembler="single", learner="cell")
    save_model(model, tmp_path / "model")
    assert np.array_equal(imbtk.load_model(tmp_path / "model").predict(rows[0]), model.predict(rows[0]))
    monkeypatch.setenv("MLFLOW_ALLOW_MODEL_CODE_EXECUTION", "false")
    with pytest.raises(ModelError, match="forbids"):
        imbtk.load_model(tmp_path / "model")


FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format_1"


@pytest.mark.parametrize("name", ["default", "lightgbm", "xgboost", "skops", "autoencoder", "auto"])
def test_stored_models_of_format_1_still_load(name):
    if name == "xgboost":
        pytest.importorskip("xgboost")
    predictions = imbtk.load_model(FORMAT_1 / name).predict_frame(FORMAT_1 / "rows.csv")
    assert_frame_equal(predictions, pd.read_csv(FORMAT_1 / f"{name}.csv"), check_dtype=False, atol=1e-4)


def test_a_recipe_of_format_1_still_resolves():
    recipe = resolve_recipe(RecipeConfig.read(FORMAT_1 / "recipe.yaml"))
    assert recipe.label == "bagging_rusboost(tree)"
    assert "ensembler.sensitivity" in recipe.found
