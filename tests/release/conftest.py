"""What the release stored, put back as a user would have it. make_fixtures.py wrote it."""

import json
import shutil
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from mlflow.entities import Metric, Param
from pandas.testing import assert_frame_equal

FOLDER = Path(__file__).parents[1] / "fixtures" / "release"


@pytest.fixture
def release(own_store):
    """The release's files in the working directory, and the results that it got from them."""
    shutil.copytree(FOLDER, own_store, dirs_exist_ok=True)
    return json.loads(Path("expected.json").read_text())


@pytest.fixture
def assert_scores():
    def check(frame, expected):
        expected = pd.DataFrame(expected)
        # Another processor may change the last digits of a float32 sum.
        assert_frame_equal(frame.head(len(expected)), expected, check_dtype=False, rtol=0, atol=1e-4)

    return check


@pytest.fixture
def replay():
    """Logs a stored run and its children again, and gives the new id of the parent."""

    def log(runs):
        client, made = mlflow.MlflowClient(), []
        for run in runs:
            parent = {"mlflow.parentRunId": made[0]} if made else {}
            made.append(client.create_run("0", tags=run["tags"] | parent).info.run_id)
            metrics = [Metric(key, value, 0, step) for key, value, step in run["metrics"]]
            client.log_batch(made[-1], metrics, [Param(*pair) for pair in run["params"].items()])
            client.update_run(made[-1], run["status"])
        return made[0]

    return log
