"""A registered model's life on the bank marketing data."""

import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import ExecutionException

import imbtk
from imbtk.cli import main
from imbtk.tracking._models import log_model
from imbtk.tracking._registry import register_model

PROJECT = Path(__file__).parents[2]
QUICK = {"trials": 0, "jobs": 1, "control": False, "report": False}


class Version(NamedTuple):
    model: Any
    version: int


@pytest.fixture(scope="module")
def bank(data_dir, shared_store):
    """Half of the rows, and three models of the other half: a first one, a better one and a worse one."""
    rows = pd.read_csv(data_dir / "tables" / "bank.csv", sep=";")
    tree = {"ensembler": "single", "learner": "tree"}
    recipes = tree | {"pinned": {"learner.max_depth": 1}}, {}, tree | {"drop": "duration"}
    with shared_store():
        return rows.iloc[1::2], [
            imbtk.train(rows.iloc[::2], "y", **QUICK, **recipe).model for recipe in recipes
        ]


def by_command(version, **options):
    flags = [f"--{key}={value}" for key, value in options.items()]
    return {0: True, 3: False}[main(["promote", "bank", f"--version={version}", "--data=new.csv", *flags])]


def by_mlflow_run(version, **options):
    given = {"name": "bank", "version": version, "data": "new.csv", **options}
    try:
        # The function behind `mlflow run`, which saves importing MLflow in one more process.
        mlflow.projects.run(str(PROJECT), "promote", parameters=given, env_manager="local")
        passed = True
    except ExecutionException:
        passed = False
    run = mlflow.MlflowClient().get_run(imbtk.history("bank").decisions[-1]["run_id"])
    assert run.data.tags["imbtk.promotion"] == ("promoted" if passed else "refused")
    assert "candidate_g_mean" in run.data.metrics
    return passed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("store", "promote"),
    [
        ("own_store", by_command),
        pytest.param("tracking_server", by_command, marks=pytest.mark.system),
        pytest.param("own_store", by_mlflow_run, marks=pytest.mark.system),
    ],
)
def test_promote_replace_refuse_and_roll_back(bank, request, monkeypatch, store, promote):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    request.getfixturevalue(store)
    new, models = bank
    new.to_csv("new.csv", sep=";", index=False)
    client = mlflow.MlflowClient()
    run_id = client.create_run("0").info.run_id
    first, better, worse = (
        Version(model, register_model(client, "bank", log_model(client, model, run_id), run_id))
        for model in models
    )

    def assert_champion(trained):
        rows = new.drop(columns="y").head(200)
        served = mlflow.pyfunc.load_model("models:/bank@champion").predict(rows)
        np.testing.assert_array_equal(served["score"], trained.model.predict_frame(rows)["score"])

    assert promote(first.version, require="roc_auc>=0.6")
    assert_champion(first)
    assert promote(better.version)
    assert_champion(better)
    assert not promote(worse.version)
    assert_champion(better)
    assert main(["rollback", "bank"]) == 0
    assert_champion(first)
    outcomes = [decision["outcome"] for decision in imbtk.history("bank").decisions]
    assert outcomes == ["promoted", "promoted", "refused", "rolled_back"]
