"""MLflow as it really behaves: servers with users, separate registries, limits, deleted runs."""

import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import mlflow
import pytest
import requests
from mlflow.exceptions import RestException

import imbtk
from imbtk.cli import main
from imbtk.errors import InputError, TrackingError
from imbtk.tracking import open_store
from imbtk.tracking._registry import register_model, versions

OLD, NEW = imbtk.demo_table(800), imbtk.demo_table(seed=1)
PASSWORD = "only-for-this-test"


def train(**options):
    quick = {"ensembler": "single", "learner": "tree", "trials": 0, "control": False, "report": False}
    return imbtk.train(OLD, "fraud", **quick | options)


def promote_twice_and_roll_back(name):
    """Gives the warnings of the second promotion."""
    assert imbtk.promote(name, 1, NEW, require="roc_auc>=0.5").outcome == "promoted"
    second = imbtk.promote(name, "latest", NEW, force="to roll it back")
    assert (second.outcome, second.version) == ("promoted", 2)
    assert imbtk.rollback(name).version == 1
    record = imbtk.history(name)
    assert [decision["outcome"] for decision in record.decisions] == ["promoted", "promoted", "rolled_back"]
    assert record.champion == 1 and len(imbtk.load_model(f"models:/{name}@champion").predict(NEW)) == len(NEW)
    return second.warnings


@pytest.fixture(scope="module")
def guarded(listening, empty_store, tmp_path_factory):
    """A basic-auth server."""
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "auth.ini").write_text(
        "[mlflow]\ndefault_permission = READ\ndatabase_uri = sqlite:///users.db\nadmin_username = admin\n"
        f"admin_password = {PASSWORD}\nauth_cache_ttl_seconds = 600\n"
    )
    store = f"sqlite:///{shutil.copy(empty_store, folder)}"
    settings = {
        "MLFLOW_AUTH_CONFIG_PATH": str(folder / "auth.ini"),
        "MLFLOW_FLASK_SERVER_SECRET_KEY": PASSWORD,
    }
    with listening(
        "server", "--app-name", "basic-auth", "--workers", 1, "--backend-store-uri", store, **settings
    ) as uri:
        yield uri


@pytest.fixture
def admin(guarded, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "admin")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)
    return guarded


def test_a_user_with_edit_rights_promotes_and_rolls_back(admin, monkeypatch):
    from mlflow.server import get_app_client

    monkeypatch.setenv("MLFLOW_TRACKING_URI", admin)
    train(register="shared")
    users = get_app_client("basic-auth", admin)
    users.create_user("editor", PASSWORD)
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "editor")
    with pytest.raises(TrackingError, match=r"registry.*failed"):
        imbtk.promote("shared", 1, NEW, force="without any rights")
    assert imbtk.history("shared").champion is None

    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "admin")
    users.grant_user_permission("editor", "registered_model", "shared", "EDIT")
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "editor")
    run_id = train(register="shared", experiment="the editor's").run_id
    assert mlflow.get_run(run_id).info.user_id == "editor"
    assert any(warning.code == "challenger-alias-kept" for warning in promote_twice_and_roll_back("shared"))

    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "wrong")
    with pytest.raises(TrackingError, match="cannot be opened"):
        train()


def test_only_the_registry_is_named(admin, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", admin)
    monkeypatch.setenv(
        "MLFLOW_REGISTRY_URI", admin.replace("//", f"//admin:{PASSWORD}@")
    )  # another address for it
    uris = [train(register="remote").model_uri for _ in range(2)]
    assert mlflow.MlflowClient().get_model_version("remote", "2").source == uris[1]

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    monkeypatch.chdir(tmp_path)
    assert promote_twice_and_roll_back("remote") == []
    assert list(tmp_path.iterdir()) == []
    stages = []
    with pytest.raises(InputError, match="takes no model whose files") as caught:
        train(register="remote", progress=lambda *stage: stages.append(stage))
    assert not stages and PASSWORD not in str(caught.value)
    assert not open_store().client.search_runs(["0"])


def test_a_registry_in_postgresql_beside_another_tracking_store(postgres, monkeypatch):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", postgres)
    assert [train(register="fraud").version for _ in range(2)] == [1, 2]
    assert promote_twice_and_roll_back("fraud") == []
    assert "s3cret" not in imbtk.history("fraud").store

    monkeypatch.setenv("MLFLOW_TRACKING_URI", postgres)
    assert train(register="fraud").version == 3
    assert (
        imbtk.promote("fraud", 3, NEW, force="é" * 500, require=[f"recall>={n}%" for n in range(20)]).version
        == 3
    )
    with pytest.raises(InputError, match="database of its own"):
        train(trials=1, storage=postgres, study="fraud")


def test_an_unreachable_registry_is_named_before_fitting(monkeypatch, free_port):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", f"http://127.0.0.1:{free_port}")
    with pytest.raises(TrackingError, match=f"{free_port} does not answer"):
        train(register="fraud", progress=lambda *_: pytest.fail("It began to fit."))
    assert train().model_uri


@pytest.mark.slow
def test_the_habits_of_unity_catalog_do_no_harm(monkeypatch):
    """It cannot be run here, so a real registry is given the habits that it is known for."""
    client = mlflow.MlflowClient
    get, create = client.get_registered_model, client.create_registered_model

    def without_latest(self, name):
        model = get(self, name)
        model.latest_versions = []
        return model

    def create_once(self, name):
        if self.search_registered_models():
            raise RestException({"error_code": "ALREADY_EXISTS", "message": name})
        return create(self, name)

    keys, tag = [], client.set_registered_model_tag
    monkeypatch.setattr(client, "get_registered_model", without_latest)
    monkeypatch.setattr(client, "create_registered_model", create_once)
    monkeypatch.setattr(
        client, "set_registered_model_tag", lambda *given: keys.append(given[2]) or tag(*given)
    )
    assert [train(register="fraud").version for _ in range(2)] == [1, 2]
    promote_twice_and_roll_back("fraud")
    assert keys and all(re.fullmatch(r"\w+", key) for key in keys)


@pytest.mark.parametrize("name", ["it's", 'a "b"', 'it\'s "b"', "a_b"])
def test_the_versions_of_a_name_with_quotes_are_its_own(name):
    client = mlflow.MlflowClient()
    for other in (name, *[re.sub("['\"_]", "x", name)] * 2):
        register_model(client, other, "s3://bucket/model", None)
    assert versions(client, name) == {1}


def test_a_busy_server_gets_mlflows_own_retries(admin, monkeypatch):
    refusals = [429] * 7

    class Gateway(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(429)
            self.end_headers()

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            answer = requests.post(admin + self.path, body, headers=dict(self.headers), timeout=60)
            self.send_response(refusals.pop() if refusals else answer.status_code)
            self.end_headers()
            self.wfile.write(answer.content)

    for pause in ("FACTOR", "JITTER"):
        monkeypatch.setenv(f"MLFLOW_HTTP_REQUEST_BACKOFF_{pause}", "0")
    with HTTPServer(("127.0.0.1", 0), Gateway) as gateway:
        threading.Thread(target=gateway.serve_forever, daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{gateway.server_port}")
        try:
            open_store()
        finally:
            gateway.shutdown()
    assert not refusals


def test_a_run_deleted_during_training_is_logged_anew(capsys):
    client = mlflow.MlflowClient()

    def delete(stage, done, total):
        if (stage, done) == ("Tuning", 1):
            client.delete_run(client.search_runs(["0"], "run_name LIKE 'single%'")[0].info.run_id)

    with pytest.raises(TrackingError, match=r"(?s)has been deleted.*in a new run") as caught:
        train(trials=2, progress=delete)
    folder = re.search(r"imbtk log (\S+)", str(caught.value))[1]
    deleted = folder.rpartition("-")[2]
    with pytest.raises(InputError, match="has been deleted"):
        train(trials=2, resume=deleted)
    assert main(["log", folder]) == 0
    (new,) = client.search_runs(["0"], "run_name LIKE 'single%'")
    assert (
        new.info.run_id != deleted and new.info.status == "FINISHED" and new.data.params["run.trials"] == "2"
    )
    assert len(client.search_runs(["0"], f"tags.`mlflow.parentRunId` = '{new.info.run_id}'")) == 2
    assert (
        imbtk.load_model(f"runs:/{new.info.run_id}/model").threshold
        == imbtk.load_model(f"{folder}/model").threshold
    )


@pytest.mark.slow
def test_logged_models_can_be_ranked_and_runs_have_a_user(monkeypatch):
    monkeypatch.setenv("LOGNAME", "ada")
    results = [train(pinned={"learner.max_depth": depth}, seed=depth) for depth in (1, 4)]
    results.sort(key=lambda result: result.metrics["roc_auc"])
    client, metric = mlflow.MlflowClient(), f"{results[0].evaluation['kind']}_roc_auc"
    for order, expected in ((True, results), (False, results[::-1])):
        found = client.search_logged_models(
            ["0"], order_by=[{"field_name": f"metrics.{metric}", "ascending": order}]
        )
        assert [model.model_uri for model in found] == [result.model_uri for result in expected]
    assert len(client.search_logged_models(["0"], "params.`run.seed` = '4'")) == 1
    assert {run.info.user_id for run in client.search_runs(["0"])} == {"ada"}


@pytest.mark.slow
def test_a_working_folder_with_the_marks_of_a_url_holds_the_whole_store(
    tmp_path, tmp_path_factory, monkeypatch
):
    (folder := tmp_path / "a%20b q?x#y").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    for result in (train(register="m"), train(register="m", experiment="named")):
        for uri in (result.model_uri, f"runs:/{result.run_id}/model", "models:/m@challenger"):
            assert imbtk.load_model(uri).threshold == result.model.threshold
    assert (
        mlflow.pyfunc.load_model("models:/m/2", dst_path=tmp_path_factory.mktemp("copy")).metadata.run_id
        == result.run_id
    )
    assert list(tmp_path.iterdir()) == [folder]
    assert Path("mlflow.db").exists() and len(list(Path("mlruns").rglob("MLmodel"))) == 2
