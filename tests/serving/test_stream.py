"""A stream gives the scores of a batch, and its state survives restarts, other servers and new versions."""

import itertools
import json
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import requests

import imbtk
from imbtk.data.history import add_history
from imbtk.data.io import DEFAULT_OPTIONS, read_table
from imbtk.errors import ImbtkError, ImbtkWarning, InputError
from imbtk.serving import _state
from imbtk.tracking._models import save_model

QUICK = {"trials": 0, "control": False, "report": False}
SMALL = {"splitter.n_splits": 2, "pairs": 0}
LOGISTIC = {"ensembler": "single", "learner": "logistic", "pinned": SMALL, **QUICK}
DELAY = pd.Timedelta("3D")
# Times are rounded, so that many are equal.
TABLE = imbtk.demo_table(3000, events=True).assign(time=lambda table: table["time"].dt.floor("2h"))
CUT = TABLE["time"][2700]
PAST, NEW = TABLE[TABLE["time"] < CUT], TABLE[TABLE["time"] >= CUT]
DISPUTES = TABLE[TABLE["fraud"] == "yes"][["time", "card"]].assign(
    time=lambda t: t["time"] - pd.Timedelta("5h")
)
HISTORY = {"past": PAST, "related": {"disputes": DISPUTES}}


def as_json(frame):
    return json.loads(frame.to_json(orient="records", date_format="iso", double_precision=15))


EVENTS = as_json(NEW)


@pytest.fixture(scope="module")
def folders(shared_store, tmp_path_factory):
    """Two models with different history features."""
    home = tmp_path_factory.mktemp("models")
    roles = {"id": "payment_id", "time": "time", "label_delay": "3d", **LOGISTIC}
    with shared_store():
        first = imbtk.train(PAST, "fraud", entity=["card", "terminal"], related=HISTORY["related"], **roles)
        second = imbtk.train(PAST[500:], "fraud", entity="terminal", **roles)
    assert first.model.history.related and first.model.history.uses_labels
    save_model(first.model, home / "first")
    save_model(second.model, home / "second")
    return home / "first", home / "second"


@pytest.fixture(scope="module")
def model(folders):
    return imbtk.load_model(folders[0])


@pytest.fixture(scope="module")
def batch(model):
    return model.predict_frame(NEW, **HISTORY)["score"].to_numpy()


@pytest.fixture(params=["sqlite", pytest.param("redis", marks=pytest.mark.system)])
def state(request):
    return "state.db" if request.param == "sqlite" else request.getfixturevalue("redis_url")


@pytest.fixture
def frequent_snapshots(monkeypatch):
    monkeypatch.setattr(_state, "MARK_ENTRIES", 20)


def replay(stream, events):
    return [stream.predict_one(event)["score"] for event in events]


def close_to(scores):
    return pytest.approx(list(scores), abs=1e-6)


@pytest.mark.slow
def test_labels_and_related_rows_that_arrive_in_time_give_the_scores_of_a_batch(model, batch):
    known = PAST.assign(fraud=PAST["fraud"].where(PAST["time"] + DELAY < CUT))
    stream = model.stream(known, {"disputes": DISPUTES[DISPUTES["time"] < CUT]})
    labels = TABLE[TABLE["time"] + DELAY >= CUT].to_dict("records")
    disputes, scores = DISPUTES[DISPUTES["time"] >= CUT].to_dict("records"), []
    for event in NEW.drop(columns="fraud").to_dict("records"):
        while labels[0]["time"] + DELAY < event["time"]:
            stream.label(labels[0]["payment_id"], labels.pop(0)["fraud"])
        while disputes and disputes[0]["time"] < event["time"]:
            stream.add("disputes", disputes.pop(0))
        scores += replay(stream, [event])
    assert scores == close_to(batch)


def test_a_label_that_comes_after_its_delay_counts_from_its_arrival(model):
    def event(day, **more):
        time = CUT + pd.Timedelta(days=day)
        return {"payment_id": f"e{day}", "time": time, "card": "new", "terminal": "new", "amount": 9} | more

    stream = model.stream(**HISTORY)
    replay(stream, [event(0), event(10, card="other", terminal="other")])
    stream.label("e0", "yes")
    # In a batch, a label is due on day 10 if its event was on day 7.
    due_then = pd.DataFrame([event(7, fraud="yes"), event(11)])
    expected = add_history(model.history, read_table(due_then), DEFAULT_OPTIONS, **HISTORY)[0]
    features = stream._state.apply("event", event(11), None)
    names = [f.name for track in model.history.tracks if track.labels for f in track.features]
    assert [features[name] for name in names] == pytest.approx(
        [expected.column(n)[1] for n in names], nan_ok=True
    )


def test_an_event_or_a_label_that_is_sent_twice_counts_once(model, batch, state):
    stream, scores = model.stream(**HISTORY, state=state), []
    replay(stream, as_json(PAST.tail(20)))
    for event in EVENTS[:100]:
        unlabelled = event | {"fraud": None}
        first = stream.predict_one(unlabelled)
        assert stream.predict_one(unlabelled | {"amount": 1e6}) == first
        for _ in range(2):
            stream.label(event["payment_id"], event["fraud"])
        scores.append(first["score"])
    answers, new = model.stream(state=state).predict_rows([*EVENTS[90:120], *EVENTS[100:]], {})
    scores += [answers[at]["score"] for at in new]
    assert scores == close_to(batch) and answers[10:30] == answers[30:50]
    assert [answer["score"] for answer in answers[:10]] == scores[90:100]


def test_a_refused_request_changes_no_state(model, batch, in_process):
    server = in_process(model, **HISTORY)
    first, later = EVENTS[0], EVENTS[-1]
    assert server.scores([first | {"fraud": None}]) == close_to(batch[:1])
    label = {"payment_id": first["payment_id"], "fraud": "yes" if first["fraud"] == "no" else "no"}
    for path, rows, message in [
        ("/invocations", [later, later | {"payment_id": "x", "amount": "lots"}], "Row 2 is refused.*'lots'"),
        ("/invocations", [later, later | {"payment_id": "x", "time": None}], "Row 2 is refused.*'time'"),
        ("/invocations", [later | {"fraud": "maybe"}], "'maybe' is neither"),
        ("/labels", [label, label | {"payment_id": "x"}], "No event has the id 'x'"),
        ("/labels", [label, label | {"fraud": first["fraud"]}], "cannot be changed"),
        ("/related/disputes", [first, {"card": "C0001"}], "Row 2 is refused"),
        ("/related/refunds", [first], "It reads 'disputes'"),
    ]:
        response = server.rows(path, rows)
        assert response.status == 400 and pd.Series(response.json["message"]).str.contains(message)[0], (
            response.text
        )
    assert server.rows("/labels", [first]).json == {"accepted": 1}
    assert server.scores(EVENTS[1:]) == close_to(batch[1:])
    assert len(list(Path().glob("*.state.db"))) == 1


def test_streams_that_share_a_store_or_restart_give_the_scores_of_one(
    model, batch, state, frequent_snapshots
):
    streams, scores = [model.stream(**HISTORY, state=state), model.stream(state=state)], []
    for at, event in enumerate(EVENTS):
        if at == 150:
            streams[1]._save()
        if at == 200:
            with pytest.warns(ImbtkWarning, match="past-not-read"):
                streams[0] = model.stream(**HISTORY, state=state)
        scores += replay(streams[at % 3 > 0], [event])
    assert scores == close_to(batch)


def test_a_late_event_is_scored_and_counted(model):
    """It sees what its keys have summed up by then, and later events see it."""
    late = EVENTS[0] | {"payment_id": "late", "amount": 5000}
    probe = EVENTS[-1] | {"payment_id": "probe", "card": late["card"]}
    probe["time"] = str(NEW["time"].max() + pd.Timedelta("1h"))
    with_it, without = model.stream(**HISTORY), model.stream(**HISTORY)
    assert np.isfinite(replay(with_it, [*EVENTS, late])).all()
    replay(without, EVENTS)
    assert replay(with_it, [probe]) != replay(without, [probe])


def test_one_mistyped_year_does_not_move_the_clock(model, batch, frequent_snapshots):
    stream = model.stream(**HISTORY)
    stream.predict_one(EVENTS[0] | {"payment_id": "x", "time": "2205-01-01", "card": "x", "terminal": "x"})
    assert replay(stream, EVENTS) == close_to(batch)


def test_the_state_stops_growing_and_an_idle_stream_catches_up(model, state, frequent_snapshots):
    stream, idle = (model.stream(state=state) for _ in range(2))
    step = pd.Timedelta(stream._live.memory / 30, "us")
    events = pd.DataFrame({"payment_id": range(400), "time": CUT + step * np.arange(400), "amount": 5})
    events = events.assign(
        card=events.index // 2, terminal="same", fraud=np.where(events.index % 7, "no", "yes")
    )
    scores = replay(stream, as_json(events[:-1])) + replay(idle, as_json(events[-1:]))
    nothing = {"past": events[:0], "related": {"disputes": DISPUTES[:0]}}
    assert scores == close_to(model.predict_frame(events, **nothing)["score"])
    assert len(stream._state.by_key) < 120 and len(stream._store.after(0)) < 150
    with pytest.raises(InputError, match="has expired"):
        stream.label(0, "no")


def test_a_new_champion_is_warmed_from_the_stored_events(folders, batch, in_process):
    client = mlflow.MlflowClient()
    client.create_registered_model("fraud")
    for folder in folders:
        client.create_model_version("fraud", str(folder))
    client.set_registered_model_alias("fraud", "champion", "1")
    server = in_process("models:/fraud@champion", past=PAST, related={"disputes": DISPUTES[:-3]}, log="log")
    expected = {
        "1": batch,
        "2": imbtk.load_model(folders[1]).predict_frame(NEW, past=PAST)["score"].to_numpy(),
    }
    for version, part in (("1", slice(0, 100)), ("2", slice(100, 200)), ("1", slice(200, None))):
        client.set_registered_model_alias("fraud", "champion", version)
        server.service.follow()
        if version == "2":  # which does not read this table
            assert server.rows("/related/disputes", as_json(DISPUTES[-3:])).status == 200
        assert server.scores(EVENTS[part]) == close_to(expected[version][part])
    server.scores(EVENTS[:5])
    server.service.flush()
    assert imbtk.load_model(folders[0]).predict_frame("log", **HISTORY)["score"].tolist() == close_to(batch)


def test_mlflow_tells_its_caller_to_use_imbtk_serve(folders):
    served = mlflow.pyfunc.load_model(str(folders[0]))
    assert set(served.metadata.get_input_schema().input_names()) == {"time", "card", "terminal", "amount"}
    with pytest.raises(mlflow.MlflowException, match="imbtk serve") as refusal:
        served.predict(NEW)
    assert refusal.value.get_http_status_code() == 400
    with pytest.raises(InputError, match="Call stream"):
        served.get_raw_model().predict_one(EVENTS[0])


def test_a_state_that_cannot_be_used_is_refused(model, free_port):
    Path("notes.txt").write_text("These are not a database. " * 10)
    for state, message in (
        ("notes.txt", "SQLite file"),
        ("postgresql://me:s3cret@db/x", r"redis:// URL.*\*\*\*"),
    ):
        with pytest.raises(InputError, match=message):
            model.stream(state=state)
    with pytest.raises(ImbtkError, match=r"redis://:\*\*\*@.* cannot be used"):
        model.stream(state=f"redis://:s3cret@127.0.0.1:{free_port}")
    with pytest.warns(ImbtkWarning, match="'disputes', 'past'.*no-past"):
        model.stream()


@pytest.mark.system  # for the time that it takes
@pytest.mark.parametrize("name", ["cards", "ratings", "returns", "flights", "machines", "engines"])
def test_a_replay_of_public_events_gives_the_scores_of_a_batch(name, data_dir):
    """On a part of each table. `benchmarks/serving.py --replay` takes the whole."""
    task = pd.read_csv(data_dir / "events/tasks.csv", index_col="task", keep_default_na=False).loc[name]
    folder = data_dir / "events" / name
    past, new = pd.read_csv(folder / "train.csv.gz"), pd.read_csv(folder / "test.csv.gz")
    past = past[:3000] if task["age"] else past[:: len(past) // 5000]
    new = new[:600] if task["age"] else new[:: len(new) // 600]
    related = [folder / f"{table}.csv.gz" for table in task["related"].split(",") if table]
    roles = {role: task[role] for role in ("target", "time", "age", "entity", "label_delay") if task[role]}
    model = imbtk.train(past, positive=1, related=related, **roles, **LOGISTIC).model
    batch = model.predict_frame(new, past=past, related=related)["score"]
    assert replay(model.stream(past, related), new.to_dict("records")) == close_to(batch)


@pytest.fixture
def files():
    """The arguments that give a server its history."""
    PAST.to_csv("past.csv", index=False)
    DISPUTES.to_csv("disputes.csv", index=False)
    return ["--past", "past.csv", "--related", "disputes.csv"]


def test_under_load_a_promotion_a_rollback_and_a_kill_lose_nothing(folders, model, batch, files, imbtk_serve):
    client = mlflow.MlflowClient()
    client.create_registered_model("fraud")
    for folder in folders:
        client.create_model_version("fraud", str(folder))
    NEW.to_csv("new.csv", index=False)
    forced = {
        "data": "new.csv",
        "force": "a test of the switch",
        "past": "past.csv",
        "related": ["disputes.csv"],
    }
    assert imbtk.promote("fraud", 1, **forced).outcome in ("promoted", "forced")
    server = imbtk_serve("models:/fraud@champion", *files, "--poll", 0.2, "--log", "log")
    assert [server.scores([event])[0] for event in EVENTS] == close_to(batch)

    acknowledged, versions, killing = {}, [], threading.Event()
    address, latest = server.address, EVENTS[-1] | {"fraud": None}

    def send(sender):
        with requests.Session() as session:
            for number in itertools.count():
                event = latest | {"payment_id": f"{sender}-{number}", "card": f"load {number % 50}"}
                try:
                    scored = session.post(f"{address}/invocations", json={"inputs": [event]}, timeout=60)
                    labelled = session.post(
                        f"{address}/labels", json={"inputs": [event | {"fraud": "no"}]}, timeout=60
                    )
                except requests.RequestException:
                    assert killing.is_set()
                    return
                assert scored.ok and labelled.ok, (scored.text, labelled.text)
                acknowledged[event["payment_id"]] = scored.json()["predictions"][0]
                versions.append(scored.headers["X-Model-Version"])
                time.sleep(0.005)

    def wait_for(version):
        deadline = time.monotonic() + 120
        while versions[-20:] != [version] * 20:
            assert time.monotonic() < deadline and not any(sender.done() for sender in senders), server.said
            time.sleep(0.05)

    with ThreadPoolExecutor(4) as pool:
        senders = [pool.submit(send, sender) for sender in range(4)]
        try:
            wait_for("1")
            imbtk.promote("fraud", 2, **forced)
            wait_for("2")
            imbtk.rollback("fraud")
            wait_for("1")
        finally:
            killing.set()
            server.stop(signal.SIGKILL)
            for sender in senders:
                sender.result()

    restarted = imbtk_serve("models:/fraud@champion", *files, "--log", "log")
    again = [latest | {"payment_id": id, "card": "another", "amount": 1e6} for id in acknowledged]
    assert restarted.post("/invocations", again)["predictions"] == list(acknowledged.values())
    restarted.scores([latest | {"payment_id": "last"}])
    assert restarted.stop() == 0 and pd.read_parquet("log")["payment_id"].iloc[-1] == "last"
    stream = model.stream(state="fraud.state.db")
    for id in acknowledged:
        with pytest.raises(InputError, match="has the label 'no' already"):
            stream.label(id, "yes")


def test_two_servers_on_one_redis_lose_no_update(folders, model, batch, files, redis_url, imbtk_serve):
    servers = [imbtk_serve(folders[0], *files, "--state", redis_url) for _ in range(2)]
    addresses = [server.address for server in servers]
    assert [servers[at % 2].scores([event])[0] for at, event in enumerate(EVENTS)] == close_to(batch)

    # Each event goes to both at once. They have one time, so their order cannot matter.
    later = NEW["time"].max() + pd.Timedelta("1h")
    burst = NEW.tail(150).assign(time=later, payment_id=range(150))

    def send(job):
        address, event = job
        response = requests.post(f"{address}/invocations", json={"inputs": [event]}, timeout=60)
        return response.json()["predictions"]

    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(send, [(address, event) for event in as_json(burst) for address in addresses])
        )
    assert answers[::2] == answers[1::2]
    probes = burst.assign(time=later + pd.Timedelta("1min"), payment_id=range(150, 300))
    expected = model.predict_frame(pd.concat([NEW, burst, probes]), **HISTORY)["score"][-150:]
    assert servers[0].scores(as_json(probes[:75])) + servers[1].scores(as_json(probes[75:])) == close_to(
        expected
    )
    assert len(model.stream(state=redis_url)._store.after(0)) == len(NEW) + 300
