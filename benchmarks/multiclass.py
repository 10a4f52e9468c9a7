"""imbtk beside the recorded peers on five sets of more than two classes (see docs/benchmarks.md)."""

import argparse
import os
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.metrics import average_precision_score, balanced_accuracy_score, f1_score
from sklearn.model_selection import StratifiedKFold

import imbtk

FIGURES = ["balanced_accuracy", "macro_f1", "macro_average_precision"]
TARGETS = {"balanced_accuracy": 0.750, "macro_average_precision": 0.780}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--ensembler", default="auto", help="any other runs without trials, as auto does")
    add("--sets", nargs="+", help="default: all")
    add("--workers", type=int, default=2, help="fits side by side, each on one thread")
    add("--data", type=Path, default=os.environ.get("IMBTK_DATA_DIR"), help="default: IMBTK_DATA_DIR")
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("Set IMBTK_DATA_DIR or --data to the folder that holds multiclass/.")
    return arguments


def score_fold(path: Path, fold: int, ensembler: str) -> dict[str, object]:
    X = pd.read_csv(path)
    y = X.pop("target").to_numpy()
    with warnings.catch_warnings(action="ignore"):
        train, test = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))[fold]
        started = time.process_time()
        model = imbtk.ImbalancedClassifier(ensembler, n_trials=0, random_state=0).fit(X.iloc[train], y[train])
        seconds = time.process_time() - started
        probability, predicted = model.predict_proba(X.iloc[test]), model.predict(X.iloc[test])
    rankings = zip(model.classes_, probability.T, strict=True)
    return {
        "set": path.stem,
        "method": ensembler,
        "balanced_accuracy": balanced_accuracy_score(y[test], predicted),
        "macro_f1": f1_score(y[test], predicted, average="macro"),
        "macro_average_precision": np.mean([average_precision_score(y[test] == c, p) for c, p in rankings]),
        "cpu_seconds": seconds,
    }


def report(folds: pd.DataFrame, arguments: argparse.Namespace) -> None:
    ours = folds.groupby(["set", "method"], as_index=False).mean()
    peers = pd.read_csv(arguments.data / "peers-multiclass.csv").rename(columns={"peer": "method"})
    both = pd.concat([ours, peers[peers["set"].isin(ours["set"])]])
    for figure in FIGURES:
        by_set = both.pivot(index="method", columns="set", values=figure)
        print(figure, by_set.assign(mean=by_set.mean(axis=1)).round(3).to_string(), sep="\n", end="\n\n")
    means = both.groupby("method")[FIGURES].mean()
    for figure, target in TARGETS.items():
        own, others = means[figure][arguments.ensembler], means[figure].drop(arguments.ensembler)
        verdict = f"; target {target:.3f}, {'met' if own >= target else 'missed'}" * (not arguments.sets)
        print(f"{figure}: {own:.3f}; best peer {others.max():.3f}, {others.idxmax()}{verdict}")
    print(
        f"A fit takes {folds['cpu_seconds'].mean():.0f} CPU seconds, and at most {folds['cpu_seconds'].max():.0f}."
    )


if __name__ == "__main__":
    options = parse_arguments()
    paths = sorted((options.data / "multiclass").glob("*.csv"))
    tasks = [
        (path, fold) for path in paths if path.stem in (options.sets or [path.stem]) for fold in range(5)
    ]
    results = Parallel(options.workers)(delayed(score_fold)(*task, options.ensembler) for task in tasks)
    report(pd.DataFrame(results), options)
