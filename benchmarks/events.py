"""Accuracy on events over time, from the raw files, against the stored figures of peers.

    IMBTK_DATA_DIR=... python benchmarks/events.py [--tasks cards ratings] [--seeds 3] [--only accuracy]

Each task names only its roles. The default method is trained without tuning, on one thread. `--only scale`
trains on 30 million synthetic events within 2 GB, which takes about 15 GB of scratch space.
"""

import argparse
import contextlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

import imbtk

TARGETS = {"mean": 0.590, "behind": 0.02, "handbook": (0.70, 0.30), "holdout": 0.08, "features": 0.25}
PARTS = ("accuracy", "handbook", "holdout", "features")


def train(data, seed, **options):
    return imbtk.train(data, trials=0, jobs=1, seed=seed, control=False, report=False, **options)


def roles(folder, task):
    named = {name: task[name] for name in ("target", "time", "age", "entity", "label_delay") if task[name]}
    return named | {"related": [folder / f"{name}.csv.gz" for name in task["related"].split(",") if name]}


def accuracy(root, tasks, seeds):
    best = pd.read_csv(root.parent / "peers-events.csv").groupby("task")["average_precision"].max()
    means = []
    for name, task in tasks.iterrows():
        folder = root / name
        options = roles(folder, task) | {"test_data": folder / "test.csv.gz"}
        values = [
            train(folder / "train.csv.gz", seed, **options).metrics["average_precision"] for seed in seeds
        ]
        means.append(np.mean(values))
        spread = f" (seeds: {min(values):.3f} to {max(values):.3f})" * (len(values) > 1)
        least = best[name] - TARGETS["behind"]
        yield f"Average precision, {name}", f"{means[-1]:.3f}{spread}", f"{least:.3f}", means[-1] >= least
    if len(means) == len(best):
        mean = np.mean(means)
        yield "Mean of the six", f"{mean:.3f}", f"{TARGETS['mean']:.3f}", mean >= TARGETS["mean"]


def card_precision(rows, top=100):
    """Each day, the fraction of fraudulent cards among the highest-scoring ones that were not found before."""
    found, precisions = set(), []
    for _, day in rows.groupby(rows["time"].dt.date):
        cards = day[~day["card"].isin(found)].groupby("card")[["score", "fraud"]].max().nlargest(top, "score")
        found |= set(cards.index[cards["fraud"] == 1])
        precisions.append(cards["fraud"].mean())
    return np.mean(precisions)


def handbook(root, tasks, seeds):
    """The protocol of the Fraud Detection Handbook: one week to train on, one of delay, and one to score."""
    known, test = (
        pd.read_csv(root / "cards" / f"{part}.csv.gz", parse_dates=["time"]) for part in ("train", "test")
    )
    start = known["time"] >= "2018-07-25"
    frauds = pd.concat([known[start], test]).query("fraud == 1")
    blocked = test["card"].map(frauds.groupby("card")["time"].min().dt.floor("D") + pd.Timedelta(days=8))
    options = roles(root / "cards", tasks.loc["cards"]) | {"past": known[~start], "as_of": "2018-08-08"}
    figures = []
    for seed in seeds:
        model = train(known[start], seed, test_data=test, **options).model
        scored = test.assign(score=model.predict_frame(test, past=known)["score"])[~(test["time"] >= blocked)]
        figures.append((average_precision_score(scored["fraud"], scored["score"]), card_precision(scored)))
    names = ("average precision", "card precision@100")
    for name, value, target in zip(names, np.mean(figures, axis=0), TARGETS["handbook"], strict=True):
        yield f"The Handbook's protocol, {name}", f"{value:.3f}", f"{target:.2f}", value >= target


def holdout(root, tasks, seeds):
    folder, gaps = root / "cards", []
    for seed in seeds:
        result = train(folder / "train.csv.gz", seed, **roles(folder, tasks.loc["cards"]))
        test = imbtk.evaluate(result.model, folder / "test.csv.gz", past=folder / "train.csv.gz")
        gaps.append(result.metrics["average_precision"] - test.metrics["average_precision"])
    gap, most = np.mean(gaps), TARGETS["holdout"]
    yield "The holdout minus the test, cards", f"{gap:+.3f}", f"within {most}", abs(gap) <= most


def features(root, tasks, seeds):
    rows = pd.read_csv(root / "cards" / "train.csv.gz", parse_dates=["time"])
    y, step = rows.pop("fraud"), imbtk.HistoryFeatures(["card", "terminal"], "time", label_delay="7d")
    step.fit_transform(rows[:1000], y[:1000])  # loads the compiled kernel
    start = time.process_time()
    X = step.fit_transform(rows, y).drop(columns=["time", "card", "terminal"])
    making = time.process_time() - start
    lightgbm.LGBMClassifier(n_jobs=1, verbose=-1).fit(X.to_numpy(np.float32), y)
    ratio = making / (time.process_time() - start - making)
    measured = f"{ratio:.2f} ({making:.2f} s of CPU, {X.shape[1]} columns)"
    yield (
        "Making the features of cards ÷ one LightGBM fit",
        measured,
        TARGETS["features"],
        ratio <= TARGETS["features"],
    )


def write_events(folder, n_events=30_000_000, n_cards=1_000_000, days=60):
    """A file for each day. A stolen card pays five times its usual amount in a third of its payments, for two weeks."""
    rng, size = np.random.default_rng(0), n_events // days
    usual, stolen_on = rng.normal(3.5, 0.7, n_cards), rng.uniform(-14, 50 * days, n_cards)
    for day in range(days):
        card, time = rng.integers(n_cards, size=size), day + rng.random(size)
        fraud = (time > stolen_on[card]) & (time < stolen_on[card] + 14) & (rng.random(size) < 1 / 3)
        columns = {
            "time": pd.Timestamp("2025-01-01") + pd.to_timedelta((time * 86400).astype(int), unit="s"),
            "card": card,
            "amount": np.exp(rng.normal(usual[card] + 1.6 * fraud, 0.4)).round(2),
            "fraud": fraud.astype(np.int8),
        }
        pd.DataFrame(columns).to_parquet(folder / f"{day:02}.parquet")


def scale(root, tasks, seeds):
    (folder := Path("events")).mkdir()
    write_events(folder)
    options = (
        "--target fraud --time time --entity card --label-delay 7d --memory 2GB --trials 0 --jobs 1 --json"
    )
    command = [sys.executable, "-m", "imbtk", "train", folder, *options.split()]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak, value = (
        used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9,
        result["metrics"]["average_precision"],
    )
    measured = f"{peak:.2f} GB ({used.ru_utime + used.ru_stime:.0f} s of CPU, average precision {value:.3f})"
    yield "Peak memory, 30 million events of a million cards", measured, "2 GB", peak <= 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", help="For the accuracy. The default is all.")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=[*PARTS, "scale"], default=PARTS)
    args = parser.parse_args()
    root = Path(os.environ["IMBTK_DATA_DIR"]).resolve() / "events"
    tasks = pd.read_csv(root / "tasks.csv", dtype=str, keep_default_na=False, index_col="task")
    print("| | measured | target | met |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as store, contextlib.chdir(store):
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{store}/mlflow.db"
        for part in args.only:
            chosen = tasks.loc[args.tasks] if args.tasks and part == "accuracy" else tasks
            for name, measured, target, met in globals()[part](root, chosen, range(args.seeds)):
                print(f"| {name} | {measured} | {target} | {'yes' if met else 'no'} |", flush=True)


if __name__ == "__main__":
    main()
