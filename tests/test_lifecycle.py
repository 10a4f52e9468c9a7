"""Runs docs/lifecycle.md."""

import re
import shlex
from pathlib import Path

import mlflow

from imbtk.cli import main

PAGE = (Path(__file__).parent.parent / "docs" / "lifecycle.md").read_text()


def blocks(language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE))


def test_a_model_is_trained_promoted_monitored_retrained_and_promoted_again(capsys):
    exec(blocks("python"), {})
    said = []
    for line in blocks("sh").splitlines():
        status = main(shlex.split(line, comments=True)[1:])
        said.append(capsys.readouterr().out)
        assert status == (3 if line.endswith("# exits with 3") else 0), (line, said[-1])

    unlabelled, labelled = (re.findall("Alert: (.*)", text) for text in said[3:5])
    assert "'channel' has a new category, such as 'wallet'" in unlabelled[0]
    assert [any(alert.startswith("Recall") for alert in alerts) for alerts in (unlabelled, labelled)] == [
        False,
        True,
    ]
    assert int(mlflow.MlflowClient().get_model_version_by_alias("fraud", "champion").version) == 2
