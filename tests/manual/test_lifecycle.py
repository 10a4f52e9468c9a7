"""Runs docs/lifecycle.md. A pause in it lasts until the server has done what the reader waits for."""

import re
import time
from pathlib import Path

import mlflow
import pandas as pd
import requests

from .reader import ROOT, Reader


class PatientReader(Reader):
    def __init__(self, missing):
        super().__init__(missing)
        self.sent, self.said = {"invocations": 0, "labels": 0}, []

    def command(self, command):
        if command.startswith("sleep"):
            deadline = time.monotonic() + 120
            while not self.has_caught_up():
                assert time.monotonic() < deadline
                time.sleep(0.2)
            return ""
        if upload := re.search(r"/(invocations|labels) .*@(\S+)", command):
            self.sent[upload[1]] += len(pd.read_csv(upload[2]))
        self.said.append((command, super().command(command)))
        return self.said[-1][1]

    def has_caught_up(self):
        champion = int(mlflow.MlflowClient().get_model_version_by_alias("fraud", "champion").version)
        serving = requests.get(f"http://127.0.0.1:{self.port('8000')}/version", timeout=60).json()
        labels = pd.read_parquet("served")["fraud"] if any(Path("served").glob("part-*")) else pd.Series()
        return (serving["model_version"], len(labels), labels.count()) == (champion, *self.sent.values())


def test_a_model_is_served_monitored_retrained_promoted_and_switched(check_page, missing):
    reader = PatientReader(missing)
    check_page(ROOT / "docs" / "lifecycle.md", reader)
    unchanged, unlabelled, labelled = (
        re.findall("Alert: (.*)", text)
        for command, text in reader.said
        if command.startswith("imbtk monitor")
    )
    assert not unchanged and "'wallet'" in unlabelled[0]
    assert not any(alert.startswith("Recall") for alert in unlabelled)
    assert any(alert.startswith("Recall") for alert in labelled)
    assert any(re.search(r'"model_version": ?2', text) for _, text in reader.said)
