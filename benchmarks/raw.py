"""imbtk beside CatBoost, skrub and AutoGluon on the raw tasks (see docs/benchmarks.md).

Each method is fitted on a task's training file in a process of its own, with one thread, and scores the test
file. A peer's results are saved for later runs; imbtk's are saved until its code changes.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
from raw_peers import PEERS
from sklearn.metrics import average_precision_score

OURS = ("default", "default_unnamed", "auto")
PEER_PACKAGES = "autogluon.tabular==1.6.* catboost lightgbm xgboost-cpu skrub torch==2.13.0"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--methods", nargs="+", choices=[*OURS, *PEERS], default=[*OURS, *PEERS])
    add("--tasks", nargs="+", help="default: all")
    add("--seconds", type=float, default=120, help="for each fit of auto and of AutoGluon")
    add("--workers", type=int, default=2, help="fits side by side; at most the number of cores")
    add(
        "--peers",
        type=Path,
        help="a virtual environment with the peers; made in the output folder unless given",
    )
    add("--data", type=Path, default=os.environ.get("IMBTK_DATA_DIR"), help="default: IMBTK_DATA_DIR")
    add("--output", type=Path, default=Path(__file__).parent / "results")
    add("--cell", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("Set IMBTK_DATA_DIR or --data to the folder that holds raw/.")
    return arguments


def read_tasks(data: Path) -> pd.DataFrame:
    return pd.read_csv(data / "raw" / "tasks.csv", dtype=str, keep_default_na=False).set_index("task")


def score_cell(method: str, name: str, arguments: argparse.Namespace) -> dict[str, float]:
    task = read_tasks(arguments.data).loc[name]
    codes = [] if method == "default_unnamed" else [code for code in task["categorical"].split(",") if code]
    train, test = (
        pd.read_csv(
            arguments.data / "raw" / name / f"{part}.csv.gz",
            dtype=dict.fromkeys(codes, str),
            low_memory=False,
        )
        for part in ("train", "test")
    )
    y, truth = (
        (table.pop(task["target"]).astype(str) == task["positive"]).to_numpy(int) for table in (train, test)
    )
    groups, _ = (table.pop(task["group"]) if task["group"] else None for table in (train, test))
    if method in OURS:
        from imbtk import ImbalancedClassifier

        auto = {"ensembler": "auto", "objective": "average_precision", "timeout": arguments.seconds}
        model = ImbalancedClassifier(
            pos_label=1, categorical=codes, random_state=0, **auto if method == "auto" else {"n_trials": 0}
        )
    started, clock = time.process_time(), time.perf_counter()
    predict: Any = (
        model.fit(train, y, groups=groups) if method in OURS else PEERS[method](train, y, arguments.seconds)
    )
    times = {"cpu_seconds": time.process_time() - started, "seconds": time.perf_counter() - clock}
    scores = predict.predict_proba(test)[:, 1] if method in OURS else predict(test)
    return {"average_precision": average_precision_score(truth, scores), **times}


def peers_python(arguments: argparse.Namespace) -> Path:
    folder = arguments.peers or arguments.output / "raw-peers"
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", *PEER_PACKAGES.split()], check=True)
    return folder / "bin" / "python"


def run(arguments: argparse.Namespace) -> pd.DataFrame:
    tasks, saved = read_tasks(arguments.data), arguments.output / "raw"
    saved.mkdir(parents=True, exist_ok=True)
    sources = sorted((Path(__file__).parents[1] / "imbtk").rglob("*.py"))
    code = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]
    elsewhere = peers_python(arguments) if set(arguments.methods) & set(PEERS) else None

    def result(cell: tuple[str, str]) -> dict[str, Any]:
        method, name = cell
        path = saved / f"{method}-{name}-{arguments.seconds:g}s{f'-{code}' * (method in OURS)}.json"
        if not path.exists():
            command = [sys.executable if method in OURS else elsewhere, __file__, "--cell", *cell]
            command += ["--data", arguments.data, "--seconds", arguments.seconds]
            printed = subprocess.check_output(list(map(str, command)), env=os.environ | ONE_THREAD, text=True)
            path.write_text(printed.splitlines()[-1])
        return {"method": method, "task": name, **json.loads(path.read_text())}

    cells = [
        (method, name)
        for method in arguments.methods
        for name in arguments.tasks or tasks.index
        if method != "default_unnamed" or tasks.loc[name, "categorical"]
    ]
    with ThreadPoolExecutor(arguments.workers) as pool:
        return pd.DataFrame(pool.map(result, cells))


def report(cells: pd.DataFrame, data: Path) -> None:
    table = cells.pivot(index="task", columns="method", values="average_precision")
    table["best_recorded"] = pd.read_csv(data / "peers-raw.csv").groupby("task")["average_precision"].max()
    mean, cpu = table.mean(skipna=False), cells.groupby("method")["cpu_seconds"].sum()
    longest = cells.groupby("method")["seconds"].max()
    totals = pd.DataFrame({"mean": mean, "CPU seconds in all": cpu, "longest fit, seconds": longest}).T
    print(pd.concat([table, totals]).round(3).to_string(na_rep=""), end="\n\n")

    def target(what: str, value: float, low: float = -1e9, high: float = 1e9) -> None:
        bound = f"at least {low:g}" if low > -1e9 else f"at most {high:g}"
        print(f"{what}: {value:.3f}; the target is {bound}: {'met' if low <= value <= high else 'MISSED'}")

    if "default" in table:
        target("default recipe, mean", mean["default"], low=0.575)
    if {"default", "catboost"} <= set(table):
        target("default recipe, CPU time over CatBoost's", cpu["default"] / cpu["catboost"], high=1)
    if "auto" in table:
        target("auto, mean", mean["auto"], low=0.6)
        target(
            "auto, furthest behind the best recorded method",
            (table["best_recorded"] - table["auto"]).max(),
            high=0.02,
        )
    if {"default", "default_unnamed"} <= set(table):
        target(
            "largest loss from not naming the codes",
            (table["default"] - table["default_unnamed"]).max(),
            high=0.02,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    options = parse_arguments()
    if options.cell:
        print(json.dumps(score_cell(*options.cell, options)))
    else:
        report(run(options), options.data)
