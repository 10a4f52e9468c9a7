"""What each release stored, put back as a user would have it. make_fixtures.py wrote it."""

import shutil
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from mlflow.entities import Metric, Param
from pandas.testing import assert_frame_equal

from . import answers


@pytest.fixture
def stored(own_store, release):
    """The files of the test's `release` in the working directory, and the results that it got from them."""
    for path in answers.folder(release).iterdir():
        if path.name == "unlogged":  # the only folder that is written to
            shutil.copytree(path, path.name)
        else:
            Path(path.name).symlink_to(path)
    return answers.expected(release)


@pytest.fixture
def assert_scores():
    def check(frame, expected):
        expected = pd.DataFrame(expected)
        # Another processor may change the last digits of a float32 sum.
        assert_frame_equal(frame.head(len(expected)), expected, check_dtype=False, rtol=0, atol=1e-4)

    return check


@pytest.fixture
def replay():
    """Logs a stored run and its children again, and gives their new ids, the parent's first."""

    def log(runs):
        client, made = mlflow.MlflowClient(), []
        for run in runs:
            parent = {"mlflow.parentRunId": made[0]} if made else {}
            made.append(client.create_run("0", tags=run["tags"] | parent).info.run_id)
            metrics = [Metric(key, value, 0, step) for key, value, step in run["metrics"]]
            client.log_batch(made[-1], metrics, [Param(*pair) for pair in run["params"].items()])
            if run.get("artifacts"):
                client.log_artifacts(made[-1], run["artifacts"])
            client.update_run(made[-1], run["status"])
        return made

    return log
