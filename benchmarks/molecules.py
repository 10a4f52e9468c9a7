"""`auto` with `morgan` beside a random forest on the same fingerprints (see docs/benchmarks.md). Needs imbtk-chem."""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from imbtk_chem.encoder import MorganEncoder
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.pipeline import make_pipeline

import imbtk

AUTO = "imbtk auto"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, default=os.environ.get("IMBTK_DATA_DIR"), help="default: IMBTK_DATA_DIR")
    add("--train", type=Path, help="another assay's training file")
    add("--test", type=Path, help="its test file")
    add("--smiles", default="smiles", help="the column of molecules")
    add("--target", default="HIV_active", help="the label, in which 1 is active")
    add("--rows", type=int, help="train on a random sample of this many rows")
    add("--trials", type=int, default=30, help="for auto")
    add("--jobs", type=int, default=2, help="threads, for every method")
    add("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if (arguments.train is None) != (arguments.test is None):
        parser.error("Give both --train and --test, or neither.")
    if arguments.train is None:
        if arguments.data is None:
            parser.error("Set IMBTK_DATA_DIR or --data to the folder that holds molecules/.")
        arguments.train, arguments.test = (
            arguments.data / "molecules" / f"{part}.csv.gz" for part in ("train", "test")
        )
    return arguments


def methods(arguments: argparse.Namespace) -> dict[str, object]:
    shared = {"n_jobs": arguments.jobs, "random_state": arguments.seed}
    encoders = {arguments.smiles: "morgan"}
    return {
        AUTO: imbtk.ImbalancedClassifier("auto", encoders=encoders, n_trials=arguments.trials, **shared),
        "forest": make_pipeline(MorganEncoder(), RandomForestClassifier(200, **shared)),
        "forest, leaves of 2": make_pipeline(
            MorganEncoder(), RandomForestClassifier(200, min_samples_leaf=2, **shared)
        ),
    }


def lead_interval(y: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The 95% interval of the difference in average precision, from 500 resamples of the test rows."""
    draws = np.random.default_rng(0).integers(len(y), size=(500, len(y)))
    leads = [
        average_precision_score(y[at], ours[at]) - average_precision_score(y[at], theirs[at]) for at in draws
    ]
    return np.quantile(leads, [0.025, 0.975])


def main() -> int:
    arguments = parse_arguments()
    train, test = (
        pd.read_csv(path).dropna(subset=arguments.target) for path in (arguments.train, arguments.test)
    )
    if arguments.rows:
        train = train.sample(min(arguments.rows, len(train)), random_state=arguments.seed)
    y, columns = test[arguments.target].to_numpy(int), [arguments.smiles]
    print(f"{len(train):,} training rows with {train[arguments.target].sum():,.0f} actives")
    print(f"{len(test):,} test rows with {y.sum():,} actives")
    scores, precision = {}, {}
    for name, method in methods(arguments).items():
        started = time.perf_counter()
        method.fit(train[columns], train[arguments.target].astype(int))
        seconds = time.perf_counter() - started
        scores[name] = method.predict_proba(test[columns])[:, 1]
        precision[name] = average_precision_score(y, scores[name])
        auc = roc_auc_score(y, scores[name])
        print(
            f"{name:20} average precision {precision[name]:.3f}, ROC AUC {auc:.3f}, fit {seconds:.0f} s",
            flush=True,
        )
        if name == AUTO:
            print(*(f"  {note}" for note in method.notes_ if note.code == "blend"), sep="\n")
        else:
            low, high = lead_interval(y, scores[AUTO], scores[name])
            print(
                f"  auto leads by {precision[AUTO] - precision[name]:+.3f} (95% interval {low:+.3f} to {high:+.3f})"
            )
    return int(max(precision, key=precision.get) != AUTO)


if __name__ == "__main__":
    raise SystemExit(main())
