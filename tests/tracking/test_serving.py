"""The pyfunc and MLflow's server read rows as `imbtk.load_model` does."""

import json
import re
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import requests
from mlflow.exceptions import MlflowException
from pandas.testing import assert_frame_equal
from pyarrow import parquet

import imbtk
from imbtk.errors import InputError
from imbtk.runtime.storage import write_model
from imbtk.tracking._models import save_model
from imbtk.tracking.pyfunc import ServedModel

LOGISTIC = {"ensembler": "single", "learner": "logistic"}
ACCOUNT = 2**60
RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "area m²": RNG.normal(size=300),
        " Dose  µg ": RNG.normal(size=300),
        "code": RNG.choice(["007", "7x", "NA", "EU"], 300),
        "account": ACCOUNT + RNG.integers(3, size=300),
        "day": [f"2024-{1 + i % 12:02}-{1 + i % 28:02}" for i in range(300)],
    }
)
LABELS = (ROWS["area m²"] + (ROWS["code"] == "NA") + (ROWS["account"] == ACCOUNT + 1) > 2).astype(int)
RECORDS = ROWS.head(12).to_dict("records")


@pytest.fixture(scope="module")
def folder(shared_store, tmp_path_factory):
    home = tmp_path_factory.mktemp("served")
    with shared_store():
        quick = {"trials": 0, "control": False, "report": False, **LOGISTIC}
        result = imbtk.train(ROWS.assign(y=LABELS), "y", categorical=["account"], keep_case=["code"], **quick)
    save_model(result.model, home / "model")
    return home / "model"


@pytest.fixture(scope="module")
def scores(folder):
    model = imbtk.load_model(folder)
    return lambda rows, **options: model.predict_frame(rows, **options)["score"].tolist()


@pytest.fixture(scope="module")
def post(folder, listening):
    """Gives the scores, or the message of a refusal."""
    with listening("models", "serve", "-m", folder, "--env-manager", "local") as address:

        def send(body, kind="application/json", whole=False):
            body = json.dumps(body).encode() if isinstance(body, dict) else body
            answer = requests.post(f"{address}/invocations", body, headers={"Content-Type": kind}, timeout=60)
            assert answer.status_code in (200, 400), answer.text
            if whole:
                return json.loads(answer.text, parse_constant=pytest.fail)["predictions"]
            return (
                [row["score"] for row in answer.json()["predictions"]]
                if answer.ok
                else answer.json()["message"]
            )

        yield send


def json_forms(records):
    columns = list(records[0])
    return [
        *({form: records} for form in ("dataframe_records", "instances", "inputs")),
        {"dataframe_split": {"columns": columns, "data": [list(record.values()) for record in records]}},
        {"inputs": {name: [record[name] for record in records] for name in columns}},
    ]


@pytest.mark.parametrize("spell", [str, str.title, " {} ".format])
def test_names_are_matched_as_load_model_matches_them(folder, scores, post, spell):
    rows, expected = ROWS.head(12).rename(columns=spell), scores(ROWS.head(12))
    assert mlflow.pyfunc.load_model(str(folder)).predict(rows)["score"].tolist() == expected
    assert post(rows.to_csv(index=False).encode(), "text/csv") == expected
    for body in json_forms(rows.to_dict("records")):
        assert post(body) == expected


def test_a_request_may_ask_for_reasons(folder, post):
    frame = imbtk.load_model(folder).predict_frame(ROWS.head(12), reasons=5)
    expected = frame.astype(object).where(frame.notna(), None).to_dict("records")
    assert frame["reason_1"].notna().any() and frame["reason_5"].isna().any()
    for body in json_forms(RECORDS):
        assert post(body | {"params": {"reasons": 5}}, whole=True) == list(map(pytest.approx, expected))
    assert list(post({"inputs": RECORDS[:1]}, whole=True)[0]) == ["prediction", "probability", "score"]
    assert "whole number from 0 to 100" in post({"inputs": RECORDS, "params": {"reasons": -1}})


@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), (0, 1)])
def test_a_small_request_makes_no_table_and_gets_the_same_answer(labels, tmp_path, monkeypatch):
    small = {"ensembler.n_estimators": 2, "ensembler.n_rounds": 5, "splitter.n_splits": 2, "pairs": 0}
    classifier = imbtk.ImbalancedClassifier(n_trials=0, pinned=small, random_state=0)
    write_model(classifier.fit(ROWS, np.take(labels, LABELS)).model_, tmp_path / "model")
    model = imbtk.load_model(tmp_path / "model")
    served, records = ServedModel(model), [*RECORDS, RECORDS[0] | {"code": None, "area m²": " 3.5"}]
    frame = pd.DataFrame(records, range(5, 18), dtype=object)

    faulty = frame.assign(day=frame["day"].mask(frame.index == 9, "soon"))
    with pytest.raises(InputError) as refusal:
        model.predict_frame(faulty)
    with pytest.raises(MlflowException, match=re.escape(str(refusal.value))):
        served.predict(faulty)

    expected, lowered = model.predict_frame(frame), model.predict_frame(frame, score_threshold=-0.9)
    assert expected["prediction"].nunique() == 2 and not lowered.equals(expected)
    monkeypatch.setattr(model, "predict_frame", None)
    assert_frame_equal(served.predict(frame), expected, check_exact=True)
    assert_frame_equal(served.predict(records), expected.reset_index(drop=True), check_exact=True)
    assert_frame_equal(served.predict(frame, {"score_threshold": -0.9}), lowered, check_exact=True)


def test_a_null_does_not_round_the_long_integers_beside_it(folder, scores, post, tmp_path):
    records = [RECORDS[0] | {"account": account} for account in (ACCOUNT, ACCOUNT + 1, None)]
    expected = [scores(pd.DataFrame([record]))[0] for record in records]
    assert expected[0] != expected[1]
    for body in json_forms(records):
        assert post(body) == pytest.approx(expected)
    parquet.write_table(pa.Table.from_pylist(records), tmp_path / "rows")
    assert post((tmp_path / "rows").read_bytes(), "application/vnd.apache.parquet") == pytest.approx(expected)
    assert mlflow.pyfunc.load_model(str(folder)).predict(records)["score"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("code", ["007", "NA"])
def test_csv_text_arrives_as_written(scores, post, code):
    row = ROWS.head(1).assign(code=code)
    assert post(row.to_csv(index=False).encode(), "text/csv") == scores(row) != scores(row.assign(code="7"))


@pytest.mark.system
def test_the_predict_command_reads_csv_as_the_server_does(folder, scores):
    (rows := ROWS[ROWS["code"] == "NA"].head(3)).to_csv("rows.csv", index=False)
    options = ["-m", folder, "-i", "rows.csv", "-t", "csv", "-o", "out.json", "--env-manager", "local"]
    subprocess.run([sys.executable, "-m", "mlflow", "models", "predict", *options], check=True)
    assert [row["score"] for row in json.loads(Path("out.json").read_text())["predictions"]] == scores(rows)


def test_a_record_without_a_key_is_refused_alone_and_in_a_batch(folder, post):
    short, served = (
        {name: value for name, value in RECORDS[0].items() if name != "code"},
        mlflow.pyfunc.load_model(str(folder)),
    )
    for records in ([short], [RECORDS[1], short], [short, RECORDS[1]]):
        for form in ("dataframe_records", "instances", "inputs"):
            assert "lacks the column 'code'" in post({form: records})
        with pytest.raises(MlflowException, match="lacks the column 'code'"):
            served.predict(records)


def test_records_that_differ_in_other_keys_keep_their_order(scores, post):
    records = [
        {k.title(): v for k, v in r.items()} if n % 2 else r | {"note": n} for n, r in enumerate(RECORDS)
    ]
    assert post({"dataframe_records": records}) == pytest.approx(scores(ROWS.head(12)))


def test_a_request_passes_reading_options(scores, post):
    plainly = RECORDS[0] | {"area m²": 1.234, "day": "2024-10-02"}
    locally = RECORDS[0] | {"area m²": "1,234", "day": "02/10/2024"}
    params = {"decimal": ",", "date_order": "dmy"}
    assert post({"dataframe_records": [locally], "params": params}) == scores(pd.DataFrame([plainly]))
    assert "`decimal=`" in post({"dataframe_records": [locally], "params": {"decimal": ";"}})


@pytest.mark.parametrize(
    ("body", "kind", "message"),
    [
        (b"a,b\n1,2\n3\n", "text/csv", "Row 2 does not have one value"),
        (b'a,b\n"1', "text/csv", "not CSV"),
        (b"", "text/csv", "not CSV"),
        (b"rows", "application/vnd.apache.parquet", "not Parquet"),
        ({"dataframe_split": {"columns": ["a", "b"], "data": [[1, 2], [3]]}}, "application/json", "Row 2"),
        ({"inputs": [[1, 2], [3]]}, "application/json", "do not form a table"),
        ({"dataframe_records": "rows.csv"}, "application/json", "must be a list of records"),
        ({"inputs": "rows.csv"}, "application/json", "got a string"),
    ],
)
def test_a_malformed_request_is_told_what_is_wrong(post, body, kind, message):
    assert message in post(body, kind)


def test_a_model_that_declares_its_columns_is_served_the_same_way(
    folder, scores, listening, tmp_path, monkeypatch
):
    """As with plain names, and as Unity Catalog needs them."""
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_REGISTRY_URI", "uc:http://127.0.0.1:9")
        save_model(imbtk.load_model(folder), tmp_path / "model")
    assert len(mlflow.models.Model.load(tmp_path / "model").get_input_schema().input_names()) == ROWS.shape[1]
    with listening("models", "serve", "-m", tmp_path / "model", "--env-manager", "local") as address:
        body = ROWS.head(12).to_csv(index=False).encode()
        answer = requests.post(
            f"{address}/invocations", body, headers={"Content-Type": "text/csv"}, timeout=60
        )
    assert [row["score"] for row in answer.json()["predictions"]] == scores(ROWS.head(12))


def test_every_type_that_can_be_read_is_logged_with_an_example_that_scores(tmp_path):
    makers = {
        "decimal": (lambda n: Decimal(n) / 4, pa.decimal128(12, 2)),
        "wide_decimal": (lambda n: Decimal(n) / 4, pa.decimal256(50, 2)),
        "date": (lambda n: date(2024, 1, 1 + n), pa.date32()),
        "moment": (lambda n: datetime(2024, 1, 1 + n, n), pa.timestamp("ns")),
        "zoned": (lambda n: datetime(2024, 1, 1 + n, n, tzinfo=UTC), pa.timestamp("us", "Europe/Paris")),
        "time": (time, pa.time64("us")),
        "duration": (lambda n: timedelta(hours=7 * n), pa.duration("s")),
        "binary": (lambda n: bytes([200 + n, 65]), pa.binary()),
        "small": (int, pa.int8()),
        "unsigned": (lambda n: 2**63 + 4096 * n, pa.uint64()),
        "single": (lambda n: n / 3, pa.float32()),
        "flag": (lambda n: n > 3, pa.bool_()),
        "coded": (lambda n: f"c{n}", pa.dictionary(pa.int8(), pa.string())),
    }
    draws = np.random.default_rng(0).integers(8, size=(len(makers), 200)).tolist()
    columns = {
        name: pa.array([None if row % 4 == 1 else make(n) for row, n in enumerate(drawn)], kind)
        for (name, (make, kind)), drawn in zip(makers.items(), draws, strict=True)
    }
    table = pa.table(columns | {"y": [Decimal(int(n == 7)) for n in draws[0]]})
    parquet.write_table(table, tmp_path / "t.parquet")
    result = imbtk.train(tmp_path / "t.parquet", "y", trials=0, control=False, report=False, **LOGISTIC)
    assert result.model.schema.inputs == list(makers)

    served, expected = mlflow.pyfunc.load_model(result.model_uri), result.model.predict_frame(table)
    assert_frame_equal(served.predict(pd.read_parquet(tmp_path / "t.parquet")), expected)
    answers = served.predict(served.input_example)
    assert all(np.isclose(score, expected["score"]).any() for score in answers["score"])
