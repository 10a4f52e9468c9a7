"""Out-of-core training: against one read of the files, against training in memory, and on Dask.

Linux or macOS; see docs/benchmarks.md.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from itertools import pairwise
from pathlib import Path
from time import perf_counter, process_time, sleep
from typing import NamedTuple
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import average_precision_score, brier_score_loss, precision_score, roc_auc_score

FILE_ROWS, GROUP_ROWS, N_COLUMNS, PREVALENCE = 1_000_000, 250_000, 10, 0.001
#: Runs the command, and says on standard error at how many CPU seconds each stage begins.
TRAIN = """
import sys, time
from contextlib import nullcontext
from imbtk.cli import _options, main
begun = set()
def progress(stage, done, total):
    if stage not in begun:
        begun.add(stage)
        print("stage", time.process_time(), stage, file=sys.stderr)
_options.progress_bar = lambda: nullcontext(progress)
sys.exit(main(sys.argv[1:]))
"""


class Trained(NamedTuple):
    result: dict
    seconds: float
    cpu_seconds: float
    peak_mb: float
    #: The CPU seconds of each.
    stages: str


def write_file(path: Path, n_rows: int, seed: int) -> None:
    """Positives are of two kinds: shifted in three columns, or far out in two others, with the same sign."""
    rng = np.random.default_rng(seed)
    X, kind = rng.standard_normal((N_COLUMNS, n_rows), np.float32), rng.random(n_rows) / PREVALENCE
    X[:3, kind < 0.6] += 2
    second = (kind >= 0.6) & (kind < 1)
    X[3:5, second] += 2.5 * rng.choice([-1, 1], second.sum())
    table = pa.table({f"x{j}": X[j] for j in range(N_COLUMNS)} | {"y": (kind < 1).astype(np.int8)})
    pq.write_table(table, path, row_group_size=GROUP_ROWS, use_dictionary=False)


def table_in(home: Path, n_rows: int, seed: int = 0) -> Path:
    """A folder of that many rows. Files that are there already are kept."""
    folder = home / f"{'new' if seed else 'rows'}-{n_rows}"
    folder.mkdir(parents=True, exist_ok=True)
    for number, start in enumerate(range(0, n_rows, FILE_ROWS)):
        if not (file := folder / f"part-{number:05}.parquet").exists():
            write_file(folder / ".part", min(FILE_ROWS, n_rows - start), seed + number)
            (folder / ".part").rename(file)
    return folder


def streaming_read(folder: Path) -> tuple[float, float]:
    """Seconds, and CPU seconds."""
    started = np.array([perf_counter(), process_time()])
    for file in sorted(folder.glob("*.parquet")):
        for _ in pq.ParquetFile(file).iter_batches(use_threads=False):
            pass
    return tuple([perf_counter(), process_time()] - started)


def train(folder: Path, *options: str) -> Trained:
    """The whole process, on one thread."""
    command = ["train", str(folder), "--target", "y", "--trials", "0", "--jobs", "1", "--json", *options]
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        started = perf_counter()
        process = subprocess.Popen([sys.executable, "-c", TRAIN, *command], stdout=out, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, cpu_seconds = perf_counter() - started, usage.ru_utime + usage.ru_stime
        out.seek(0), log.seek(0)
        if status:
            raise SystemExit(log.read())
        marks = [line.strip().split(" ", 2)[1:] for line in log if line.startswith("stage ")]
        marks = [(0, "Starting"), *((float(at), name) for at, name in marks), (cpu_seconds, "")]
        stages = "; ".join(f"{name} {end - at:.1f}" for (at, name), (end, _) in pairwise(marks))
        peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        return Trained(json.load(out), seconds, cpu_seconds, peak, stages)


def out_of_core_seconds(n_rows: int = 100_000_000, home: Path | None = None) -> tuple[float, float]:
    """CPU seconds of `imbtk train --trials 0` out of core, with its baseline and report, and of one streaming read."""
    with working_folder() as folder:
        rows = table_in(home or folder, n_rows)
        streaming_read(rows)  # both sides then find the files in the system's cache
        return train(rows, "--memory", "2GB" if n_rows >= 10_000_000 else "1GB").cpu_seconds, streaming_read(
            rows
        )[1]


@contextmanager
def working_folder() -> Iterator[Path]:
    """A new folder, in which a small job has made the store and filled the compiler's cache."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder), mock.patch.dict(os.environ):
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder}/mlflow.db"
        write_file(Path("small.parquet"), 50_000, 0)
        train(Path("small.parquet"), "--no-control", "--no-report")
        yield Path(folder)


def header(*names: str) -> None:
    print(f"| {' | '.join(names)} |\n{'|---' * len(names)}|")


def growth(home: Path, sizes: list[int], memory: str) -> None:
    header(
        "rows", "one read, s (CPU)", "train, s (CPU)", "ratio (CPU)", "peak MB", "ROC AUC", "stages, CPU s"
    )
    figures = []
    for n_rows in sorted(sizes):
        folder = table_in(home, n_rows)
        streaming_read(folder)  # both sides then find the files in the system's cache
        (read, read_cpu), run = streaming_read(folder), train(folder, "--memory", memory)
        figures.append((n_rows, run.cpu_seconds, run.peak_mb))
        print(
            f"| {n_rows:,} | {read:.1f} ({read_cpu:.1f}) | {run.seconds:.0f} ({run.cpu_seconds:.0f}) | "
            f"{run.seconds / read:.0f}× ({run.cpu_seconds / read_cpu:.0f}×) | {run.peak_mb:.0f} | "
            f"{run.result['metrics']['roc_auc']:.4f} | {run.stages} |",
            flush=True,
        )
    rows, seconds, peak = np.divide(figures[-1], figures[0])
    print(
        f"\n{rows:g} times the rows take {seconds:.2f} times the CPU time, and {peak:.2f} times the memory."
    )


def agreement(home: Path, sizes: list[int], memory: str) -> None:
    """Both models meet the same new rows, so that the choice of a holdout adds no noise."""
    import imbtk

    rows, new = table_in(home, sizes[0]), table_in(home, sizes[0], seed=10**6)
    y = pq.read_table(new, columns=["y"])["y"].to_numpy()
    header(
        "training", "CPU s", "peak MB", "ROC AUC", "average precision", "mean probability ÷ prevalence",
        "reported less recomputed",
    )  # fmt: skip
    for name, limit in (("out of core", memory), ("in memory", "1TB")):
        run = train(rows, "--memory", limit, "--test-data", str(new), "--no-control")
        if ("n_sampled_rows" in run.result["data"]) != (name == "out of core"):
            raise SystemExit("The table fits in that memory: give a lower --memory.")
        scored = imbtk.predict(run.result["model_uri"], new)
        recomputed = {
            "roc_auc": roc_auc_score(y, scored["score"]),
            "average_precision": average_precision_score(y, scored["score"]),
            "precision": precision_score(y, scored["prediction"]),
            "brier": brier_score_loss(y, scored["probability"]),
        }
        error = max(abs(run.result["metrics"][metric] - value) for metric, value in recomputed.items())
        prevalence = run.result["data"]["n_positive"] / run.result["data"]["n_rows"]
        print(
            f"| {name} | {run.cpu_seconds:.0f} | {run.peak_mb:.0f} | {recomputed['roc_auc']:.4f} | "
            f"{recomputed['average_precision']:.4f} | {scored['probability'].mean() / prevalence:.3f} | {error:.0e} |",
            flush=True,
        )


def recut(rows: Path, folder: Path) -> None:
    """File by file: a child process inherits this one's peak memory as its own."""
    folder.mkdir()
    for file in sorted(rows.glob("*.parquet")):
        table = pq.read_table(file)
        for name, part in (("a", table[:330_000]), ("b", table[330_000:])):
            pq.write_table(part, folder / f"{file.stem}{name}.parquet", 170_000, use_dictionary=False)


def cluster(home: Path, sizes: list[int], memory: str) -> None:
    """Two workers with that memory each, on the same rows in other files. One is killed while they sample."""
    from distributed import Client, LocalCluster

    import imbtk

    rows = table_in(home, sizes[0])
    recut(rows, Path("recut"))
    options = "--memory", memory, "--no-control", "--no-report"
    alone, killed = train(rows, *options), []
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=memory, **local) as workers,
        Client(workers) as client,
    ):
        victim, pid = min(client.run(os.getpid).items())

        def kill_while_sampling() -> None:
            while not client.run(_has_sampled, workers=[victim])[victim]:
                sleep(0.1)
            os.kill(pid, signal.SIGKILL)
            killed.append(pid)

        threading.Thread(target=kill_while_sampling, daemon=True).start()
        spread = train(Path("recut"), *options, "--scheduler", workers.scheduler_address)
        peak = max(client.run(_peak_mb).values())
    first, second = (
        imbtk.predict(run.result["model_uri"], rows / "part-00000.parquet") for run in (alone, spread)
    )
    error = max(
        abs(value - spread.result["metrics"][name]) for name, value in alone.result["metrics"].items()
    )
    header(
        "table, MB",
        "workers killed",
        "worker's peak MB",
        "client's peak MB",
        "same predictions",
        "figures differ by",
    )
    print(
        f"| {sizes[0] * (4 * N_COLUMNS + 1) / 1e6:.0f} | {len(killed)} | {peak:.0f} | {spread.peak_mb:.0f} | "
        f"{first.equals(second)} | {error:.0e} |"
    )


def _has_sampled(dask_worker) -> bool:
    held = (dask_worker.data.get(key) for key in list(dask_worker.data))
    return any(isinstance(sums, tuple) and sums[1] and type(sums[1][0]).__name__ == "Kept" for sums in held)


def _peak_mb() -> float:
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e6 / 1024
    )


PARTS = {
    "growth": (growth, [10_000_000, 100_000_000], "2GB"),
    "agreement": (agreement, [5_000_000], "1GB"),
    "cluster": (cluster, [30_000_000], "1GB"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--rows", type=int, nargs="+", help="default: 10 and 100, 5, or 30 million")
    parser.add_argument("--memory", help="default: 2GB for growth, else 1GB")
    parser.add_argument("--folder", type=Path, help="keeps the tables for the next run; 41 bytes a row")
    arguments = parser.parse_args()
    part, sizes, memory = PARTS[arguments.part]
    home = arguments.folder and arguments.folder.absolute()
    with working_folder() as folder:
        part(home or folder, arguments.rows or sizes, arguments.memory or memory)


if __name__ == "__main__":
    main()
