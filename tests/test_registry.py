import json
import os
import subprocess
import sys

import pytest
from sklearn.naive_bayes import GaussianNB

import imbtk
from imbtk.core import registry
from imbtk.errors import ComponentError, InputError

POINTS = {
    "one": "[imbtk.learners]\ntwin = sklearn.naive_bayes:GaussianNB\nlazy = one:LAZY\nfuture = one:FUTURE\n",
    "two": "[imbtk.learners]\ntwin = sklearn.naive_bayes:BernoulliNB\nbroken = two:Thing\n",
}
MODULES = {
    "one": "LAZY = {'class': 'one_heavy:Thing'}\nFUTURE = {'class': 'one:X', 'contract': 99}\n",
    "one_heavy": "class Thing: ...\n",
    "two": "raise RuntimeError('no licence server')\n",
}


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """Two installed distributions, as pip leaves them."""
    for name, points in POINTS.items():
        (info := tmp_path / f"{name}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(points)
    for name, code in MODULES.items():
        (tmp_path / f"{name}.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "_registered", {})
    registry._installed.cache_clear()
    yield tmp_path
    registry._installed.cache_clear()
    for name in MODULES:
        sys.modules.pop(name, None)


def test_a_broken_plugin_breaks_only_itself():
    with pytest.raises(ComponentError, match="two:broken failed to load: RuntimeError: no licence server"):
        imbtk.create("learner", "broken")
    assert type(imbtk.create("learner", "two:twin")).__name__ == "BernoulliNB"


def test_one_name_in_two_distributions_is_never_resolved_in_silence():
    with pytest.raises(ComponentError, match="one:twin and two:twin"):
        imbtk.create("learner", "twin")
    assert isinstance(imbtk.create("learner", "one:twin"), GaussianNB)


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        ("sampler", "smoet", "Did you mean 'smote'"),
        ("samplr", "smote", "Did you mean 'sampler'"),
        ("learner", "future", "contract 99.*Upgrade imbtk"),
    ],
)
def test_an_error_gives_the_way_out(kind, name, message):
    with pytest.raises(ComponentError, match=message):
        imbtk.create(kind, name)


@pytest.mark.system
def test_listing_shows_errors_and_imports_no_more_than_declarations(site):
    script = (
        "import json, sys; from imbtk.api.plugins import list_components as listed;"
        "print(json.dumps([listed(), list(sys.modules)]))"
    )
    path = os.pathsep.join([str(site), *sys.path])
    rows, modules = json.loads(
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": path})
    )
    errors = {row["name"]: row["error"] for row in rows}
    assert "no licence server" in errors["broken"]
    assert errors["lazy"] is None
    assert not {"one_heavy", "lightgbm", "xgboost", "torch", "optuna", "mlflow"} & set(modules)


def test_registering_again_replaces_the_class():
    imbtk.register("learner", "my_bayes", dict)
    imbtk.register("learner", "my-bayes", GaussianNB, defaults={"var_smoothing": 0.1})
    assert imbtk.create("learner", "my_bayes").var_smoothing == 0.1


@pytest.mark.parametrize(
    ("arguments", "declaration", "message"),
    [
        (("learner", "a b", GaussianNB), {}, "letters"),
        (("learner", "a", GaussianNB()), {}, "not an object"),
        (("learner", "a", GaussianNB), {"accepts": ["text"]}, "missing"),
        (("learner", "a", GaussianNB), {"search_space": {"x": {"low": 2, "high": 1}}}, "low <= high"),
    ],
)
def test_a_bad_registration_is_refused(arguments, declaration, message):
    with pytest.raises(InputError, match=message):
        imbtk.register(*arguments, **declaration)
