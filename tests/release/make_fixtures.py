"""Writes what a release's folder in tests/fixtures lacks. It is run with that release's code, never with a later one:

    git worktree add ../release 2df69f3
    pip install --no-deps --target ../site ../release ../release/plugins/*
    PYTHONPATH=../site:tests python -m release.make_fixtures ../release

Nothing that is there is written again: it stands for what users have stored. The pickles can be written by any release.
The other cases are those of the newest one. Add to them, but keep those that are there.
"""

import contextlib
import getpass
import gzip
import hashlib
import json
import os
import pickle
import shutil
import socket
import sqlite3
import sys
import tempfile
import zipfile
from pathlib import Path

import joblib
import mlflow
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import imbtk
from imbtk import ensemblers, extractors, learners, splitters
from imbtk.errors import InputError, TrackingError

from . import answers, surface

#: By the digest of their source, since later code goes on under a release's number for a while.
RELEASES = {"9d43a1f78807": "0.1", "c81c9046a82b": "0.2"}  # the commits 8780f29 and 2df69f3
QUICK = {"target": "fraud", "seed": 3, "jobs": 1, "control": False, "report": False}
SMALL = {"pinned": {"ensembler.n_rounds": 8, "ensembler.n_estimators": 3}}
STUMP = {"ensembler": "single", "learner": "tree", "pinned": {"learner.max_depth": 1}}
LOGISTIC = {"ensembler": "single", "learner": "logistic"}
READING = {"encoding": "cp1252", "skip_lines": [3], "date_order": "dmy", "keep_case": ["code"]}
MESSY = {"group": "Kunde", "weight": "Gewicht", "categorical": ["PLZ"]}
NO_TEXT = {"drop": ["reason", "comment"]}
KINDS = {"data": "kinds.csv", "target": "kind", "multiclass": True}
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


def kinds(table):
    kind = table["shop"].map({"web": "takeover"}).fillna("misuse").where(table["fraud"] == "yes", "honest")
    return table.drop(columns=["fraud", *NO_TEXT["drop"]]).assign(kind=kind)


def orders(n_rows, seed):
    """The label follows pairs of columns: a unit price against its product's, a delay, and a cross of two codes."""
    rng = np.random.default_rng(seed)
    product, team, role, till = (rng.integers(n, size=n_rows) for n in (30, 5, 5, 25))
    quantity, markup = np.exp(rng.normal(4, 1.5, n_rows)).round(1), rng.normal(size=n_rows)
    ordered = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(700 * 24, size=n_rows), "h")
    delay, account, batch = (rng.integers(n, size=n_rows) for n in (20, 80, 200))
    table = pd.DataFrame(
        {
            "product": [f"p{k}" for k in product],
            "team": [f"t{k}" for k in team],
            "role": [f"r{k}" for k in role],
            "till": till,
            "quantity": quantity,
            "total": (quantity * np.exp(product % 7 / 3 + markup / 4)).round(2),
            "ordered": ordered,
            "paid": ordered.normalize() + pd.to_timedelta(delay, "D"),
            "account": 9e8 + account / 2,
            "batch": 2**60 + batch,
            "express": rng.random(n_rows) < 0.3,
        }
    )
    signs = [team == role, np.isin(till, [2, 7, 11, 16, 22]), delay > 15]
    risk = 1.5 * markup + sum(2.5 * sign for sign in signs) + (account < 20) + (batch < 50)
    table.loc[::41, "quantity"] = table.loc[::43, "team"] = table.loc[::47, "paid"] = None
    return table.assign(fraud=np.where(risk > np.quantile(risk, 0.8), "yes", "no"))


def awkward(table, **unseen):
    """Its first rows, with a value that training never saw in one, and a gap in each column."""
    table = table.head(N_SCORED).astype(object)
    table.loc[1, list(unseen)] = list(unseen.values())
    table.iloc[2, :-1:2] = table.iloc[3, 1:-1:2] = None
    return table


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
    unseen = {"shop": "kiosk", "merchant": "m999", "comment": "ünseen wörds 詐欺"}
    awkward(payments(400, seed=1), **unseen).to_csv("new_payments.csv", index=False)
    kinds(payments(500, seed=0)).to_csv("kinds.csv", index=False)
    orders(30_000, seed=0).to_csv("all_orders.csv", index=False)
    orders(30_000, seed=0).head(1500).to_csv("orders.csv", index=False)
    unseen = {"product": "p99", "role": "r9", "till": 99, "quantity": 0}
    awkward(orders(400, seed=1), **unseen).to_csv("new_orders.csv", index=False)
    Path("messy.csv").write_bytes(messy_text().encode("cp1252"))
    X = sparse.random(200, 20, 0.2, "csr", rng=np.random.default_rng(0)).toarray().round(2)
    total = X[:, :6].sum(axis=1)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=(total > np.quantile(total, 0.85)).astype(int))
    frame.to_csv("sparse.csv", index=False, float_format="%g")


def scores(model, data="later.csv", **reading):
    return imbtk.predict(model, data, **reading).head(N_SCORED).to_dict("list")


def keep_model(name, uri, data="payments.csv", new="new_payments.csv", logged=False, exact=True, **reading):
    """Only a `logged` one keeps MLflow's files around it. `exact` tells whether its explanations are no estimate."""
    with tempfile.TemporaryDirectory() as scratch:
        whole, folder = Path(mlflow.artifacts.download_artifacts(uri, dst_path=scratch)), Path("models", name)
        # The wheels are large, and only a new environment is built from them.
        for wheel in (whole / "code").iterdir():
            wheel.unlink()
        (whole / "code" / ".gitkeep").touch()
        shutil.copytree(whole if logged else whole / "data" / "imbtk_model", folder)
    model = imbtk.load_model(folder)
    seen = imbtk.evaluate(model, data, **reading)
    try:
        Path(imbtk.export(model, "model.onnx").path).unlink()
        exports = True
    except InputError:
        exports = False
    return answers.of_rows(model, answers.rows(new)) | {
        "data": data,
        "new": new,
        "reading": reading,
        "threshold": model.threshold,
        "positive_label": model.positive_label,
        "attributes": answers.attributes(model),
        "scores": scores(model, new, **reading),
        "n_trained_on": seen.n_trained_on,
        "metrics": seen.metrics,
        "exact": exact,
        "exports": exports,
    }


def sparse_model(**options):
    """Only the classifier takes a sparse matrix."""
    frame = pd.read_csv("sparse.csv")[:150]
    y, classifier = frame.pop("y"), imbtk.ImbalancedClassifier(**options, n_trials=0, random_state=0)
    return imbtk.log_model(classifier.fit(sparse.csr_matrix(frame.to_numpy()), y)).model_uri


def trained(data="payments.csv", **options):
    return imbtk.train(data, **QUICK | {"trials": 0} | options).model_uri


def recipe(ensembler, learner=None, extractor=None, **pinned):
    """`learner__C` is `learner.C`."""
    pinned = {key.replace("__", "."): value for key, value in pinned.items()}
    return {"ensembler": ensembler, "learner": learner, "extractor": extractor, "pinned": pinned}


def auto(*members):
    sizes = {
        "bagging_rusboost": SMALL["pinned"],
        "logistic": {},
        "lightgbm": {"learner.n_estimators": 15, "learner.num_leaves": 4},
        "extra_trees": {"learner.n_estimators": 4, "learner.max_depth": 5},
        "gaussian_svm": {"learner.n_waves": 128},
        "laplace_svm": {"learner.n_waves": 128},
    }
    pinned = {f"ensembler.{name}.{key}": value for name in members for key, value in sizes[name].items()}
    return {"ensembler": "auto", "pinned": pinned | {"ensembler.members": ",".join(members)}}


BAG = {"ensembler__n_estimators": 2, "ensembler__n_rounds": 3}
TREES = {"learner__n_estimators": 6, "learner__max_depth": 3}
NETWORK = {"extractor__n_components": 4, "extractor__hidden_size": 8, "extractor__n_steps": 10}
#: Each is trained on the payments without their text.
EXACT = {
    "cost": SMALL | {"objective": "cost=visits:2"},
    "floor": SMALL | {"objective": "recall>=0.5@80%"},
    "one_hot": LOGISTIC | {"encoders": {"category": "one_hot"}},
    "rusboost": recipe("rusboost", ensembler__n_rounds=6),
    "hard_voting": recipe(
        "bagging_rusboost", **BAG | {"ensembler__n_estimators": 3}, ensembler__voting="hard"
    ),
    "bag_of_logistic": recipe("bagging_rusboost", "logistic", **BAG),
    "under_bagging": recipe("under_bagging", ensembler__n_estimators=2, **TREES),
    "self_paced": recipe("self_paced", ensembler__n_estimators=4),
    "tree": recipe("single", "tree") | {"sampler": "smote"},
    "lightgbm": recipe("single", "lightgbm", **TREES),
    "xgboost": recipe("single", "xgboost", **TREES),
    "random_forest": recipe("single", "random_forest", **TREES),
    "kernel_svm": recipe("single", "kernel_svm", learner__n_waves=32, learner__kernel="laplace"),
    "balanced_random_forest": recipe("balanced_random_forest", ensembler__n_estimators=2),
    "classic_rusboost": recipe("classic_rusboost", ensembler__n_estimators=4),
}
ESTIMATED = {
    "bag_with_extractor": recipe("bagging_rusboost", "tree", "divergence_autoencoder", **BAG, **NETWORK),
    "autoencoder": recipe("single", "logistic", "divergence_autoencoder", **NETWORK),
    "pca": recipe("single", "logistic", "pca"),
    "weighted_knn": recipe("single", "weighted_knn"),
    "plugin": recipe("roughly_balanced", "tree", "prototype_distances", ensembler__n_estimators=2),
    "plugin_svm": recipe("single", "svm") | {"sampler": "jitter", "splitter": "blocked"},
    "plugin_booster": recipe("smoteboost", ensembler__n_rounds=3),
}


def models():
    first = {"config": answers.folder("0.1") / "recipes" / "default.yaml"}
    of_orders = {"data": "orders.csv", "new": "new_orders.csv"}
    # A sample has at least 20,000 rows, and a model stores each of their distinct scores.
    few_scores = recipe("rusboost", ensembler__n_rounds=3, ensembler__max_depth=3)
    blend = auto("bagging_rusboost", "lightgbm", "logistic", "extra_trees", "gaussian_svm", "laplace_svm")
    mixture = auto("bagging_rusboost", "lightgbm", "extra_trees", "logistic")
    cases = {
        "stump": (trained(**STUMP, register="fraud"), {"logged": True}),
        "default": (trained(**SMALL, register="fraud"), {"logged": True}),
        "rethresholded": (imbtk.rethreshold("models:/fraud/2", "recall>=0.99").model_uri, {"logged": True}),
        "auto": (trained(**blend, **NO_TEXT), {"logged": True}),
        "first_recipe": (trained(**first), {}),
        "raw": (trained("orders.csv", **SMALL), of_orders | {"logged": True}),
        "in_passes": (trained("all_orders.csv", memory="3MB", **few_scores), of_orders),
        "classes": (trained(**KINDS, **SMALL), {"data": "kinds.csv", "logged": True}),
        "classes_auto": (trained(**KINDS, **mixture), {"data": "kinds.csv", "exact": False}),
        "sparse": (sparse_model(**LOGISTIC), {"data": "sparse.csv", "new": "sparse.csv", "logged": True}),
    }
    Path("all_orders.csv").unlink()
    for name, options in {"grouped": SMALL, "timed": LOGISTIC | {"time": "Tag"}}.items():
        uri = trained("messy.csv", **MESSY, **READING, **options)
        cases[name] = uri, {"data": "messy.csv", "new": "messy.csv", "logged": name == "grouped"} | READING
    for name, options in (EXACT | ESTIMATED).items():
        cases[name] = trained(**NO_TEXT, **options), {"exact": name in EXACT}
    return {name: keep_model(name, uri, **how) for name, (uri, how) in cases.items()}


def recipes():
    found = {}
    Path("recipes").mkdir()
    encoders = {"encoders": {"category": "one_hot"}, "pinned": {"text_encoder.C": 3.0, "pairs": 0}}
    for name, options in {
        "default": SMALL,
        "encoders": LOGISTIC | encoders | {"search": {"learner.C": (0.1, 2.0)}},
        "smote": {"sampler": "smote", "learner": "tree", "objective": "f2"} | NO_TEXT,
        "cost": recipe("single", "lightgbm", **TREES) | {"objective": "cost=visits:2"} | NO_TEXT,
        "auto": auto("lightgbm", "logistic") | NO_TEXT,
        "classes": LOGISTIC | KINDS | {"objective": "macro_f1"},
        "first_recipe": {"config": answers.folder("0.1") / "recipes" / "default.yaml"},
    }.items():
        tuned = imbtk.train(**QUICK | {"data": "payments.csv", "trials": 3} | options)
        Path("recipes", f"{name}.yaml").write_text(
            mlflow.artifacts.load_text(f"runs:/{tuned.run_id}/recipe.yaml")
        )
        found[name] = {"options": QUICK | {key: options[key] for key in options if key in KINDS | NO_TEXT}}
    return found


def keep_artifacts(run_id):
    if not mlflow.MlflowClient().list_artifacts(run_id):
        return None
    mlflow.artifacts.download_artifacts(run_id=run_id, dst_path=f"artifacts/{run_id}")
    return f"artifacts/{run_id}"


def runs_under(parent):
    """The run and its children, without the addresses of their artifacts. Those go into a folder for each run."""
    client = mlflow.MlflowClient()
    children = client.search_runs(["0"], f"tags.`mlflow.parentRunId` = '{parent}'", order_by=["start_time"])
    return [
        {
            "status": run.info.status,
            "tags": run.data.tags,
            "params": run.data.params,
            "artifacts": keep_artifacts(run.info.run_id),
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


def interrupted(command, at, **options):
    """`at` is the stage and the step at which it stops."""

    def interrupt(stage, done, total):
        if (stage, done) == at:
            raise KeyboardInterrupt

    options = QUICK | SMALL | {"data": "payments.csv"} | options
    with contextlib.suppress(KeyboardInterrupt):
        command(progress=interrupt, **options)
    return {"data": options.pop("data"), "options": options, "runs": runs_under(newest_parent())}


def interrupted_runs():
    messy = {"data": "messy.csv", "objective": "f2"} | MESSY | READING
    return {
        "payments": interrupted(imbtk.train, ("Tuning", 2), trials=4, **NO_TEXT) | {"reading": {}},
        "messy": interrupted(imbtk.train, ("Tuning", 2), trials=4, **messy) | {"reading": READING},
        "classes": interrupted(imbtk.train, ("Tuning", 3), trials=2, **KINDS) | {"reading": {}},
    }


def interrupted_comparison():
    options = {"vary": {"learner": ["tree", "logistic"]}, "ensembler": "single", "pinned": {}} | NO_TEXT
    then = interrupted(imbtk.compare, ("Comparing", 2), trials=0, outer_folds=2, **options)
    return then | {"leaderboard": imbtk.compare(then["data"], **then["options"]).to_dict()["leaderboard"]}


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
    unbroken = imbtk.train("payments.csv", **options)
    found |= {"metrics": unbroken.metrics, "scores": scores(unbroken.model)}
    with contextlib.suppress(TrackingError):
        imbtk.train("payments.csv", register="rescued", progress=lose_the_store, **options)
    (folder,) = Path().glob("imbtk-unlogged-*")
    folder.rename("unlogged")
    return found


def write_stored(release, folder):
    write_tables()
    expected = {
        "models": models(),
        "recipes": recipes(),
        "interrupted": interrupted_runs(),
        "comparison": interrupted_comparison(),
        "promotions": promotions(),
        "unlogged": unlogged(),
    }
    Path("expected.json").write_text(json.dumps(expected) + "\n")
    shutil.copytree(".", folder, ignore=shutil.ignore_patterns("mlflow.db*", "mlruns"), dirs_exist_ok=True)


def write_surface(release, folder):
    facts = {part.__name__: list(dict.fromkeys(part())) for part in surface.PARTS}
    (folder / "surface.json").write_text(json.dumps(facts, indent=0) + "\n")


def picklable(release):
    """Each object's name, what it is asked about (see `answers.given`), and the object."""
    table = pd.read_csv("payments.csv")
    y, X = table.pop("fraud"), answers.given("array", "payments.csv")
    raw = table.drop(columns=NO_TEXT["drop"])

    def classifier(**options):
        return imbtk.ImbalancedClassifier(**{"n_trials": 0, "random_state": 0} | options)

    members = [
        "bagging_rusboost",
        "lightgbm",
        "logistic",
        "extra_trees",
        *["gaussian_svm"] * (release != "0.1"),
    ]
    yield "default", "frame", classifier(**SMALL).fit(raw, y)
    yield "tuned", "frame", classifier(**SMALL, n_trials=3, objective="f2").fit(raw, y)
    yield "auto", "frame", classifier(**auto(*members)).fit(raw, y)
    yield "lightgbm", "frame", classifier(**recipe("single", "lightgbm", **TREES)).fit(raw, y)
    yield (
        "grouped",
        "frame",
        classifier(**LOGISTIC).fit(raw, y, 1 + raw["visits"] % 2, groups=raw["merchant"]),
    )
    yield "array", "array", classifier(**SMALL).fit(X, (y == "yes").to_numpy(int))
    yield "unfitted", "nothing", classifier(**SMALL, learner=learners.HistogramTreeClassifier(max_bins=31))
    yield "pipeline", "array", make_pipeline(StandardScaler(), classifier(**SMALL)).fit(X, y)
    loaded = {"model": "default", "model_timed": "timed"}
    if release != "0.1":
        yield "text", "text", classifier(**SMALL).fit(table, y)
        yield "classes", "frame", classifier(**SMALL).fit(raw, kinds(table.assign(fraud=y))["kind"])
        loaded |= {"model_raw": "raw", "model_classes": "classes_auto"}
    for name, stored in loaded.items():
        about = {"raw": "orders", "timed": "messy"}.get(stored, "text")
        model = imbtk.load_model(f"models/{stored}")
        yield name, about, model
        if stored == "raw":
            # By now it has been asked, and has built what loading had put off.
            yield f"{name}_used", about, model

    seeded = {"random_state": 0}
    network = extractors.DivergenceAutoencoder(2, hidden_size=4, n_steps=5, **seeded)
    boosted = LGBMClassifier(n_estimators=5, num_leaves=4, verbose=-1)
    components = {
        "bagging_rusboost": ensemblers.BaggingRUSBoostClassifier(3, n_rounds=4, **seeded),
        "bag_with_extractor": ensemblers.BaggingRUSBoostClassifier(
            2, n_rounds=3, extractor=network, **seeded
        ),
        "rusboost": ensemblers.HistoryRUSBoostClassifier(n_rounds=4, **seeded),
        "rusboost_of_logistic": ensemblers.HistoryRUSBoostClassifier(
            n_rounds=2, estimator=LogisticRegression(), **seeded
        ),
        "self_paced": ensemblers.SelfPacedClassifier(3, **seeded),
        "single": ensemblers.SingleClassifier(boosted, **seeded),
        "under_bagging": ensemblers.UnderBaggingClassifier(2, boosted, **seeded),
        "tree": learners.HistogramTreeClassifier(4, **seeded),
        "weighted_knn": learners.ClassWeightedKNeighborsClassifier(),
        "autoencoder": extractors.DivergenceAutoencoder(2, hidden_size=4, n_steps=5, **seeded),
    }
    if release != "0.1":
        components["kernel_svm"] = learners.KernelSVMClassifier(n_waves=16, **seeded)
        for name, about, encoder in (
            ("target_rate", "merchant", imbtk.encoders.TargetRateEncoder(**seeded)),
            ("ngrams", "comment", imbtk.encoders.NgramEncoder(**seeded)),
            ("date_parts", "paid", imbtk.encoders.DatePartsEncoder()),
            ("recentre", "long numbers", imbtk.encoders.RecentringEncoder()),
        ):
            yield name, about, encoder.fit(answers.given(about, "payments.csv"), y == "yes")
    yield from ((name, "array", component.fit(X, y)) for name, component in components.items())
    yield "group_splitter", "groups", splitters.BalancedGroupKFold(3, **seeded)
    yield "time_splitter", "time", splitters.ExpandingWindowSplit(3)
    yield "under_bagging_splitter", "labels", splitters.UnderBaggingKFold(3, **seeded)


def write_pickles(release, folder):
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    Path("pickles").mkdir()
    expected = {}
    for name, about, thing in picklable(release):
        with gzip.open(f"pickles/{name}.pkl.gz", "wb") as file:
            pickle.dump(thing, file)
        joblib.dump(thing, f"pickles/{name}.joblib.gz")
        expected[name] = {"about": about, "answers": answers.of_object(thing, about)}
    Path("pickles/expected.json").write_text(json.dumps(expected) + "\n")
    shutil.copytree("pickles", folder / "pickles")


def check_anonymous(folder, private):
    for path in filter(Path.is_file, folder.rglob("*")):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if path.suffix != ".gz" and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                content = b"".join(archive.read(name) for name in archive.namelist())
        assert not [word for word in private if word.encode() in content], path


def digest(package):
    sources = sorted(package.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def main(checkout):
    package, surface.ROOT = Path(imbtk.__file__).parent, Path(checkout).resolve()
    release = RELEASES.get(digest(package))
    assert release == RELEASES.get(digest(surface.ROOT / "imbtk")) == imbtk.__version__[:3], __doc__
    folder = answers.folder(release)
    folder.mkdir(exist_ok=True)
    private = [f'"{socket.gethostname()}"', f'"{getpass.getuser()}"', f"{Path.home()}/"]
    private += [f"{tempfile.gettempdir()}/", sys.prefix, str(package), str(surface.ROOT), str(folder.parent)]
    socket.gethostname = lambda: "workstation"
    os.environ["MLFLOW_TRACKING_USERNAME"] = "analyst"
    parts = {"expected.json": write_stored, "surface.json": write_surface, "pickles": write_pickles}
    for name, write in parts.items():
        if not (folder / name).exists():
            with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
                # MLflow keeps a store by its URI, and only the stored results name theirs.
                os.environ["MLFLOW_TRACKING_URI"] = (
                    f"sqlite:///{'mlflow' if write is write_stored else 'other'}.db"
                )
                private.append(Path(scratch).name)
                write(release, folder)
    check_anonymous(folder, private)


if __name__ == "__main__":
    main(sys.argv[1])
