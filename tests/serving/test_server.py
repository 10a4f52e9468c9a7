"""The server's routes, limits and log, and how it follows an alias, for a model without history."""

import itertools
import json
import shutil
import socket
import warnings
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from fastapi.openapi.models import OpenAPI

import imbtk
from imbtk.errors import InputError
from imbtk.runtime.requests import PARAMS
from imbtk.serving import _app, _log
from imbtk.serving.server import required_token
from imbtk.tracking._models import save_model

QUICK = {"trials": 0, "control": False, "report": False, "ensembler": "single", "learner": "logistic"}
QUICK |= {"pinned": {"splitter.n_splits": 2, "pairs": 0}}
TABLE = imbtk.demo_table(900).assign(day=lambda t: np.datetime64("2024-01-13") + t.index.to_numpy() % 16)
NEW = imbtk.demo_table(900, seed=1).assign(day="2024-01-14", payment_id=lambda t: [f"N{i}" for i in t.index])
RECORDS = json.loads(NEW.drop(columns="fraud").to_json(orient="records"))


@pytest.fixture(scope="module")
def folders(shared_store, tmp_path_factory):
    """Two models. Only the second reads `hour`."""
    home = tmp_path_factory.mktemp("models")
    with shared_store():
        for name, table in (("first", TABLE.drop(columns="hour")), ("second", TABLE)):
            save_model(imbtk.train(table, "fraud", id="payment_id", **QUICK).model, home / name)
    return home / "first", home / "second"


@pytest.fixture(scope="module")
def model(folders):
    return imbtk.load_model(folders[0])


@pytest.fixture
def move(folders):
    """Registers both as versions 1 and 2, makes 1 the champion, and gives the function that moves the alias."""
    client = mlflow.MlflowClient()
    client.create_registered_model("fraud")
    for folder in folders:
        client.create_model_version("fraud", str(shutil.copytree(folder, Path(folder.name).absolute())))
    client.set_registered_model_alias("fraud", "champion", "1")
    return lambda version: client.set_registered_model_alias("fraud", "champion", str(version))


@pytest.mark.parametrize("n_rows", [1, 3, 40])
def test_every_form_of_request_gets_the_answer_of_predict_frame(model, in_process, n_rows):
    server, records, frame = in_process(model), RECORDS[:n_rows], pd.DataFrame(RECORDS[:n_rows])
    split = {"columns": list(frame), "data": [list(record.values()) for record in records]}
    responses = [
        *(
            server.send("/invocations", {form: records})
            for form in ("dataframe_records", "instances", "inputs")
        ),
        server.send("/invocations", {"dataframe_split": split}),
        server.send("/invocations", {"inputs": {name: [r[name] for r in records] for name in frame}}),
        server.send(
            "/invocations", frame.to_csv(index=False).encode(), content_type="text/csv; charset=UTF-8"
        ),
        server.send("/invocations", frame.to_parquet(), content_type="application/vnd.apache.parquet"),
    ]
    expected = list(map(pytest.approx, model.predict_frame(frame).to_dict("records")))
    assert [response.json for response in responses] == [{"predictions": expected}] * 7
    assert server.metric("requests_total", route="invocations", status="200") == 7


def test_parameters_hold_for_one_request(model, in_process):
    server = in_process(model)
    flagged = server.rows("/invocations", RECORDS[:2], probability_threshold=0, reasons=20).json[
        "predictions"
    ]
    assert [row["prediction"] for row in flagged] == ["yes", "yes"]
    assert flagged[0]["reason_1"] in model.schema.inputs and flagged[0]["reason_20"] is None
    assert server.rows("/invocations", RECORDS[:1]).json["predictions"] == [model.predict_one(RECORDS[0])]


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        (
            "/invocations",
            {"inputs": RECORDS[:1], "params": {"treshold": 0.5}},
            400,
            "'treshold' is not a parameter",
        ),
        (
            "/invocations",
            {"inputs": RECORDS[:1], "params": {"score_threshold": "high"}},
            400,
            "of type double",
        ),
        ("/invocations", {"inputs": RECORDS[:1], "params": [1]}, 400, "must be a JSON object"),
        ("/invocations", {"inputs": RECORDS[:1], "parms": {}}, 400, "It has 'inputs', 'parms'"),
        ("/invocations?reasons=2", {"inputs": RECORDS[:1]}, 400, "takes no parameters"),
        ("/invocations", RECORDS[:1], 400, "must be a JSON object"),
        ("/invocations", b'{"inputs": [', 400, "not valid application/json"),
        ("/invocations", {"inputs": "rows.csv"}, 400, "got a string"),
        (
            "/invocations",
            {"inputs": [RECORDS[0], RECORDS[1] | {"amount": "lots"}]},
            400,
            "'lots' is not a number",
        ),
        ("/invocations", {"inputs": [{"amount": 3}]}, 400, "which the model needs"),
        ("/invocations", {"inputs": [{}] * 10_001}, 413, "10,000 rows"),
        ("/invocations", {"inputs": {"amount": [1] * 10_001}}, 413, "10,000 rows"),
        (
            "/labels",
            {"inputs": [{"payment_id": "N1", "fraud": "maybe"}]},
            400,
            "'maybe' is neither 'yes' nor 'no'",
        ),
        ("/labels", {"inputs": [{"fraud": "yes"}]}, 400, "needs a value for 'payment_id'"),
        ("/related/errors", {"inputs": [{}]}, 400, "no related table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_refused_with_the_cause_and_not_logged(
    model, in_process, path, body, status, message
):
    server = in_process(model, log="log")
    response = server.send(path, body)
    assert response.status == status and message in response.json["message"] and response.version == "model"
    server.service.flush(last=True)
    assert not list(Path("log").glob("part-*"))


def test_a_large_body_is_refused_before_it_is_read_or_parsed(model, in_process):
    server = in_process(model)
    unread = iter([b"{}"])
    assert server.send("/invocations", unread, content_length=str(_app.MAX_BYTES + 1)).status == 413
    assert list(unread) == [b"{}"]
    assert server.send("/invocations", itertools.repeat(b" " * 2**20)).status == 413
    many = pd.DataFrame({"amount": np.zeros(10_001)})
    assert server.send("/invocations", many.to_csv().encode(), content_type="text/csv").status == 413
    assert server.send("/invocations", many.to_parquet(), content_type=_app._PARQUET).status == 413
    assert server.send("/invocations", b"amount=3", content_type="text/plain").status == 415


def test_only_loopback_needs_no_token(monkeypatch):
    monkeypatch.delenv("IMBTK_SERVE_TOKEN", raising=False)
    assert [required_token(host, False) for host in ("127.0.0.1", "::1", "localhost")] == [None] * 3
    for host in ("0.0.0.0", "::", "", "192.0.2.1", "localhost.example"):
        with pytest.raises(InputError, match="IMBTK_SERVE_TOKEN"):
            required_token(host, False)
        assert required_token(host, True) is None
    monkeypatch.setenv("IMBTK_SERVE_TOKEN", "s3cret\n")
    assert required_token("0.0.0.0", False) == required_token("127.0.0.1", False) == "s3cret"


def test_a_token_guards_all_that_tells_of_the_model(model, in_process):
    server = in_process(model, token="s3cret")
    body = {"inputs": RECORDS[:1]}
    for path, sent in (("/invocations", body), ("/labels", body), ("/version", None), ("/metrics", None)):
        for wrong in ({}, {"authorization": "Bearer guess"}, {"authorization": "s3cret"}):
            assert server.send(path, sent, **wrong).status == 401
    assert server.send("/invocations", body, authorization="Bearer s3cret").status == 200
    assert server.send("/ping").status == 200 and "merchant" not in server.send("/openapi.json").text


def test_the_openapi_document_is_valid_and_its_example_scores(model, in_process):
    server = in_process(model)
    document = server.send("/openapi.json").json
    OpenAPI.model_validate(document)
    schemas = document["components"]["schemas"]
    assert set(schemas["Params"]["properties"]) == set(PARAMS)
    assert len(server.scores(schemas["Row"]["examples"])) == 1
    assert "openapi.json" in server.send("/docs").text


def test_warnings_about_rows_are_all_counted_and_logged_once(model, in_process, caplog):
    server = in_process(model)
    with warnings.catch_warnings(action="always"):
        warnings.showwarning = server.service.show_warning
        for number in range(3):
            server.scores([RECORDS[0] | {"channel": f"new {number}"}])
    assert 'imbtk_warnings_total{code="unseen-category"} 3.0' in server.send("/metrics").text
    assert len([text for text in caplog.messages if "'channel'" in text]) == 1


def test_the_alias_is_followed_unless_the_new_version_fails(move, folders, in_process, caplog, monkeypatch):
    monkeypatch.setattr("imbtk.serving._service._REPEAT_SECONDS", 0)
    server = in_process("models:/fraud@champion")

    def after_following(records=RECORDS[:1]):
        server.service.follow()
        failing = [server.metric("failing", part=part) for part in ("registry", "new_version")]
        response = server.rows("/invocations", records)
        assert response.status == 200 and server.send("/version").json["model_version"] == int(
            response.version
        )
        return response.version, *failing

    assert after_following([{name: RECORDS[0][name] for name in RECORDS[0] if name != "hour"}]) == ("1", 0, 0)
    move(2)
    assert after_following() == ("1", 0, 1) and "lacks the column 'hour'" in caplog.text
    assert after_following() == ("2", 0, 0)
    assert server.scores(RECORDS[:1]) == [imbtk.load_model(folders[1]).predict_one(RECORDS[0])["score"]]

    move(1)
    (stored,) = Path("first").rglob("arrays.npz")
    stored.unlink()
    assert after_following() == ("2", 0, 1) and "Version 1 cannot be served" in caplog.text
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path('gone.db').absolute()}")
    assert after_following() == ("2", 1, 1) and "The registry cannot be read" in caplog.text


@pytest.mark.slow
def test_the_log_is_one_table_that_the_commands_read(move, in_process, monkeypatch):
    monkeypatch.setattr(_log, "_PART_ROWS", 200)
    server, other = (in_process("models:/fraud@champion", log="log") for _ in range(2))
    labels = NEW[["payment_id", "fraud"]].to_dict("records")
    scores = []
    for start in range(0, 900, 150):
        if start == 450:
            move(2)
            server.service.follow()
        scores += server.scores(RECORDS[start : start + 150])
        if start == 750:  # these labels reach another server before their rows are written
            other.rows("/labels", labels[750:800])
            other.service.flush()
        server.service.flush()
    assert server.rows("/labels", labels[:750]).json == {"accepted": 750}
    server.service.flush(last=True)

    log = pd.read_parquet("log")
    assert len(list(Path("log").glob("part-*"))) == 3
    assert log["score"].tolist() == scores and log["model_version"].tolist() == ["1"] * 450 + ["2"] * 450
    assert log["fraud"][:800].tolist() == NEW["fraud"][:800].tolist() and log["fraud"][800:].isna().all()
    assert log["hour"][:450].isna().all() and log["hour"][450:].tolist() == NEW["hour"][450:].tolist()

    first = imbtk.load_model("models:/fraud/1")
    assert first.predict_frame("log")["score"].tolist() == pytest.approx(first.predict_frame(NEW)["score"])
    assert (
        imbtk.monitor(first, "log", report=False).metrics
        == imbtk.monitor(first, NEW.assign(fraud=NEW["fraud"][:800]), report=False).metrics
    )
    assert imbtk.retrain(first, "log", control=False, report=False).model.schema.inputs == first.schema.inputs


def test_the_log_holds_what_the_model_read_of_a_request_with_its_own_spelling(model, in_process):
    server = in_process(model, log="log")
    sent = RECORDS[0] | {"amount": "1.234,5", "day": "02/01/2024", "payment_id": "007", "secret": "x"}
    sent["CHANNEL"] = sent.pop("channel")
    server.rows("/invocations", [sent], decimal=",", date_order="dmy")
    server.service.flush()
    (row,) = pd.read_parquet("log").to_dict("records")
    assert (row["amount"], row["day"], row["payment_id"]) == (1234.5, pd.Timestamp("2024-01-02"), "007")
    assert row["channel"] == sent["CHANNEL"] and "secret" not in row


@pytest.mark.slow
@pytest.mark.parametrize("names", [(0, 1), (False, True), (1, 2, 3)])
def test_labels_keep_their_type_in_the_log(names, in_process):
    many = (NEW["fraud"] == "yes") + (len(names) > 2) * 2 * ((NEW["hour"] < 9) & (NEW["fraud"] == "no"))
    table = NEW[["payment_id", "amount"]].assign(y=np.take(names, many))
    first = imbtk.train(table, "y", id="payment_id", multiclass=len(names) > 2, **QUICK).model
    server = in_process(first, log="log")
    for path, columns in (("/invocations", ["payment_id", "amount"]), ("/labels", ["payment_id", "y"])):
        assert server.send(path, table[columns].to_csv().encode(), content_type="text/csv").status == 200
    server.service.flush()
    log = pd.read_parquet("log")
    assert log["y"].equals(table["y"]) and log["prediction"].tolist() == first.predict(table).tolist()


def test_a_label_finds_its_row_however_the_id_is_spelled(model, in_process):
    server, ids = in_process(model, log="log"), {" N1": "N1", "N2": "n2", "003": 3, "N4": "N5"}
    server.scores([RECORDS[0] | {"payment_id": sent} for sent in ids])
    server.rows("/labels", [{"payment_id": id, "fraud": "yes"} for id in ids.values()])
    server.service.flush()
    log = pd.read_parquet("log")
    assert log["payment_id"].tolist() == list(ids) and log["fraud"].fillna("").tolist() == ["yes"] * 3 + [""]


def test_rows_wait_while_the_log_cannot_be_written(model, in_process):
    server = in_process(model, log="log")
    Path("log/part-00000000.parquet").mkdir()
    Path("log/part-00000000.parquet/x").write_text("not Parquet")
    server.scores(RECORDS[:2])
    server.service.flush()
    assert server.metric("failing", part="log") == 1
    shutil.rmtree("log/part-00000000.parquet")
    server.service.flush()
    assert server.metric("failing", part="log") == 0 and len(pd.read_parquet("log")) == 2


def test_what_cannot_be_served_is_refused_at_the_start(model):
    Path("results").mkdir()
    Path("results/part-000000.parquet").touch()
    with pytest.raises(InputError, match="new, empty or the log"):
        imbtk.serve(model, port=0, log="results")
    with pytest.raises(InputError, match="models:/fraud@champion"):
        imbtk.serve("models:/fraud@champion", port=0)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="cannot listen"):
        imbtk.serve(model, port=taken.getsockname()[1])


@pytest.mark.parametrize(
    "body",
    [
        {"dataframe_records": []},
        {"instances": []},
        {"inputs": {}},
        {"dataframe_split": {"columns": [], "data": []}},
    ],
)
def test_no_records_get_no_predictions(model, in_process, body):
    assert in_process(model).send("/invocations", body).json == {"predictions": []}
