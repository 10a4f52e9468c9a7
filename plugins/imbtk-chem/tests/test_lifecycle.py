"""From `mlflow run` with a scaffold holdout to a champion that is served from a new environment."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import mlflow
import pandas as pd
import pytest
import requests
from pandas.testing import assert_frame_equal
from uv import find_uv_bin

import imbtk
from imbtk.errors import ImbtkWarning

pytest.importorskip("imbtk_chem.encoder", reason="pip install -e plugins/imbtk-chem")

PROJECT = Path(__file__).parents[3]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'mlflow.db'}")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@contextlib.contextmanager
def served(environment, model):
    """The address of `mlflow models serve`, run by an environment that sees nothing of this one."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    variables = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "MLFLOW_TRACKING_URI")}
    variables["PATH"] = f"{environment / 'bin'}{os.pathsep}{os.defpath}"
    command = [environment / "bin" / "mlflow", "models", "serve", "-m", model, "--env-manager", "local"]
    command += ["-h", "127.0.0.1", "-p", str(port)]
    url, log = f"http://127.0.0.1:{port}", environment / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            command, env=variables, stdout=output, stderr=output, start_new_session=True
        )
    try:
        for _ in range(1800):
            assert server.poll() is None, log.read_text()
            with contextlib.suppress(requests.RequestException):
                if requests.get(f"{url}/ping", timeout=2).ok:
                    break
            time.sleep(0.1)
        yield f"{url}/invocations"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.mark.system
def test_a_champion_gives_the_same_scores_from_a_new_environment(assay, store, tmp_path):
    table = assay[["smiles", "active"]]
    table.to_csv("assay.csv", index=False)
    given = [
        "data=assay.csv",
        "target=active",
        "encoder=smiles=morgan",
        "splitter=scaffold",
        "ensembler=auto",
    ]
    given += ["trials=0", "set=splitter.n_splits=2", "register=assay", "json=true"]
    given += ["options=--no-control --no-report"]
    command = [sys.executable, "-m", "mlflow", "run", PROJECT, "--env-manager", "local"]
    result = json.loads(run(*command, *(word for pair in given for word in ("-P", pair))))
    assert any("into 30 groups" in str(note) for note in result["notes"])
    # The holdout has 6 whole series.
    assert (result["evaluation"]["n_rows"], result["evaluation"]["n_positive"]) == (36, 6)
    assert result["metrics"]["roc_auc"] == 1

    new = table.assign(smiles=table["smiles"].str.replace("c1ccc(cc1)", "c1ccc(nc1)"))
    analogues = table.assign(smiles="C" + table["smiles"])[table["smiles"].str.startswith("Oc")]
    decision = imbtk.promote("assay", 1, pd.concat([new, analogues]), require="g_mean>=0.9")
    assert decision.outcome == "promoted"
    assert any("and 24 more that belong to groups that it was trained on" in note for note in decision.notes)
    rows = pd.DataFrame({"smiles": [*new["smiles"][:12], "C1CC", None]})
    with pytest.warns(ImbtkWarning, match="not valid SMILES"):
        expected = imbtk.load_model(result["model_uri"]).predict_frame(rows)
    assert set(expected["score"][:12].nlargest(2).index) == {0, 6}

    model = mlflow.artifacts.download_artifacts("models:/assay@champion", dst_path=str(tmp_path / "model"))
    assert "rdkit==" in Path(model, "requirements.txt").read_text()
    environment, uv = tmp_path / "environment", find_uv_bin()
    run(uv, "venv", "--python", sys.executable, environment)
    run(uv, "pip", "install", "--python", environment, "-r", "requirements.txt", cwd=model)
    with served(environment, model) as url:
        records = json.loads(rows.to_json(orient="records"))
        answer = requests.post(url, json={"dataframe_records": records}, timeout=60)
    assert answer.ok, answer.text
    assert_frame_equal(pd.DataFrame(answer.json()["predictions"]), expected, rtol=0, atol=1e-12)
