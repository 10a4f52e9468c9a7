"""imbtk beside its peers on the 14 benchmark sets (see docs/benchmarks.md for the protocol).

Each finished fold is saved, so a second run continues the first. After a change to imbtk, delete the
output folder's `quality/`.
"""

import argparse
import json
import os
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from quality_methods import DECISIONS, METHODS, RANKERS
from sklearn.metrics import average_precision_score, brier_score_loss, recall_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--methods", nargs="*", choices=list(METHODS), default=list(METHODS))
    add("--sets", nargs="+", help="default: all")
    add("--seconds", type=float, default=30, help="for each fit of auto and of FLAML")
    add("--jobs", type=int, default=2, help="threads of each fit")
    add(
        "--recorded-peers",
        action="store_true",
        help="take the peers that are not run from the data's peers.csv",
    )
    add("--data", type=Path, default=os.environ.get("IMBTK_DATA_DIR"), help="default: IMBTK_DATA_DIR")
    add("--output", type=Path, default=Path(__file__).parent / "results")
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("Set IMBTK_DATA_DIR or --data to the folder that holds benchmark/.")
    return arguments


def score_fold(
    method: str, X: np.ndarray, y: np.ndarray, train: Any, test: Any, arguments: Any
) -> dict[str, float]:
    model = METHODS[method](arguments)
    started = time.perf_counter()
    model.fit(X[train], y[train])
    seconds = time.perf_counter() - started
    probability, flagged = model.predict_proba(X[test])[:, 1], model.predict(X[test])
    recall, specificity = (recall_score(y[test], flagged, pos_label=label) for label in (1, 0))
    return {
        "average_precision": average_precision_score(y[test], probability),
        "roc_auc": roc_auc_score(y[test], probability),
        "brier": brier_score_loss(y[test], probability),
        "g_mean": np.sqrt(recall * specificity),
        "recall": recall,
        "seconds": seconds,
    }


def run(arguments: argparse.Namespace) -> pd.DataFrame:
    saved = arguments.output / "quality"
    saved.mkdir(parents=True, exist_ok=True)
    rows = []
    for path in sorted((arguments.data / "benchmark").glob("*.csv.gz")):
        name = path.name.removesuffix(".csv.gz")
        if arguments.sets and name not in arguments.sets:
            continue
        table = pd.read_csv(path)
        y, X = (table.pop("target") == 1).to_numpy(int), table.to_numpy(float)
        for method in arguments.methods:
            if method == "recall_floor" and y.sum() < 100:
                continue
            for fold, (train, test) in enumerate(
                StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)
            ):
                cell = saved / f"{method}-{name}-{fold}-{arguments.seconds:g}s.json"
                if not cell.exists():
                    cell.write_text(json.dumps(score_fold(method, X, y, train, test, arguments)))
                rows.append({"set": name, "method": method, **json.loads(cell.read_text())})
    return pd.DataFrame(rows)


def report(folds: pd.DataFrame, arguments: argparse.Namespace) -> None:
    means = folds.groupby(["set", "method"], as_index=False).mean()
    if arguments.recorded_peers:
        peers = pd.read_csv(arguments.data / "peers.csv").rename(columns={"peer": "method"})
        means = pd.concat(
            [means, peers[peers["set"].isin(means["set"]) & ~peers["method"].isin(means["method"])]]
        )
    ranking = means[~means["method"].isin(DECISIONS)]
    if len(ranking):
        by_set = ranking.pivot(index="set", columns="method", values="average_precision")
        summary = ranking.groupby("method")[["average_precision", "roc_auc", "brier"]].mean()
        summary["mean_rank"] = by_set.rank(axis=1, ascending=False).mean()
        summary["longest_fit_s"] = folds[folds["method"].isin(RANKERS)].groupby("method")["seconds"].max()
        print(summary.sort_values("mean_rank").round(4).to_string(), end="\n\n")
        peers = by_set.drop(columns=list(RANKERS), errors="ignore")
        ours = by_set[[name for name in RANKERS if name in by_set]]
        if peers.shape[1]:
            ours = ours.assign(best_peer=peers.idxmax(axis=1), its_average_precision=peers.max(axis=1))
        print(ours.round(3).to_string(), end="\n\n")
    for metric, methods in (("g_mean", ["tuned", "untuned", "control"]), ("recall", ["recall_floor"])):
        if len(chosen := means[means["method"].isin(methods)]):
            by_set = chosen.pivot(index="set", columns="method", values=metric)
            by_set.loc[f"mean {metric}"] = by_set.mean()
            print(by_set.round(4).to_string(), end="\n\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    options = parse_arguments()
    report(run(options), options)
