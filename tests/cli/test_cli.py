import json
import subprocess
import sys

import mlflow
import pandas as pd
import pytest

import imbtk
from imbtk.cli import main
from imbtk.cli._options import ranges, settings
from imbtk.core.errors import redacted

QUICK = ["--trials", "2", "--set", "ensembler.n_rounds=5", "--no-control", "--no-report"]


@pytest.fixture(autouse=True)
def files(own_store):
    table = imbtk.demo_table(600)
    table.to_csv("t.csv", index=False)
    table.assign(fraud="no").to_csv("one.csv", index=False)
    table.assign(fraud=table["fraud"].mask(table.index < 9, "pending")).to_csv("three.csv", index=False)
    pd.concat([table[table["fraud"] == "no"], table[table["fraud"] == "yes"].head(4)]).to_csv(
        "few.csv", index=False
    )


@pytest.mark.system
def test_importing_and_help_load_no_heavy_library():
    code = "import sys, imbtk.cli; imbtk.cli.build_parser().format_help(); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"mlflow", "optuna", "torch", "lightgbm", "xgboost", "numpy"} & set(loaded)


def test_json_is_the_only_output(capfd):
    assert main(["train", "t.csv", "--target", "fraud", "--register", "m", "--json", *QUICK]) == 0
    result = json.loads(capfd.readouterr().out)
    assert {
        "run_id",
        "model_uri",
        "positive_label",
        "best_params",
        "metrics",
        "evaluation",
        "version",
    } <= set(result)
    assert {"kind", "n_positive", "intervals"} <= set(result["evaluation"])
    assert main(["evaluate", "models:/m/1", "one.csv", "--json"]) == 0
    assert json.loads(capfd.readouterr().out)["metrics"]["recall"] is None
    assert main(["predict", "models:/m/1", "t.csv", "--top", "5"]) == 0
    lines = capfd.readouterr().out.splitlines()
    assert lines[0] == "prediction,probability,score" and sum(line.startswith("yes") for line in lines) == 5


def test_the_summary_says_what_was_done(capsys):
    assert main(["train", "t.csv", *QUICK]) == 0
    out = capsys.readouterr().out
    for part in (
        "fraud = yes",
        "last column",
        "(λ)",
        "(size)",
        "(δ)",
        "95% interval",
        "not flagged",
        "models:/m-",
        "mlflow ui",
        "payment_id",
    ):
        assert part in out


def test_the_leaderboard_is_printed(capsys):
    assert (
        main(
            [
                "compare",
                "t.csv",
                "--vary",
                "learner=logistic,tree",
                "--ensembler",
                "single",
                "--trials",
                "0",
                "--outer-folds",
                "2",
                "--no-report",
            ]
        )
        == 0
    )
    out = capsys.readouterr().out
    assert all(part in out for part in ("single(logistic)", "single(tree)", "control", "best", "Holdout"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train absent.csv", "absent.csv"),
        ("train t.csv --target frad", "Did you mean 'fraud'"),
        ("train t.csv --learner lightgmb", "Did you mean 'lightgbm'"),
        ("train one.csv", "only one class, 'no'"),
        ("train three.csv", "--negative"),
        ("train few.csv", "largest usable number of folds"),
        ("train t.csv --register m", "--target"),
        ("train t.csv --objective best", "no objective"),
        ("train t.csv --trials -1", "trials"),
        ("train t.csv --jobs 0", "jobs"),
        ("train t.csv --holdout 1.5", "--holdout"),
        ("train t.csv --holdout 0.2 --outer-folds 3", "only one"),
        ("train t.csv --set ensembler.sensitivity=-1 --trials 2", "sensitivity"),
        ("train t.csv --resume 123", "no run 123"),
        ("compare t.csv --vary sampler=smot", "Did you mean"),
        ("predict models:/absent/1 t.csv", "absent"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(capsys, arguments, message):
    assert main(arguments.split()) == 2
    error = capsys.readouterr().err.splitlines()[-1]
    assert error.startswith("imbtk: ") and message in error
    assert not mlflow.MlflowClient().search_runs(["0"], "status = 'RUNNING'")


@pytest.mark.slow
def test_a_third_label_can_be_left_out_or_joined(capsys):
    for negative, n_rows in (("no", 591), ("rest", 600)):
        assert (
            main(["train", "three.csv", "--positive", "yes", "--negative", negative, "--json", *QUICK]) == 0
        )
        assert json.loads(capsys.readouterr().out)["data"]["n_rows"] == n_rows


def test_values_are_typed():
    assert settings("a.b=0.10, a.c=hard a.d=[8, 8],e=1e-3;f=false") == [
        ("a.b", 0.1),
        ("a.c", "hard"),
        ("a.d", [8, 8]),
        ("e", 0.001),
        ("f", False),
    ]
    assert ranges("threshold=-0.1..0.1,a.b=soft,hard") == [
        ("threshold", (-0.1, 0.1)),
        ("a.b", ["soft", "hard"]),
    ]


@pytest.mark.parametrize(
    "url", ["postgresql://me:s3cr@t@127.0.0.1/db", "https://127.0.0.1/x?user=me&password=s3cr"]
)
def test_passwords_are_hidden(url):
    assert "s3cr" not in redacted(f"at {url} today") and "127.0.0.1" in redacted(url)
