"""imbtk uses MLflow's public names, but in two places, which check that MLflow is as they expect."""

import ast
import re
import sys
import warnings
from pathlib import Path

import mlflow
import pytest
from mlflow.pyfunc import scoring_server
from mlflow.utils import autologging_utils

import imbtk
from imbtk.errors import ImbtkWarning
from imbtk.tracking import _requests
from imbtk.training.execution._autolog import autologging_paused

PACKAGE = Path(imbtk.__file__).parent
#: The modules of MLflow's API reference that imbtk uses.
DOCUMENTED = {"", "artifacts", "entities", "exceptions", "models", "pyfunc", "types", "types.schema"}
ALLOWED = {
    "tracking/_requests.py": {"mlflow.pyfunc.scoring_server", "mlflow.pyfunc.scoring_server.app"},
    "training/execution/_autolog.py": {"mlflow.utils.autologging_utils"},
}


def names_in(source):
    """What is imported from MLflow, reached through it or through a client, or named in a string."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names):
                yield from (each.name for each in names)
            case ast.ImportFrom(module, names):
                yield from (f"{module}.{each.name}" for each in names)
            case ast.Attribute():
                yield re.sub(r"^(.*\.)?client\.", "mlflow.MlflowClient.", ast.unparse(node))
            case ast.Constant(str() as text) if text != "mlflow.db":
                yield text


def is_public(name):
    parts = name.split(".")[1:]
    modules = [".".join(parts[:n]) for n in range(1, len(parts) + 1)]
    undocumented = [m for m in modules if m not in DOCUMENTED and is_module(m)]
    return not undocumented and not any(part.startswith("_") and not part.endswith("__") for part in parts)


def is_module(dotted):
    path = Path(mlflow.__file__).parent.joinpath(*dotted.split("."))
    return path.is_dir() or path.with_suffix(".py").exists()


def non_public(source):
    return {
        name for name in names_in(source) if re.fullmatch(r"mlflow(\.\w+)+", name) and not is_public(name)
    }


def test_no_other_file_uses_a_name_that_is_not_public():
    sources = {path.relative_to(PACKAGE).as_posix(): path.read_text() for path in PACKAGE.rglob("*.py")}
    found = {
        name: non_public(source) for name, source in sources.items() if re.search("mlflow|client", source)
    }
    assert {name: used for name, used in found.items() if used} == ALLOWED


@pytest.mark.parametrize(
    "source",
    [
        "from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore",
        "from mlflow import protos",
        "import mlflow.utils.uri",
        "mlflow.pyfunc._load_model_env(path)",
        "self.store.client._tracking_client",
        "sys.modules['mlflow.tracking.fluent']",
    ],
)
def test_the_search_finds_such_a_name(source):
    assert non_public(source)


@pytest.fixture
def server(monkeypatch):
    """MLflow's scoring server, which gets its own functions back afterwards."""
    for name in _requests._REPLACED:
        monkeypatch.setattr(scoring_server, name, getattr(scoring_server, name))
    monkeypatch.setattr(mlflow.models.Model, "get_input_schema", mlflow.models.Model.get_input_schema)
    _requests.replace_parsers.cache_clear()
    yield scoring_server
    _requests.replace_parsers.cache_clear()


def test_the_installed_mlflow_is_as_expected(server):
    before = dict(vars(server))
    with warnings.catch_warnings(action="error", category=ImbtkWarning), autologging_paused():
        _requests.replace_parsers()
    assert {name for name in before if getattr(server, name) is not before[name]} == set(_requests._REPLACED)


@pytest.mark.parametrize("name", _requests._REPLACED)
@pytest.mark.parametrize("changed", [None, lambda request: None])
def test_one_changed_parser_leaves_all_of_them_alone_and_is_named(server, name, changed):
    setattr(server, name, changed)
    before = dict(vars(server))
    with pytest.warns(ImbtkWarning, match=rf"{mlflow.__version__}.*\({name}\).*\[mlflow-parsers-changed\]"):
        _requests.replace_parsers()
    assert vars(server) == before


def test_a_scoring_server_that_has_moved_is_reported(server, monkeypatch):
    monkeypatch.delattr(mlflow.pyfunc, "scoring_server")
    monkeypatch.setitem(sys.modules, server.__name__, None)
    with pytest.warns(ImbtkWarning, match="mlflow-parsers-changed"):
        _requests.replace_parsers()


def test_a_job_goes_on_without_the_switch_for_autologging(monkeypatch):
    monkeypatch.delattr(autologging_utils, "disable_autologging")
    with pytest.warns(ImbtkWarning, match="autolog-not-paused"), autologging_paused():
        pass
