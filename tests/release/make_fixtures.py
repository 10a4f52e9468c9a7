"""Writes tests/fixtures/release. It is run with the release's code, never with a later one:

    git worktree add ../release 8780f29
    PYTHONPATH=../release python tests/release/make_fixtures.py

Add cases, but keep those that are there: they stand for what users have stored.
"""

import contextlib
import getpass
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import surface
from scipy import sparse

import imbtk
from imbtk.errors import TrackingError

RELEASE = "8780f29"
FOLDER = Path(__file__).resolve().parents[1] / "fixtures" / "release"
QUICK = {"target": "fraud", "seed": 3, "jobs": 1, "control": False, "report": False}
SMALL = {"pinned": {"ensembler.n_rounds": 8, "ensembler.n_estimators": 3}}
STUMP = {"ensembler": "single", "learner": "tree", "pinned": {"learner.max_depth": 1}}
LOGISTIC = {"ensembler": "single", "learner": "logistic"}
READING = {"encoding": "cp1252", "skip_lines": [3], "date_order": "dmy", "keep_case": ["code"]}
MESSY = {"group": "Kunde", "weight": "Gewicht", "categorical": ["PLZ"]}
N_SCORED = 30
WORDS = np.array(["parcel", "late", "card", "never", "arrived", "thanks", "refund", "wrong", "size", "again"])


def payments(n_rows, seed):
    """Every column tells something of the label, so another encoding of any of them moves the scores."""
    rng = np.random.default_rng(seed)
    merchant, day = rng.integers(90, size=n_rows), rng.integers(700, size=n_rows)
    reasons = [" ".join(np.random.default_rng(k).choice(WORDS, 6)) for k in rng.integers(150, size=n_rows)]
    table = pd.DataFrame(
        {
            "amount": rng.lognormal(3, 1, n_rows).round(2),
            "visits": rng.integers(20, size=n_rows),
            "shop": rng.choice(["north", "south", "web"], n_rows),
            "merchant": [f"m{k}" for k in merchant],
            "paid": pd.Timestamp("2023-01-01") + pd.to_timedelta(day, "D"),
            "reason": reasons,
            "comment": [" ".join(rng.choice(WORDS, 7)) for _ in range(n_rows)],
        }
    )
    signs = [
        table["shop"] == "web",
        merchant % 5 == 0,
        table["paid"].dt.day_of_week >= 5,
        table["visits"] < 4,
    ]
    signs += [table["reason"].str.contains("never"), table["comment"].str.contains("refund")]
    risk = 1.5 * np.log(table["amount"]) + sum(sign * 1.0 for sign in signs) + rng.normal(0, 0.5, n_rows)
    table.loc[::17, "amount"] = np.nan
    return table.assign(fraud=np.where(risk > np.quantile(risk, 0.85), "yes", "no"))


def messy_text():
    """As a German spreadsheet saves it, with a title, a line of units, and mixed spellings."""
    table, rng = payments(300, seed=2), np.random.default_rng(2)
    lines = ["Zahlungen 2024", "Kunde;Tag;Fällig;Betrag;Ort;code;PLZ;Gewicht;fraud", "-;-;-;€;-;-;-;kg;-"]
    for i, row in enumerate(table.itertuples()):
        amount = (
            "N/A" if np.isnan(row.amount) else f"{row.amount * 40:_.2f}".replace(".", ",").replace("_", ".")
        )
        cells = [
            f"K{i // 3:03}",
            f"{pd.Timestamp('2024-01-01') + pd.Timedelta(days=i // 3):%d.%m.%Y}",
            f"{row.paid:%d.%m.%Y} {i % 24:02}:30",
            amount,
            rng.choice([row.shop, row.shop.upper(), f" {row.shop} ", "Köln", ""]),
            rng.choice(["ab", "AB", "007"]),
            rng.choice(["01067", "10115", "80331"]),
            rng.choice(["1", "0,5", "2,5"]),
            row.fraud,
        ]
        lines.append(";".join(cells))
    return "\r\n".join(lines) + "\r\n"


def write_tables():
    payments(500, seed=0).to_csv("payments.csv", index=False)
    payments(400, seed=1).to_csv("later.csv", index=False)
    Path("messy.csv").write_bytes(messy_text().encode("cp1252"))
    X = sparse.random(200, 20, 0.2, "csr", rng=np.random.default_rng(0)).toarray().round(2)
    total = X[:, :6].sum(axis=1)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=(total > np.quantile(total, 0.85)).astype(int))
    frame.to_csv("sparse.csv", index=False, float_format="%g")


def scores(model, data="later.csv", **reading):
    return imbtk.predict(model, data, **reading).head(N_SCORED).to_dict("list")


def outcome(result, data="later.csv", **reading):
    return {"best_params": result.best_params, "metrics": result.metrics} | {
        "scores": scores(result.model, data, **reading)
    }


def keep_model(name, uri, data="payments.csv", new="later.csv", **reading):
    folder = Path(mlflow.artifacts.download_artifacts(uri, dst_path=f"models/{name}"))
    # The wheels are large, and only a new environment is built from them.
    for wheel in (folder / "code").iterdir():
        wheel.unlink()
    (folder / "code" / ".gitkeep").touch()
    model = imbtk.load_model(folder)
    seen = imbtk.evaluate(model, data, **reading)
    return {
        "data": data,
        "new": new,
        "reading": reading,
        "threshold": model.threshold,
        "positive_label": model.positive_label,
        "scores": scores(model, new, **reading),
        "n_trained_on": seen.n_trained_on,
        "metrics": seen.metrics,
    }


def sparse_model():
    """Only the classifier takes a sparse matrix, and the release had no public way to log one."""
    from imbtk.tracking._models import log_model

    frame = pd.read_csv("sparse.csv")[:150]
    y, classifier = frame.pop("y"), imbtk.ImbalancedClassifier(**LOGISTIC, n_trials=0, random_state=0)
    model = classifier.fit(sparse.csr_matrix(frame.to_numpy()), y).model_
    return log_model(model, mlflow.MlflowClient().create_run("0").info.run_id).uri


def models():
    def trained(data="payments.csv", **options):
        return imbtk.train(data, **QUICK | {"trials": 0} | options).model_uri

    plugin = {"extractor": "prototype_distances", "ensembler": "roughly_balanced", "learner": "tree"}
    found = {
        "stump": keep_model("stump", trained(**STUMP, register="fraud")),
        "default": keep_model("default", trained(**SMALL, register="fraud")),
        "rethresholded": keep_model("rethresholded", imbtk.rethreshold("models:/fraud/2", "f1").model_uri),
        "plugin": keep_model("plugin", trained(**plugin, pinned={"ensembler.n_estimators": 2})),
        "sparse": keep_model("sparse", sparse_model(), "sparse.csv", "sparse.csv"),
    }
    for name, options in {"grouped": SMALL, "timed": LOGISTIC | {"time": "Tag"}}.items():
        uri = trained("messy.csv", **MESSY, **READING, **options)
        found[name] = keep_model(name, uri, "messy.csv", "messy.csv", **READING)
    return found


def recipes():
    found = {}
    Path("recipes").mkdir()
    for name, options in {
        "default": SMALL,
        "logistic": LOGISTIC,
        "lightgbm": {"ensembler": "single", "learner": "lightgbm", "pinned": {"learner.n_estimators": 20}},
        "smote": {"sampler": "smote", "learner": "tree", "objective": "f2"},
    }.items():
        tuned = imbtk.train("payments.csv", trials=3, **QUICK, **options)
        path = Path("recipes", f"{name}.yaml")
        path.write_text(mlflow.artifacts.load_text(f"runs:/{tuned.run_id}/recipe.yaml"))
        again = imbtk.train("payments.csv", config=path, trials=0, **QUICK)
        found[name] = {"options": QUICK, **outcome(again)}
    return found


def runs_under(parent):
    """The run and its children, without the addresses of their artifacts."""
    client = mlflow.MlflowClient()
    children = client.search_runs(["0"], f"tags.`mlflow.parentRunId` = '{parent}'", order_by=["start_time"])
    return [
        {
            "status": run.info.status,
            "tags": run.data.tags,
            "params": run.data.params,
            "metrics": [
                [key, point.value, point.step]
                for key in run.data.metrics
                for point in client.get_metric_history(run.info.run_id, key)
            ],
        }
        for run in [client.get_run(parent), *children]
    ]


def newest_parent():
    runs = mlflow.MlflowClient().search_runs(["0"], order_by=["start_time DESC"])
    return next(run.info.run_id for run in runs if "mlflow.parentRunId" not in run.data.tags)


def interrupted(data, new, trials, reading, **more):
    def interrupt(stage, done, total):
        if (stage, done) == ("Tuning", trials // 2):
            raise KeyboardInterrupt

    options = QUICK | {"trials": trials, "pinned": {"ensembler.n_rounds": 8}} | reading | more
    with contextlib.suppress(KeyboardInterrupt):
        imbtk.train(data, progress=interrupt, **options)
    stored = {"data": data, "new": new, "reading": reading, "options": options}
    return (
        stored | {"runs": runs_under(newest_parent())} | outcome(imbtk.train(data, **options), new, **reading)
    )


def promotions():
    imbtk.promote("fraud", 1, "later.csv", require="roc_auc>=0.5")
    imbtk.promote("fraud", 2, "later.csv", objective="roc_auc")
    imbtk.promote("fraud", 1, "later.csv")
    imbtk.promote("fraud", 3, "later.csv", force="Fewer alerts")
    imbtk.rollback("fraud", reason="Too many misses")
    stored = mlflow.MlflowClient().get_registered_model("fraud")
    found = {
        "versions": ["stump", "default", "rethresholded"],
        "tags": stored.tags,
        "aliases": stored.aliases,
        "history": imbtk.history("fraud").to_dict(),
        "verdict": imbtk.promote("fraud", 3, "later.csv", dry_run=True).to_dict(),
    }
    old, later = pd.read_csv("payments.csv"), pd.read_csv("later.csv")
    imbtk.train(later[:150], test_data=later[150:], trials=0, register="fraud", **QUICK, **STUMP)
    meeting = imbtk.promote("fraud", "challenger", pd.concat([old, later]), allow_new_columns=True)
    return found | {"meeting": {"data": meeting.data, "champion": meeting.figures["champion"]}}


def unlogged():
    """It breaks the store, so it comes last."""
    found = {}

    def lose_the_store(stage, done, total):
        if (stage, done) == ("Tuning", 1):
            found["runs"] = runs_under(newest_parent())
            with contextlib.closing(sqlite3.connect("mlflow.db")) as database:
                database.execute("ALTER TABLE runs RENAME TO lost")

    options = QUICK | SMALL | {"trials": 3}
    found |= outcome(imbtk.train("payments.csv", **options))
    with contextlib.suppress(TrackingError):
        imbtk.train("payments.csv", register="rescued", progress=lose_the_store, **options)
    (folder,) = Path().glob("imbtk-unlogged-*")
    folder.rename("unlogged")
    return found


def check_anonymous(private):
    for path in filter(Path.is_file, FOLDER.rglob("*")):
        content = path.read_bytes()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                content = b"".join(archive.read(name) for name in archive.namelist())
        assert not [word for word in private if word.encode() in content], path


def main():
    head = subprocess.check_output(["git", "-C", surface.ROOT, "rev-parse", "HEAD"], text=True)
    assert head.startswith(RELEASE), __doc__
    private = [
        f'"{socket.gethostname()}"',
        f'"{getpass.getuser()}"',
        f"{Path.home()}/",
        f"{tempfile.gettempdir()}/",
    ]
    private += [sys.prefix, str(surface.ROOT)]
    socket.gethostname = lambda: "workstation"
    os.environ.update(MLFLOW_TRACKING_URI="sqlite:///mlflow.db", MLFLOW_TRACKING_USERNAME="analyst")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_tables()
        facts = {part.__name__: list(dict.fromkeys(part())) for part in surface.PARTS}
        Path("surface.json").write_text(json.dumps(facts, indent=0) + "\n")
        expected = {
            "models": models(),
            "recipes": recipes(),
            "interrupted": {
                "payments": interrupted("payments.csv", "later.csv", 14, {}),
                "messy": interrupted("messy.csv", "messy.csv", 4, READING, **MESSY, objective="f2"),
            },
            "promotions": promotions(),
            "unlogged": unlogged(),
        }
        Path("expected.json").write_text(json.dumps(expected) + "\n")
        shutil.rmtree(FOLDER, ignore_errors=True)
        shutil.copytree(scratch, FOLDER, ignore=shutil.ignore_patterns("mlflow.db*", "mlruns"))
    check_anonymous(private)


if __name__ == "__main__":
    main()
