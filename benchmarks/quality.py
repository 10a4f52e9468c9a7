"""imbtk beside its peers on the 14 benchmark sets (see docs/benchmarks.md for the protocol).

Each finished fold is saved under a digest of all that decides it: the rows, the settings, the threads, the
code and the installed versions. A second run continues the first, and after a change nothing old is reused.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from quality_fitting import fit_and_score
from quality_methods import DECISIONS, ENVIRONMENTS, RANKERS, TIMED, Method, methods
from sklearn.metrics import average_precision_score, brier_score_loss, recall_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold

import imbtk

HERE = Path(__file__).parent
OURS = (*RANKERS, *DECISIONS)
THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
VERSIONS = (
    "from importlib.metadata import distributions as d; print(sorted(f'{p.name} {p.version}' for p in d()))"
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--methods", nargs="*", choices=list(methods(1, 1)), default=list(methods(1, 1)))
    add("--sets", nargs="+", help="default: all")
    add("--seconds", type=float, default=30, help="for each fit of every method that searches")
    add("--jobs", type=int, default=2, help="threads of each fit")
    add("--repeats", type=int, default=1, help="how often the folds are drawn, for every method")
    add("--peers", type=Path, help="a virtual environment with CatBoost and AutoGluon, as for raw.py")
    add(
        "--recorded-peers",
        action="store_true",
        help="take the peers that are not run, and do not search, from the data's peers.csv",
    )
    add("--data", type=Path, default=os.environ.get("IMBTK_DATA_DIR"), help="default: IMBTK_DATA_DIR")
    add("--output", type=Path, default=Path(__file__).parent / "results")
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("Set IMBTK_DATA_DIR or --data to the folder that holds benchmark/.")
    if arguments.repeats < 1 or (arguments.recorded_peers and arguments.repeats > 1):
        parser.error("--repeats must be 1 or more, and 1 with --recorded-peers, which had one repeat.")
    return arguments


def python_of(method: Method, arguments: argparse.Namespace) -> Path:
    """A peer's environment is made on first use."""
    if method.environment is None:
        return Path(sys.executable)
    if method.environment == "raw-peers" and arguments.peers:
        return arguments.peers.resolve() / "bin" / "python"
    folder = arguments.output.resolve() / method.environment
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        packages = ENVIRONMENTS[method.environment].split()
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        (folder / "ready").touch()
    return python


@cache
def code_digest(python: Path, with_imbtk: bool) -> str:
    sources = [HERE / "quality.py", HERE / "quality_fitting.py"]
    if with_imbtk:
        sources += sorted(Path(imbtk.__file__).parent.rglob("*.py"))
    versions = subprocess.check_output([python, "-c", VERSIONS])
    return hashlib.sha256(versions + b"".join(path.read_bytes() for path in sources)).hexdigest()


@cache
def load_kernels() -> None:
    """Like a peer's imports, compiling imbtk's trees is not part of a fit's time."""
    rows = imbtk.demo_table(500)
    imbtk.ImbalancedClassifier(n_trials=0).fit(rows.drop(columns="fraud"), rows["fraud"])


def predictions(method: Method, arguments: argparse.Namespace, **arrays: np.ndarray) -> dict[str, Any]:
    job = {"maker": method.maker, "settings": method.settings, "threads": arguments.jobs}
    if method.environment is None:
        return fit_and_score(**job, **arrays)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "method.json").write_text(json.dumps(job))
        np.savez(Path(folder, "in.npz"), **arrays)
        command = [python_of(method, arguments), HERE.resolve() / "quality_fitting.py", folder]
        threads = dict.fromkeys(THREAD_SETTINGS, str(arguments.jobs))
        subprocess.run(command, cwd=folder, env=os.environ | threads, check=True)
        return dict(np.load(Path(folder, "out.npz")))


def score_fold(
    method: Method, X: np.ndarray, y: np.ndarray, train: Any, test: Any, arguments: Any
) -> dict[str, float]:
    given = predictions(method, arguments, X=X[train], y=y[train], Z=X[test])
    probability, flagged = given["probability"], given["flagged"]
    recall, specificity = (recall_score(y[test], flagged, pos_label=label) for label in (1, 0))
    return {
        "average_precision": average_precision_score(y[test], probability),
        "roc_auc": roc_auc_score(y[test], probability),
        "brier": brier_score_loss(y[test], probability),
        "g_mean": np.sqrt(recall * specificity),
        "recall": recall,
        "seconds": float(given["seconds"]),
    }


def run(arguments: argparse.Namespace) -> pd.DataFrame:
    saved = arguments.output / "quality"
    saved.mkdir(parents=True, exist_ok=True)
    rows, contestants = [], methods(arguments.jobs, arguments.seconds)
    print(f"{arguments.jobs} thread(s), {arguments.seconds:g} s for a search, {arguments.repeats} × 5 folds")
    print(*(f"{name}: {contestants[name]}" for name in arguments.methods), sep="\n", end="\n\n")
    for path in sorted((arguments.data / "benchmark").glob("*.csv.gz")):
        name = path.name.removesuffix(".csv.gz")
        if arguments.sets and name not in arguments.sets:
            continue
        table = pd.read_csv(path)
        y, X = (table.pop("target") == 1).to_numpy(int), table.to_numpy(float)
        splitters = [StratifiedKFold(5, shuffle=True, random_state=seed) for seed in range(arguments.repeats)]
        folds = [fold for splitter in splitters for fold in splitter.split(X, y)]
        for method in arguments.methods:
            if method == "recall_floor" and y.sum() < 100:
                continue
            own = contestants[method]
            code = code_digest(python_of(own, arguments), method in OURS)
            digest = hashlib.sha256(
                f"{own} {arguments.jobs} {code}".encode() + path.read_bytes()
            ).hexdigest()[:12]
            for fold, (train, test) in enumerate(folds):
                cell = saved / f"{method}-{name}-{fold}-{digest}.json"
                if not cell.exists():
                    if method in OURS:
                        load_kernels()
                    cell.write_text(json.dumps(score_fold(own, X, y, train, test, arguments)))
                rows.append({"set": name, "method": method, **json.loads(cell.read_text())})
    return pd.DataFrame(rows)


def report(folds: pd.DataFrame, arguments: argparse.Namespace) -> None:
    means = folds.groupby(["set", "method"], as_index=False).mean()
    if arguments.recorded_peers:
        peers = pd.read_csv(arguments.data / "peers.csv").rename(columns={"peer": "method"})
        means = pd.concat(
            [
                means,
                peers[peers["set"].isin(means["set"]) & ~peers["method"].isin([*means["method"], *TIMED])],
            ]
        )
    ranking = means[~means["method"].isin(DECISIONS)]
    if len(ranking):
        by_set = ranking.pivot(index="set", columns="method", values="average_precision")
        summary = ranking.groupby("method")[["average_precision", "roc_auc", "brier"]].mean()
        summary["mean_rank"] = by_set.rank(axis=1, ascending=False).mean()
        summary["longest_fit_s"] = folds.groupby("method")["seconds"].max()
        print(summary.sort_values("mean_rank").round(4).to_string(), end="\n\n")
        peers = by_set.drop(columns=list(RANKERS), errors="ignore")
        ours = by_set[[name for name in RANKERS if name in by_set]]
        if peers.shape[1]:
            ours = ours.assign(best_peer=peers.idxmax(axis=1), its_average_precision=peers.max(axis=1))
        print(ours.round(3).to_string(), end="\n\n")
    study = ["tuned", "untuned", "control"]
    for metric, names in (
        *((metric, study) for metric in ("average_precision", "roc_auc", "g_mean")),
        ("recall", ["recall_floor"]),
    ):
        if len(chosen := means[means["method"].isin(names)]):
            by_set = chosen.pivot(index="set", columns="method", values=metric)
            by_set.loc[f"mean {metric}"] = by_set.mean()
            print(by_set.round(4).to_string(), end="\n\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    options = parse_arguments()
    report(run(options), options)
