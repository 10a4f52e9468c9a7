"""History by partitions of entities equals history in memory."""

import gc
import tempfile

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import imbtk
from imbtk.data.history import EventOptions
from imbtk.data.io import DEFAULT_OPTIONS, Table
from imbtk.data.schema import Roles
from imbtk.training.datasets import TrainingOptions
from imbtk.training.datasets._history import for_training
from imbtk.training.out_of_core import Resources, Scan
from imbtk.training.tuning import Budget


@pytest.fixture(scope="module")
def events(cut, tmp_path_factory):
    """Shuffled payments with equal times and missing cards, a past that overlaps them, and two more tables."""
    rows, home = (
        imbtk.demo_table(9000, events=True).drop(columns="payment_id"),
        tmp_path_factory.mktemp("events"),
    )
    rows = rows.assign(time=rows["time"].dt.floor("h"), card=rows["card"].where(rows.index % 50 > 0))
    calls = rows[::7][["time", "card"]].assign(topic=np.resize(["lost", "fee", "pin"], 1286))
    return {
        "data": cut(rows[2000:].sample(frac=1, random_state=0), home / "rows", (0, 7, 3000), "csv"),
        "past": cut(rows[:2500], home / "past", (0, 900)),
        "related": {"calls": cut(calls, home / "calls")},
        "outcomes": calls[::5],
    }


def made(events, outcomes=False, **resources):
    label = {"outcomes": events["outcomes"], "horizon": "5d"} if outcomes else {"label_delay": "2d"}
    asked = EventOptions("card,terminal", related=events["related"], past=events["past"], **label)
    roles = Roles(None if outcomes else "fraud", time="time")
    options = TrainingOptions(roles, DEFAULT_OPTIONS, Resources(**resources), Budget(0), 0, events=asked)
    source, _, history, notes = for_training(events["data"], options)
    assert isinstance(source, Scan if resources else Table)
    table = source.source.joined(list(source.source.tables(1000))) if resources else source
    return pd.DataFrame({name: table.column(name) for name in table.columns}), history, notes


def assert_same(ours, theirs):
    assert ours[1:] == theirs[1:]
    assert_frame_equal(ours[0], theirs[0], check_exact=True)


@pytest.mark.slow
@pytest.mark.parametrize("outcomes", [False, True])
def test_partitions_give_the_features_that_memory_does_and_leave_no_files(
    events, outcomes, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert_same(made(events, outcomes, memory="6MB", jobs=2), made(events, outcomes))
    gc.collect()
    assert not list(tmp_path.iterdir())


@pytest.mark.system
def test_two_workers_give_the_same_features(events):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        assert_same(made(events, memory="6MB", scheduler=cluster.scheduler_address), made(events))


@pytest.mark.slow
def test_a_model_is_trained_and_evaluated_out_of_core(events, quick):
    roles = {"time": "time", "entity": "card,terminal", "label_delay": "2d", "past": events["past"]}
    result = imbtk.train(events["data"], **roles, **quick | {"drop": ()})
    assert {"out-of-core", "label-delay-gap"} <= set(result.note_codes) and result.model.history.uses_labels
    small, large = (
        imbtk.evaluate(result.model, events["data"], past=events["past"], memory=memory)
        for memory in ("12MB", None)
    )
    assert small.evaluation["confusion"] == large.evaluation["confusion"]
    assert result.metrics["average_precision"] > 0.4
