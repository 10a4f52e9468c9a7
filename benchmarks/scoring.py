"""One row's answer, a cold start and reasons, each beside a peer on one thread (see docs/benchmarks.md).

The model is the default recipe on bank.csv, tuned as `imbtk train` tunes it. Needs the extra `benchmark`.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter, process_time
from typing import Any

import lightgbm
import mlflow
import numpy as np
import pandas as pd
from explaining import explain_row
from threadpoolctl import threadpool_limits

import imbtk

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def medians(
    ours: Callable[[Any], Any],
    theirs: Callable[[Any], Any],
    inputs: list[tuple[Any, Any]],
    clock: Callable[[], float] = perf_counter,
) -> tuple[float, float]:
    """Each side's median seconds for a call. They take turns, in ten rounds, so that both meet the same load."""
    times: tuple[list[float], list[float]] = [], []
    for part in np.array_split(np.arange(len(inputs)), 10):
        for side, call in enumerate((ours, theirs)):
            for at in part:
                started = clock()
                call(inputs[at][side])
                times[side].append(clock() - started)
    return tuple(np.median(times, axis=1).tolist())


def batch_seconds(
    model: Any, peer: Any, X: Any, clock: Callable[[], float] = process_time
) -> tuple[float, float]:
    """`predict_proba` of a fitted `ImbalancedClassifier` and of a fitted peer, each with the threads that it has."""
    return medians(model.predict_proba, peer.predict_proba, [(X, X)] * 5, clock)


def text_row_seconds(clock: Callable[[], float] = process_time) -> tuple[float, float]:
    """`predict_one` on new rows of the demo table with its notes, and LightGBM on a frame of each row's numbers."""
    X, new = (imbtk.demo_table(seed=seed, raw=True) for seed in (0, 1))
    y, numbers = X.pop("fraud"), X.select_dtypes("number").columns
    model = imbtk.ImbalancedClassifier(n_trials=0, random_state=0).fit(X, y).model_
    peer = lightgbm.LGBMClassifier(n_jobs=1, verbose=-1, random_state=0).fit(X[numbers], y)
    rows = [(record, new[numbers].iloc[[at]]) for at, record in enumerate(new[:1000].to_dict("records"))]
    return medians(model.predict_one, peer.predict_proba, rows, clock)


def small_job_seconds(repeats: int = 3) -> tuple[float, float]:
    """CPU seconds of `imbtk train --trials 0` on 5,000 demo rows, and of importing MLflow and LightGBM."""

    def of_children() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def run(arguments: list[str]) -> None:
        subprocess.run(
            [sys.executable, *arguments], env=environment, cwd=work, check=True, capture_output=True
        )

    train = ["-m", "imbtk", "train", "demo.csv", "--target", "fraud", "--trials", "0", "--jobs", "1"]
    with tempfile.TemporaryDirectory() as work:
        environment = os.environ | ONE_THREAD | {"MLFLOW_TRACKING_URI": f"sqlite:///{work}/mlflow.db"}
        imbtk.demo_table(5000).to_csv(f"{work}/demo.csv", index=False)
        run(train)  # This makes the store, and fills the compiler's cache.
        return medians(run, run, [(train, ["-c", "import mlflow, lightgbm"])] * repeats, of_children)


def show(work: str, peer: str, ours: float, theirs: float, at_most: float) -> None:
    ratio = ours / theirs
    figures = f"{ours * 1000:.3g} | {theirs * 1000:.3g} | {ratio:.2f} | {at_most:g}"
    print(f"| {work} | {peer} | {figures} | {'met' if ratio <= at_most else 'MISSED'} |", flush=True)


def one_row(model: Any, X: pd.DataFrame, y: pd.Series) -> None:
    coded = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    peer = lightgbm.LGBMClassifier(n_jobs=1, verbose=-1, random_state=0).fit(coded, y)
    prepared = coded.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    records, picked = X.to_dict("records"), range(2000)
    frames = [(records[at], coded.iloc[[at]]) for at in picked]
    rows = [(records[at], row[None]) for at, row in zip(picked, prepared.to_numpy(float), strict=False)]
    times = medians(model.predict_one, peer.predict_proba, frames)
    show("`predict_one`, from raw values", "`LGBMClassifier.predict_proba`, a one-row frame", *times, 0.1)
    times = medians(model.predict_one, partial(peer.booster_.predict, num_threads=1), rows)
    show("the same", "`Booster.predict`, a prepared NumPy row", *times, 3)


def cold_start(folder: str, record: dict[str, Any]) -> None:
    def run(code: str) -> None:
        subprocess.run([sys.executable, "-c", code], env=os.environ | ONE_THREAD, check=True)

    programs = f"import imbtk; imbtk.load_model({folder!r}).predict_one({record!r})", "import lightgbm"
    times = medians(run, run, [programs] * 10)
    show("a new process: import, load, score a row", '`python -c "import lightgbm"`', *times, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("IMBTK_DATA_DIR"), help="default: IMBTK_DATA_DIR"
    )
    data = parser.parse_args().data
    if data is None:
        parser.error("Set IMBTK_DATA_DIR or --data to the folder that holds tables/bank.csv.")
    X = pd.read_csv(data / "tables" / "bank.csv", sep=";")
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{work}/mlflow.db"
        result = imbtk.train(X, "y", control=False, report=False)
        folder = mlflow.artifacts.download_artifacts(result.model_uri, dst_path=f"{work}/model")
        model, y = imbtk.load_model(folder), X.pop("y") == "yes"
        print(f"The model: {result.best_params}\n")
        print("| work | peer | imbtk, ms | peer, ms | ratio | target, at most | |\n" + "|---" * 7 + "|")
        with threadpool_limits(1):
            one_row(model, X, y)
            cold_start(folder, X.to_dict("records")[0])
            show(*explain_row(model, X, y))


if __name__ == "__main__":
    main()
