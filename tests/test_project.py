"""`mlflow run`, and the files that make imbtk a project."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import mlflow
import pandas as pd
import pytest

import imbtk
from imbtk.cli import build_parser
from imbtk.cli._project import command_line
from imbtk.cli._project import run as run_entry_point

ROOT = Path(__file__).parent.parent


def mlflow_run(*arguments):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable, "-m", "mlflow", "run", ROOT, "--env-manager", "local", *arguments]
    done = subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.system
def test_mlflow_run_from_another_folder_adopts_its_run_and_keeps_relative_paths():
    imbtk.demo_table(600).to_csv("my data.csv", index=False)
    imbtk.demo_table(300, 1).to_csv("new.csv", index=False)
    Path("r.yaml").write_text("experiment: another\npinned: {ensembler.n_rounds: 5}\n")
    given = [
        "data=my data.csv",
        "target=fraud",
        "test_data=new.csv",
        "config=r.yaml",
        "trials=2",
        "json=true",
    ]
    given += ["set=ensembler.sensitivity=0.10", "options=--no-control --no-report"]
    result = json.loads(mlflow_run(*(word for pair in given for word in ("-P", pair))))
    run = mlflow.get_run(result["run_id"])
    assert run.data.tags["mlflow.project.entryPoint"] == "main" and run.info.status == "FINISHED"
    assert run.data.params["best.ensembler.sensitivity"] == "0.1" and result["evaluation"]["n_rows"] == 300
    assert mlflow.get_experiment_by_name("another") is None

    given = [f"model_uri={result['model_uri']}", "data=new.csv", "output=p.csv", "reasons=2"]
    mlflow_run("-e", "predict", *(word for pair in given for word in ("-P", pair)))
    assert pd.read_csv("p.csv").shape == (300, 3 + 2 * 3)

    given = [f"model_uri={result['model_uri']}", "data=my data.csv", "objective=cost=amount:5", "refit=true"]
    given += ["json=true", "options=--no-control --no-report"]
    again = json.loads(mlflow_run("-e", "retrain", *(word for pair in given for word in ("-P", pair))))
    assert again["evaluation"]["refitted"] and again["evaluation"]["costs"]["cost"] > 0
    assert again["best_params"]["ensembler.sensitivity"] == 0.1
    given = [f"model_uri={result['model_uri']}", "data=new.csv", "json=true", "no_report=true"]
    watched = json.loads(mlflow_run("-e", "monitor", *(word for pair in given for word in ("-P", pair))))
    run = mlflow.get_run(watched["run_id"])
    assert run.data.tags["mlflow.project.entryPoint"] == "monitor" and run.data.metrics["n_alerts"] == 0


@pytest.mark.system
def test_mlflow_run_makes_a_backtest():
    imbtk.demo_table(events=True).to_csv("events.csv", index=False)
    given = [
        "data=events.csv",
        "every=1m",
        "start=2025-04-01",
        "time=time",
        "label_delay=7d",
        "no_report=true",
        "json=true",
    ]
    result = json.loads(mlflow_run("-e", "backtest", *(word for pair in given for word in ("-P", pair))))
    assert [period["period"] for period in result["periods"]] == ["2025-04"]
    assert mlflow.get_run(result["run_id"]).data.metrics["backtest_recall"] == result["metrics"]["recall"]


@pytest.mark.system
def test_mlflow_run_reads_a_database_and_a_file_by_its_uri(postgres):
    imbtk.demo_table(400).to_sql("payments", postgres, index=False)
    given = [f"data={postgres}", "query=select * from payments", "target=fraud", "trials=0", "json=true"]
    given += ["options=--no-control --no-report --ensembler single --learner tree"]
    result = json.loads(mlflow_run(*(word for pair in given for word in ("-P", pair))))
    imbtk.demo_table(50, 1).to_csv("new.csv", index=False)
    assert (
        run_entry_point(
            ["predict", result["model_uri"], Path("new.csv").resolve().as_uri(), "--output=p.csv"]
        )
        == 0
    )
    assert len(pd.read_csv("p.csv")) == 50


def test_every_switch_can_be_given_as_a_parameter():
    commands = next(action for action in build_parser()._actions if action.choices).choices
    for name in ("train", "retrain", "compare", "backtest", "predict", "evaluate", "monitor", "promote"):
        for action in commands[name]._actions:
            if action.nargs == 0 and action.dest != "help":
                flag = action.option_strings[0]
                assert command_line([name, "--" + flag[2:].replace("-", "_"), "True"]) == [name, flag]
                assert command_line([name, flag, "false"]) == [name]


def test_conda_yaml_changes_with_what_it_installs():
    plugin = ROOT / "plugins" / "imbtk-baselines"
    files = [
        ROOT / "pyproject.toml",
        ROOT / "constraints.txt",
        plugin / "pyproject.toml",
        *sorted(plugin.glob("imbtk_baselines/*.py")),
    ]
    digest = hashlib.sha256("".join(path.read_text() for path in files).encode()).hexdigest()[:16]
    assert f"# digest: {digest}\n" in (ROOT / "conda.yaml").read_text(), (
        f"Set the digest in conda.yaml to {digest}."
    )
