"""A row of a generated messy table has one outcome, whatever rows are beside it and whichever way it comes."""

import json
import re
import sqlite3
from contextlib import closing
from decimal import Decimal
from functools import cache

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import requests

import imbtk
from imbtk.data.io import iter_tables
from imbtk.errors import InputError
from imbtk.tracking._models import save_model

SEEDS = range(4)
#: Cells that settle, contradict or break a way of writing.
STRAYS = [
    "1.234",
    "1,234",
    "17.5",
    "17,5",
    "02/10/2024",
    "25/10/2024",
    "10/25/2024",
    "€3",
    "8 lb",
    "1e1234",
    "many",
    "?",
    "12",
]


def moment(x, unit):
    return pd.Timestamp("2024-01-01") + pd.Timedelta(x * 9, "h").floor(unit)


#: Each writes a number from 0 to 999 as some source would.
WRITERS = {
    "float": lambda x: round(x, 3),
    "whole": int,
    "decimal": lambda x: Decimal(f"{x:.2f}"),
    "long": lambda x: str(10**18 + int(x) // 10),
    "points": lambda x: f"{x * 9:,.2f}",
    "commas": lambda x: f"{x * 9:,.2f}".translate(str.maketrans(".,", ",.")),
    "dollars": lambda x: f"${x:.2f}",
    "kilos": lambda x: f"{x:.1f} kg",
    "moment": lambda x: moment(x, "s"),
    "iso": lambda x: moment(x, "ms").isoformat(),
    "dmy": lambda x: f"{moment(x, 'D'):%d.%m.%Y}",
    "mdy": lambda x: f"{moment(x, 'D'):%m/%d/%Y}",
    "span": lambda x: pd.Timedelta(int(x) * 700, "s"),
    "span text": lambda x: pd.Timedelta(int(x) * 700, "s").isoformat(),
    "flag": lambda x: x > 700,
    "town": lambda x: ["Łódź", " łódź", "NA", "007", "Oslo, East", "OSLO, EAST."][int(x) % 6],
}


@cache
def case(seed):
    """A model and new rows for it. Over the seeds, each way of writing is used, beside different others.

    The seed after the last uses them all.
    """
    rng = np.random.default_rng(seed)
    names = rng.permutation(
        [name for i, name in enumerate(WRITERS) if seed in (i % len(SEEDS), len(SEEDS)) or rng.random() < 0.4]
    )

    def rows(n, gaps):
        x = rng.uniform(0, 999, (n, len(names)))
        cells = {
            name: [None if rng.random() < gaps() else WRITERS[name](v) for v in own.tolist()]
            for name, own in zip(names.tolist(), x.T, strict=True)
        }
        return pd.DataFrame(cells), x.mean(axis=1) > 550

    X, y = rows(300, lambda: 0.003)
    # A linear model's score moves with every value, so that no misread goes unseen.
    model = imbtk.ImbalancedClassifier("single", "logistic", n_trials=0, random_state=0).fit(X, y).model_
    assert model.schema.inputs == list(X.columns)
    return model, rows(210, lambda: 0.05)[0]


def scores(model, source, **options):
    return imbtk.predict(model, source, **options)["score"].to_numpy()


def assert_same(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)  # float32 sums differ with the shape


def in_json(rows):
    """With text for what JSON and SQLite have no type for."""

    def cell(value):
        return None if pd.isna(value) else value if isinstance(value, int | float | str) else str(value)

    return [{name: cell(value) for name, value in row.items()} for row in rows.to_dict("records")]


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_a_row_has_one_outcome_in_any_company(seed, tmp_path):
    model, rows = case(seed)
    rng, rows = np.random.default_rng(seed), rows.astype(str)
    for row in range(30):
        rows.iloc[row, rng.integers(rows.shape[1])] = rng.choice(STRAYS)

    def outcome(batch):
        """The scores, or the row that is refused and the reason."""
        try:
            return scores(model, rows.iloc[batch])
        except InputError as error:
            number, reason = re.fullmatch(r"In .*?, row (\d+), (.*)", str(error)).groups()
            return batch[int(number) - 1], reason

    alone = [outcome([row]) for row in range(40)]
    refused = [row for row, found in enumerate(alone) if isinstance(found, tuple)]
    good = np.setdiff1d(np.arange(len(rows)), refused)
    assert 5 < len(refused) < 30
    for row, record in enumerate(rows[:40].to_dict("records")):
        if row in refused:
            with pytest.raises(InputError, match=re.escape(alone[row][1])):
                model.predict_one(record)
        else:
            assert_same(model.predict_one(record)["score"], alone[row][0])
    expected = np.full(len(rows), np.nan)
    expected[good] = outcome(good)
    assert_same([alone[row][0] for row in good[good < 40]], expected[good[good < 40]])
    # Over 200 rows, compiled code reads a column.
    for batch in [rng.choice(good, size) for size in (2, 7, 60, 450)]:
        assert_same(outcome(batch), expected[batch])
    for row in refused:
        assert outcome(rng.permutation([row, *rng.choice(good, rng.choice([1, 250]))]).tolist()) == alone[row]
    rows.iloc[good].to_csv(path := tmp_path / "rows.csv", sep=";,\t|"[seed], index=False)
    for size in (13, 201):
        assert_same(
            np.concatenate([scores(model, chunk) for chunk in iter_tables(path, rows=size)]), expected[good]
        )


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_a_row_has_one_score_through_every_door(seed, tmp_path):
    model, rows = case(seed)
    expected, records = scores(model, rows), in_json(rows)
    assert len(set(expected)) > 200
    rows.to_csv(tmp_path / "rows.csv", index=False)
    rows.to_parquet(tmp_path / "rows.parquet")
    book = openpyxl.Workbook()
    for row in [rows.columns, *rows.astype(object).where(rows.notna(), None).to_numpy()]:
        book.active.append(list(row))
    book.save(tmp_path / "rows.xlsx")
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, records)))
    for path in sorted(tmp_path.glob("rows.*")):
        assert_same(scores(model, path), expected)
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        pd.DataFrame(records).to_sql("rows", database, index=False)
    assert_same(scores(model, f"sqlite:///{tmp_path / 'db'}", table="rows"), expected)
    for source in (
        records,
        rows.to_dict("records"),
        rows.convert_dtypes(dtype_backend="pyarrow"),
        pl.from_pandas(rows).lazy(),
    ):
        assert_same(scores(model, source), expected)
    for source in (records, rows.to_dict("records")):
        assert_same([model.predict_one(record)["score"] for record in source], expected)


def test_a_row_has_the_same_score_in_a_json_request(listening, tmp_path):
    model, rows = case(len(SEEDS))
    save_model(model, tmp_path / "model")
    with listening("models", "serve", "-m", tmp_path / "model", "--env-manager", "local") as address:
        for batch in (rows, rows[:1], rows[::-9]):
            answer = requests.post(
                f"{address}/invocations", json={"dataframe_records": in_json(batch)}, timeout=60
            )
            assert answer.ok, answer.text
            assert_same([row["score"] for row in answer.json()["predictions"]], scores(model, batch))
