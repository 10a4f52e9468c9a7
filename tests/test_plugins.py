"""From `imbtk plugins new` to a served model, with real installs and a real server."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import requests
from pandas.testing import assert_frame_equal
from uv import find_uv_bin

import imbtk
from imbtk.api.testing._run import _run
from imbtk.cli import main
from imbtk.core import registry
from imbtk.core.contract import KINDS
from imbtk.tracking._models import save_model

NAMES = {kind: f"new_{kind}" for kind in KINDS}
SLOTS = NAMES | {"encoder": {"category": NAMES["encoder"]}}


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    """A scaffold of each kind, installed by pip into a folder that only this module's tests see."""
    root = tmp_path_factory.mktemp("plugins")
    folders = [root / name.replace("_", "-") for name in NAMES.values()]
    for kind, folder in zip(KINDS, folders, strict=True):
        assert main(["plugins", "new", str(folder), "--kind", kind]) == 0
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index"]
    run(*install, "--target", root / "site", *folders)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(root / "site")
        registry._installed.cache_clear()
        yield folders
    registry._installed.cache_clear()


@pytest.fixture(scope="module")
def table():
    table = imbtk.demo_table().iloc[:1000]
    # Only text keeps these codes apart.
    return table.assign(branch=np.where(table["fraud"] == "yes", "007", np.resize(["7", "A1", "007"], 1000)))


def printed(capsys, *arguments, status=0):
    capsys.readouterr()
    assert main(list(arguments)) == status
    return "".join(capsys.readouterr())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.system
def test_a_scaffold_is_listed_and_shown(kind, projects, capsys):
    listed = json.loads(printed(capsys, "plugins", "list", "--json"))["components"]
    assert [(c["kind"], c["error"]) for c in listed if c["name"] == NAMES[kind]] == [(kind, None)]
    assert NAMES[kind] in printed(capsys, "plugins", "list")
    assert " to " in printed(capsys, "plugins", "show", kind, NAMES[kind])
    assert ("as nodes" in printed(capsys, "plugins", "show", kind, NAMES[kind])) == (kind == "learner")


@pytest.mark.system
def test_the_scaffolds_pass_their_checks(projects, capsys):
    # Checked together, they share one new process.
    results = _run([registry.entry_named(kind, name) for kind, name in NAMES.items()], end_to_end=True)
    assert [result for result in results if result.status != "passed" or result.message] == []
    assert sum(result.check == "stored_model" for result in results) == 4
    assert "FAILED" not in printed(capsys, "plugins", "check", "new-sampler")


@pytest.mark.system
def test_a_scaffolds_own_test_passes(projects):
    (own_test,) = projects[0].glob("tests/test_*.py")
    exec(f"{own_test.read_text()}\ntest_it_keeps_the_contract()", {})


@pytest.mark.system
def test_the_scaffold_of_a_learner_exports_to_onnx(projects, table):
    fitted = imbtk.ImbalancedClassifier("single", "new_learner", n_trials=0)
    fitted.fit(table.drop(columns="fraud"), table["fraud"])
    assert imbtk.export(fitted, "model.onnx").largest_difference < 1e-4


@pytest.mark.system
def test_the_study_tunes_the_scaffolds_and_the_run_records_them(projects, table):
    result = imbtk.train(table, "fraud", **SLOTS, trials=3, jobs=1, control=False, report=False)
    client = mlflow.MlflowClient()
    parent = client.get_run(result.run_id)
    trials = client.search_runs([parent.info.experiment_id], f"tags.mlflow.parentRunId = '{result.run_id}'")
    for key in (
        "sampler.ratio",
        "extractor.share",
        "learner.shrinkage",
        "ensembler.n_estimators",
        "category_encoder.n_values",
    ):
        assert key in result.best_params
        assert len({trial.data.params[key] for trial in trials}) > 1
    recorded = json.dumps(parent.data.params | parent.data.tags)
    for kind in KINDS:
        assert re.search(rf"new-{kind}[^,]*0\.1\.0", recorded)


@pytest.mark.parametrize("learner", ["tree", "lightgbm"])
@pytest.mark.system
def test_a_plugin_ensembler_saves_with_a_built_in_learner(learner, projects, table, tmp_path):
    X = table.drop(columns="fraud")
    options = {"n_trials": 0, "pinned": {"ensembler.n_estimators": 2}, "random_state": 0}
    fitted = imbtk.ImbalancedClassifier("new_ensembler", learner, **options).fit(X, table["fraud"])
    save_model(fitted.model_, tmp_path / "model")
    assert_frame_equal(imbtk.load_model(tmp_path / "model").predict_frame(X), fitted.predict_frame(X))
    assert ("lightgbm==" in (tmp_path / "model" / "requirements.txt").read_text()) == (learner == "lightgbm")


@pytest.mark.system
def test_a_failed_check_exits_with_1(projects, capsys, monkeypatch):
    monkeypatch.setattr("new_sampler.NewSampler.fit_resample", lambda self, X, y: (X[1:], y))
    assert "FAILED output" in printed(capsys, "plugins", "check", "new-sampler", status=1)


@pytest.mark.parametrize(
    ("name", "message"), [("9lives", "letter"), ("json", "taken"), ("smote", "ambiguous"), ("full", "exists")]
)
def test_a_scaffold_is_refused_a_name_that_cannot_work(name, message, capsys):
    Path("full/work").mkdir(parents=True)
    assert message in printed(capsys, "plugins", "new", name, "--kind", "sampler", status=2)


@contextlib.contextmanager
def served(environment, model, port):
    """`mlflow models serve`, run by an environment that sees nothing of this one."""
    variables = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "MLFLOW_TRACKING_URI")}
    variables["PATH"] = f"{environment / 'bin'}{os.pathsep}{os.defpath}"
    command = [environment / "bin" / "mlflow", "models", "serve", "-m", model, "--env-manager", "local"]
    url, log = f"http://127.0.0.1:{port}", environment / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [*command, "-h", "127.0.0.1", "-p", str(port)],
            env=variables,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        for _ in range(1800):
            assert server.poll() is None, log.read_text()
            with contextlib.suppress(requests.RequestException):
                if requests.get(f"{url}/ping", timeout=2).ok:
                    break
            time.sleep(0.1)
        yield lambda **request: requests.post(f"{url}/invocations", timeout=60, **request)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.mark.system
def test_a_model_with_plugins_predicts_the_same_in_a_new_environment(
    projects, table, every_type, tmp_path, free_port
):
    slots = {kind: SLOTS[kind] for kind in ("sampler", "extractor", "ensembler", "encoder")}
    result = imbtk.train(table, "fraud", **slots, trials=0, jobs=1, control=False, report=False)
    model = mlflow.artifacts.download_artifacts(result.model_uri, dst_path=str(tmp_path / "model"))
    rows = table[table["branch"] != "A1"].head(50).astype({"hour": object}).reset_index(drop=True)
    rows.loc[0, "hour"], rows.loc[1, "amount"], rows.loc[2, "channel"] = "?", np.nan, None
    expected = result.model.predict_frame(rows)
    assert_frame_equal(imbtk.load_model(result.model_uri).predict_frame(rows), expected)
    assert_frame_equal(mlflow.pyfunc.load_model(result.model_uri).predict(rows), expected)

    new, uv = tmp_path / "environment", find_uv_bin()
    run(uv, "venv", "--python", sys.executable, new)
    run(uv, "pip", "install", "--python", new, "-r", "requirements.txt", cwd=model)
    installed = {p["name"] for p in json.loads(run(uv, "pip", "list", "--python", new, "--format", "json"))}
    assert {"imbtk", "new-extractor", "new-ensembler", "new-encoder"} <= installed
    assert not installed & {"optuna", "matplotlib", "torch", "lightgbm", "xgboost-cpu", "new-sampler"}

    # A model with every built-in encoder and a ratio needs nothing more than this one does.
    X, y, awkward = every_type
    raw = imbtk.ImbalancedClassifier(n_trials=0, pinned={"splitter.n_splits": 2}, random_state=0).fit(X, y)
    save_model(raw.model_, tmp_path / "raw")
    pins = [set((Path(path) / "requirements.txt").read_text().split()) for path in (tmp_path / "raw", model)]
    assert pins[0] <= pins[1] and len(raw.model_.encoding_notes()) == 5
    with served(new, tmp_path / "raw", free_port) as post:
        answer = post(data=awkward.to_csv(index=False).encode(), headers={"Content-Type": "text/csv"})
        assert_frame_equal(pd.DataFrame(answer.json()["predictions"]), raw.predict_frame(awkward), atol=1e-9)

    split = {"dataframe_split": json.loads(rows.to_json(orient="split", double_precision=15))}
    records = json.loads(rows.to_json(orient="records", double_precision=15))
    with served(new, model, free_port) as post:
        for answer in (
            post(json=split),
            post(json={"dataframe_records": records}),
            post(data=rows.to_csv(index=False), headers={"Content-Type": "text/csv"}),
        ):
            assert answer.ok, answer.text
            assert_frame_equal(pd.DataFrame(answer.json()["predictions"]), expected, atol=1e-12)
        everything = post(json=split | {"params": {"score_threshold": -1}}).json()["predictions"]
        assert {row["prediction"] for row in everything} == {"yes"}
        refused = post(json=split | {"params": {"probability_threshold": 2.0}})
        assert refused.status_code == 400
        assert "from 0 to 1" in refused.text
