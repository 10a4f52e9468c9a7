"""What a user waits for, as ratios to a peer in the same run, with the same threads on both sides.

It needs a quiet machine, and about 45 minutes on two cores; `--parts` picks some of it. See docs/benchmarks.md.
"""

import argparse
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter, process_time
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pandas as pd
import quality
from passes import out_of_core_seconds
from quality_fitting import TunedLightGBM
from scoring import batch_seconds, small_job_seconds, text_row_seconds
from sklearn.datasets import make_classification
from sklearn.metrics import average_precision_score, roc_auc_score
from speed_limits import extra_memory
from threadpoolctl import threadpool_limits

import imbtk

NEGATIVES_FOR_EACH_POSITIVE = 10


class Table(NamedTuple):
    X: Any
    y: np.ndarray
    new: Any
    truth: np.ndarray
    groups: Any = None


def synthetic(n_rows: int, n_new: int, n_columns: int, n_informative: int, negative: float) -> Table:
    X, y = make_classification(
        n_rows + n_new, n_columns, n_informative=n_informative, weights=[negative], random_state=42
    )
    X = X.astype(np.float32)
    return Table(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])


def long(_: Path) -> Table:
    return synthetic(800_000, 200_000, 60, 12, 0.99)


def sepsis(data: Path) -> Table:
    old, new = (pd.read_csv(data / "raw" / "sepsis" / f"{part}.csv.gz") for part in ("train", "test"))
    X, Z = (part.drop(columns=["SepsisLabel", "patient"]).to_numpy() for part in (old, new))
    return Table(X, old["SepsisLabel"].to_numpy(), Z, new["SepsisLabel"].to_numpy(), old["patient"])


def cards(data: Path) -> Table:
    """Both sides get the same columns of history."""
    old, new = (pd.read_csv(data / "events" / "cards" / f"{part}.csv.gz") for part in ("train", "test"))
    events = pd.concat([old, new], ignore_index=True)
    y = events.pop("fraud").to_numpy()
    X = imbtk.HistoryFeatures(time="time", entity=["card", "terminal"], label_delay="7d").fit_transform(
        events, y
    )
    X = X.drop(columns=["time", "card", "terminal"], errors="ignore").to_numpy(np.float32)
    return Table(X[: len(old)], y[: len(old)], X[len(old) :], y[len(old) :])


def line(
    work: str, peer: str, ours: float, theirs: float, at_most: float | None = None, remark: str = ""
) -> None:
    target = "" if at_most is None else f"{at_most:g}, {'met' if ours / theirs <= at_most else 'not met'}"
    print(
        f"| {work} | {peer} | {ours:.3g} | {theirs:.3g} | {ours / theirs:.2f} | {target} | {remark} |",
        flush=True,
    )


def fitting(name: str, table: Table, jobs: int, clock: Callable[[], float]) -> None:
    X, y, new, truth, groups = table

    def timed(model: Any, *rows: Any, **more: Any) -> tuple[float, float]:
        started = clock()
        model.fit(*rows, **more)
        return clock() - started, average_precision_score(truth, model.predict_proba(new)[:, 1])

    where, peer = f"{name}, {jobs} thread{'s' * (jobs > 1)}", lightgbm.LGBMClassifier(n_jobs=jobs, verbose=-1)
    theirs, their_quality = timed(peer, X, y)
    models = [imbtk.ImbalancedClassifier(n_trials=n, n_jobs=jobs, random_state=0) for n in (0, 30)]
    for model, work, at_most in zip(models, ("untuned fit", "fit with 30 trials"), (0.33, 1.5), strict=True):
        ours, our_quality = timed(model, X, y, groups=groups)
        line(
            f"{where}: {work}", "LightGBM", ours, theirs, at_most, f"{our_quality:.3f} / {their_quality:.3f}"
        )

    rng = np.random.default_rng(0)
    kept = (y == 1) | (rng.random(len(y)) < NEGATIVES_FOR_EACH_POSITIVE * y.sum() / (y == 0).sum())
    tuned, its_quality = timed(
        TunedLightGBM("average_precision", 5, ours, jobs, 0, used_folds=1), X[kept], y[kept]
    )
    remark = f"{our_quality:.3f} / {its_quality:.3f}"
    line(f"{where}: the same", "LightGBM, under-sampled and tuned", ours, tuned, remark=remark)
    for model, kind in zip(models, ("untuned", "tuned"), strict=True):
        line(f"{where}: predict_proba, {kind}", "LightGBM", *batch_seconds(model, peer, new, clock), 0.7)


def growth(clock: Callable[[], float]) -> Iterator[tuple[float, float]]:
    X, y, *_ = long(Path())
    model = imbtk.ImbalancedClassifier(n_trials=0, random_state=0)
    for n in (len(y), len(y) // 10):
        started = clock()
        model.fit(X[:n], y[:n])
        yield clock() - started, extra_memory(lambda n=n: model.fit(X[:n], y[:n])) / 2**20


def wide() -> None:
    X, y, new, truth, _ = synthetic(2000, 20_000, 1000, 20, 0.95)
    models = (
        imbtk.ImbalancedClassifier(n_trials=0, random_state=0),
        lightgbm.LGBMClassifier(n_jobs=1, verbose=-1),
    )
    ours, theirs = (roc_auc_score(truth, model.fit(X, y).predict_proba(new)[:, 1]) for model in models)
    print(f"| 2,000 × 1,000, untuned: ROC AUC | LightGBM | {ours:.3f} | {theirs:.3f} | | | |")


def tuning(data: Path) -> None:
    output = Path(__file__).parent / "results"
    options = {"methods": ["tuned", "untuned"], "sets": None, "jobs": 1, "seconds": 30, "repeats": 1}
    folds = quality.run(argparse.Namespace(data=data, output=output, **options))
    tuned, untuned = folds.groupby("method")["average_precision"].mean()[["tuned", "untuned"]]
    verdict = f"+0.015, {'met' if tuned - untuned >= 0.015 else 'not met'}"
    figures = f"{tuned:.3f} | {untuned:.3f} | {tuned - untuned:+.3f}"
    print(f"| 14 sets: mean average precision | untuned | {figures} | {verdict} | |")


def main() -> None:
    tables = {"long": long, "sepsis": sepsis, "cards": cards}
    parts = [*tables, "one-row", "out-of-core", "small-job", "growth", "wide", "tuning"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--jobs", type=int, nargs="+", default=[1, 2], help="threads, for the three tables")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; use it with --jobs 1")
    parser.add_argument("--rows", type=int, default=100_000_000, help="out of core")
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("IMBTK_DATA_DIR"), help="default: IMBTK_DATA_DIR"
    )
    arguments = parser.parse_args()
    parts, clock = arguments.parts, process_time if arguments.cpu_time else perf_counter
    if arguments.data is None and {"sepsis", "cards", "tuning"} & set(parts):
        parser.error("Set IMBTK_DATA_DIR or --data, or leave out the parts sepsis, cards and tuning.")
    warnings.simplefilter("ignore")
    small = synthetic(2000, 0, 10, 3, 0.9)
    imbtk.ImbalancedClassifier(n_trials=1).fit(small.X, small.y)  # importing and compiling are not fitting

    print(
        "| work | peer | imbtk | peer | ratio | target | average precision, imbtk / peer |\n"
        + "|---" * 7
        + "|"
    )
    for name in filter(tables.__contains__, parts):
        table = tables[name](arguments.data)
        for jobs in arguments.jobs:
            with threadpool_limits(jobs):
                fitting(name, table, jobs, clock)
    if "one-row" in parts:
        line("predict_one, with text, ms", "LightGBM", *np.multiply(text_row_seconds(clock), 1000), 0.5)
    if "out-of-core" in parts:
        line(
            f"{arguments.rows:,} rows out of core",
            "one streaming read",
            *out_of_core_seconds(arguments.rows),
            15,
        )
    if "small-job" in parts:
        line("imbtk train --trials 0, 5,000 rows", "importing MLflow and LightGBM", *small_job_seconds(), 1.7)
    if "growth" in parts:
        for unit, pair in zip(("seconds", "peak MB"), zip(*growth(clock), strict=True), strict=True):
            line(f"untuned fit on 800,000 rows, {unit}", "on 80,000 rows", *pair, 10)
    if "wide" in parts:
        wide()
    if "tuning" in parts:
        tuning(arguments.data)


if __name__ == "__main__":
    main()
