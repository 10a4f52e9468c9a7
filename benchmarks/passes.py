"""Training in passes: against one read of the files, as the table grows, and against training in memory.

Linux or macOS; see docs/scale.md.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from itertools import pairwise
from pathlib import Path
from time import perf_counter, time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import average_precision_score, brier_score_loss, precision_score, roc_auc_score

FILE_ROWS, GROUP_ROWS, N_COLUMNS, PREVALENCE = 1_000_000, 250_000, 10, 0.001
#: Runs the command, and says on standard error when each stage begins.
TRAIN = """
import sys, time
from contextlib import nullcontext
from imbtk.cli import _options, main
begun = set()
def progress(stage, done, total):
    if stage not in begun:
        begun.add(stage)
        print("stage", time.time(), stage, file=sys.stderr)
_options.progress_bar = lambda: nullcontext(progress)
sys.exit(main(sys.argv[1:]))
"""


def write_file(path: Path, n_rows: int, seed: int) -> None:
    """Positives are of two kinds: shifted in three columns, or far out in two others, with the same sign."""
    rng = np.random.default_rng(seed)
    X, kind = rng.standard_normal((N_COLUMNS, n_rows), np.float32), rng.random(n_rows) / PREVALENCE
    X[:3, kind < 0.6] += 2
    second = (kind >= 0.6) & (kind < 1)
    X[3:5, second] += 2.5 * rng.choice([-1, 1], second.sum())
    table = pa.table({f"x{j}": X[j] for j in range(N_COLUMNS)} | {"y": (kind < 1).astype(np.int8)})
    pq.write_table(table, path, row_group_size=GROUP_ROWS, use_dictionary=False)


def grow(folder: Path, n_rows: int, seed: int = 0) -> None:
    """Add files until the folder has that many rows."""
    folder.mkdir(exist_ok=True)
    have = [pq.read_metadata(file).num_rows for file in folder.iterdir()]
    for number, start in enumerate(range(sum(have), n_rows, FILE_ROWS), len(have)):
        write_file(folder / f"part-{number:05}.parquet", min(FILE_ROWS, n_rows - start), seed + number)


def streaming_read(folder: Path) -> float:
    started = perf_counter()
    for file in sorted(folder.iterdir()):
        for _ in pq.ParquetFile(file).iter_batches(use_threads=False):
            pass
    return perf_counter() - started


def train(folder: Path, *options: str) -> tuple[dict, float, float, str]:
    """The whole process on one thread: its result, seconds, peak MB, and the seconds of its stages."""
    command = ["train", str(folder), "--target", "y", "--trials", "0", "--jobs", "1", "--json", *options]
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        started = time()
        process = subprocess.Popen([sys.executable, "-c", TRAIN, *command], stdout=out, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        ended = time()
        out.seek(0), log.seek(0)
        if status:
            raise SystemExit(log.read())
        marks = [line.strip().split(" ", 2)[1:] for line in log if line.startswith("stage ")]
        marks = [(started, "Starting"), *((float(at), name) for at, name in marks), (ended, "")]
        stages = "; ".join(f"{name} {end - at:.1f}" for (at, name), (end, _) in pairwise(marks))
        return (
            json.load(out),
            ended - started,
            usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3),
            stages,
        )


def growth(sizes: list[int], memory: str) -> None:
    print("| rows | one read, s | train, s | ratio | peak MB | ROC AUC | stages, s |\n" + "|---" * 7 + "|")
    figures = []
    for n_rows in sorted(sizes):
        grow(Path("growing"), n_rows)
        read = streaming_read(Path("growing"))
        result, seconds, peak, stages = train(Path("growing"), "--memory", memory)
        figures.append((n_rows, seconds, peak))
        print(
            f"| {n_rows:,} | {read:.1f} | {seconds:.0f} | {seconds / read:.1f}× | {peak:.0f} | "
            f"{result['metrics']['roc_auc']:.4f} | {stages} |",
            flush=True,
        )
    rows, seconds, peak = np.divide(figures[-1], figures[0])
    print(f"\n{rows:g} times the rows take {seconds:.2f} times as long, and {peak:.2f} times the memory.\n")


def agreement(n_rows: int, memory: str) -> None:
    """Both models meet the same new rows, so that the choice of a holdout adds no noise."""
    import imbtk

    grow(Path("rows"), n_rows)
    grow(Path("new"), n_rows // 2, seed=10**6)
    y = pq.read_table("new", columns=["y"])["y"].to_numpy()
    print(
        "| training | s | peak MB | ROC AUC | average precision | mean probability ÷ prevalence | largest error |"
    )
    print("|---" * 7 + "|")
    for name, limit in (("in memory", "1TB"), ("in passes", memory)):
        result, seconds, peak, _ = train(
            Path("rows"), "--memory", limit, "--test-data", "new", "--no-control"
        )
        assert ("n_sampled_rows" in result["data"]) == (name == "in passes"), (
            "The table fits: lower --memory."
        )
        scored = imbtk.predict(result["model_uri"], "new")
        recomputed = {
            "roc_auc": roc_auc_score(y, scored["score"]),
            "average_precision": average_precision_score(y, scored["score"]),
            "precision": precision_score(y, scored["prediction"]),
            "brier": brier_score_loss(y, scored["probability"]),
        }
        error = max(abs(result["metrics"][metric] - value) for metric, value in recomputed.items())
        prevalence = result["data"]["n_positive"] / result["data"]["n_rows"]
        print(
            f"| {name} | {seconds:.0f} | {peak:.0f} | {recomputed['roc_auc']:.4f} | {recomputed['average_precision']:.4f} | "
            f"{scored['probability'].mean() / prevalence:.3f} | {error:.0e} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["growth", "agreement"])
    parser.add_argument(
        "--rows", type=int, nargs="+", help="default: 10 and 100 million, or 5 million for agreement"
    )
    parser.add_argument("--memory", help="default: 2GB, or 1GB for agreement")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder}/mlflow.db"
        write_file(Path("small.parquet"), 50_000, 0)
        train(
            Path("small.parquet"), "--no-control", "--no-report"
        )  # makes the store, and fills the compiler's cache
        if arguments.part == "growth":
            growth(arguments.rows or [10_000_000, 100_000_000], arguments.memory or "2GB")
        else:
            agreement((arguments.rows or [5_000_000])[0], arguments.memory or "1GB")


if __name__ == "__main__":
    main()
