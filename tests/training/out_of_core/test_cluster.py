"""Passes on Dask, whose workers are processes of their own, against one process."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import imbtk
from imbtk.cli import main
from imbtk.data.io._parquet import RowGroups
from imbtk.errors import ImbtkWarning, InputError

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def address(client):
    return client.scheduler.address


@pytest.fixture
def read_here(monkeypatch):
    """The sizes of the pieces that this process reads."""
    sizes, tables = [], RowGroups.tables

    def counted(*arguments):
        for table in tables(*arguments):
            sizes.append(len(table))
            yield table

    monkeypatch.setattr(RowGroups, "tables", counted)
    return sizes


@pytest.fixture
def new(payments, cut, tmp_path):
    """3,000 rows in three files. In the last, a shop is new."""
    rows = payments[::20].assign(stake=0).reset_index(drop=True)
    rows.loc[2_900:, "shop"] = "zoo"
    return cut(rows, tmp_path / "new", (0, 3, 2_000))


def test_other_cuts_and_a_killed_worker_give_the_model_of_one_process(
    client, address, trained, quick, payments, cut, tmp_path, read_here
):
    class Dies(distributed.WorkerPlugin):
        """With a partition's result in its memory."""

        victim = min(client.nthreads())

        def setup(self, worker):
            self.doomed = worker.address == self.victim

        def transition(self, key, start, finish, **_):
            if self.doomed and (start, finish) == ("executing", "memory") and "total" in str(key):
                os._exit(1)

    client.register_plugin(Dies())
    source = cut(payments, tmp_path / "other", range(0, 60_000, 5_500))
    result = imbtk.train(source, **quick, objective="top=2%", scheduler=address)
    assert Dies.victim not in client.nthreads() and sum(read_here) < 22_000
    assert (
        result.data["digest"] == trained.data["digest"] and result.model.threshold == trained.model.threshold
    )
    assert result.metrics == pytest.approx(trained.metrics, abs=1e-12)
    assert_frame_equal(result.model.predict_frame(payments), trained.model.predict_frame(payments))


def test_workers_write_the_parts(address, trained, saved, folder, read_here, capsys):
    assert main(["predict", saved, folder, "--keep=card", "--output=out/", "--scheduler", address]) == 0
    assert sum(read_here) < 22_000 and "of 60,000 rows" in capsys.readouterr().out
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "_SUCCESS",
        *(f"part-00000{i}.parquet" for i in range(4)),
    ]
    assert_frame_equal(pd.read_parquet("out"), imbtk.predict(trained.model, folder, keep="card"))


@pytest.mark.parametrize(
    "given",
    [{"keep": "on"}, {"top": 1}, {"top": "3%", "worklist": True, "reasons": 1, "audit": 20}],
    ids=str,
)
def test_predictions_and_warnings_are_those_of_one_process(given, address, trained, new):
    with pytest.warns(ImbtkWarning, match="'shop' has categories .* 'zoo'"):
        found = imbtk.predict(trained.model, new, scheduler=address, **given)
    assert_frame_equal(found, imbtk.predict(trained.model, new, **given))


def test_of_equal_scores_the_first_are_flagged(address, trained, payments, cut, tmp_path):
    source = cut(payments.iloc[[0] * 10], tmp_path / "equal", (0, 2, 6), "csv")
    found = imbtk.predict(trained.model, source, top="30%", scheduler=address)
    assert np.flatnonzero(found["prediction"] == "yes").tolist() == [0, 1, 2]


def test_a_faulty_row_is_named_and_leaves_no_parts(address, trained, payments, cut, tmp_path):
    rows = payments.head(30).astype({"amount": str})
    rows.loc[25, "amount"] = "much"
    source = cut(rows, tmp_path / "faulty", (0, 10, 20), "csv")
    with pytest.raises(InputError, match=r"In 002\.csv, line 7, column 'amount'"):
        imbtk.predict(trained.model, source, output="out/", scheduler=address)
    assert not Path("out").exists()


def test_evaluating(address, trained, saved, new, capsys):
    assert main(["evaluate", saved, new, "--json", "--scheduler", address]) == 0
    found, expected = json.loads(capsys.readouterr().out), imbtk.evaluate(trained.model, new)
    # Out of core, only the slope is approximate.
    slope = expected.metrics.pop("calibration_slope")
    assert found["metrics"].pop("calibration_slope") == pytest.approx(slope, abs=0.001)
    assert found["metrics"] == pytest.approx(expected.metrics) and found["n_trained_on"] == 0
    assert any("'zoo'" in warning for warning in found["warnings"])


def test_monitoring(address, trained, new):
    given = {"every": "1m", "time": "on", "report": False}
    found, expected = (imbtk.monitor(trained.model, new, scheduler=at, **given) for at in (address, None))
    assert found.alerts == expected.alerts and found.alerts[0]["kind"] == "new_categories"
    assert found.metrics == expected.metrics and found.estimated == pytest.approx(expected.estimated)
    assert [period["n_rows"] for period in found.periods] == [
        310,
        290,
        310,
        300,
        310,
        300,
        310,
        310,
        300,
        260,
    ]


def test_rows_in_memory_are_refused(address, trained, payments):
    for command in (imbtk.predict, imbtk.evaluate, imbtk.monitor):
        with pytest.raises(InputError, match="workers read the data themselves"):
            command(trained.model, payments, scheduler=address)
