"""Options that follow a table's name, the columns that a source implies, and sources without rows."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import imbtk
from imbtk.data.io import ReadOptions, own_options, read_table
from imbtk.errors import InputError

QUICK = {"trials": 0, "control": False, "report": False, "ensembler": "single", "learner": "logistic"}
QUICK |= {"pinned": {"splitter.n_splits": 2, "pairs": 0}, "target": "fraud"}
ROWS = imbtk.demo_table(600).assign(region=["eu", "us", "007"] * 200)


@pytest.fixture(scope="module")
def model(shared_store):
    with shared_store():
        return imbtk.train(ROWS, id="payment_id", **QUICK).model


def test_options_follow_the_name():
    given = ReadOptions(query="select 1", skip_lines=[9], no_header=True, encoding="cp1252")
    assert own_options("a#1.db#table=t#skip-line=2#skip_lines=3#header-line=1#encoding=", given) == (
        "a#1.db",
        ReadOptions(table="t", skip_lines=(2, 3), header_line=1),
    )
    assert own_options(Path("a.csv#no-header#missing=.a")) == (
        "a.csv",
        ReadOptions(no_header=True, missing=[".a"]),
    )
    Path("a#sheet=1").write_text("n\n1\n")
    assert read_table("a#sheet=1").columns == ["n"]
    with pytest.raises(InputError, match="ordinary option"):
        read_table("a.csv#decimal=,")


def test_a_skipped_line_costs_the_other_table_no_row():
    ROWS[:400].to_csv("train.csv", index=False)
    Path("test.csv").write_text(ROWS[400:].to_csv(index=False, sep=";", decimal=",") + "Exported by Ann\n")
    with pytest.raises(InputError, match=r"as in test\.csv#skip-line=202$"):
        imbtk.train("train.csv", test_data="test.csv", **QUICK)
    result = imbtk.train("train.csv", skip_lines=[50], test_data="test.csv#skip-line=202#decimal=,", **QUICK)
    assert (result.data["n_rows"], result.evaluation["n_rows"]) == (399, 200)


@pytest.mark.slow
def test_labels_and_a_reference_from_a_database(model):
    with closing(sqlite3.connect("shop.db")) as database:
        ROWS[["payment_id", "fraud"]].to_sql("labels", database, index=False)
        ROWS.to_sql("old", database, index=False)
    new = ROWS.drop(columns="fraud")
    with pytest.raises(InputError, match=r"as in sqlite:///shop\.db#table="):
        imbtk.monitor(model, new, labels="sqlite:///shop.db", report=False)
    result = imbtk.monitor(
        model, new, labels="sqlite:///shop.db#table=labels", reference="shop.db#table=old", report=False
    )
    assert result.metrics == imbtk.monitor(model, ROWS, report=False).metrics and not result.alerts


def test_the_past_and_related_tables_from_one_database():
    events = imbtk.demo_table(900, events=True)
    time = next(name for name in events if name in ("time", "paid_at", "at"))
    events = events.astype({time: str})
    past, new, alerts = events[:800], events[800:], events[[time, "card"]][::7]
    with closing(sqlite3.connect("shop.db")) as database:
        past.to_sql("past", database, index=False), alerts.to_sql("alerts", database, index=False)
    related = ["shop.db#table=alerts"]
    model = imbtk.train(past, time=time, entity="card", related=related, **QUICK).model
    expected = imbtk.predict(model, new, past=past, related={"alerts": alerts})
    assert_frame_equal(imbtk.predict(model, new, past="shop.db#table=past", related=related), expected)
    assert_frame_equal(model.predict_frame(new, past="shop.db#table=past", related=related), expected)
    assert imbtk.predict(model, [], past=past, related=related).shape == (0, 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "given", ["lake/region=007", "lake/region=007/rows.csv", "lake/region=007/rows.parquet"]
)
def test_one_partition_has_its_key(model, given):
    rows = ROWS[ROWS["region"] == "007"].reset_index(drop=True)
    Path("lake/region=007").mkdir(parents=True)
    suffix = "csv" if given.endswith("csv") else "parquet"
    getattr(rows.drop(columns="region"), f"to_{suffix}")(f"lake/region=007/rows.{suffix}", index=False)
    assert_frame_equal(imbtk.predict(model, given, keep="region"), imbtk.predict(model, rows, keep="region"))
    assert imbtk.evaluate(model, given).n_trained_on == imbtk.evaluate(model, rows).n_trained_on > 0
    assert "region" not in read_table(given).columns  # A model that is trained on it does not ask for it.


@pytest.mark.parametrize("nothing", [[], (), {}, pd.DataFrame(), ROWS[:0], "empty.jsonl", "empty.json"])
def test_no_records_give_no_rows(model, nothing):
    Path("empty.jsonl").touch(), Path("empty.json").write_text("[]\n")
    assert (
        len(model.predict(nothing)) == len(model.predict_proba(nothing)) == len(model.explain(nothing)) == 0
    )
    for more in ({}, {"reasons": 2, "top": 5, "worklist": True}):
        result = imbtk.predict(model, nothing, keep="payment_id", **more)
        assert len(result) == 0 and {"payment_id", "prediction"} < set(result)
    with pytest.raises(InputError, match="has no rows"):
        imbtk.train(nothing)
