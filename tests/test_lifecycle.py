"""Runs docs/lifecycle.md. Only the port is changed, and a pause lasts until the server has done what it waits for."""

import json
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import mlflow
import pandas as pd
import requests

from imbtk.cli import main

PAGE = (Path(__file__).parent.parent / "docs" / "lifecycle.md").read_text()


def blocks(language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE))


def has_caught_up(address, sent):
    champion = int(mlflow.MlflowClient().get_model_version_by_alias("fraud", "champion").version)
    if requests.get(f"{address}/version", timeout=60).json()["model_version"] != champion:
        return False
    labels = pd.read_parquet("served")["fraud"] if any(Path("served").glob("part-*")) else pd.Series()
    return (len(labels), labels.count()) == (sent["invocations"], sent["labels"])


def test_a_model_is_trained_served_monitored_retrained_promoted_and_switched(imbtk_serve, missing, capsys):
    if not shutil.which("curl"):
        missing("curl")
    exec(blocks("python"), {})
    said, sent, address = {}, {"invocations": 0, "labels": 0}, ""
    for line in blocks("sh").splitlines():
        program, *words = shlex.split(line.replace("http://127.0.0.1:8000", address), comments=True)
        if words[0] == "serve":
            server = imbtk_serve(*words[1:-1])
            address = server.address
        elif program == "sleep":
            deadline = time.monotonic() + 120
            while not has_caught_up(address, sent):
                assert time.monotonic() < deadline, server.said
                time.sleep(0.2)
        elif program == "curl":
            answer = subprocess.check_output(["curl", "--silent", "--fail-with-body", *words], text=True)
            if file := re.search(r"@(\S+)", line):
                sent[words[0].rpartition("/")[2]] += len(pd.read_csv(file[1]))
        else:
            status = main(words)
            said.setdefault(words[0], []).append(capsys.readouterr().out)
            assert status == (3 if line.endswith("# exits with 3") else 0), (line, said[words[0]][-1])

    unlabelled, labelled = (re.findall("Alert: (.*)", text) for text in said["monitor"][1:])
    assert "'channel' has a new category, such as 'wallet'" in unlabelled[0]
    assert not any(alert.startswith("Recall") for alert in unlabelled)
    assert any(alert.startswith("Recall") for alert in labelled)
    assert json.loads(answer)["model_version"] == 2
    assert server.stop() == 0
