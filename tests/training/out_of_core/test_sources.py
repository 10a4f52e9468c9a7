"""Passes over a source that changes, or whose first rows say little of its size."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import imbtk
from imbtk.data.io import Partitions, ReadOptions, iter_tables, read_table
from imbtk.errors import InputError
from imbtk.training.out_of_core import Resources, Scan, open_source


def write(frame, name):
    if name.endswith(".db"):
        with closing(sqlite3.connect(name)) as database:
            frame.to_sql("t", database, index=False, if_exists="replace")
        return f"{name}#table=t"
    getattr(frame, f"to_{name.partition('.')[2]}")(name, index=False)
    return name


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet", "rows.db"])
@pytest.mark.parametrize("n_rows", [0, 1000, 3000])
def test_a_source_that_is_cut_or_grows_stops_the_run(payments, quick, name, n_rows):
    def change(stage, done, total):
        if (stage, done) == ("Sampling", 0):
            write(payments[:n_rows], name)

    with pytest.raises(InputError, match="changed while it was being read"):
        imbtk.train(write(payments[:2000], name), **quick | {"memory": "100kB"}, progress=change)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet", "rows.db"])
def test_long_values_after_the_first_rows_are_measured(name):
    frame = pd.DataFrame({"y": np.arange(30_000) % 2, "note": [None] * 21_000 + ["x" * 4000] * 9000})
    source = write(frame, name)
    assert isinstance(open_source(source, ReadOptions(), Resources("150MB")), Scan)
    assert max((table.column("note").dropna() != "").sum() for table in iter_tables(source)) < 6500


@pytest.mark.slow
def test_a_long_dropped_column_is_hashed_but_not_held(payments, quick):
    frame = payments[:6000].assign(note=lambda t: [f"{n} and so on" * 30 for n in t.index])
    result = imbtk.train(write(frame, "rows.parquet"), **quick | {"memory": "1MB", "drop": ["note", "on"]})
    assert imbtk.evaluate(result.model, frame).n_trained_on == result.data["n_sampled_rows"]
    assert imbtk.evaluate(result.model, frame.assign(note="other")).n_trained_on == 0


def test_columns_that_take_turns_give_the_same_rows(payments):
    frame = payments[:3000].astype({"shop": "category"}).set_index("card")
    frame.to_parquet("rows.parquet", row_group_size=1100)
    source = Partitions.of("rows.parquet", ReadOptions(), spare_bytes=40_000)
    assert source.joined(list(source.tables(700))).digest == read_table("rows.parquet").digest


@pytest.mark.slow
def test_rows_whose_label_is_not_due_are_not_taken_for_a_change(payments, quick):
    events = {"time": "on", "entity": "card", "label_delay": "2d", "drop": [], "memory": "1MB"}
    result = imbtk.train(write(payments[:8000], "rows.parquet"), **quick | events)
    assert "n_sampled_rows" in result.data and 7000 < result.data["n_rows"] < 8000
