"""What `predict` carries from its input to its output."""

import io
import json
import sys
import uuid
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import imbtk
from imbtk.data.io import write_table
from imbtk.errors import ImbtkWarning, InputError

KEPT = pa.table(
    {
        "account": pa.array([Decimal("12345678901234567891"), None], pa.decimal128(20, 0)),
        "key": pa.array([b"\x00\xff", None], pa.binary(2)),
        "uuid": pa.array([uuid.UUID(int=7).bytes, None], pa.uuid()),
        "day": [date(1850, 1, 2), None],
        "flag": [True, None],
        "count": [2**53 + 1, None],
        "share": [0.1 + 0.2, None],
        "tags": [[1, 2], None],
    }
)


@pytest.fixture(scope="module")
def model():
    v = np.random.default_rng(0).normal(size=200)
    classifier = imbtk.ImbalancedClassifier(ensembler="single", learner="logistic")
    return classifier.fit(pd.DataFrame({"v": v}), (v > 1).astype(int)).model_


@pytest.mark.slow
def test_kept_columns_are_unchanged(model):
    pq.write_table(KEPT.append_column("v", [[0.0, 1.0]]), "in.parquet")
    for suffix in ("parquet", "xlsx", "csv", "jsonl"):
        imbtk.predict(model, "in.parquet", keep=",".join(KEPT.column_names), output=f"out.{suffix}")
    assert pq.read_table("out.parquet", columns=KEPT.column_names).equals(KEPT)
    identifier = str(uuid.UUID(int=7))
    expected = [
        "12345678901234567891",
        "00ff",
        identifier,
        "1850-01-02",
        True,
        str(2**53 + 1),
        0.1 + 0.2,
        "[1, 2]",
    ]
    assert [cell.value for cell in openpyxl.load_workbook("out.xlsx").active[2]][:8] == expected
    assert pd.read_csv("out.csv", dtype=str).iloc[0].tolist()[:8] == list(map(str, expected))
    record = json.loads(Path("out.jsonl").read_text().splitlines()[0])
    assert list(record.values())[:8] == [*expected[:5], 2**53 + 1, 0.1 + 0.2, [1, 2]]


def test_a_parquet_type_holds_the_values_of_every_part():
    parts = [[None, 1, 1], [Decimal("1.5"), "a", 10**20], [Decimal("12345678901234567890.25"), 2, None]]
    write_table(
        (pd.DataFrame([part], columns=["a", "b", "c"], dtype=object) for part in parts), "out.parquet"
    )
    assert pq.read_table("out.parquet").to_pydict() == {
        "a": [None, Decimal("1.5"), Decimal("12345678901234567890.25")],
        "b": ["1", "a", "2"],
        "c": [1, 10**20, None],
    }


def test_each_record_gets_a_prediction_or_is_counted(model, save):
    assert len(imbtk.predict(model, save("v\n1\n\n2\n\n3\n"))) == 5
    with pytest.warns(ImbtkWarning, match="Skipped 1 empty row"):
        assert len(imbtk.predict(model, save("v,w\n1,2\n,\n3,4\n"))) == 2


@pytest.mark.parametrize(("top", "count"), [(3, 3), ("3", 3), ("7%", 7), ("0.5%", 1), ("100%", 100)])
def test_top_takes_a_count_or_a_share(model, top, count):
    flagged = imbtk.predict(model, pd.DataFrame({"v": np.linspace(-1, 1, 100)}), top=top)["prediction"]
    assert flagged.tolist() == [0] * (100 - count) + [1] * count


@pytest.mark.parametrize("top", [0, "0%", "101%", 0.05, "many"])
def test_other_tops_are_refused(model, top):
    with pytest.raises(InputError, match="`top=`"):
        imbtk.predict(model, {"v": 1}, top=top)


def test_standard_output_is_utf8(model, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    imbtk.predict(model, {"v": 1, "name": "Łukasz"}, keep="name", output="-")
    assert sys.stdout.buffer.getvalue().decode().splitlines()[1].startswith("Łukasz,")
    assert sys.stdout.encoding == "cp1252"
