"""What is asked of a stored object: once by the release that wrote it, and again by the tests. All answers are JSON."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from . import surface

RELEASES = ("0.1", "0.2")
N_ROWS, N_FEW = 20, 4


def folder(release):
    return Path(__file__).resolve().parents[1] / "fixtures" / f"release_{release.replace('.', '_')}"


@cache
def expected(release, part="."):
    return json.loads((folder(release) / part / "expected.json").read_text())


def cases(section, having=None):
    """Each release with each name in that section of its results."""
    return [
        (release, name)
        for release in RELEASES
        for name, case in expected(release)[section].items()
        if having is None or case.get(having)
    ]


def assert_includes(now, before, tolerance=1e-6, where=""):
    """Fields may be added."""
    if isinstance(before, dict):
        for key in before:
            assert key in now, where
            assert_includes(now[key], before[key], tolerance, f"{where}/{key}")
    elif isinstance(before, list):
        assert len(now) == len(before), where
        for at, pair in enumerate(zip(now, before, strict=True)):
            assert_includes(*pair, tolerance, f"{where}/{at}")
    else:
        assert now == pytest.approx(before, abs=tolerance, nan_ok=True), where


def rows(name):
    """A table as a program would hand it to a model."""
    if name == "sparse.csv":
        return sparse.csr_matrix(pd.read_csv(name).drop(columns="y").to_numpy())
    if name == "messy.csv":
        return pd.read_csv(name, sep=";", encoding="cp1252", skiprows=[0, 2], dtype=str)
    return pd.read_csv(name, dtype={"batch": "Int64"})


def of_rows(model, table):
    """For the first few rows."""
    few = table[:N_FEW]
    records = [] if sparse.issparse(few) else few.to_dict("records")
    return {
        "predict_one": [model.predict_one(record) for record in records],
        "explain": model.explain(few).rename(columns=str).to_dict("list"),
    }


def given(about, name="later.csv"):
    """The input of a pickled object."""
    if about in ("orders", "messy"):
        return rows("new_orders.csv" if about == "orders" else "messy.csv")
    table = pd.read_csv(name).drop(columns="fraud")
    if name == "later.csv":
        table.loc[1, ["shop", "merchant"]] = "unseen"
        table.loc[2, ["shop", "merchant"]] = None
    numbers = np.column_stack([np.log(table["amount"].fillna(20)), table["visits"], table["shop"] == "web"])
    whole = {"text": table, "frame": table.drop(columns=["reason", "comment"]), "array": numbers}
    return table[[about]].to_numpy() if about in table else (whole | {"long numbers": numbers + 9e8})[about]


def of_object(thing, about):
    found = {"attributes": attributes(thing)}
    if hasattr(thing, "split"):
        table = pd.read_csv("later.csv")[:60]
        more = {about: table["visits"].to_numpy()} if about in ("groups", "time") else {}
        return found | {
            "split": [[part.tolist() for part in pair] for pair in thing.split(table, table["fraud"], **more)]
        }
    if about == "nothing":
        return found
    X = given(about)[:N_ROWS]
    for method in ("predict", "predict_proba", "decision_function", "transform"):
        if hasattr(thing, method):
            found[method] = np.asarray(getattr(thing, method)(X)).tolist()
    if hasattr(thing, "predict_frame"):
        found["predict_frame"] = thing.predict_frame(X).to_dict("list")
    if hasattr(thing, "predict_one"):
        found["predict_one"] = [thing.predict_one(record) for record in X[:N_FEW].to_dict("records")]
    return found


def attributes(thing):
    """The parameters and the documented attributes of a classifier, a component or a model."""
    if hasattr(thing, "steps"):
        return attributes(thing[-1])
    if type(thing).__module__.partition(".")[0] != "imbtk":
        return {}
    names = surface.attributes_of(thing)
    if hasattr(thing, "n_trials"):
        # What `beside_` holds is internal.
        names = [name for name in surface.FITTED.split() if name != "beside_"]
    elif hasattr(thing, "predict_frame"):
        names = surface.MODEL.split()
    elif not hasattr(thing, "fit"):
        names = ["n_splits"]
    found = {name: _plain(getattr(thing, name)) for name in names if hasattr(thing, name)}
    if "recipe" in found:
        # How a recipe is laid out may change with its format.
        found["recipe"] = {
            key: found["recipe"][key] for key in ("objective", "ensembler", "learner", "pinned", "found")
        }
    return found | ({"params": _plain(thing.get_params(deep=False))} if hasattr(thing, "get_params") else {})


def _plain(value):
    if isinstance(value, np.ndarray):
        return {"shape": list(value.shape), "first": _plain(value.ravel()[:12].tolist())}
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if hasattr(value, "trials"):
        return [{"params": trial.params, "value": trial.value} for trial in value.trials]
    return attributes(value)
