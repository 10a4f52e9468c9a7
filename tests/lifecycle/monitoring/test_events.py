"""Monitoring a model with history, and labels that arrive after a delay."""

import pandas as pd
import pytest

import imbtk
from imbtk.errors import InputError

QUICK = {"ensembler": "single", "learner": "lightgbm", "trials": 0, "control": False, "report": False}
DELAY = pd.Timedelta("7D")


@pytest.fixture(scope="module")
def events():
    """The past, and the events that follow it."""
    table = imbtk.demo_table(15_000, events=True)
    return table[:9000], table[9000:]


@pytest.fixture(scope="module")
def kept():
    return []


@pytest.fixture
def watch(kept, events):
    if not kept:
        roles = {"id": "payment_id", "time": "time", "entity": "card,terminal", "label_delay": "7d"}
        kept.append(imbtk.train(events[0], "fraud", **roles, **QUICK).model)
    return lambda rows, **options: imbtk.monitor(kept[0], rows, report=False, **{"past": events[0]} | options)


@pytest.mark.slow
def test_stationary_events_are_quiet_and_only_raw_columns_are_judged(watch, events):
    result = watch(events[1], every="1w")
    assert not result.alerts and not result.warnings
    assert [column["name"] for column in result.columns] == ["amount"]
    assert watch(events[1].assign(amount=100 * events[1]["amount"])).alerts[0]["column"] == "amount"
    with pytest.raises(InputError, match="`past=`"):
        watch(events[1], past=None)


def test_labels_in_their_own_table_are_history_too(watch, events):
    rows = events[1]
    apart = watch(rows.drop(columns="fraud"), labels=rows[["payment_id", "fraud"]], reference=events[0])
    assert apart.metrics == watch(rows).metrics and not apart.alerts


@pytest.mark.slow
def test_labels_that_are_not_due_are_no_fall(watch, events):
    rows = events[1]
    early = rows["time"] + DELAY > rows["time"].max()
    negative, positive = rows["fraud"].value_counts().index
    unreported = watch(rows.assign(fraud=rows["fraud"].mask(early, negative)), every="1w")
    assert not unreported.alerts and not unreported.warnings
    assert f"for {early.sum():,} labelled rows" in " ".join(unreported.notes)
    # Positives are often reported before the negatives are settled.
    assert not watch(
        rows.assign(fraud=rows["fraud"].mask(early & (rows["fraud"] == negative))), every="1w"
    ).alerts

    confirmed = watch(rows[early].assign(fraud=lambda t: t["fraud"].where(t["fraud"] == positive)))
    assert "labels-not-a-fair-sample" in [note.code for note in confirmed.warnings]

    gone = watch(rows.assign(fraud=negative))
    risen = watch(rows[early].assign(fraud=lambda t: t["fraud"].mask(t.index % 4 == 0, positive)))
    assert all("positive_rate" in [alert["kind"] for alert in result.alerts] for result in (gone, risen))
